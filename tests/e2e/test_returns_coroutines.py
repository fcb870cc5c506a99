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
