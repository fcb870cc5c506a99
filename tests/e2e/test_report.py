"""graft report."""

import csv
import math
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import CtfEvent, Workspace
from harness.made_trace import KERNEL, LONG, RESULT, STRING, Field, MadeTrace, long, string


def percentile(durations: list[int], percent: int) -> int:
    return sorted(durations)[math.ceil(len(durations) * percent / 100) - 1]


def compute(events: list[CtfEvent]) -> tuple[dict[str, list[int]], Counter, Counter]:
    """Durations, total times and self times, by plain nesting."""
    durations, totals, selves = defaultdict(list), Counter(), Counter()
    stacks = defaultdict(list)
    for event in events:
        name, _, kind = event.name.removeprefix("graft:").rpartition("_")
        stack = stacks[event.context["tid"]]
        if kind == "entry":
            stack.append((name, event.time_ns))
            continue
        entered, start_ns = stack.pop()
        assert entered == name
        duration_ns = event.time_ns - start_ns
        durations[name].append(duration_ns)
        selves[name] += duration_ns
        if stack:
            selves[stack[-1][0]] -= duration_ns
        if all(outer != name for outer, _ in stack):
            totals[name] += duration_ns
    return durations, totals, selves


def test_agrees_with_a_computation_from_babeltrace(work: Workspace) -> None:
    program = work.compile("reading/shop.c", "-fno-optimize-sibling-calls")
    work.record("-f", "count_down", "-f", "look_up", "-f", "order", "-f", "serve", "--", program)
    durations, totals, selves = compute(work.ctf_events())

    rows = work.report()["functions"]
    assert {row["function"]: row["calls"] for row in rows} == {
        "serve": 2, "order": 120, "look_up": 300, "count_down": 2000}
    for row in rows:
        name = row["function"]
        assert row["returns"] == len(durations[name])
        assert (row["total_ns"], row["self_ns"]) == (totals[name], selves[name])
        assert row["max_ns"] == max(durations[name])
        for percent in (50, 99):
            assert row[f"p{percent}_ns"] == pytest.approx(percentile(durations[name], percent),
                                                          rel=0.01)


def test_percentiles_and_histogram_over_nine_powers_of_ten(work: Workspace) -> None:
    generator = random.Random(1)
    durations = [int(10 ** generator.uniform(1, 10)) for _ in range(3000)]
    made = MadeTrace()
    thread = made.thread()
    for duration_ns in durations:
        thread.leaf("f", duration_ns)
    made.write(work / "trace")

    row, = work.report("--histogram")["functions"]
    for percent in (50, 90, 99):
        assert row[f"p{percent}_ns"] == pytest.approx(percentile(durations, percent), rel=0.01)
    assert {bar["to_ns"]: bar["count"] for bar in row["histogram"]} == Counter(
        1 << duration.bit_length() for duration in durations)
    text = work.graft("report", "--histogram", "trace").stdout
    assert text.count("|#") == len(row["histogram"])


@pytest.fixture
def queries(work: Workspace) -> Path:
    made = MadeTrace()
    made.declare("query", [Field("sql", STRING)], [RESULT], aliases=["ask"])
    made.records.append("skipped =tiny =app =too%20short")
    first, second = made.thread(1), made.thread(2)
    with first.call("main", after=5000):
        for sql, duration_ns, result in [("a", 100, 0), ("b", 900, 1), ("a", 300, 1)]:
            first.leaf("query", duration_ns, string(sql), long(result))
    second.leaf("query", 50, string("b"), long(0))
    return made.write(work / "trace")


def pick(rows: list[dict], *keys: str) -> list[tuple]:
    return [tuple(row[key] for key in keys) for row in rows]


def test_text(work: Workspace, queries: Path) -> None:
    assert work.graft("report").stdout.splitlines() == [
        "      Calls     Total      Self       p50       p99       Max  Function",
        "          1    6.3 us    5.0 us    6.3 us    6.3 us    6.3 us  main",
        "          4    1.4 us    1.4 us    100 ns    900 ns    900 ns  query",
        "",
        "5 calls, 0 events lost.",
        "Tracing overhead is about 100 ns, at 10 ns an event; "
        "80 ns of it is in traced calls, 1.3% of their time.",
        "Not traced: tiny: too short"]


def test_json_has_aliases_and_skipped_functions(work: Workspace, queries: Path) -> None:
    report = work.report()
    assert pick(report["functions"], "function", "aliases", "object") == [
        ("main", [], "app"), ("query", ["ask"], "app")]
    assert report["skipped"] == [{"function": "tiny", "object": "app", "reason": "too short"}]


def test_sort_limit_and_per_thread(work: Workspace, queries: Path) -> None:
    assert pick(work.report("--sort=calls", "-n1")["functions"], "function") == [("query",)]
    assert pick(work.report("--per-thread")["functions"], "tid", "function", "total_ns") == [
        (1, "main", 6330), (1, "query", 1300), (2, "query", 50)]
    assert "sort by one of total" in work.graft("report", "--sort=size", status=2).stderr


def test_tree(work: Workspace, queries: Path) -> None:
    assert pick(work.report("--tree")["tree"], "depth", "function", "calls", "self_ns") == [
        (1, "main", 1, 5030), (2, "query", 3, 1300), (1, "query", 1, 50)]


def test_by_an_argument_or_the_result(work: Workspace, queries: Path) -> None:
    assert pick(work.report("--by=sql")["groups"], "value", "calls", "total_ns") == [
        ("b", 2, 950), ("a", 2, 400)]
    assert pick(work.report("--by=return")["groups"], "value", "max_ns") == [(1, 900), (0, 100)]
    assert "no event has a field called 'text'" in work.graft("report", "--by=text",
                                                              status=1).stderr


def test_slowest(work: Workspace, queries: Path) -> None:
    slowest = work.report("--slowest=2", "-f", "ask")["slowest"]
    assert pick(slowest, "duration_ns", "args", "return") == [
        (900, {"sql": "b"}, 1), (300, {"sql": "a"}, 1)]
    assert 'query(sql="b") = 1' in work.graft("report", "--slowest=2").stdout


def test_csv(work: Workspace, queries: Path) -> None:
    rows = list(csv.DictReader(work.graft("report", "--csv").stdout.splitlines()))
    assert pick(rows, "function", "calls", "total_ns") == [("main", "1", "6330"),
                                                           ("query", "4", "1350")]
    assert work.graft("report", "--csv", "--tid=9").stdout.startswith("function,object,")


def test_overloads_keep_their_rows(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for overload in ("grow(int)", "grow(double)"):
        made.declare("grow", overload=overload)
        thread.leaf(overload)
    made.write(work / "trace")
    assert pick(work.report()["functions"], "function", "calls") == [("grow", 1)] * 2
    assert "grow(double)" in work.graft("report").stdout


def test_probes_and_system_calls_have_their_own_tables(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("gc", kind="probe")
    made.declare("futex", [RESULT, Field("duration_ns", LONG)], kind="syscall")
    made.thread().event("gc")
    kernel = made.thread()
    kernel.flags = KERNEL
    kernel.event("futex", payload=long(0) + long(700), after=20)
    made.write(work / "trace")
    report = work.report()
    assert report["functions"] == []
    assert pick(report["probes"], "name", "calls") == [("gc", 1)]
    assert pick(report["syscalls"], "name", "total_ns") == [("futex", 700)]
    assert pick(work.show()[1:], "event", "args", "return", "duration_ns") == [
        ("syscall", {}, 0, 700)]


def test_names_the_tiny_hot_functions(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for _ in range(10000):
        thread.leaf("operator[]", 20)
        thread.leaf("big", 980)
    made.write(work / "trace")
    overhead = work.report()["overhead"]
    assert (overhead["share"], overhead["exclude"]) == (0.02, ["operator[]"])
    assert "-x 'operator[]'\n" in work.graft("report").stdout
    assert "exclude" not in work.graft("report", "-f", "operator*").stdout  # nothing would be left
