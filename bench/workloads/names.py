"""Calls whose pointers graft names as it records, and calls with their caller."""

from functools import partial

from ..lab import NS, PROGRAMS, Lab
from ..model import Contenders, Figures, Workload, ratio


def prepare(lab: Lab) -> Contenders:
    program = lab.compile(PROGRAMS / "pointers.c")
    calls = lab.scaled(3_000_000)  # more than the buffers hold, so a slow consumer shows

    def run(kind: str, *options: str) -> Figures:
        function = "work_on_numbers" if kind == "numbers" else "work_on_pointers"
        return lab.time_recorded(("-f", function, *options), program, kind, calls, calls=calls)

    return {
        "numbers": partial(run, "numbers"),
        "heap and stack": partial(run, "heap"),
        "globals and a function": partial(run, "globals"),
        "numbers, with the caller": partial(run, "numbers", "--context", "caller"),
    }


NAMES = Workload("names", "a call with two pointers, or with its caller", prepare, [
    ratio("heap and stack", "numbers", NS),
    ratio("globals and a function", "numbers", NS),
    ratio("numbers, with the caller", "numbers", NS),
], rounds=3)
