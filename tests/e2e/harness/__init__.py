"""What end-to-end tests are written with. The fixtures are in conftest.py.

    def test_counts_calls(work: Workspace) -> None:
        program = work.compile("calls/loop.c")
        work.record("-f", "step", "--", program)
        assert work.calls("step") == 10
        assert work.ctf_events()[0].name == "graft:step_entry"
"""

from .ctf import CtfEvent, read_discarded, read_events
from .paths import GRAFT, PROGRAMS, ROOT, TESTS
from .process import Process, Result
from .waiting import wait_for
from .workspace import Json, Workspace

__all__ = [
    "GRAFT", "PROGRAMS", "ROOT", "TESTS", "CtfEvent", "Json", "Process", "Result", "Workspace",
    "read_discarded", "read_events", "wait_for",
]
