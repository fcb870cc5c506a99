"""Runs each program of tests/cases/ with and without graft."""

import pytest

from harness import Workspace
from harness.cases import Case, find_cases


def check(case: Case, work: Workspace, times: int) -> None:
    command = case.build(work)
    untraced = work.run(*command).stdout
    for _ in range(times):
        assert work.record("--force", *case.options(), "--", *command).stdout == untraced
        case.check_trace(work)
        work.check_babeltrace_reads()


def is_sanitized(case: Case) -> bool:
    """What the compiler does to a hazard matters to the agent, where no sanitizer looks."""
    is_repeat = case.source.parent.name == "behaviour" and case.values.get("opt") == "-O0"
    return not is_repeat and "each_instruction" not in str(case)


@pytest.mark.parametrize("case", [
    pytest.param(case, id=str(case), marks=() if is_sanitized(case) else pytest.mark.unsanitized)
    for case in find_cases()])
def test_case(user_work: Workspace, case: Case) -> None:
    check(case, user_work, times=1)


@pytest.mark.stress
@pytest.mark.parametrize("case", find_cases("behaviour"), ids=str)
def test_case_20_times(each_work: Workspace, case: Case) -> None:
    check(case, each_work, times=20)
