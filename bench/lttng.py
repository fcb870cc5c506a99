"""A session daemon of the benchmark's own, apart from any that the host runs."""

import os
import pwd
from typing import Any

from harness import wait_for
from harness.workspace import Word

from .lab import Lab
from .model import Figures
from .peers import require


class Lttng:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._is_started = False
        self._home = lab / "lttng"
        self._home.mkdir()
        # For Lab.run(). Root's daemon would be the host's, whatever LTTNG_HOME says.
        self.options: dict[str, Any] = {
            "env": {"LTTNG_HOME": str(self._home), "LTTNG_UST_ALLOW_BLOCKING": "1"}}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._home, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _control(self, *words: Word, status: int | None = 0) -> int:
        return self._lab.run("lttng", "--no-sessiond", *words, status=status,
                             **self.options).returncode

    def _start_daemon(self) -> None:
        self._lab.start(require("lttng-sessiond"), "--no-kernel", **self.options)
        wait_for(lambda: self._control("list", status=None) == 0, "the session daemon")
        self._is_started = True

    def time_loop(self, pattern: str, *command: Word, events: int) -> Figures:
        """In a session that takes the events of `pattern`, and must get `events` of them."""
        if not self._is_started:
            self._start_daemon()
        self._control("create", "bench", "--output", self._home / "trace")
        self._control("enable-channel", "-u", "--subbuf-size=4M", "--num-subbuf=8",
                      "--blocking-timeout=inf", "bench")
        self._control("enable-event", "-u", "-c", "bench", pattern)
        self._control("start")
        figures = self._lab.time_loop(*command, **self.options)
        self._control("destroy")
        recorded = self._lab.count_events(self._home / "trace")
        assert recorded == events, f"LTTng recorded {recorded} events of {events}"
        self._lab.discard("lttng/trace")
        return figures
