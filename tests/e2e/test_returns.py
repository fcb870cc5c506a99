"""How a call's end is seen and told: at an exit, through the thunk, at a jump, or by unwinding."""

from collections import Counter

import pytest

from harness import Workspace
from harness.live import Session
from harness.lttng import Lttng

MS = 1_000_000
UNWINDERS = {
    "libgcc": ("g++",),
    "static": ("g++", "-static"),
    "fortified": ("g++", "-D_FORTIFY_SOURCE=2"),
    "llvm": ("clang++", "-stdlib=libc++", "-rtlib=compiler-rt", "-unwindlib=libunwind"),
    "libunwind8": ("g++", "-Wl,--no-as-needed", "-l:libunwind.so.8"),
}
LEAVING = ("-f", "serve", "-f", "guarded", "-f", "fail", "-f", "tidy")
ENDINGS = [("fail", "std::runtime_error"), ("guarded", "std::runtime_error"),
           ("fail", "app::Failure<int>"), ("fail", "int"), ("fail", None)]


def check_unwinding(events: list) -> None:
    unwound = [event for event in events
               if event["event"] == "unwind" and event["function"] in ("fail", "guarded")]
    assert [(event["function"], event.get("exception")) for event in unwound] == ENDINGS
    assert all(event["duration_ns"] >= 30 * MS for event in unwound)
    # The destructor's time is its own function's, and not that of the one that threw.
    assert unwound[1]["duration_ns"] >= unwound[0]["duration_ns"] + 300 * MS


@pytest.mark.parametrize("unwinder", UNWINDERS)
def test_unwound_calls_have_their_time_and_type(work: Workspace, unwinder: str) -> None:
    compiler, *flags = UNWINDERS[unwinder]
    work.record(*LEAVING, "--", work.compile("returns/leaving.cpp", *flags, cc=compiler))
    check_unwinding(work.show())
    rows = {row["function"]: row for row in work.report()["functions"]}
    assert rows["fail"]["self_ns"] >= 120 * MS and rows["fail"]["unwound"] == 4
    assert "ms [" in (line := work.graft("show", "trace").stdout.splitlines()[2])
    assert line.endswith("fail(way=0) /* unwound by std::runtime_error */")
    assert Counter(event.name for event in work.ctf_events() if "left_by" in event.name) == {
        "graft:call_left_by_exception": 4, "graft:call_left_by_longjmp": 1}


@pytest.mark.parametrize("flags, more", [(("-static",), "*"), ((), "libstdc++.so.6:*"), ((), "*")])
def test_the_unwinder_may_be_traced_too(work: Workspace, flags: tuple, more: str) -> None:
    work.record("--args", "none", *LEAVING, "-f", more, "--",
                work.compile("returns/leaving.cpp", *flags))
    check_unwinding(work.show())
    for row in work.report()["functions"]:
        assert row["returns"] + row["unwound"] <= row["calls"], row["function"]


def test_exceptions_beside_the_traced_calls_are_not_recorded(work: Workspace) -> None:
    work.record("-f", "main", "-f", "tidy", "--", work.compile("returns/leaving.cpp"))
    assert [event.name for event in work.ctf_events()] == [
        "graft:main_entry", "graft:tidy_entry", "graft:tidy_return", "graft:main_return"]


def test_an_unseen_longjmp_has_no_duration(work: Workspace) -> None:
    source = work.write("builtin.c", """void *point[5];
        __attribute__((noipa)) void leave(void) { __builtin_longjmp(point, 1); }
        int main(void) { if (!__builtin_setjmp(point)) leave(); return 0; }""")
    work.record("-f", "main", "-f", "leave", "--", work.compile(source))
    assert [event["duration_ns"] for event in work.show() if event["event"] == "unwind"] == [None]


def check_jumps(events: list) -> None:
    returns = [event for event in events if event["event"] == "return"]
    assert [(event["function"], event["return"], event.get("left_by_jump"))
            for event in returns] == [("hand_over", "<unavailable>", True),
                                      ("outer", "<unavailable>", True)] * 2 + [
        ("hand_over", 2001, None), ("outer", 2001, None)]
    assert returns[0]["duration_ns"] >= 300 * MS


def test_a_jump_into_unknown_code_is_marked(work: Workspace) -> None:
    work.record("-f", "outer", "-f", "hand_over", "--", work.compile("returns/jumps.c"))
    check_jumps(work.show())
    assert "= <unavailable> /* left by a jump */" in work.graft("show", "trace").stdout
    assert "outer  (2 left by a jump)" in work.graft("report", "trace").stdout
    assert [row["left_by_jump"] for row in work.report()["functions"]] == [2, 2]


def test_lttng_gets_the_same_endings(lttng: Lttng) -> None:
    work = lttng.work
    work.record("--lttng", "-f", "outer", "-f", "hand_over", "--", work.compile("returns/jumps.c"))
    check_jumps(work.show())
    work.record("--lttng", *LEAVING, "--", work.compile("returns/leaving.cpp"), trace="second")
    check_unwinding(work.show(trace="second"))


@pytest.mark.parametrize("option, kept", [(("--slower-than", "250ms"), [299, 0]),
                                          (("--filter", "$retval != 0"), [299, 0, 1]),
                                          (("--filter", "$retval == 0"), [299, 0])], ids=str)
def test_a_call_that_ends_in_a_jump_is_sifted(work: Workspace, option: tuple, kept: list) -> None:
    work.record_on_time("-f", "outer", *option, "--", work.compile("returns/jumps.c"))
    events = work.show()
    assert [event["event"] for event in events] == ["entry", "return"] * len(kept)
    assert [event["args"]["x"] for event in events[::2]] == kept
    assert events[1]["left_by_jump"] and events[3]["left_by_jump"]


def test_a_reader_keeps_a_call_that_ends_in_a_jump(work: Workspace) -> None:
    work.record_on_time("-f", "outer", "--", work.compile("returns/jumps.c"))
    assert [event["args"]["x"] for event in work.show("--slower-than", "250ms")[::2]] == [299, 0]


@pytest.mark.parametrize("condition", ["x % 2 == 0", "(x & 1) == 0"])
def test_a_dropped_call_does_not_end_an_unwound_one(work: Workspace, condition: str) -> None:
    work.record("-f", "step", "--filter", condition, "--", work.compile("returns/filtered.c"))
    assert [(event["event"], event.get("return")) for event in work.show()] == [
        ("entry", None), ("unwind", None), ("entry", None), ("return", 2),
        ("entry", None), ("unwind", None), ("entry", None), ("return", 6)]


CRAMPED = r"""
#include <stdio.h>
long cramped(long);
/* Its exit has no byte to spare, since a table leads to each instruction near it. */
__asm__(".text; .globl cramped; .type cramped, @function; cramped: %s"
        "lea 1(%%rdi), %%rax; nop; nop; 1: nop; 2: ret; %s; .size cramped, . - cramped;"
        ".globl next; .type next, @function; next: .fill 200, 1, 0xf5; ret; .size next, . - next;"
        ".data; .quad 1b, 2b; .text");
int main(void) { printf("%%ld", cramped(41)); }
"""


@pytest.mark.parametrize("rules, way", [((".cfi_startproc;", ".cfi_endproc"), "thunk"),
                                        (("", ""), "none")], ids=["ordinary", "unknown"])
def test_an_exit_with_no_room(work: Workspace, rules: tuple, way: str) -> None:
    program = work.compile(work.write("cramped.c", CRAMPED % rules))
    row, = work.json_lines("list", "--json", program, "cramped")
    assert (row["returns"], row["entry_only"]) == (way, way == "none")
    result = work.record("-f", "cramped", "--prototype", "long cramped(long x)",
                         "--slower-than", "1ns", "--", program)
    assert result.stdout == "42"
    assert [event["return"] for event in work.show()[1:]] == [42] * (way == "thunk")
    said = "only entries are recorded for cramped in cramped (one of its exits has no room"
    assert (said in result.stderr and "--slower-than" in result.stderr) == (way == "none")


def test_a_nameless_function_with_entries_only(work: Workspace) -> None:
    program = work.compile(work.write("cramped.c", CRAMPED % (".cfi_startproc; mov (%rsp), %rax;",
                                                              ".cfi_endproc")), "-s")
    result = work.record("--", program)
    assert result.stdout == "42" and "only entries are recorded for 0x" in result.stderr


@pytest.mark.parametrize("flags", [(), ("-s",)], ids=["named", "stripped"])
@pytest.mark.parametrize("pattern", ["leaf", "red_zone:*"])
def test_a_function_in_parts_keeps_its_red_zone(work: Workspace, flags: tuple,
                                                pattern: str) -> None:
    program = work.compile("returns/red_zone.c", "-rdynamic", "-fbasic-block-sections=all", *flags,
                           cc="clang")
    assert work.record("-f", pattern, "--", program).stdout == work.run(program).stdout
    assert [row["returns"] for row in work.report()["functions"]
            if row["function"] == "leaf"] == [5]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("musl-gcc", ()), ("gcc", ("-fno-asynchronous-unwind-tables",)),
    ("gcc", ("-mfunction-return=thunk-inline",))], ids=str)
def test_tail_calls_into_libraries(work: Workspace, compiler: str, flags: tuple) -> None:
    program = work.compile("returns/library_tails.c", *flags, cc=compiler)
    work.record("-f", "nap", "-f", "read_clock", "--", program)
    returns = [event for event in work.show() if event["event"] == "return"]
    assert [event["return"] for event in returns] == [0, 0, 0]
    assert returns[0]["duration_ns"] >= 50 * MS


def test_a_runtime_that_reads_its_calls_finds_them(work: Workspace) -> None:
    result = work.record("--", work.compile("returns/reads_its_plt.c"))
    assert result.stdout == "42"
    assert "managed" in [row["function"] for row in work.report()["skipped"]]


@pytest.mark.stress
def test_valgrind_simulates_its_own_code(work: Workspace) -> None:
    result = work.record("--on-full", "overwrite", "--", "valgrind", "-q", "echo", "hi")
    assert result.stdout == "hi\n"
    assert any(row["object"].startswith("memcheck") for row in work.report()["functions"])


def test_a_diverted_call_returns_after_its_event_is_disabled(work: Workspace) -> None:
    app = work.start(work.compile("attach/obedient.cpp"))
    app.wait_for_output("ready")
    session = Session(work, "-f", "linger", "-f", "work", "-p", app.pid)
    app.send("l")
    app.wait_for_output("lingering 1")
    session("disable-event", "linger")
    app.send("rlr")
    app.wait_for_output("done 2")
    session.end()
    assert [(event["event"], event.get("return")) for event in work.show()] == [
        ("entry", None), ("return", 2)]


def test_a_call_that_loses_its_exits_is_reported_and_never_taken_for_a_later_one(
        work: Workspace) -> None:
    app = work.start(work.compile("attach/obedient.cpp"))
    app.wait_for_output("ready")
    session = Session(work, "-f", "await_order", "-f", "work", "-p", app.pid)
    app.send("l")
    app.wait_for_output("lingering 1")
    said = session("disable-event", "await_order").stderr
    assert "1 call whose return will go unrecorded" in said
    app.send("rl")
    app.wait_for_output("lingering 2")
    session("enable-event", "again", "--function", "await_order")
    app.send("r")
    app.wait_for_output("done 2")
    session.end()
    assert [event["event"] for event in work.show()] == ["entry"]
