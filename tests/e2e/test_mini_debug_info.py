"""The names in .gnu_debugdata, where Fedora and RHEL keep what stripping would remove."""

import lzma
from pathlib import Path
from typing import Callable

import pytest

from harness import Workspace
from harness.shim import build_library, build_shim


def strip_as_fedora(work: Workspace, file: Path,
                    pack: Callable[[bytes], bytes] = lzma.compress) -> None:
    """The section gets the functions that .dynsym lacks."""
    def names(*options: str) -> set[str]:
        lines = work.run("nm", "--defined-only", "--format=posix", *options, file).stdout
        return {line.split()[0] for line in lines.splitlines() if line.split()[1] in "Tt"}

    work.write("kept", "".join(name + "\n" for name in names() - names("-D")))
    work.run("objcopy", "--only-keep-debug", file, "mini")
    work.run("objcopy", "-S", "--keep-symbols=kept", "mini")
    work.write("mini.xz", pack((work / "mini").read_bytes()))
    work.run("strip", file)
    work.run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", file)


def test_functions_are_listed_and_recorded(work: Workspace) -> None:
    program = work.compile("debug_files/scale.c", "-DFACTOR=factor", "-rdynamic")
    strip_as_fedora(work, program)
    listed = [row["function"] for row in work.json_lines("list", "--json", program)]
    assert listed.count("scale") == listed.count("main") == 1
    work.record("-f", "scale", "--", program)
    assert work.calls("scale") == 1


def test_backtraces_have_the_names(work: Workspace) -> None:
    program = work.compile("backtraces/callers.c")
    strip_as_fedora(work, program)
    work.record("-f", "leaf", "--context", "backtrace", "--", program)
    frames = work.show()[0]["context"]["backtrace"]
    assert [frame["function"] for frame in frames[:4]] == ["leaf", "middle", "outer", "main"]


def test_a_shim_knows_a_static_function(work: Workspace) -> None:
    library = build_library(work, "debug_files/scale.c", "-DFACTOR=factor", "-Dmain=start",
                            name="libscale.so")
    strip_as_fedora(work, library)
    said = build_shim(work, library, "-f", "start", "-f", "scale").stderr
    assert "scale" in said and "it is hidden or static" in said
    assert "no function matches" not in said


def flip_a_byte(contents: bytes) -> bytes:
    packed = bytearray(lzma.compress(contents))
    packed[-30] ^= 0xff
    return bytes(packed)


def pack_too_much(_: bytes) -> bytes:
    packer = lzma.LZMACompressor(preset=0)
    return b"".join(packer.compress(bytes(1 << 20)) for _ in range(257)) + packer.flush()


@pytest.mark.parametrize("pack, cause", [
    (lambda contents: contents, "is not compressed with xz"),
    (lambda contents: lzma.compress(contents)[:200], "is cut short"),
    (flip_a_byte, "is corrupt"),
    (lambda _: lzma.compress(b"text"), "holds no symbol table"),
    (pack_too_much, "takes more than the limit of 256 MiB"),
], ids=["plain", "cut", "corrupt", "text", "large"])
def test_a_damaged_section_is_reported(work: Workspace, pack: Callable, cause: str) -> None:
    program = work.compile("debug_files/scale.c", "-DFACTOR=factor", "-rdynamic")
    strip_as_fedora(work, program, pack)
    message = f"the .gnu_debugdata section of {program} {cause}"
    listed = work.graft("list", program)
    assert listed.stderr.count(message) == 1 and " main" in listed.stdout
    assert work.record("-f", "main", "--", program).stderr.count(message) == 1
    assert work.calls("main") == 1
