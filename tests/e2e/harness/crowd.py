"""A program that makes calls, threads and programs in the numbers that a test asks for."""

import re

from .process import Process
from .workspace import Workspace


class Crowd:
    """Runs tests/programs/waiting/crowd.c."""

    def __init__(self, work: Workspace) -> None:
        self.process: Process = work.start(work.compile("waiting/crowd.c"))
        self.pid = self.process.pid
        self._orders = 0
        self.process.wait_for_output("^ready")

    def begin(self, verb: str, count: int = 0) -> None:
        self._orders += 1
        self.process.send(f"{verb} {count}\n")

    def is_done(self) -> bool:
        return f"done {self._orders}\n" in self.process.stdout

    def do(self, verb: str, count: int = 0) -> None:
        self.begin(verb, count)
        self.process.wait_for_output(f"^done {self._orders}\n")


def read_totals(messages: str) -> tuple[int, int]:
    """The calls and the lost events of graft's summary."""
    found = re.search(r"graft: (\d+) calls?, (\d+) events? lost", messages)
    assert found, f"no summary in {messages[-2000:]!r}"
    return int(found[1]), int(found[2])
