"""What a process does under graft's hands gains it none of graft's rights."""

import os
import re
import select

import pytest

from harness import Process, Workspace
from harness.live import build, is_untouched


def start_turncoat(work: Workspace) -> Process:
    """At addresses that the next program has too."""
    target = work.start("setarch", "--addr-no-randomize", work.compile("trust/turncoat.c"))
    target.wait_for_output("ready")
    return target


def attach_until(work: Workspace, target: Process, step: str) -> tuple[Process, str]:
    """Returns graft, which waits at that step for a line of input, and the step's number."""
    gate = work.compile("trust/gate.c", "-shared", "-fPIC", output="gate.so")
    graft = work.start(work.graft_path, "record", "-o", "trace", "-f", "work", "--duration", "1ms",
                       "-p", target.pid, env={"LD_PRELOAD": str(gate), "GATE": step})
    return graft, graft.wait_for_output(r"at the gate (\d+)\n")[1]


def swap_pool(work: Workspace, target: Process, order: str) -> str:
    graft, fd = attach_until(work, target, "open")
    target.send(order.format(fd) + "\n")
    target.wait_for_output("done")
    said = graft.wait(1).stderr
    target.wait()
    return said


@pytest.mark.root
@pytest.mark.parametrize("content", ["", "only root may write this\n"], ids=["empty", "filled"])
def test_file_in_the_place_of_the_pool_is_left_alone(work: Workspace, user_work: Workspace,
                                                     content: str) -> None:
    file = work.write("roots", content)
    file.chmod(0o644)
    said = swap_pool(work, start_turncoat(user_work), f"file {{}} {file}")
    assert file.stat().st_size == len(content) and file.read_text() == content
    assert "another file" in said


@pytest.mark.root
def test_special_file_in_the_place_of_the_pool_is_not_opened(work: Workspace,
                                                             user_work: Workspace) -> None:
    os.mkfifo(work / "pipe", 0o644)
    reader = os.open(work / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    try:
        swap_pool(work, start_turncoat(user_work), f"file {{}} {work / 'pipe'}")
        # A pipe hangs up once a writer has come and gone.
        poll = select.poll()
        poll.register(reader)
        assert poll.poll(0) == []
    finally:
        os.close(reader)


def test_pool_that_could_shrink_is_refused(user_work: Workspace) -> None:
    assert "cannot seal" in swap_pool(user_work, start_turncoat(user_work), "sealed {}")


def test_program_that_replaces_the_target_is_not_steered(each_work: Workspace) -> None:
    target = start_turncoat(each_work)
    graft, _ = attach_until(each_work, target, "seize")
    target.send(f"exec {build(each_work, 'next')}\n")
    target.wait_for_output(r"ready \d+")
    said = graft.wait(1).stderr
    assert target.is_running() and is_untouched(target.pid)
    assert "has executed another program" in said
    target.send("wt")
    assert re.search("done 2\n$", target.wait().stdout)
