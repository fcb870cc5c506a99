"""Ctrl-C, Ctrl-Z and the terminal work as they do without graft, under a real shell."""

from pathlib import Path
from typing import Iterator

import pytest

from harness import Workspace, wait_for
from harness.terminal import Terminal


@pytest.fixture
def terminal(work: Workspace) -> Iterator[Terminal]:
    opened = Terminal(work)
    yield opened
    opened.close()


def launch(work: Workspace, terminal: Terminal, argument: str = "") -> int:
    """Returns the pid of the program, which is reading from the terminal."""
    program = work.compile("life_cycle/interactive.c")
    terminal.type(f"{work.graft_path} record -o trace -- {program} {argument}\n")
    pid = int(terminal.expect(r"ready (\d+), in the foreground 1")[1])
    terminal.type("one\n")
    terminal.expect("after 0 interrupts: one")
    return pid


def test_ctrl_c_ends_the_program_and_keeps_the_trace(work: Workspace, terminal: Terminal) -> None:
    launch(work, terminal)
    terminal.type("\x03")
    assert terminal.status() == 130
    assert work.calls("converse") == 1
    work.check_babeltrace_reads()


def test_handled_ctrl_c_arrives_once(work: Workspace, terminal: Terminal) -> None:
    launch(work, terminal, "handle")
    terminal.type("\x03")
    terminal.expect("interrupted")
    terminal.type("two\n")
    terminal.expect("after 1 interrupts: two")
    terminal.type("\x04")
    terminal.expect("2 lines")
    assert terminal.status() == 0


def test_ctrl_z_and_fg(work: Workspace, terminal: Terminal) -> None:
    pid = launch(work, terminal)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert terminal.status() == 148
    wait_for(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text(), "it to stop")
    terminal.type("fg\ntwo\n")
    terminal.expect("after 0 interrupts: two")
    terminal.type("\x04")
    assert terminal.status() == 0
    assert work.calls("await_line") == 3
