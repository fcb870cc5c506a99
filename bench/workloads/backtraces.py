"""A call with a backtrace, kept or rejected as too quick."""

from functools import partial
from pathlib import Path

from harness.workspace import Word

from ..lab import NS, PROGRAMS, Lab
from ..model import Contenders, Figures, Workload, ratio, stated_overhead

BACKTRACE = ("--context", "backtrace")
SLOW = ("--slower-than", "10s")
FRAMES, FEW_FRAMES = 50, 6
STACKS = ("recursion", "libraries")


def build(lab: Lab) -> Path:
    """Half of the libraries have frame pointers."""
    libraries = [lab.compile(PROGRAMS / "links.c", "-shared", "-fPIC", f"-DLINKS=links_{number}",
                             "-fno-omit-frame-pointer" if number % 2 else "-fomit-frame-pointer",
                             output=f"liblinks{number}.so") for number in range(4)]
    return lab.compile(PROGRAMS / "deep.c", *libraries)


def prepare(lab: Lab) -> Contenders:
    deep = build(lab)

    def run(graft: Word, options: tuple[str, ...], *arguments: Word) -> Figures:
        return lab.time_loop(graft, "record", "-o", "trace", "-f", "work", *options, "--", deep,
                             *arguments)

    def kept(is_release: bool, stack: str, calls: int) -> Figures:
        graft = lab.release_graft() if is_release else lab.graft_path
        figures = run(graft, BACKTRACE, stack, calls, FRAMES)
        first = lab.run("sh", "-c", '"$0" show --json trace | head -n 1', lab.graft_path).stdout
        assert first.count('"address"') == FRAMES, f"not a backtrace of {FRAMES} frames: {first}"
        return figures | lab.check_and_discard(calls)

    def rejected(options: tuple[str, ...], stack: str, frames: int) -> Figures:
        figures = run(lab.graft_path, (*SLOW, *options), stack, lab.scaled(1_000_000), frames)
        lab.check_and_discard(0)
        return figures

    # graft makes more calls than its buffers hold, so a consumer that falls behind shows.
    return {f"{name}, {stack}": partial(kept, is_release, stack, lab.scaled(calls))
            for stack in STACKS
            for name, is_release, calls in (("graft", False, 500_000),
                                            ("the release", True, 20_000))} | {
        "rejected": partial(rejected, (), "libraries", FRAMES),
        f"rejected, {FEW_FRAMES} frames": partial(rejected, BACKTRACE, "libraries", FEW_FRAMES),
        f"rejected, {FRAMES} frames": partial(rejected, BACKTRACE, "libraries", FRAMES),
        "rejected, changing": partial(rejected, (), "changing", FRAMES),
        f"rejected, {FRAMES} changing frames": partial(rejected, BACKTRACE, "changing", FRAMES),
    }


BACKTRACES = Workload("backtraces", f"a call with a backtrace of {FRAMES} frames", prepare, [
    *(ratio(f"graft, {stack}", f"the release, {stack}", NS, "<=", 0.25) for stack in STACKS),
    ratio(f"rejected, {FEW_FRAMES} frames", "rejected", NS),
    ratio(f"rejected, {FRAMES} frames", "rejected", NS),
    ratio(f"rejected, {FRAMES} changing frames", "rejected, changing", NS),
    stated_overhead("graft, libraries"),
], rounds=3)
