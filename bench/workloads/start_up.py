"""Whole commands whose programs end at once, so that what is left is the tracer's own start."""

from pathlib import Path

from harness.workspace import Word

from .. import peers
from ..lab import Lab
from ..model import Contenders, Figures, Target, Workload, ratio

PYTHON = ("/usr/bin/python3d", "-V")
ONE_PROBE = ("-f", "Py_BytesMain")


def prepare(lab: Lab) -> Contenders:
    few, many = (lab.build_many(lab.scaled(count)) for count in (10_000, 100_000))

    def graft(options: tuple[str, ...], *command: Word, path: Path | None = None) -> Figures:
        elapsed = lab.milliseconds(*lab.recording(*options, graft=path), *command)
        assert lab.recorded_calls() > 0, "graft recorded no call"
        lab.discard()
        return {"ms": elapsed}

    def uftrace() -> Figures:
        elapsed = lab.milliseconds(*peers.uftrace_recording("-P", "."), *PYTHON)
        lab.discard("uftrace")
        return {"ms": elapsed}

    return {
        "untraced": lambda: {"ms": lab.milliseconds(*PYTHON)},
        "graft, 1 probe": lambda: graft(ONE_PROBE, *PYTHON),
        "release, 1 probe": lambda: graft(ONE_PROBE, *PYTHON, path=lab.release_graft()),
        "graft, 11,000 probes": lambda: graft((), *PYTHON),
        "release, 11,000 probes": lambda: graft((), *PYTHON, path=lab.release_graft()),
        "uftrace, 11,000 probes": uftrace,
        "graft, 10,000 made": lambda: graft((), few),
        "graft, 100,000 made": lambda: graft((), many),
    }


START_UP = Workload("start", "start-up: python3d -V, and generated functions", prepare, [
    ratio("graft, 1 probe", "release, 1 probe", "ms", "<=", 0.7),
    ratio("graft, 11,000 probes", "release, 11,000 probes", "ms", "<=", 1.2),
    Target("graft, 1 probe - untraced, ms",
           lambda medians: medians["graft, 1 probe"]["ms"] - medians["untraced"]["ms"], "<=", 30),
    ratio("uftrace, 11,000 probes", "graft, 11,000 probes", "ms", ">=", 2),
    ratio("graft, 100,000 made", "graft, 10,000 made", "ms", "<=", 12),
])
