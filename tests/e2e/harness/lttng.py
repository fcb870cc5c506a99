"""A real LTTng session daemon, which belongs to one test."""

import os
from pathlib import Path
from typing import Any

from .ctf import CtfEvent
from .process import Process, Result
from .waiting import wait_for
from .workspace import Word, Workspace


def build_app(work: Workspace) -> Path:
    """programs/lttng/app.c, with its libfoo.so."""
    library = work.compile("lttng/foo.c", "-shared", "-fPIC", output="libfoo.so")
    return work.compile("lttng/app.c", library)


def payload(event: CtfEvent) -> dict[str, Any]:
    """Without the fields that every one of graft's events ends with."""
    return {name: value for name, value in event.fields.items() if not name.startswith("graft_")}


def numbers(events: list[CtfEvent]) -> list[int]:
    """What the app's do_stuff() was called with."""
    return [event.fields["number"] for event in events if "number" in event.fields]


def background_grafts(work: Workspace) -> list[Path]:
    """The control sockets of those that the workspace has started."""
    return list(work.folder.glob("graft-*/.lttng-*[0-9a-f]"))


class Lttng:
    """The daemon of the workspace's user, who must not be root: root's has fixed paths.

    `prefix` goes before each of its commands, to enter a namespace.
    """

    def __init__(self, work: Workspace, *prefix: Word, start: bool = True) -> None:
        self.work = work
        self.prefix = prefix
        self.daemon: Process | None = None
        work.env |= {"LTTNG_HOME": str(work.folder), "GRAFT_SESSION_DIR": str(work.folder)}
        if start:
            self.daemon = work.start(*prefix, "lttng-sessiond", "--no-kernel")
            self.await_daemon()

    def __call__(self, *words: Word, **options: Any) -> Result:
        return self.work.run(*self.prefix, "lttng", "--no-sessiond", *words, **options)

    def graft(self, *words: Word, **options: Any) -> Result:
        return self.work.run(*self.prefix, self.work.graft_path, *words, **options)

    def await_daemon(self) -> None:
        wait_for(lambda: self("list", status=None).returncode == 0, "the session daemon")

    def create(self, *options: Word, name: str = "test", trace: str = "trace") -> None:
        self("create", name, "--output", self.work / trace, *options)

    def finish(self, trace: str = "trace") -> list[CtfEvent]:
        """Destroys the current session, and reads its trace."""
        self("destroy")
        return self.work.ctf_events(trace)

    def close(self) -> None:
        """A background graft ends by itself once the daemon has."""
        if self.daemon:
            self.daemon.kill()
        elif (pid_file := self.work / ".lttng" / "lttng-sessiond.pid").exists():
            os.kill(int(pid_file.read_text()), 15)  # one that `lttng create` has started
            wait_for(lambda: not pid_file.exists(), "the session daemon's end")
        wait_for(lambda: not background_grafts(self.work), "the background graft's end")


def first_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
