"""Go's calls return, and nest by goroutine. The scenes are those of programs/go/returns.go."""

import json
import re
from collections import Counter, defaultdict

import pytest

from harness import PROGRAMS, Workspace
from harness.workspace import Json

SOURCES = PROGRAMS / "go"
EXPORTED = ("-f", "main.[A-Z]*", "-x", "*.func*")
MS = 1_000_000
BUSY_CALLS = {"main.Busy": 2000, "main.Leaf": 1_000_000}
BUILDS = {
    "plain": (),
    "stripped": ("-ldflags=-s -w",),
    "pie": ("-buildmode=pie",),
    "cgo": (SOURCES / "with_c.go",),
}


def build(work: Workspace, *words: object) -> None:
    work.run("go", "build", "-o", "returns", *words, SOURCES / "returns.go", as_caller=True,
             timeout_s=300)


def parts_in(output: str) -> dict[int, str]:
    return {int(number): part for number, part in map(str.split, output.splitlines())}


def play(work: Workspace, scene: str, *options: str) -> dict[int, str]:
    """Returns the part of each goroutine, by its id."""
    build(work)
    return parts_in(work.record_on_time(*options, "--", "./returns", scene).stdout)


def outlines(events: list[Json]) -> dict[int, str]:
    """For each goroutine, its calls as in `Outer(Inner())`. A `!` ends one that was unwound."""
    texts: dict[int, str] = defaultdict(str)
    stacks = defaultdict(list)
    for event in events:
        stack = stacks[event["goroutine"]]
        if event["event"] == "entry":
            stack.append(event)
            texts[event["goroutine"]] += event["function"].removeprefix("main.") + "("
        else:
            entry = stack.pop()
            assert event["call"] == entry["call"]
            assert event["duration_ns"] == event["time_ns"] - entry["time_ns"]
            texts[event["goroutine"]] += {"return": ")", "unwind": "!"}[event["event"]]
    return texts


def nests(parts: dict[int, str]) -> dict[int, str]:
    assert len(parts) == 8
    return {number: "Nest(" * int(depth) + "Leaf())" * int(depth)
            for number, depth in parts.items()}


def returned(work: Workspace) -> dict[str, int]:
    report = work.report()
    assert report["events_lost"] == 0
    assert all(row["calls"] == row["returns"] for row in report["functions"])
    return {row["function"]: row["calls"] for row in report["functions"]}


@pytest.mark.parametrize("kind", BUILDS)
def test_calls_nest_by_goroutine(work: Workspace, kind: str) -> None:
    build(work, *BUILDS[kind])
    parts = parts_in(work.record(*EXPORTED, "--", "./returns", "nest").stdout)
    assert outlines(work.show()) == nests(parts)


@pytest.mark.parametrize("way", ["loaded", "linked"])
def test_a_shared_library(work: Workspace, way: str) -> None:
    build(work, "-buildmode=c-shared", SOURCES / "library.go")
    flags = ("-Wl,--no-as-needed", work / "returns") if way == "linked" else ()
    host = work.compile("go/library_host.c", *flags)
    result = work.record("-f", "returns:main.[A-Z]*", "--", host, work / "returns", "nest")
    assert outlines(work.show()) == nests(parts_in(result.stdout))


def test_c_code_keeps_its_red_zone(work: Workspace) -> None:
    build(work, *BUILDS["cgo"])
    work.record("--probe", "red_zone_in_use", "--", "./returns", "nest")
    assert [(event["event"], event["goroutine"]) for event in work.show()] == [("probe", 0)]


def test_an_unknown_runtime_has_entries_only(work: Workspace) -> None:
    build(work)
    work.write("returns", (work / "returns").read_bytes().replace(b"\4goid", b"\4gone"))
    result = work.record("-f", "main.Nest", "--", "./returns", "nest")
    assert "can't find the current goroutine" in result.stderr
    assert [(event["event"], "goroutine" in event) for event in work.show()] == [
        ("entry", False)] * 360


def test_a_call_moves_between_threads(work: Workspace) -> None:
    parts = play(work, "move", *EXPORTED)
    events = work.show()
    assert outlines(events) == {number: f"{part.title()}(Move(Leaf()))"
                                for number, part in parts.items()}
    for number, part in parts.items():
        *_, last = [event for event in events if event["goroutine"] == number]
        assert (last["duration_ns"] >= 300 * MS) == (part == "slow")
    assert len({(event["goroutine"], event["tid"]) for event in events}) > len(parts)

    # A call belongs to the thread on which it began.
    entries = [event for event in events if event["event"] == "entry"]
    rows = work.report("--per-thread")["functions"]
    assert Counter({(row["tid"], row["function"]): row["returns"] for row in rows}) == Counter(
        (entry["tid"], entry["function"]) for entry in entries)
    for tid in {entry["tid"] for entry in entries}:
        calls = {entry["call"] for entry in entries if entry["tid"] == tid}
        assert work.show("--tid", tid) == [event for event in events if event["call"] in calls]


def test_preemption_by_signal(work: Workspace) -> None:
    parts = play(work, "spin", *EXPORTED)
    events = work.show()
    assert outlines(events) == dict.fromkeys(parts, "Spin()")
    assert [event["event"] for event in events] == ["entry"] * 4 + ["return"] * 4


def test_panics_and_goexit(work: Workspace) -> None:
    parts = play(work, "panic", *EXPORTED)
    assert {parts[number]: text for number, text in outlines(work.show()).items()} == {
        "panic": "Guard(Fail(Fail(Fail(Cleanup()!!!)Leaf()",
        "fault": "Guard(Fail(Fail(Fail(Cleanup()!!!)Leaf()",
        "untraced": "Fail(Fail(Fail(!!!Leaf()",
        "goexit": "Guard(Fail(Fail(Fail(Cleanup()!!!!",
    }


@pytest.mark.parametrize("mode", [(), ("--on-full", "overwrite")], ids=["stream", "snapshot"])
def test_slower_than(work: Workspace, mode: tuple[str, ...]) -> None:
    parts = play(work, "move", *mode, *EXPORTED, "--slower-than", "250ms")
    assert outlines(work.show()) == {number: "Slow(Move())" for number, part in parts.items()
                                     if part == "slow"}


def test_slower_than_under_load(work: Workspace) -> None:
    play(work, "busy", *EXPORTED, "--slower-than", "60s")
    assert returned(work) == {}


def test_a_filter_on_the_result(work: Workspace) -> None:
    """Each goroutine's innermost Nest returns 1, and the one around it 2."""
    parts = play(work, "nest", "-f", "main.Nest", "--filter", "$retval <= 2")
    assert outlines(work.show()) == dict.fromkeys(parts, "Nest(Nest())")


def test_depth(work: Workspace) -> None:
    parts = play(work, "nest", *EXPORTED, "--depth", "2")
    assert outlines(work.show()) == dict.fromkeys(parts, "Nest(Nest()Leaf())")


def test_depth_after_a_panic(work: Workspace) -> None:
    parts = play(work, "panic", *EXPORTED, "--depth", "1")
    assert {parts[number]: text for number, text in outlines(work.show()).items()} == {
        "panic": "Guard()Leaf()", "fault": "Guard()Leaf()", "untraced": "Fail(!Leaf()",
        "goexit": "Guard(!"}


def test_a_hundred_thousand_goroutines(work: Workspace) -> None:
    play(work, "crowd", *EXPORTED)
    assert returned(work) == {"main.Wait": 100_000, "main.Leaf": 100_000}
    assert Counter(outlines(work.show()).values()) == {"Wait(Leaf())": 100_000}


def test_under_the_profiler(work: Workspace) -> None:
    play(work, "profile", *EXPORTED)
    assert returned(work) == BUSY_CALLS


@pytest.mark.parametrize("mode", ["drop", "overwrite"])
def test_no_call_pairs_across_a_loss(work: Workspace, mode: str) -> None:
    play(work, "busy", "--on-full", mode, "--subbuf-size", "4k", "--num-subbuf", "2", *EXPORTED)
    events = work.show()
    lost = sum(event["count"] for event in events if event["event"] == "lost")
    assert lost + sum(event["event"] != "lost" for event in events) == 2 * sum(BUSY_CALLS.values())
    assert "unwind" not in {event["event"] for event in events}


@pytest.mark.parametrize("scene", ["nest", "panic"])
def test_every_function(work: Workspace, scene: str) -> None:
    parts = play(work, scene, "-f", "*")
    everything = work.show()
    assert not [event for event in everything if event["event"] != "entry" and event["goroutine"]
                and event["duration_ns"] is None]
    found = outlines([event for event in everything
                      if re.fullmatch(r"main\.[A-Z]\w*", event["function"])])
    if scene == "nest":
        assert found == nests(parts)
    else:
        assert sum(text.count("!") for text in found.values()) == 13


def test_the_views(work: Workspace) -> None:
    parts = play(work, "move", *EXPORTED)
    lines = work.graft("show", "trace").stdout
    leaves = re.findall(r"\[\d+ g(\d+)\]     main.Leaf\(x=\d+\) = \d+\n", lines)
    assert sorted(map(int, leaves)) == sorted(parts)
    folded = work.graft("export", "--format", "folded", "trace").stdout
    assert {line.split()[0] for line in folded.splitlines() if "Leaf" in line} == {
        "main.Quick;main.Move;main.Leaf", "main.Slow;main.Move;main.Leaf"}

    events = json.loads(work.graft("export", "--format", "chrome", "trace").stdout)["traceEvents"]
    tracks = defaultdict(list)
    for event in events:
        tracks[event["tid"]].append(event["args"]["name"] if event["ph"] == "M" else event["ph"])
    assert sorted(tracks.values()) == sorted([f"goroutine {number}", *"BBBEEE"] for number in parts)

    work.graft("export", "--format", "perfetto", "-o", "trace.pb", "trace")
    assert Counter(re.findall(rb"goroutine (\d+)", (work / "trace.pb").read_bytes())) == Counter(
        b"%d" % number for number in parts)
    babeltrace = work.run("babeltrace2", "trace").stdout
    assert sorted(map(int, re.findall(r"goroutine = (\d+)", babeltrace))) == sorted([*parts] * 6)


def test_live(work: Workspace) -> None:
    build(work)
    lines = work.run_on_time(work.graft_path, "trace", "--json", "-o", "events", *EXPORTED,
                             "--slower-than", "250ms", "--", "./returns", "move").stdout
    events = [json.loads(line) for line in (work / "events").read_text().splitlines()]
    assert outlines(events) == {number: "Slow(Move())" for number, part in parts_in(lines).items()
                                if part == "slow"}


def test_stat_keeps_goroutines_apart(work: Workspace) -> None:
    build(work)

    def count(scene: str) -> dict[str, Json]:
        report = work.stat(*EXPORTED, "--", "./returns", scene)
        return {row["function"].removeprefix("main."): row for row in report["functions"]}

    rows = count("move")
    assert (rows["Slow"]["calls"], rows["Move"]["returns"]) == (4, 8)
    assert rows["Slow"]["total_ns"] >= 4 * 300 * MS, "they sleep at the same time"
    assert sum(row["self_ns"] for row in rows.values()) == (rows["Slow"]["total_ns"] +
                                                            rows["Quick"]["total_ns"])
    rows = count("nest")
    assert rows["Nest"]["returns"] == 360
    assert rows["Nest"]["total_ns"] == rows["Nest"]["self_ns"] + rows["Leaf"]["self_ns"]
    rows = count("panic")
    assert (rows["Fail"]["calls"], rows["Fail"]["unwound"]) == (12, 12)
