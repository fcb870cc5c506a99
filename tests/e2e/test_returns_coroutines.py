"""How calls end where a thread has several stacks, or several coroutines have one."""

import pytest

from harness import Workspace
from harness.lttng import Lttng

MS = 1_000_000


@pytest.mark.parametrize("size", [64 << 10, 512 << 10])
@pytest.mark.parametrize("more", [(), ("-f", "siglongjmp")], ids=["alone", "with_siglongjmp"])
def test_a_longjmp_down_from_a_signal_stack(work: Workspace, size: int, more: tuple) -> None:
    work.record("-f", "t_*", "-f", "main", *more, "--",
                work.compile("returns/signal_stack.c", f"-DSTACK_BYTES={size}"))
    events = [event for event in work.show() if "longjmp" not in event["function"]]
    assert [(event["event"], event["function"]) for event in events[3:]] == [
        ("unwind", "t_handler"), ("unwind", "t_raise"), ("entry", "t_after"), ("return", "t_after")]
    for entry, unwind in [(events[2], events[3]), (events[1], events[4])]:
        assert 10 * MS <= unwind["duration_ns"] <= events[5]["time_ns"] - entry["time_ns"]


@pytest.mark.parametrize("flags, exception", [((), "std::runtime_error"), (("-DLONGJMP",), None)],
                         ids=["throw", "longjmp"])
@pytest.mark.parametrize("more, arguments", [
    ("", ""), ("resume", ""), ("fail", ""), ("resume fail", ""), ("", "moved"), ("resume", "moved"),
    ("resume longjmp __cxa_throw __gxx_personality_v0", "")])
def test_a_resumed_call_is_unwound(work: Workspace, flags: tuple, exception: str | None, more: str,
                                   arguments: str) -> None:
    work.record("-f", "t_*", *(word for name in more.split() for word in ("-f", name)), "--",
                work.compile("returns/resumed.cpp", *flags), *arguments.split())
    ends = [event for event in work.show()
            if event["event"] != "entry" and event["function"].startswith("t_")]
    assert [(event["event"], event["function"], event.get("exception")) for event in ends] == [
        ("unwind", "t_read", exception), ("unwind", "t_parse", exception),
        ("return", "t_handle", None)] * 4
    assert all(event["duration_ns"] >= 20 * MS for event in ends)


def test_coroutines_that_seem_to_nest_are_unwound_in_turn(work: Workspace) -> None:
    work.record("-f", "t_read", "--", work.compile("returns/resumed.cpp"))
    ends = work.show()[4:]
    assert [(event["call"], event.get("exception")) for event in ends] == [
        (call, "std::runtime_error") for call in (1, 2, 3, 4)]
    assert all(event["duration_ns"] >= 20 * MS for event in ends)


def returns(work: Workspace, *options: str) -> list[dict]:
    return [event for event in work.show(*options) if event["event"] == "return"]


@pytest.mark.parametrize("flags", [(), ("-DTHUNK",)], ids=["exit", "thunk"])
@pytest.mark.parametrize("turns", ["0101", "012210", "0303", "031103"])
def test_calls_on_a_copied_stack_all_return(work: Workspace, flags: tuple, turns: str) -> None:
    work.record("-f", "wait_io", "--", work.compile("returns/copied_stack.c", *flags), *turns)
    ids = {event["call"]: event["args"]["id"] for event in work.show() if event["event"] == "entry"}
    ends = returns(work)
    assert [event["return"] - 100 for event in ends] == list(map(int, turns[len(ids):]))
    for event in ends:
        assert ids.get(event["call"]) == event["return"] - 100 or "return" in event["guessed"]


def test_a_doubtful_return_is_marked_and_kept(work: Workspace) -> None:
    work.record("-f", "wait_io", "--slower-than", "100s", "--",
                work.compile("returns/copied_stack.c"), *"0101")
    assert [event["guessed"] for event in returns(work, "--slower-than", "100s")] == [
        ["duration_ns", "return"], ["return"]]
    text = work.graft("show", "trace").stdout
    assert "= 100 /* pairing guessed */" in text and "= 101 /* entry not seen" in text
    assert "(2 guessed)" in work.graft("report", "trace").stdout


def test_lttng_gets_the_doubt(lttng: Lttng) -> None:
    work = lttng.work
    work.record("--lttng", "-f", "wait_io", "--", work.compile("returns/copied_stack.c"), *"0101")
    assert [(event["return"], "return" in event["guessed"]) for event in returns(work)] == [
        (100, True), (101, True)]


def test_a_rejected_call_on_a_copied_stack_takes_no_return_away(work: Workspace) -> None:
    work.record("-f", "wait_io", "--filter", "id == 0", "--",
                work.compile("returns/copied_stack.c"), *"0110")
    assert [event["return"] for event in returns(work)] == [100]


@pytest.mark.parametrize("condition", ["x % 3 != 2", "x != 2 && x != 5 && x != 8"])
def test_a_call_left_unseen_gets_no_other_return(work: Workspace, condition: str) -> None:
    work.record("-f", "step", "--filter", condition, "--", work.compile("returns/left_unseen.c"))
    assert [(event["return"], "guessed" in event) for event in returns(work)] == [
        (1, True), (4, True), (7, True), (10, False)]
    assert work.report()["events_lost"] == 0
