"""A pointer into memory that the program took away unheard is recorded as unreadable."""

import pytest

from harness import Workspace
from harness.shim import build_library, build_shim, link_to, run_shimmed

SOURCE = "withdrawn/early.c"
WAYS = ["guard", "munmap", "execute_only"]
TEXTS = ["kept", "<unreadable>", "<unreadable>"]


def texts(work: Workspace) -> list[str]:
    return [event["args"]["text"] for event in work.show() if event["event"] == "entry"]


@pytest.mark.parametrize("way", WAYS)
def test_before_an_attach(user_work: Workspace, way: str) -> None:
    target = user_work.start(user_work.compile(SOURCE), way)
    target.wait_for_output("ready")
    graft = user_work.start_graft("record", "-o", "trace", "-f", "note", "-p", target.pid)
    target.send("\n")
    target.wait()
    graft.wait()
    assert texts(user_work) == TEXTS


@pytest.mark.parametrize("way", WAYS)
def test_under_a_shim(work: Workspace, way: str) -> None:
    library = build_library(work, SOURCE, name="libearly.so")
    work.run("cc", *link_to(library), "-o", "early")
    build_shim(work, library, "-f", "note")
    run_shimmed(work, "./early", way, input="\n")
    assert texts(work) == TEXTS
