"""What can be patched in stock programs, and that compiled code survives it."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, Workspace
from harness.paths import POSTGRES_PROGRAMS

POSTGRES = str(POSTGRES_PROGRAMS / "postgres")
LLVM = subprocess.getoutput(r"ldd /usr/bin/clang | grep -o '^\slibLLVM\S*'").strip()
ROUNDS = 50
SHAPES = ["switch", "switch_loop", "labels", "label_offsets", "loop_at_entry", "throw", "catch",
          "red_zone", "float"]
BUILDS = [(compiler, flags) for compiler in ("g++", "clang++")
          for flags in ("-O0", "-O1", "-O2", "-O3", "-Os", "-Og", "-O2 -fno-pie -no-pie",
                        "-Os -fcf-protection=full -fno-plt")]


@pytest.mark.parametrize("name, least", [
    ("libc.so.6", 0.999), ("libstdc++.so.6", 0.999), ("libsqlite3.so.0", 0.999),
    ("libcrypto.so.3", 0.999), (LLVM, 0.999), (POSTGRES, 0.999),
    ("redis-server", 0.999), ("python3d", 0.995)])
def test_share_of_traceable_functions(work: Workspace, name: str, least: float) -> None:
    rows = work.json_lines("list", "--json", name)
    refused = [row for row in rows if not row["traceable"]]
    assert all(row["reason"] for row in refused)
    assert len(refused) <= (1 - least) * len(rows), Counter(row["reason"] for row in refused)
    ways = Counter(row["returns"] for row in rows)
    assert ways["exits"] >= 0.99 * len(rows), ways


def test_share_of_traceable_static_probes(work: Workspace) -> None:
    rows = work.json_lines("list", "--json", "--sdt", POSTGRES)
    assert sum(row["traceable"] for row in rows) >= 0.95 * len(rows) > 0


def test_text_relocations_are_refused(work: Workspace) -> None:
    library = work.compile("debug_files/scale.c", "-DFACTOR=factor", "-shared", "-fno-pic",
                           "-mcmodel=large", "-Wl,-z,notext")
    [row] = work.json_lines("list", "--json", library, "scale")
    assert not row["traceable"] and "text relocations" in row["reason"]


def build(work: Workspace, compiler: str, flags: str) -> tuple[Path, str]:
    program = work.compile("patching/shapes.cpp", *flags.split(), cc=compiler)
    return program, work.run(program).stdout


def instructions(work: Workspace, program: Path) -> list[str]:
    listing = work.run("objdump", "--disassemble", "--no-show-raw-insn", program).stdout
    bodies = re.findall(r"^\w+ <shape_[^>]*>:\n(.*?)\n\n", listing, re.M | re.S)
    return ["0x" + address for body in bodies
            for address in re.findall(r"^ *(\w+):\t(?!.*nop|xchg +%ax,%ax|int3)", body, re.M)]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_entries_and_every_instruction(work: Workspace, compiler: str, flags: str) -> None:
    program, output = build(work, compiler, flags)
    addresses = instructions(work, program)
    probes = [word for address in addresses for word in ("--probe", address)]
    assert work.record("--args", "none", "-f", "shape_*", *probes, "--", program).stdout == output
    report = work.report()
    calls = {row["function"]: row["calls"] for row in report["functions"]}
    assert [calls.get("shape_" + name) for name in SHAPES] == [ROUNDS] * len(SHAPES)
    assert len(report["skipped"]) <= 0.1 * len(addresses)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_every_function_of_a_stripped_program(work: Workspace, compiler: str) -> None:
    program, output = build(work, compiler, "-O2 -s")
    assert work.record("--", program).stdout == output
    counts = [row["calls"] for row in work.report()["functions"]]
    assert counts.count(ROUNDS) == len(SHAPES)


def test_assembly_with_conventions_of_its_own(work: Workspace) -> None:
    """The arithmetic of OpenSSL passes values in registers that the ABI has callees preserve."""
    script = """openssl genrsa 512 | openssl rsa -check -noout
        for kind in 'EC -pkeyopt ec_paramgen_curve:P-256' X25519; do
            openssl genpkey -algorithm $kind | openssl pkey -check -noout
        done"""
    result = work.record("--args", "none", "-f", "libcrypto.so.3:*", "--", "sh", "-c", script)
    assert result.stdout == "RSA key ok\nKey is valid\nKey is valid\n"


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_every_function_of_a_go_program(work: Workspace, flags: str) -> None:
    work.run("go", "build", f"-ldflags={flags}", "-o", "goroutines",
             PROGRAMS / "patching/goroutines.go", as_caller=True)
    tracebacks = work.run("./goroutines").stdout
    assert tracebacks.endswith("8 recovered\n")
    assert work.record("--args", "none", "--", "./goroutines").stdout == tracebacks
    for name in ("main.attempt", "main.first", "main.(*counter).Add"):
        assert work.calls(name) == 8
    ways = Counter(row["returns"] for row in work.json_lines("list", "--json", "goroutines"))
    assert ways["exits"] >= 0.99 * ways.total(), ways
