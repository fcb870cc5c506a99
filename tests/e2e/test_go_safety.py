"""Probes leave intact what Go's runtime relies on: preemption, and the bytes around a stack."""

from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.marks import code_marks
from test_go_attach import FLIGHT, attach, build, places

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


def test_a_loop_around_a_traced_call_is_soon_preempted(work: Workspace) -> None:
    build(work, source="loops")

    def median_us(*launcher: str | Path) -> int:
        return int(work.run(*launcher, "./app", "Poll", 21).stdout.split()[2])

    # Other work on the machine only adds time, so the best of a few runs counts.
    graft = (work.graft_path, "record", "-o", "trace", "--force", *FLIGHT, "-f", "main.*", "--")
    limit_us = 5 * median_us() + 75_000
    assert any(median_us(*graft) < limit_us for _ in range(5))


def test_the_frame_pointer_survives_block_copies(work: Workspace) -> None:
    build(work, source="blocks")
    around = places(work, "main.copyBlock", r"(?:lea +rbp,\[rsp-|call .*duff|mov +rbp,.*\[rbp)")
    if not around:
        pytest.skip("this Go copies blocks inline")
    for probe in ("-fruntime.duff*", *(f"--probe={place}" for place in around)):
        result = work.record("--force", probe, "-f", "main.main", "--", "./app")
        assert result.stdout == "intact: true\n"
        assert "Go keeps a value below the stack pointer there" in result.stderr


def test_attaching_spares_the_neighbour_of_a_full_stack(work: Workspace) -> None:
    build(work, source="cramped")
    target = work.start(work / "app")
    target.wait_for_output("waiting")
    wait_for(lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith("0 0x0 "),
             "the main thread to read")
    sp = int(Path(f"/proc/{target.pid}/syscall").read_text().split()[-2], 16)

    def below_stack() -> bytes:
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(sp - 1024)
            return memory.read(1024)

    before = below_stack()
    attach(work, target, "-f", "main.main").interrupt()
    assert below_stack() == before
    assert code_marks(target.pid) == []
    target.wait()
