"""Probes leave intact what Go's runtime relies on: preemption, and the bytes around a stack."""

import pytest

from harness import Workspace
from test_go_attach import FLIGHT, build, places

NO_PREEMPTION = "Go could no longer preempt a loop there"


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w", "-buildmode=pie")],
                         ids=["plain", "stripped-pie"])
def test_small_loops_stay_preemptible(work: Workspace, flags: tuple) -> None:
    build(work, *flags, source="loops")
    for loop in ("Forever", "Global", "Pointer", "Swap", "Count", "Chase", "Sum"):
        result = work.record("--force", *FLIGHT, "-f", f"main.{loop}", "-f", "main.main",
                             "--", "./app", loop, 3)
        assert "collected" in result.stdout
        assert (NO_PREEMPTION in result.stderr) == (loop in ("Forever", "Pointer"))


def test_a_write_barrier_does_not_keep_a_loop_preemptible(work: Workspace) -> None:
    build(work, source="loops")
    [check] = places(work, "main.Store", "test +BYTE")
    result = work.record("--probe", check, "-f", "main.main", "--", "./app", "Sum", 1)
    assert NO_PREEMPTION in result.stderr


def test_the_frame_pointer_survives_block_copies(work: Workspace) -> None:
    build(work, source="blocks")
    around = places(work, "main.copyBlock", r"(?:lea +rbp,\[rsp-|call .*duff|mov +rbp,.*\[rbp)")
    if not around:
        pytest.skip("this Go copies blocks inline")
    for probe in ("-fruntime.duff*", *(f"--probe={place}" for place in around)):
        result = work.record("--force", probe, "-f", "main.main", "--", "./app")
        assert result.stdout == "intact: true\n"
        assert "Go keeps a value below the stack pointer there" in result.stderr
