"""What `graft record` says at the end of a run, and when it cannot make one."""

import random
import re
from pathlib import Path

import pytest

from harness import ROOT, Workspace

E_MACHINE, EM_AARCH64 = 18, 183


@pytest.fixture
def program(user_work: Workspace) -> Path:
    """The same bytes wherever it is built, so that a seed always does the same damage."""
    return user_work.compile("faults/steady.c", f"-ffile-prefix-map={ROOT}=.",
                             f"-ffile-prefix-map={user_work.folder}=.")


def refusal(work: Workspace, *arguments: str | Path, status: int, trace: str = "trace") -> str:
    """The one error that graft gives, without having run anything."""
    result = work.record(*arguments, trace=trace, status=status)
    assert result.stdout == ""
    assert len(re.findall("^graft: ", result.stderr, re.M)) == 1, result.stderr
    return result.stderr


def altered(program: Path, offset: int, value: int) -> Path:
    content = bytearray(program.read_bytes())
    content[offset] = value
    program.write_bytes(content)
    return program


def test_summary(user_work: Workspace, program: Path) -> None:
    said = user_work.record("-f", "work", "--", program, 250, input="go\n", trace="here").stderr
    assert said.startswith("graft: tracing 1 function")
    assert re.search(r"\b250 calls.* 0 events lost", said)
    assert "here" in said


def test_default_folder_is_found_by_readers(user_work: Workspace, program: Path) -> None:
    said = user_work.graft("record", "--", program, 3, input="go\n").stderr
    [folder] = user_work.folder.glob("graft-steady-*")
    assert folder.name in said
    assert re.search(r"\bwork\b", user_work.graft("report").stdout)


def test_unmatched_pattern_is_named_with_the_nearest(user_work: Workspace, program: Path) -> None:
    said = user_work.record("-f", "main", "-f", "worc", "--", program, 1, status=None).stderr
    assert re.search(r"worc.*\bwork\b", said, re.S)


def test_other_choices_that_meet_nothing(user_work: Workspace, program: Path) -> None:
    user_work.run("strip", "--strip-debug", "-o", "bare", program)
    said = user_work.record("-f", "work", "--thread-name", "nobody", "--prototype",
                            "long worc(long)", "--prototype", "long work(long, long)",
                            "--", "./bare", 1, input="go\n").stderr
    assert "a name that --thread-name matches" in said
    assert re.findall(r"--prototype of '(\w+)'", said) == ["worc"]


def test_output_never_replaces_a_program_or_a_trace(user_work: Workspace, program: Path) -> None:
    before = program.read_bytes()
    said = user_work.graft("trace", "-o", program, "--", program, status=125).stderr
    assert "is a program" in said and program.read_bytes() == before
    user_work.record("--", program, 1, input="go\n")
    for file in (user_work / "trace").iterdir():
        assert "part of a trace" in user_work.graft("show", "trace", "-o", file, status=2).stderr


@pytest.mark.parametrize("command", ["./missing", "no-such-command"])
def test_missing_command(user_work: Workspace, command: str) -> None:
    assert command in refusal(user_work, "--", command, status=127)
    assert not (user_work / "trace").exists()


def test_command_that_is_not_executable(user_work: Workspace, program: Path) -> None:
    program.chmod(0o644)
    assert program.name in refusal(user_work, "--", program, status=126)


def test_command_that_is_a_folder(user_work: Workspace) -> None:
    assert "/usr" in refusal(user_work, "--", "/usr", status=126)


def test_file_that_is_no_elf(user_work: Workspace) -> None:
    user_work.write("data", b"\0\1\2 not a program").chmod(0o755)
    assert "ELF" in refusal(user_work, "--", "./data", status=126)


def test_32_bit_program(user_work: Workspace) -> None:
    source = user_work.write("old.S", ".globl _start\n_start: mov $1, %eax; int $0x80\n")
    program = user_work.compile(source, "-m32", "-nostdlib", "-static")
    result = user_work.record("--", program, status=None)
    assert result.returncode in (125, 126)
    assert "32-bit" in result.stderr


def test_foreign_program(user_work: Workspace, program: Path) -> None:
    result = user_work.record("--", altered(program, E_MACHINE, EM_AARCH64), status=None)
    assert result.returncode in (125, 126)
    assert "another architecture" in result.stderr


def test_unwritable_output(user_work: Workspace, program: Path) -> None:
    (user_work / "locked").mkdir(0o555)
    said = refusal(user_work, "--", program, status=125, trace="locked/trace")
    assert "locked/trace" in said and "Permission denied" in said


def test_existing_trace_is_replaced_only_by_force(user_work: Workspace, program: Path) -> None:
    user_work.record("--", program, "5", input="go\n")
    assert "--force" in refusal(user_work, "--", program, "7", status=125)
    assert user_work.calls("work") == 5
    user_work.record("--force", "--", program, "7", input="go\n")
    assert user_work.calls("work") == 7


def test_force_spares_a_folder_that_is_no_trace(work: Workspace) -> None:
    precious = work.write("trace/thesis.txt", "only copy")
    assert "trace" in refusal(work, "--force", "--", "true", status=125)
    assert precious.read_text() == "only copy"


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.stress)
                                       for n in range(1, 30))])
def test_damage_that_the_loader_ignores(user_work: Workspace, program: Path, seed: int) -> None:
    """Symbols, debug information and section headers, cut off or overwritten."""
    chance = random.Random(seed)
    whole = program.read_bytes()
    unloaded = whole.index(b"GCC: (")
    for attempt in range(10):
        content = bytearray(whole)
        for _ in range(40):
            content[chance.randrange(unloaded, len(whole))] = chance.randrange(256)
        program.write_bytes(content[:chance.randrange(unloaded, len(whole))] if attempt < 2
                            else content)
        result = user_work.record("--force", "--", program, "3", input="go\n", status=None)
        assert result.returncode in (0, 125, 126), f"attempt {attempt}: {result.stderr}"
        assert result.stdout.endswith("finished after 1\n") == (result.returncode == 0)


def test_symbol_inside_an_instruction(user_work: Workspace, program: Path) -> None:
    symbols = user_work.run("nm", "--numeric-sort", program).stdout
    text, inner = (int(re.search(rf"(\w+) . {name}$", symbols, re.M)[1], 16)
                   for name in ("main", "__do_global_dtors_aux"))
    user_work.run("objcopy", f"--add-symbol=astray=.text:{inner - text + 5},global,function",
                  program, "odd")
    said = user_work.record("--", "./odd", 3, input="go\n").stderr
    assert "skipped astray: its symbol points into the middle of an instruction" in said


def test_function_whose_name_was_damaged(user_work: Workspace, program: Path) -> None:
    user_work.run("objcopy", "--strip-debug", "--redefine-sym", "work=.cold", program, "renamed")
    for name in (b"\0cold", b"@cold", b".cold", b'\xff"\\\n['):
        content = (user_work / "renamed").read_bytes().replace(b"\0.cold\0", b"\0" + name + b"\0")
        program.write_bytes(content)
        result = user_work.record("--force", "--", program, "3", input="go\n")
        assert result.stdout.endswith("finished after 1\n")
        user_work.check_babeltrace_reads()
