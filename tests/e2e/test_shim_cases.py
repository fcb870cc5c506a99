"""The hazards of tests/cases/ that a shim can meet. Each case becomes a library, main() and all."""

import shlex

import pytest

from harness import Workspace
from harness.cases import CASES, Case
from harness.shim import build_shim, link_to, run_shimmed

QUICK = """abi_avx cxx_exceptions signal_each_instruction signal_longjmp_each_instruction
    signal_backtrace_each_instruction tail_calls thread_cancel vfork_exec""".split()
MORE = """abi_memory backtrace close_all_fds coroutines_copied_stack coroutines_migrate
    errno_preserved exec_from_thread exit_while_threads_call fork fork_from_threads
    longjmp_out posix_spawn recursion_deep seccomp_then_strings seccomp_then_threads
    signal_alternate_stack signal_longjmp_storm signal_own_faults signal_stack_overflow
    signal_timer signals_blocked small_stacks stack_switch tail_recursion_deep
    thread_cancel_async threads_live threads_short_lived tls_destructors
    ucontext_coroutines""".split()


def run_case(work: Workspace, name: str) -> Case:
    case = Case(next(CASES.glob(f"behaviour/{name}.c*"))).variants()[0]
    case.values["src"] = shlex.quote(str(case.source))
    build = case.lines("build")[0].format(**case.values, out="libcase.so")
    work.run("sh", "-c", f"{build} -shared -fPIC")
    work.run("cc", *link_to(work / "libcase.so"), "-o", "case")
    build_shim(work, "./libcase.so", *case.options())
    assert run_shimmed(work, "./case").stdout == work.run("./case").stdout
    work.check_babeltrace_reads()
    return case


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.stress)
                                            for name in MORE)])
def test_case(work: Workspace, name: str) -> None:
    run_case(work, name).check_trace(work)


@pytest.mark.parametrize("name", ["seccomp_allow_list", "seccomp_strict"])
def test_case_that_forbids_writing(work: Workspace, name: str) -> None:
    run_case(work, name)
    assert work.report()["events_lost"] > 0
