"""A duration is the function's. What it costs to record a call falls outside of it.

The functions take no time, and each case makes them dear to record. A duration is compared with
the whole call as its caller felt it in the same run, by medians, so the machine's speed drops out.
"""

from collections import defaultdict
from statistics import median

import pytest

from harness import PROGRAMS, Workspace
from harness.shim import build_library, build_shim, link_to, run_shimmed

LONG = ("--max-string", "8000")
VALUES = ("--args", "values")
DEAR_VALUES = {
    "arguments": ("takes_texts", *LONG),
    "filter": ("takes_texts", *VALUES, "--filter", 'one != "*y" && other != "*y"'),
    "result": ("gives_text", *LONG),
    "field at the return": ("gives_text", *VALUES, *LONG, "--field", "rest=$retval + 1"),
    "filter on the result": ("gives_text", *VALUES, "--filter", '$retval != "*y"'),
}
SMALL_BUFFERS = ("--subbuf-size", "16k", "--num-subbuf", "2")
DEAR_TO_RECORD = DEAR_VALUES | {
    "backtrace": ("plain", "--context", "backtrace"),
    "entry that takes a sub-buffer": ("takes_texts", *LONG, *SMALL_BUFFERS),
    "return that takes a sub-buffer": ("gives_text", *LONG, *SMALL_BUFFERS),
}


def trace(work: Workspace, tracer: str, starts: str, function: str, *options: str) -> None:
    library = build_library(work, "durations/quick.c", name="libquick.so")
    command = (work.compile("durations/callers.c", *link_to(library), "-Wl,-z,now"), starts,
               function)
    if tracer == "shim":
        build_shim(work, library, *options, "-f", function)
        run_shimmed(work, *command)
    else:
        work.record(*options, "-f", function, "--", *command)


def share_of_duration(work: Workspace, calls: slice) -> float:
    """For those calls of each thread. One lasts, for its caller, until the next begins."""
    began, durations = defaultdict(list), defaultdict(list)
    for event in work.show():
        if event["event"] == "entry":
            began[event["tid"]].append(event["args"].get("began_ns", event["time_ns"]))
        elif event["event"] == "return":
            durations[event["tid"]].append(event["duration_ns"])
    pairs = [pair for tid, times in began.items()
             for pair in list(zip(durations[tid], times, times[1:]))[calls]]
    assert len(pairs) > 30
    return median(pair[0] for pair in pairs) / median(end - start for _, start, end in pairs)


@pytest.mark.parametrize("tracer, case", [*(("record", case) for case in DEAR_TO_RECORD),
                                          *(("shim", case) for case in DEAR_VALUES)])
def test_values_are_not_charged(user_work: Workspace, tracer: str, case: str) -> None:
    trace(user_work, tracer, "threads", *DEAR_TO_RECORD[case])
    assert share_of_duration(user_work, slice(1, None)) < 0.5


@pytest.mark.parametrize("tracer", ["record", "shim"])
@pytest.mark.parametrize("starts, function", [("threads", "plain"), ("processes", "plain"),
                                              ("processes", "jumps")])
def test_setting_up_is_not_charged(user_work: Workspace, tracer: str, starts: str,
                                   function: str) -> None:
    trace(user_work, tracer, starts, function)
    assert share_of_duration(user_work, slice(1)) < 0.1


def test_contexts_are_not_charged_in_go(work: Workspace) -> None:
    work.run("go", "build", "-o", "quick", PROGRAMS / "durations/quick.go", as_caller=True,
             timeout_s=300)
    work.record("-f", "main.Echo", "--context", "procname", "--", "./quick")  # a system call
    assert share_of_duration(work, slice(1, None)) < 0.5
