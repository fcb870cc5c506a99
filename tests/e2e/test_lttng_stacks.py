"""LTTng-UST runs on a stack of graft's own, and signal handlers are no worse off for it."""

import pytest

from harness import Workspace
from harness.lttng import Lttng
from harness.shim import build_library, build_shim, link_to, run_shimmed

# What is left of the stack at a call. LTTng-UST's frames and the smallest vector registers do not
# fit in it beside the probe's own.
ROOM_BYTES = 1024
SHIM_ROOM_BYTES = 2048
FORK_ROOM_BYTES = 2048


def record(work: Workspace, *words: object, flags: tuple[str, ...] = ()) -> int:
    """Returns how many calls the program has made."""
    program = work.compile("lttng/stacks.c", "-pthread", "-rdynamic", "-Wl,-z,now", *flags)
    return int(work.record("--lttng", "-f", "work", "--", program, *words).stdout)


@pytest.mark.parametrize("hazard, room_bytes, calls", [
    ("brink", ROOM_BYTES, 5), ("fork", FORK_ROOM_BYTES, 2), ("deep", 0, 4), ("nested", 0, 5),
    ("unwind", 0, 2), ("churn", 0, 203), ("crowd", 0, 1 + 16 * 2000)])
def test_every_call_is_recorded(lttng: Lttng, hazard: str, room_bytes: int, calls: int) -> None:
    assert record(lttng.work, hazard, room_bytes) == calls
    row, = lttng.work.report()["functions"]
    assert (row["calls"], row["returns"]) == (calls, calls)


def test_a_handler_that_never_returns_leaks_no_stack(lttng: Lttng) -> None:
    assert record(lttng.work, "abandon", flags=("-D_FORTIFY_SOURCE=2",)) == 1 + 101 * 6


def test_a_collectors_handler_runs_on_the_threads_stack(lttng: Lttng) -> None:
    """No symbol tells that the program has a collector."""
    assert record(lttng.work, "collector") == lttng.work.calls("work")


def test_vector_registers_of_every_width_are_kept(lttng: Lttng) -> None:
    work = lttng.work
    program = work.compile("lttng/vectors.c", "-rdynamic", "-march=native")
    assert int(work.record("--lttng", "-f", "work", "--", program).stdout) == work.calls("work")


def test_shim(lttng: Lttng) -> None:
    work = lttng.work
    library = build_library(work, "lttng/stacks.c", "-pthread", "-Wl,-z,now", name="libstacks.so")
    work.run("cc", *link_to(library), "-o", "stacks")
    build_shim(work, library, "-f", "work", "--lttng")
    lttng.create()
    lttng("enable-event", "-u", "graft:*")
    lttng("start")
    assert run_shimmed(work, "./stacks", "brink", SHIM_ROOM_BYTES, trace="unused").stdout == "5\n"
    assert run_shimmed(work, "./stacks", "fork", SHIM_ROOM_BYTES, trace="unused").stdout == "2\n"
    assert len(lttng.finish()) == 2 * (5 + 2)
