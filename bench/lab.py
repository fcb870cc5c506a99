"""A workspace with what measuring needs."""

import re
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

from harness import Process, Workspace
from harness.workspace import Json, Word

from .model import NS, STATED, Contenders, Figures, Unavailable

CLONE = Path(__file__).resolve().parents[1]
PROGRAMS = CLONE / "bench" / "programs"
RELEASE = "46cb205"  # the commit of the last release
LONG_S = 900


def loop_time(output: str) -> dict[str, float]:
    """What programs/loop.c measured."""
    return {NS: float(re.search(r"^([\d.]+) ns a call", output, re.M)[1])}


def calls_in(report: Json) -> int:
    return sum(row["calls"] for row in report["functions"])


def stated(report: Json, calls: int) -> Figures:
    """All the overhead that a report states, for each of `calls`."""
    parts = ("recording_ns", "waiting_ns", "rejecting_ns")
    return {STATED: sum(report["overhead"][part] for part in parts) / calls}


class Lab(Workspace):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def release_graft(self) -> Path:
        """The graft of the last release. The first call builds it from this clone's history."""
        kept = CLONE / f"build-{RELEASE}" / "graft"
        if kept.exists():
            return kept
        if not shutil.which("git"):
            raise Unavailable("git is not installed")
        archive = self.run("git", "-C", CLONE, "archive", "--prefix=release/", "-o",
                           self / "release.tar", RELEASE, status=None)
        if archive.returncode != 0:
            raise Unavailable(f"this clone's history lacks the release, {RELEASE}: "
                              f"{archive.stderr.strip()}")
        self.run("tar", "-xf", "release.tar")
        self.run("meson", "setup", "release/build", "release", timeout_s=LONG_S)
        self.run("ninja", "-C", "release/build", "graft", timeout_s=LONG_S)
        kept.parent.mkdir(exist_ok=True)
        # Renamed, so that an interrupted copy is not taken for the program.
        return Path(shutil.copy(self / "release/build/graft", f"{kept}.part")).rename(kept)

    def build_loop(self, *flags: Word, output: str = "loop") -> Path:
        return self.compile(PROGRAMS / "loop.c", f"-I{PROGRAMS}", *flags, output=output)

    def build_many(self, functions: int) -> Path:
        return self.compile(PROGRAMS / "spin.c", PROGRAMS / "many.S", f"-DFUNCTIONS={functions}",
                            output=f"many-{functions}")

    def time_loop(self, *command: Word, **options: Any) -> dict[str, float]:
        return loop_time(self.run(*command, timeout_s=LONG_S, **options).stdout)

    def start_ready(self, *command: Word) -> tuple[Process, int]:
        """Starts a command that runs one of our programs. Returns it and the program's pid."""
        process = self.start(*command)
        return process, int(process.wait_for_output(r"^ready (\d+)")[1])

    def milliseconds(self, *command: Word, **options: Any) -> float:
        """From start to exit."""
        start = time.perf_counter()
        self.run(*command, timeout_s=LONG_S, **options)
        return (time.perf_counter() - start) * 1e3

    def recording(self, *options: Word, trace: str = "trace",
                  graft: Path | None = None) -> tuple[Word, ...]:
        """The words that go before a command. `graft` may be release_graft()."""
        return (graft or self.graft_path, "record", "-o", trace, *options, "--")

    def discard(self, trace: str = "trace") -> float:
        """Before its pages are written back, during the next run. Returns its megabytes."""
        size = sum(file.stat().st_size for file in (self / trace).rglob("*") if file.is_file())
        shutil.rmtree(self / trace)
        return size / 1e6

    def with_warm(self, contenders: Contenders, megabytes: int, *names: str) -> Contenders:
        """Adds each of those again, with a file of that size written and deleted just before.

        A virtual machine may give its free memory back to the host, and a page cache that grows
        then waits for each page. These rows tell that wait from the tracer's own work."""
        def warm(name: str) -> Figures:
            with open(self / "warm", "wb") as file:
                file.writelines([bytes(1 << 20)] * self.scaled(megabytes))
            (self / "warm").unlink()
            return contenders[name]()

        return contenders | {f"{name}, warm": partial(warm, name) for name in names}

    def whole_report(self, trace: str = "trace") -> Json:
        report = self.report(trace=trace)
        assert report["events_lost"] == 0, f"graft lost {report['events_lost']} events"
        return report

    def recorded_calls(self, trace: str = "trace") -> int:
        return calls_in(self.whole_report(trace))

    def check_and_discard(self, calls: int) -> Figures:
        """Returns the overhead that the report states, for model.stated_overhead()."""
        report = self.whole_report()
        assert calls_in(report) == calls, f"graft recorded {calls_in(report)} calls of {calls}"
        self.discard()
        return stated(report, calls) if calls else {}

    def count_events(self, trace: Word) -> int:
        counts = self.run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
        assert re.search(r"\b0 Discarded event", counts), f"events were lost:\n{counts}"
        return int(re.search(r"(\d+) Event message", counts)[1])

    def time_recorded(self, options: tuple[Word, ...], *command: Word,
                      calls: int) -> dict[str, float]:
        """Times a loop under `graft record`, whose trace must hold exactly `calls`."""
        figures = self.time_loop(*self.recording(*options), *command)
        return figures | self.check_and_discard(calls)
