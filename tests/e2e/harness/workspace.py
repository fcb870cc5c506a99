"""A folder of a test's own, and commands that run in it as one user."""

import json
import os
import pwd
import shutil
import tempfile
from pathlib import Path
from typing import Any

from .ctf import CtfEvent, read_events
from .paths import GRAFT, PROGRAMS
from .process import Process, Result
from .waiting import TIMEOUT_S, wait_for

Json = dict[str, Any]
Word = str | int | Path

COMPILERS = {".c": "gcc", ".cpp": "g++", ".S": "gcc"}
# Settings of the developer's that would change what graft does.
UNWANTED_VARIABLES = {"DEBUGINFOD_URLS", "GRAFT_OUTPUT", "LTTNG_HOME", "NO_COLOR", "PAGER"}
RACE_REPORT = "race-report"


class Workspace:
    """Relative paths are relative to `folder`. `env` is the environment of every command."""

    def __init__(self, graft_path: Path = GRAFT, account: pwd.struct_passwd | None = None) -> None:
        """Commands run as `account`, which only root can name, or else as the caller."""
        self.graft_path = graft_path
        self.folder = Path(tempfile.mkdtemp(prefix="graft-test-")).resolve()
        self.folder.chmod(0o755)
        self.env = {key: value for key, value in os.environ.items()
                    if key not in UNWANTED_VARIABLES}
        self.env["LC_ALL"] = "C.UTF-8"
        self.env["GRAFT_SHADOW_STACKS"] = "off"  # so that every host traces the same functions
        # In files, since graft's stderr may be blocked or, in the background, closed.
        # graft's one signal handler is for its own page faults, and may allocate: base/snapshot.c.
        self.env["TSAN_OPTIONS"] = (f"log_path={self.folder / RACE_REPORT}:atexit_sleep_ms=0"
                                    ":report_signal_unsafe=0")
        self._identity: dict[str, Any] = {}
        self._processes: list[Process] = []
        if account:
            os.chown(self.folder, account.pw_uid, account.pw_gid)
            self._identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            self.env |= {"HOME": str(self.folder), "USER": account.pw_name,
                         "LOGNAME": account.pw_name, "PATH": "/usr/local/bin:/usr/bin:/bin"}

    def __truediv__(self, name: str | Path) -> Path:
        return self.folder / name

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.dismiss(*self._processes)
            reports = [file.read_text() for file in self.folder.glob(f"{RACE_REPORT}.*")]
            assert not reports, "\n".join(reports)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)

    def dismiss(self, *processes: Process) -> None:
        """Ends them, and frees their descriptors. The end of the test does it for all."""
        for process in reversed(processes):
            process.kill()
            self._processes.remove(process)
        reports = [report for process in processes if (report := process.release())]
        assert not reports, "\n".join(reports)

    def with_asan(self, option: str) -> dict[str, str]:
        """The environment that adds this option, for a graft that is built under ASan."""
        return {"ASAN_OPTIONS": f"{self.env.get('ASAN_OPTIONS', '')}:{option}"}

    def write(self, name: str, content: str | bytes) -> Path:
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def start(self, *command: Word, env: dict[str, str] | None = None, as_caller: bool = False,
              **options: Any) -> Process:
        """In the background. `env` adds variables, and `options` go to subprocess.Popen."""
        if as_caller:
            base = {"env": os.environ | (env or {})}
        else:
            base = {"env": self.env | (env or {}), **self._identity}
        process = Process([str(word) for word in command],
                          **({"cwd": self.folder} | base | options))
        self._processes.append(process)
        return process

    def run(self, *command: Word, status: int | None = 0, input: str | bytes = b"",
            timeout_s: float = TIMEOUT_S, **options: Any) -> Result:
        """Runs a command, which must exit with `status`. None accepts any."""
        with tempfile.TemporaryFile() as file:
            os.fchmod(file.fileno(), 0o644)
            file.write(input.encode() if isinstance(input, str) else input)
            file.seek(0)
            return self.start(*command, **({"stdin": file} | options)).wait(status, timeout_s)

    def compile(self, source: str | Path, *flags: Word, cc: str | None = None,
                output: str | None = None) -> Path:
        """Builds tests/programs/SOURCE, or an absolute path, with -O2 -g and then `flags`."""
        path = PROGRAMS / source
        program = self / (output or path.stem)
        self.run(cc or COMPILERS[path.suffix], "-O2", "-g", "-pthread", "-D_GNU_SOURCE", path,
                 *flags, "-o", program, as_caller=True)
        return program

    def graft(self, *arguments: Word, **options: Any) -> Result:
        """Takes the options of run()."""
        return self.run(self.graft_path, *arguments, **options)

    def start_graft(self, *arguments: Word, **options: Any) -> Process:
        """In the background. Returns once the probes are live."""
        process = self.start(self.graft_path, *arguments, **options)
        process.wait_for_output(r"^graft: tracing")
        return process

    def record(self, *arguments: Word, trace: Word = "trace", **options: Any) -> Result:
        return self.graft("record", "-o", trace, *arguments, **options)

    def run_on_time(self, *command: Word, **options: Any) -> Result:
        """As run(), for a program whose quick calls must be quick. It times them itself, and says
        "held up" on its standard error if the machine was too busy. It is then run again."""
        def attempt() -> Result | None:
            result = self.run(*command, **options)
            return None if "held up" in result.stderr else result

        return wait_for(attempt, "a run that is not held up")

    def record_on_time(self, *arguments: Word) -> Result:
        return self.run_on_time(self.graft_path, "record", "-o", "trace", "--force", *arguments)

    def json_lines(self, *arguments: Word, **options: Any) -> list[Json]:
        """What a graft command prints, one object a line."""
        lines = self.graft(*arguments, **options).stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def show(self, *arguments: Word, trace: Word = "trace") -> list[Json]:
        return self.json_lines("show", "--json", *arguments, trace)

    def report(self, *arguments: Word, trace: Word = "trace") -> Json:
        return json.loads(self.graft("report", "--json", *arguments, trace).stdout)

    def stat(self, *arguments: Word, **options: Any) -> Json:
        self.graft("stat", "--json", "-o", "stat.json", *arguments, **options)
        return json.loads((self / "stat.json").read_text())

    def calls(self, function: str, trace: Word = "trace") -> int:
        """How often the report says that `function` was entered."""
        return sum(row["calls"] for row in self.report(trace=trace)["functions"]
                   if function in (row["function"], *row["aliases"]))

    def wait_for_call(self, function: str, trace: str = "trace") -> None:
        """Until a running graft has taken a call from the program's buffers: it declares an event
        in the metadata when it meets the first. The size of the streams tells nothing, as a new
        trace has empty packets already."""
        metadata = self / trace / "metadata"
        wait_for(lambda: f'"graft:{function}_entry"' in metadata.read_text(),
                 f"a call of {function}")

    def ctf_events(self, trace: str | Path = "trace") -> list[CtfEvent]:
        return read_events(self / trace)

    def check_babeltrace_reads(self, trace: Word = "trace") -> Result:
        """Quick at any size."""
        return self.run("babeltrace2", "--output-format=dummy", trace)
