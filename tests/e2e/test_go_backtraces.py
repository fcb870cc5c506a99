"""Backtraces through Go's stacks. The scenes are those of programs/go/stacks.go."""

import re
from itertools import groupby
from pathlib import Path

import pytest

from harness import PROGRAMS, Json, Workspace
from random_signatures.build import TOOLCHAINS

SOURCE = PROGRAMS / "go/stacks.go"
WITH_C = PROGRAMS / "go/stacks_with_c.go"
CURRENT = TOOLCHAINS / "go/bin/go"
STRIPPED = "-ldflags=-s -w"
PLAY = r"main\.Play main\.main\.\w+ runtime\.goexit"


def line_of(comment: str) -> int:
    return SOURCE.read_text().split(f"// {comment}")[0].count("\n") + 1


def chains(events: list[Json]) -> list[str]:
    """The names in each whole backtrace, with one for a run of the same function."""
    return [" ".join(name for name, _ in groupby(
        str(frame["function"]).removesuffix(".abi0") for frame in event["context"]["backtrace"]))
        for event in events
        if "backtrace" in event.get("context", {}) and "truncated" not in event]


@pytest.mark.parametrize("compiler, words", [
    ("go", (WITH_C,)),
    ("go", (STRIPPED, "-buildmode=pie")),
    *(pytest.param(compiler, words, marks=pytest.mark.stress) for compiler, words in [
        ("go", (STRIPPED, "-buildmode=pie", WITH_C)), (CURRENT, ()), (CURRENT, (STRIPPED,)),
        (CURRENT, ("-buildmode=pie", WITH_C))]),
], ids=lambda value: (" ".join(Path(word).name for word in value) if isinstance(value, tuple)
                      else "current" * (value != "go")))
def test_whole_stacks(work: Workspace, compiler: str | Path, words: tuple[str | Path, ...]) -> None:
    work.run(compiler, "build", "-o", "stacks", *words, SOURCE, as_caller=True, timeout_s=300,
             env={"CC": "gcc", "CGO_ENABLED": "1"})
    has_c = WITH_C in words
    functions = ["main.Leaf", "runtime.copystack", "runtime.stopTheWorldWithSema",
                 "runtime.sigsend", *["in_c"] * (has_c and STRIPPED not in words)]
    work.record("--args", "none", "--context", "backtrace", "--context", "caller",
                *(word for name in functions for word in ("-f", name)), "--", "./stacks", "deep",
                "panic", "collect", "signal", *["c"] * has_c)
    events = work.show()
    expected = [
        r"main\.Leaf main\.main runtime\.main runtime\.goexit",
        rf"main\.Leaf main\.Descend main\.\S+ {PLAY}",
        rf"main\.Leaf main\.Fault\.func1 .*gopanic .*runtime\.sigpanic main\.Fault {PLAY}",
        rf"runtime\.copystack runtime\.newstack runtime\.morestack main\.Descend \S+ {PLAY}",
        rf"runtime\.stopTheWorldWithSema .*runtime\.systemstack .* runtime\.GC {PLAY}",
        rf"runtime\.sigsend .* runtime\.sigtramp .*syscall\.Tgkill main\.Signal {PLAY}",
        *[rf"main\.Leaf .*runtime\.cgocallback .* main\.CallC {PLAY}"] * has_c,
        *[rf"in_c .*runtime\.asmcgocall .* main\.CallC {PLAY}"] * ("in_c" in functions),
    ]
    found = chains(events)
    for pattern in expected:
        assert any(re.fullmatch(pattern, chain) for chain in found), (pattern, found)

    deep, faulted, *_ = [event["context"] for event in events
                         if (event["event"], event["function"]) == ("entry", "main.Leaf")]
    assert deep["caller"] == "main.Descend"
    assert [frame["function"] for frame in deep["backtrace"]].count("main.Descend") == 41
    fault, = [frame for frame in faulted["backtrace"] if frame["function"] == "main.Fault"]
    assert (fault["file"], fault["line"]) == (str(SOURCE), line_of("the fault"))


def test_at_a_start_a_line_and_an_exit(work: Workspace) -> None:
    work.run("go", "build", "-gcflags=-N -l", "-o", "stacks", SOURCE, as_caller=True, timeout_s=300)
    listing = work.run("objdump", "--disassemble=main.Leaf", "--no-show-raw-insn", "stacks").stdout
    first, *_, last = re.findall(r"^ +(\w+):\t(?!int3)", listing, re.MULTILINE)
    for place in f"0x{first}", f"stacks.go:{line_of('the line probe')}", f"0x{last}":
        work.record("--force", "--probe", place, "--context", "backtrace", "--context", "caller",
                    "--", "./stacks")
        events = work.show()
        assert chains(events) == ["main.Leaf main.main runtime.main runtime.goexit"], place
        assert events[0]["context"]["caller"] == "main.main"
