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


def check_rewritten(passed: Json, result: Any, entry: Json, leave: Json) -> None:
    # By position, since clang may leave the name of an unused parameter out of DWARF.
    for value, (name, got) in zip(passed.values(), entry["args"].items(), strict=True):
        assert name in entry.get("guessed", []) or is_right_or_unavailable(value, got), (
            entry["function"], name, value, got)
    assert leave.get("guessed") or is_right_or_unavailable(result, leave["return"]), (result, leave)


def check(work: Workspace, seed: int, functions: int, cc: str, opt: str, is_cxx: bool,
          is_static: bool = False) -> None:
    source = work.write("random.cpp" if is_cxx else "random.c",
                        generate(seed, functions, is_cxx, is_static))
    program = work.compile(source, opt, "-w", "-Wno-psabi", cc=COMPILERS[cc] if is_cxx else cc)
    lines = [json.loads(line) for line in
             work.record("-f", f"{program.name}:random_*", "--", program).stdout.splitlines()]
    events = work.show()
    assert len(lines) == 3 * functions and len(events) == 2 * functions
    for number in range(functions):
        passed, received, result = lines[3 * number:3 * number + 3]
        entry, leave = events[2 * number:2 * number + 2]
        if is_static:
            check_rewritten(passed, result, entry, leave)
            continue
        assert matches(received, entry["args"]), (received, entry)
        assert matches(result, leave["return"]), (result, leave)
        # clang's callers need not pass the part of a union that the function never reads.
        assert not leave.get("guessed") and (not entry.get("guessed") or (cc, opt) == BUILDS[-1])
    work.check_babeltrace_reads()


@pytest.mark.parametrize("is_cxx", [False, True], ids=["c", "c++"])
@pytest.mark.parametrize("cc, opt", BUILDS)
def test_values_are_those_received(work: Workspace, cc: str, opt: str, is_cxx: bool) -> None:
    check(work, BUILDS.index((cc, opt)), 25, cc, opt, is_cxx)


@pytest.mark.parametrize("cc", COMPILERS)
def test_rewritten_functions_show_no_wrong_value_unmarked(work: Workspace, cc: str) -> None:
    check(work, 1, 25, cc, "-O2", is_cxx=False, is_static=True)


@pytest.mark.stress
@pytest.mark.parametrize("seed", range(100, 110))
@pytest.mark.parametrize("is_static", [False, True], ids=["kept", "static"])
@pytest.mark.parametrize("is_cxx", [False, True], ids=["c", "c++"])
@pytest.mark.parametrize("cc, opt", BUILDS)
def test_more_seeds(work: Workspace, cc: str, opt: str, is_cxx: bool, is_static: bool,
                    seed: int) -> None:
    check(work, seed, 60, cc, opt, is_cxx, is_static)
