"""What graft says before any command runs."""

import re

from harness import Workspace


def test_version(each_work: Workspace) -> None:
    assert re.fullmatch(r"graft \d+\.\d+\.\d+\n", each_work.graft("--version").stdout)


def test_no_command_is_a_usage_error(work: Workspace) -> None:
    assert work.graft(status=2).stderr.startswith("Usage: graft COMMAND")


def test_unknown_command_is_named(work: Workspace) -> None:
    assert "'recrod' is not a command" in work.graft("recrod", status=2).stderr
