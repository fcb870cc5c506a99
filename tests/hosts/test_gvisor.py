"""gVisor stands in for Linux, and lacks what graft needs. The program runs unharmed."""

import re
from typing import Iterator

import pytest

from harness import Workspace
from harness.workspace import Word


@pytest.fixture
def work() -> Iterator[Workspace]:
    with Workspace() as workspace:
        yield workspace


def run_in_gvisor(work: Workspace, *command: Word) -> str:
    """All that it printed, and its status. gVisor needs a pipe for that."""
    sandbox = ["runsc", "--root", work / "state", "--network=none", "--rootless", "do"]
    return work.run("sh", "-c", '"$@" | cat', "sh", *sandbox, "sh", "-c",
                    '"$@" 2>&1; echo "status $?"', "sh", "env", *command).stdout


def test_gvisor_is_refused_with_the_reason(work: Workspace) -> None:
    said = run_in_gvisor(work, work.graft_path, "trace", "-f", "malloc", "--", "echo", "it ran")
    assert re.search(r"echo \(process \d+\) runs untraced: this kernel lacks .*gVisor", said)
    assert "it ran\n" in said and said.endswith("status 125\n")


def test_shim_in_gvisor_does_no_harm_and_says_why_it_is_idle(work: Workspace) -> None:
    work.graft("shim", "--library", "libsqlite3.so.0", "-f", "sqlite3_step", "-o", "shim.so")
    said = run_in_gvisor(work, f"LD_PRELOAD={work / 'shim.so'}", "sqlite3", ":memory:",
                         "select 6 * 7")
    assert re.fullmatch(r"graft: the program runs untraced: .*gVisor.*\n42\nstatus 0\n", said)
