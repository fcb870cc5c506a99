"""A program that calls functions when told to, and a live session to trace it with."""

import re
import secrets
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from .process import Result
from .waiting import wait_for
from .workspace import Word, Workspace

_built: dict[tuple, bytes] = {}


def build(work: Workspace, name: str, *flags: str, source: str = "servant.c",
          cc: str = "gcc") -> Path:
    """Compiles once, and makes a new file each time."""
    key = (source, cc, *flags)
    if key not in _built:
        _built[key] = work.compile(f"sessions/{source}", *flags, cc=cc, output=name).read_bytes()
    path = work.write(name, _built[key])
    path.chmod(0o755)
    return path


def build_unique(work: Workspace, *flags: str, prefix: str = "s", cc: str = "gcc") -> Path:
    """Under a name that no other process has."""
    return build(work, prefix + secrets.token_hex(6), *flags, cc=cc)


def build_plugins(work: Workspace) -> None:
    shutil.copy(build(work, "one.so", "-shared", "-fPIC", source="plugin.c"), work / "two.so")


class Servant:
    """Runs tests/programs/sessions/servant.c. `vpid` and `vtids` are as it knows them."""

    def __init__(self, work: Workspace, *command: Word, **options: Any) -> None:
        self.process = work.start(*command, **options)
        self.pid = self.process.pid
        self.done = 0
        self.vpid, *self.vtids = map(
            int, self.process.wait_for_output(r"ready (\d+) (\d+) (\d+)\n").groups())

    def do(self, letters: str) -> None:
        self.done += len(letters)
        self.process.send(letters)
        wait_for(lambda: self.process.stdout.count("done ") >= self.done, f"{letters!r} to be done")


class Session:
    """Runs `graft record --session`. Calling it sends it a command."""

    def __init__(self, work: Workspace, *arguments: Word, name: str = "live",
                 **options: Any) -> None:
        work.env["GRAFT_SESSION_DIR"] = str(work.folder)
        self.work, self.name = work, name
        self.graft = work.start_graft("record", "-o", "trace", "--force", "--session", name,
                                      *arguments, **options)

    def __call__(self, command: str, *arguments: Word, **options: Any) -> Result:
        return self.work.graft(command, "-s", self.name, *arguments, **options)

    def await_process(self, pid: int) -> None:
        wait_for(lambda: re.search(rf"^  {pid} ", self("status").stdout, re.M),
                 f"graft to enter {pid}")

    def end(self) -> Result:
        return self.graft.interrupt()


def entries(work: Workspace, *keys: str) -> Counter:
    """Counts the calls in the trace by the given keys of their entries."""
    return Counter(tuple(event[key] for key in keys) if len(keys) > 1 else event[keys[0]]
                   for event in work.show() if event["event"] == "entry")


def event_names(work: Workspace) -> list[str]:
    return [event.name.removeprefix("graft:") for event in work.ctf_events()]


def is_untouched(pid: int) -> bool:
    """Whether graft has never been in it: its memory stays mapped even after it has left."""
    lines = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    return not any("x" in line[1] and len(line) == 5 for line in lines)
