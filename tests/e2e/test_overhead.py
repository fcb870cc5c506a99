"""The overhead that graft states. Sums are checked on made traces; real ones only show that each
figure gets through, since the benchmark judges how right they are."""

import re
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.made_trace import MadeTrace
from harness.shim import build_library, link_to

CALLS = 20_000


def costs(made: MadeTrace, name: str, entry_ns: int, return_ns: int) -> None:
    made.records += [f"class-cost {made.ids[name]} {entry_ns}",
                     f"class-cost {made.ids[name] + 1} {return_ns}"]


def figures(work: Workspace, *keys: str, options: tuple[str, ...] = ()) -> tuple[int, ...]:
    overhead = work.report(*options)["overhead"]
    return tuple(overhead[key] for key in keys)


def test_cost_of_a_leaf_lies_outside_it(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for _ in range(100):
        thread.leaf("tiny", 20)
    costs(made, "tiny", 7, 7)
    costs(made, "tiny", 4970, 30)  # the last record holds
    made.write(work / "trace")
    assert work.report()["overhead"] == {
        "event_ns": 2500, "total_ns": 1000, "share": 0.5, "recording_ns": 500_000,
        "waiting_ns": 0, "rejecting_ns": 0, "has_filters": False, "exclude": ["tiny"]}
    assert ("Tracing overhead is about 500.0 us, at 2.5 us an event; 1.0 us of it is in traced "
            "calls, 50% of their time.\n") in work.graft("report").stdout


def test_cost_of_callees_and_probes_lies_inside_the_caller(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("mark", kind="probe")
    thread = made.thread()
    thread.event("mark")
    with thread.call("outer", 10_000):
        thread.leaf("inner")
        thread.event("mark", frame=128)
    costs(made, "inner", 900, 100)
    made.records.append(f"class-cost {made.ids['mark']} 300")
    made.write(work / "trace")
    assert figures(work, "recording_ns", "total_ns") == (20 + 1000 + 600, 10 + 1000 + 300)
    assert figures(work, "recording_ns", options=("-f", "inner")) == (1000,)


def test_advice_goes_by_cost(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for _ in range(10_000):
        thread.leaf("cheap", 20)
        thread.leaf("long", 980)
    for _ in range(1000):
        thread.leaf("dear", 980)
    costs(made, "dear", 2000, 10)
    made.write(work / "trace")
    assert work.report()["overhead"]["exclude"] == ["dear", "cheap"]


def test_totals_of_several_traces_add_up(work: Workspace) -> None:
    for name in ("first", "trace"):
        made = MadeTrace()
        made.thread().leaf("work")
        made.records += ["wait-cost 1", "unkept-cost 0", "wait-cost 3000", "unkept-cost 200"]
        made.write(work / name)
    assert figures(work, "waiting_ns", "rejecting_ns", options=("first",)) == (6000, 400)
    assert ("Threads also waited 3.0 us for graft to empty their buffers.\n"
            "Calls that filters rejected cost at least another 200 ns.\n"
            ) in work.graft("report", "trace").stdout


def test_cost_of_an_unknown_class_is_damage(work: Workspace) -> None:
    made = MadeTrace()
    made.thread().leaf("work")
    made.records.append("class-cost 2 10")
    made.write(work / "trace")
    assert "is damaged at line" in work.graft("report", status=1).stderr


@pytest.fixture
def caller(work: Workspace) -> Path:
    library = build_library(work, "overhead/leaves.c", name="libleaves.so")
    return work.compile("overhead/caller.c", *link_to(library))


def class_costs(work: Workspace) -> dict[str, int]:
    """Of the classes that have a figure of their own."""
    catalog = (work / "trace" / ".graft").read_text()
    names = dict(re.findall(r"^class (\d+) \w+ =(\w+)", catalog, re.M))
    return {names[number]: int(cost, 0)
            for number, cost in re.findall(r"^class-cost (\d+) (\w+)", catalog, re.M)}


@pytest.mark.parametrize("clock", ["counter", "monotonic"])
def test_plain_probes_have_a_cost(work: Workspace, caller: Path, clock: str) -> None:
    work.record("-f", "libleaves.so:add", "--", caller, env={"GRAFT_CLOCK": clock})
    recording_ns, has_filters = figures(work, "recording_ns", "has_filters")
    assert recording_ns >= 2 * CALLS and not has_filters


def test_backtraces_have_their_own_cost(work: Workspace, caller: Path) -> None:
    work.record("-f", "libleaves.so:add", "--context", "backtrace", "--", caller)
    entry_ns = class_costs(work)["add_entry"]
    assert entry_ns >= 20  # no machine takes 50 frames in less
    assert work.report()["overhead"]["recording_ns"] > CALLS * entry_ns


@pytest.mark.parametrize("options", [("libleaves.so:add", "--slower-than", "10s"),
                                     ("libleaves.so:add", "--filter", "$retval < 0"),
                                     ("libleaves.so:first_of", "--filter", 'text == "y"')])
def test_rejected_calls_are_counted(work: Workspace, caller: Path, options: tuple[str]) -> None:
    work.record("-f", *options, "--", caller)
    recording_ns, rejecting_ns = figures(work, "recording_ns", "rejecting_ns")
    assert recording_ns == 0 and rejecting_ns >= CALLS


@pytest.mark.parametrize("options", [("--filter", "a < 0"), ("--thread-name", "nobody")])
def test_says_that_it_leaves_calls_out(work: Workspace, caller: Path, options: tuple[str]) -> None:
    work.record("-f", "libleaves.so:add", *options, "--", caller)
    assert re.search("(?i)calls that filters rejected", work.graft("report").stdout)


def test_killed_graft_leaves_costs(work: Workspace, caller: Path) -> None:
    graft = work.start_graft("record", "-o", "trace", "-f", "libleaves.so:add", "--context",
                             "backtrace", "--", caller)
    work.wait_for_call("add")
    wait_for(lambda: "add_entry" in class_costs(work), "the cost of a backtrace")
    graft.kill()
    assert work.report()["overhead"]["event_ns"] > 0


def test_top_states_overhead(work: Workspace, caller: Path) -> None:
    said = work.graft("top", "--plain", "-f", "libleaves.so:add", "--", caller).stdout
    assert re.search(r"20,000 calls.*; overhead [\d.]+ [mu]?s\n", said)


def test_killed_shim_leaves_costs_and_its_trace_is_joined(work: Workspace, caller: Path) -> None:
    work.graft("shim", "--library", "./libleaves.so", "-f", "add", "-f", "first_of",
               "-o", "shim.so")
    env = {"LD_PRELOAD": "./shim.so", "GRAFT_OUTPUT": "trace"}
    program = work.start(caller, env=env)
    program.wait_for_output("called")
    program.kill()
    assert list(class_costs(work)) == ["first_of_entry"] and class_costs(work)["first_of_entry"] > 0
    assert work.report("-f", "add")["overhead"]["recording_ns"] >= 2 * CALLS
    work.run(caller, env=env)
    assert work.calls("add") == 2 * CALLS
