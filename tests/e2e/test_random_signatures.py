"""graft's values against those that the called functions received, for seeded random signatures."""

import json
from typing import Any

import pytest

from harness import Json, Workspace
from harness.cases import COMPILERS, matches
from random_signatures import generate

BUILDS = [(cc, opt) for cc in COMPILERS for opt in ("-O0", "-O2")]


def is_right_or_unavailable(want: Any, got: Any) -> bool:
    if isinstance(want, dict) and isinstance(got, dict):
        return all(is_right_or_unavailable(value, got[key]) for key, value in want.items())
    return got == "<unavailable>" or matches(want, got)


def check_exact(received: Json, result: Any, entry: Json, leave: Json) -> None:
    assert matches(received, entry["args"]), (received, entry)
    assert matches(result, leave["return"]), (result, leave)
    assert not leave.get("guessed")


def check_marked(passed: Json, result: Any, entry: Json, leave: Json) -> None:
    # By position: a mangled name has no names, and clang may leave an unused one out of DWARF.
    for value, (name, got) in zip(passed.values(), entry["args"].items(), strict=True):
        assert name in entry.get("guessed", []) or is_right_or_unavailable(value, got), (
            entry["function"], name, value, got)
    if "return" in leave and not leave.get("guessed"):
        assert is_right_or_unavailable(result, leave["return"]), (result, leave)


def check(work: Workspace, seed: int, functions: int, cc: str, flags: str, is_cxx: bool,
          is_static: bool = False) -> None:
    source = work.write("random.cpp" if is_cxx else "random.c",
                        generate(seed, functions, is_cxx, is_static))
    # gcc would leave an object in memory unfilled if the function never reads it.
    program = work.compile(source, *flags.split(), "-w", "-Wno-psabi",
                           *["-fno-ipa-modref"] * (cc == "gcc"),
                           cc=COMPILERS[cc] if is_cxx else cc)
    lines = [json.loads(line) for line in
             work.record("-f", f"{program.name}:random_*", "--", program).stdout.splitlines()]
    events = work.show()
    assert len(lines) == 3 * functions and len(events) == 2 * functions
    for number in range(functions):
        passed, received, result = lines[3 * number:3 * number + 3]
        entry, leave = events[2 * number:2 * number + 2]
        if is_static or "-g0" in flags:
            check_marked(passed, result, entry, leave)
        else:
            check_exact(received, result, entry, leave)
            # Optimised clang callers need not pass the part of a union that is never read.
            assert not entry.get("guessed") or (cc == "clang" and "-O0" not in flags)
    work.check_babeltrace_reads()


@pytest.mark.parametrize("is_cxx", [False, True], ids=["c", "c++"])
@pytest.mark.parametrize("cc, opt", BUILDS)
def test_values_are_those_received(work: Workspace, cc: str, opt: str, is_cxx: bool) -> None:
    check(work, BUILDS.index((cc, opt)), 25, cc, opt, is_cxx)


@pytest.mark.parametrize("cc", COMPILERS)
def test_rewritten_functions_show_no_wrong_value_unmarked(work: Workspace, cc: str) -> None:
    check(work, 1, 25, cc, "-O2", is_cxx=False, is_static=True)


def test_mangled_names_give_no_wrong_value_unmarked(work: Workspace) -> None:
    check(work, 2, 25, "gcc", "-O2 -g0", is_cxx=True)


@pytest.mark.stress
@pytest.mark.parametrize("is_static", [False, True], ids=["kept", "static"])
@pytest.mark.parametrize("flags", ["-O0 -g0", "-O2 -g0", "-O1 -gdwarf-4", "-Os", "-O2 -flto",
                                   "-O2 -fno-omit-frame-pointer"])
@pytest.mark.parametrize("cc", COMPILERS)
def test_more_flags(work: Workspace, cc: str, flags: str, is_static: bool) -> None:
    check(work, 200, 60, cc, flags, True, is_static)


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(100, 110))
@pytest.mark.parametrize("is_static", [False, True], ids=["kept", "static"])
@pytest.mark.parametrize("is_cxx", [False, True], ids=["c", "c++"])
@pytest.mark.parametrize("cc, opt", BUILDS)
def test_more_seeds(work: Workspace, cc: str, opt: str, is_cxx: bool, is_static: bool,
                    seed: int) -> None:
    check(work, seed, 60, cc, opt, is_cxx, is_static)
