"""Whole commands that start many programs or threads. The cost must grow as their number does."""

import resource

from ..lab import Lab
from ..model import Contenders, Figures, Workload, ratio

CALLS_PER_THREAD = 1000  # as in crowd.c
CPU = "ms of CPU"


def children_cpu_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def prepare(lab: Lab) -> Contenders:
    crowd = lab.compile("waiting/crowd.c")

    def graft(verb: str, count: int, function: str, calls_each: int) -> Figures:
        count = lab.scaled(count)
        before = children_cpu_ms()
        elapsed = lab.milliseconds(*lab.recording("-f", function), crowd, input=f"{verb} {count}\n")
        figures = {"ms": elapsed, CPU: children_cpu_ms() - before}
        lab.check_and_discard(count * calls_each)
        return figures

    return {
        "500 programs": lambda: graft("in-turn", 500, "brief", 1),
        "5,000 programs": lambda: graft("in-turn", 5000, "brief", 1),
        "200 threads": lambda: graft("threads", 200, "step", CALLS_PER_THREAD),
        "2,000 threads": lambda: graft("threads", 2000, "step", CALLS_PER_THREAD),
    }


SCALING = Workload("scaling", "short programs in turn, and threads at once", prepare, [
    ratio("5,000 programs", "500 programs", "ms", "<=", 12),
    ratio("5,000 programs", "500 programs", CPU, "<=", 12),
    ratio("2,000 threads", "200 threads", "ms", "<=", 12),
    ratio("2,000 threads", "200 threads", CPU, "<=", 12),
], rounds=3)
