"""How calls end where a thread has several stacks, or several coroutines have one."""

import pytest

from harness import Workspace

MS = 1_000_000


@pytest.mark.parametrize("size", [24 << 10, 64 << 10, 2 << 20])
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
        ("return", "t_handle", None)] * 2
    assert all(event["duration_ns"] >= 20 * MS for event in ends)
