"""Runs tests/cases/ under graft record --lttng. docs/lttng.md explains the lists."""

import re

import pytest

from harness.cases import Case, find_cases
from harness.lttng import Lttng

REFUSED = re.compile(r"musl|-static(?!-libgcc)|go_stack_growth|link_no_libc")
# A compiled-in tracepoint would do them the same harm.
RULED_OUT = {"seccomp_strict", "signal_longjmp_storm", "signal_longjmp_each_instruction",
             "signal_throws_each_instruction", "thread_cancel_async", "lock_all_memory"}
# They run unharmed, and graft says that events are missing.
INCOMPLETE = {"clone_raw", "exec_other_linkage", "seccomp_allow_list", "seccomp_then_dlopen",
              "seccomp_then_strings", "seccomp_then_threads"}
# The rest takes minutes, and runs under `make stress`.
QUICK = {"abi_avx", "clone_raw", "close_all_fds", "constructors", "cxx_exceptions",
         "errno_preserved", "exec_clean_env", "exit_while_threads_call", "fork", "inherited_state",
         "ipa_ra", "libc_basics", "main_thread_exits", "seccomp_allow_list", "small_stacks",
         "signal_single_step", "tail_calls", "tls_destructors", "vfork_exec"}


def is_quick(case: Case) -> bool:
    is_first = case.labels[-1:] in ([], ["gcc-O2"])
    return (case.source.parent.name == "arguments" and is_first) or case.source.stem in QUICK


def find_marks(case: Case) -> list[pytest.MarkDecorator]:
    """graft's own work differs from case to case only where the types do."""
    marks = [] if is_quick(case) else [pytest.mark.stress]
    return marks if case.source.parent.name == "arguments" else [*marks, pytest.mark.unsanitized]


@pytest.mark.parametrize("case", [
    pytest.param(case, id=str(case), marks=find_marks(case))
    for case in find_cases() if case.source.stem not in RULED_OUT])
def test_case(lttng: Lttng, case: Case) -> None:
    work = lttng.work
    command = case.build(work)
    if REFUSED.search(str(case)):
        refusal = work.record("--lttng", *case.options(), "--", *command, status=125)
        assert "plain 'graft record'" in refusal.stderr
        return
    result = work.record("--lttng", *case.options(), "--", *command)
    assert result.stdout == work.run(*command).stdout
    if case.source.stem in INCOMPLETE:
        assert re.search(r"[1-9]\d* events? lost|runs untraced", result.stderr)
        return
    skipped = [{"function": name, "reason": "said"} for name in case.words("may-skip")
               if re.search(f"skipped.*{re.escape(name)}", result.stderr)]
    case.check_counts(work.report() | {"skipped": skipped})
    if case.lines("call"):
        case.check_calls(work.show(), cuts_at_nul=True)
