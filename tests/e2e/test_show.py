"""graft show: its text, its selections, and its manners on a terminal."""

import os
import shlex
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.made_trace import LONG, RESULT, STRING, Field, MadeTrace, long, string


@pytest.fixture
def trace(work: Workspace) -> Path:
    made = MadeTrace()
    made.declare("parse", [Field("text", STRING), Field("arg1", LONG)], [RESULT])
    thread = made.thread(7)
    thread.enter("main", 0)
    with thread.call("load"):
        thread.leaf("parse", 41200, string("a") + long(-1), long(0))
        thread.enter("fail", 512)
    with thread.call("run", after=2_000_000):
        thread.leaf("step")
    other = made.thread(8)
    other.now_ns += 3_000_000
    other.leaf("step", 30)
    return made.write(work / "trace")


def test_calls_nest(work: Workspace, trace: Path) -> None:
    assert work.graft("show").stdout.splitlines() == [
        "          [7] main() {",
        "          [7]   load() {",
        '  41.2 us [7]     parse(text="a", -1) = 0',
        "          [7]     fail() /* unwound */",
        "  41.2 us [7]   } /* load */",
        "          [7]   run() {",
        "    10 ns [7]     step()",
        "   2.0 ms [7]   } /* run */",
        "    30 ns [8] step()",
        "          [7] } /* main: unfinished */"]


@pytest.mark.parametrize("options, entries", [
    ("-f step -f 'lo*'", "load step step"),
    ("-f app:run", "run"),
    ("--under load", "load parse fail"),
    ("--under load -x load", "parse fail"),
    ("--tid 8", "step"),
    ("--pid 5", ""),
    ("--depth 2 --tid 7", "main load run"),
    ("--slower-than 1ms", "main fail run"),
    ("--from 41.24us --to 1ms", "run step"),
])
def test_selections(work: Workspace, trace: Path, options: str, entries: str) -> None:
    events = work.show(*shlex.split(options))
    assert [event["function"] for event in events if event["event"] == "entry"] == entries.split()


def test_a_time_range_shows_the_calls_that_reach_into_it(work: Workspace, trace: Path) -> None:
    assert work.graft("show", "--from=1ms", "--to=2ms").stdout.splitlines() == [
        "          [7] main(...) { /* continued */",
        "          [7]   run(...) /* goes on */",
        "          [7] } /* main: goes on */"]
    rows = work.report("--from=1ms", "--to=2ms")["functions"]
    assert [(row["total_ns"], row["self_ns"]) for row in rows] == [(10**6, 0), (10**6, 10**6)]


def test_times_count_from_the_first_event_of_the_whole_trace(work: Workspace, trace: Path) -> None:
    assert work.graft("show", "--time", "--tid=8").stdout == "   0.003000000     30 ns [8] step()\n"


def test_a_pattern_that_matches_nothing_is_named(work: Workspace, trace: Path) -> None:
    assert "nothing in the trace matches 'stop'" in work.graft("show", "-f", "stop").stderr


def test_the_newest_trace_is_the_default(work: Workspace, trace: Path) -> None:
    made = MadeTrace()
    made.thread().leaf("newer")
    made.write(work / "another")
    os.utime(trace / ".graft", (0, 0))
    assert "newer()" in work.graft("show").stdout
    assert "there is no trace" in work.graft("show", cwd=trace, status=1).stderr


def on_terminal(work: Workspace, *options: str, **variables: str) -> str:
    master, slave = os.openpty()
    with open(master, "rb", buffering=0) as screen, open(slave, "wb", buffering=0) as terminal:
        work.graft("show", *options, stdout=terminal, env={"TERM": "xterm"} | variables)
        terminal.write(b"$")
        seen = b""
        while not seen.endswith(b"$"):
            seen += screen.read(4096)
        return seen.decode()


def test_colour_is_for_terminals_that_want_it(work: Workspace, trace: Path) -> None:
    assert "\x1b[" in on_terminal(work, "--no-pager")
    assert "\x1b[" not in on_terminal(work, "--no-pager", NO_COLOR="1")
    assert "\x1b[" not in on_terminal(work, "--json")
    assert "\x1b[" in work.graft("show", "--color").stdout


def test_the_pager_is_for_terminals(work: Workspace, trace: Path) -> None:
    pager = "sed s/^/paged/"
    assert on_terminal(work, PAGER=pager).count("paged") == 10
    assert "paged" not in on_terminal(work, "--no-pager", PAGER=pager)
    assert "paged" not in work.graft("show", env={"PAGER": pager}).stdout


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not(work: Workspace,
                                                                trace: Path) -> None:
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert work.graft("show", stdout=pipe).stderr == ""
    assert "No space left" in work.graft("show", "-o", "/dev/full", status=1).stderr


def test_trace_prints_what_show_would(work: Workspace) -> None:
    program = work.compile("reading/shop.c", "-fno-optimize-sibling-calls")
    work.graft("trace", "-f", "order", "-f", "look_up", "-o", "live.txt", "--", program)
    lines = [line.split("] ", 1)[1] for line in (work / "live.txt").read_text().splitlines()]
    assert lines.count('order(item="tea", quantity=4) {') == 10
    assert lines.count("} = 12 /* order */") == 20


def test_trace_shows_a_call_that_is_still_waiting(work: Workspace) -> None:
    tracer = work.start_graft("trace", "-f", "libc.so.6:read", "--args=none", "--", "cat")
    wait_for(lambda: "read() {" in tracer.stderr)
    assert "} /* read */" in tracer.wait().stderr
