"""Threads and programs that wait for graft leave it the processor, however many they are."""

import os

from harness import Workspace
from harness.crowd import read_totals


def on_one_processor(work: Workspace, order: str, *arguments: str) -> str:
    """Returns graft's messages."""
    processor = min(os.sched_getaffinity(0))
    return work.run("taskset", "-c", processor, work.graft_path, *arguments, "--",
                    work.compile("waiting/crowd.c"), input=order + "\n").stderr


def test_programs_that_start_at_once_are_all_traced(work: Workspace) -> None:
    said = on_one_processor(work, "at-once 400", "record", "-o", "trace", "-f", "brief")
    assert "400 calls, 0 events lost; the trace is in" in said
    assert len({event["pid"] for event in work.show()}) == 400


def test_a_thousand_waiting_threads_lose_nothing(work: Workspace) -> None:
    said = on_one_processor(work, "threads 1000", "trace", "-o", "/dev/null", "-f", "step",
                            "--on-full", "wait", "--subbuf-size", "4k")
    assert read_totals(said) == (1_000_000, 0)
