"""A command in a session of its own, so that a failed test leaves nothing running."""

import contextlib
import fcntl
import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from typing import IO, Any

from .waiting import TIMEOUT_S, wait_for

SANITIZER_REPORT = re.compile(
    r"ERROR: (Address|Leak)Sanitizer|\w+: ThreadSanitizer|\.[ch]:\d+:\d+: runtime error: ")


@dataclass
class Result:
    returncode: int  # negative for a signal
    stdout: str  # bytes that are not UTF-8 come back from .encode(errors="surrogateescape")
    stderr: str


def _new_capture() -> IO[bytes]:
    """A file, since a pipe would fill up, and would stay open for as long as any descendant."""
    file = tempfile.TemporaryFile()
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    os.fchmod(file.fileno(), 0o666)  # another user may open it again as /dev/stdout
    return file


def _captured(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="surrogateescape")


class Process:
    """Its input is a pipe and its output is captured, unless `options` for Popen say otherwise."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self.command = command
        self._stdout, self._stderr = _new_capture(), _new_capture()
        self._is_group_gone = False
        defaults = {"stdin": subprocess.PIPE, "stdout": self._stdout, "stderr": self._stderr}
        self.popen = subprocess.Popen(command, start_new_session=True, **(defaults | options))
        self.pid = self.popen.pid

    def __str__(self) -> str:
        return f"`{shlex.join(self.command)[:500]}`, which said:\n{self.stderr[-4000:]}"

    @property
    def stdout(self) -> str:
        """All that it has written so far."""
        return _captured(self._stdout)

    @property
    def stderr(self) -> str:
        return _captured(self._stderr)

    def is_running(self) -> bool:
        return self.popen.poll() is None

    def wait_for_output(self, pattern: str) -> re.Match[str]:
        """Waits until the regular expression is found in its output or its errors."""
        def search() -> re.Match[str] | None:
            was_running = self.is_running()
            found = re.search(pattern, self.stdout, re.M) or re.search(pattern, self.stderr, re.M)
            assert found or was_running, f"no {pattern!r} before the end of {self}"
            return found

        return wait_for(search, f"{pattern!r} from {self.command[0]}")

    def send(self, text: str) -> None:
        self.popen.stdin.write(text.encode(errors="surrogateescape"))
        self.popen.stdin.flush()

    def close_input(self) -> None:
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def send_signal(self, number: int) -> None:
        """To this process alone, not to its children."""
        self.popen.send_signal(number)

    def wait(self, status: int | None = 0, timeout_s: float = TIMEOUT_S) -> Result:
        """Closes its input and waits for it to exit with `status`. None accepts any."""
        self.close_input()
        if self.is_running():
            with open(os.pidfd_open(self.pid)) as handle:
                ended = select.select([handle], [], [], timeout_s)[0]
            assert ended, f"waited {timeout_s:g} s for {self}"
        returncode = self.popen.wait()
        self._signal_group(0)
        assert status in (None, returncode), f"status {returncode}, not {status}, from {self}"
        return Result(returncode, self.stdout, self.stderr)

    def interrupt(self, status: int | None = 0) -> Result:
        self.send_signal(signal.SIGINT)
        return self.wait(status)

    def _signal_group(self, number: int) -> None:
        # Once the group is empty its number may go to a stranger.
        if not self._is_group_gone:
            try:
                os.killpg(self.pid, number)
            except ProcessLookupError:
                self._is_group_gone = True

    def kill(self) -> None:
        """Ends it and the rest of its process group."""
        self._signal_group(signal.SIGKILL)
        self.close_input()
        self.popen.wait()

    def release(self) -> str | None:
        """Frees what was captured. Returns a sanitizer's report, if there was one."""
        with self._stdout, self._stderr:
            found = SANITIZER_REPORT.search(self.stderr)
            return found and f"{self.command[0]}: {found.string[found.start():][:6000]}"
