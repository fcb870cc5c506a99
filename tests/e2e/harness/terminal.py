"""An interactive shell on a pseudo-terminal."""

import os
import re

from .waiting import wait_for
from .workspace import Workspace


class Terminal:
    def __init__(self, work: Workspace, shell: str = "bash --norc --noediting") -> None:
        self._master, slave = os.openpty()
        os.set_blocking(self._master, False)
        self._unread = ""
        work.start("sh", "-c",
                   f"exec env --default-signal {shell} -i <>{os.ttyname(slave)} >&0 2>&0",
                   env={"PS1": "prompt> ", "NO_COLOR": "1", "TERM": "dumb", "HISTFILE": ""})
        self.expect("prompt> ")
        os.close(slave)

    def close(self) -> None:
        os.close(self._master)

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def expect(self, pattern: str) -> re.Match[str]:
        def search() -> re.Match[str] | None:
            try:
                self._unread += os.read(self._master, 65536).decode(errors="replace")
            except BlockingIOError:
                pass
            return re.search(pattern, self._unread)

        found = wait_for(search, f"{pattern!r} on the terminal")
        self._unread = self._unread[found.end():]
        return found

    def status(self) -> int:
        """Of the command in progress, once it has ended or stopped."""
        self.expect("prompt> ")
        self.type("echo status $?.\n")
        return int(self.expect(r"status (\d+)\.")[1])
