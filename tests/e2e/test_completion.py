"""Tab completes commands, options and function names, in real interactive shells."""

from typing import Iterator

import pytest

from harness import ROOT, Workspace
from harness.terminal import Terminal

COMPLETIONS = ROOT / "completions"
SHELLS = {
    "bash": ("bash --norc", f"source {COMPLETIONS}/graft.bash"),
    "zsh": ("zsh --no-rcs", f"fpath+={COMPLETIONS}; autoload compinit; compinit -u -D"),
}
LEFT = "\x02"
START_OF_LINE = "\x01"


@pytest.fixture(params=SHELLS)
def terminal(request: pytest.FixtureRequest, work: Workspace) -> Iterator[Terminal]:
    shell, setup = SHELLS[request.param]
    opened = Terminal(work, shell)
    opened.type(f"PATH={work.graft_path.parent}:$PATH; set -o emacs; {setup}; echo $((6 * 7))nd\n")
    opened.expect("42nd")
    yield opened
    opened.close()


def completed(terminal: Terminal, line: str) -> str:
    """Types a line with Tab in place of its '|', and returns what it has become."""
    before, after = line.split("|")
    terminal.expect("prompt> ")
    terminal.type(f"{before}{after}{LEFT * len(after)}\t{START_OF_LINE}echo @$((1 + 1))@ \n")
    return terminal.expect(r"@2@ (.*?)\r?\n")[1]


def test_commands_and_options(terminal: Terminal) -> None:
    assert completed(terminal, "graft reco|") == "graft record"
    assert completed(terminal, "graft record --functions-f|").startswith(
        "graft record --functions-from")
    assert completed(terminal, "graft record --args val|") == "graft record --args values"
    assert completed(terminal, "graft record -- redis-benchm|") == "graft record -- redis-benchmark"


def test_function_names(work: Workspace, terminal: Terminal) -> None:
    work.compile("life_cycle/interactive.c", output="app")
    assert completed(terminal, "graft trace -f conve| -- ./app") == (
        "graft trace -f converse -- ./app")
    assert completed(terminal, "graft trace -f libsqlite3.so.0:sqlite3_libversion_n|") == (
        "graft trace -f libsqlite3.so.0:sqlite3_libversion_number")
