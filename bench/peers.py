"""The other tracers. Each is checked to have seen every call, and where it has a cheaper way to
see the same, it gets that way."""

import os
import re
import shutil
from pathlib import Path

from harness.workspace import Word

from .lab import Lab, loop_time
from .model import Figures, Unavailable


def require(program: str) -> str:
    if not shutil.which(program):
        raise Unavailable(f"{program} is not installed")
    return program


def uftrace_recording(*options: str, trace: str = "uftrace") -> tuple[str, ...]:
    """Without library calls and scheduler events, which graft is not asked for either."""
    return (require("uftrace"), "record", "-d", trace, "--no-libcall", "--no-event", *options)


def uftrace(lab: Lab, options: tuple[str, ...], *command: Word, calls: int) -> Figures:
    figures = lab.time_loop(*uftrace_recording(*options), *command)
    report = lab.run("uftrace", "report", "-d", "uftrace", "-f", "call").stdout
    assert re.search(rf"\b{calls}\b", report), f"uftrace missed calls:\n{report}"
    lab.discard("uftrace")
    return figures


def bpftrace(lab: Lab, script: str, *command: Word, calls: int) -> Figures:
    """`script` counts in @calls. Values are summed in the kernel and never sent out."""
    if os.geteuid() != 0:
        raise Unavailable("bpftrace needs root")
    result = lab.run(require("bpftrace"), "-e", script, "-c", " ".join(map(str, command)),
                     status=None)
    if result.returncode != 0 or "@calls" not in result.stdout:
        said = result.stderr.strip().splitlines() or ["it saw no call"]
        raise Unavailable(f"bpftrace cannot run here: {said[-1]}")
    assert f"@calls: {calls}\n" in result.stdout, f"bpftrace missed calls:\n{result.stdout}"
    return loop_time(result.stdout)


def ltrace(lab: Lab, loop: Path, calls: int) -> Figures:
    prototypes = lab.write("ltrace.conf", "long work(long, long);\n")
    figures = lab.time_loop(require("ltrace"), "-f", "-L", "-F", prototypes, "-x", "work", "-o",
                            "ltrace.txt", loop, "plain", calls)
    assert (lab / "ltrace.txt").read_text().count("work(") == calls, "ltrace missed calls"
    return figures
