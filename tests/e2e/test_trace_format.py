"""The files of a trace: old ones stay readable, and damaged ones are survived and repaired."""

import json
import random
import shutil
from pathlib import Path

import pytest

from harness import TESTS, Workspace, read_discarded

STORED = TESTS / "traces" / "version-1"
EVENTS = [json.loads(line) for line in STORED.with_suffix(".jsonl").read_text().splitlines()]


@pytest.fixture
def trace(work: Workspace) -> Path:
    return shutil.copytree(STORED, work / "trace")


def largest_stream(trace: Path) -> Path:
    return max(trace.glob("stream_*"), key=lambda path: path.stat().st_size)


def cut(path: Path, count: int) -> None:
    path.write_bytes(path.read_bytes()[:-count])


def mark_unfinished(trace: Path) -> None:
    lines = (trace / ".graft").read_text().splitlines(keepends=True)
    (trace / ".graft").write_text("".join(
        f"size 0x{'f' * 16}\n" if line.startswith("size") else line for line in lines))


def test_version_1_reads_as_it_always_did(work: Workspace, trace: Path) -> None:
    assert all(stored.items() <= shown.items()
               for stored, shown in zip(EVENTS, work.show(), strict=True))
    pairs = zip(work.ctf_events(), EVENTS, strict=True)
    assert len({event.time_ns - stored["time_ns"] for event, stored in pairs}) == 1


def test_version_2_reads_as_it_always_did(work: Workspace) -> None:
    stored = STORED.with_name("version-2")
    shutil.copytree(stored, work / "trace")
    lines = stored.with_suffix(".jsonl").read_text().splitlines()
    assert all(json.loads(line).items() <= shown.items()
               for line, shown in zip(lines, work.show(), strict=True))
    endings = {event.name.removeprefix("graft:call_left_by_") for event in work.ctf_events()}
    assert {"jump", "exception", "longjmp", "panic", "goexit"} <= endings


def test_version_3_reads_as_it_always_did(work: Workspace) -> None:
    stored = STORED.with_name("version-3")
    shutil.copytree(stored, work / "trace")
    lines = stored.with_suffix(".jsonl").read_text().splitlines()
    assert all(json.loads(line).items() <= shown.items()
               for line, shown in zip(lines, work.show(), strict=True))
    assert len(work.ctf_events()) == len(lines)


def test_a_later_version_is_refused_and_later_records_are_not(work: Workspace, trace: Path) -> None:
    catalog = (trace / ".graft").read_text()
    (trace / ".graft").write_text(catalog + "weather =fine\n")
    assert len(work.show()) == len(EVENTS)
    (trace / ".graft").write_text(catalog.replace("graft-trace 1", "graft-trace 4"))
    for command in ("show", "repair"):
        assert "format version 4" in work.graft(command, trace, status=1).stderr


def test_what_is_no_trace(work: Workspace) -> None:
    work.write("file", "text")
    assert "is not a graft trace" in work.graft("show", ".", status=1).stderr
    assert "is not a graft trace" in work.graft("report", "file", status=1).stderr


def test_a_trace_of_no_events(work: Workspace) -> None:
    work.record("-f", "libc.so.6:ether_ntoa", "--", "true")
    assert (work.show(), work.ctf_events(), work.report()["functions"]) == ([], [], [])
    assert work.check_babeltrace_reads().stderr == ""
    for form in ("perfetto", "chrome", "folded", "flamegraph"):
        work.graft("export", "--format", form, "trace")
    assert "needs no repair" in work.graft("repair", "trace").stderr


def test_force_replaces_nothing_but_a_trace(work: Workspace, trace: Path) -> None:
    def record(folder: str, status: int) -> str:
        return work.record("--force", "-f", "libc.so.6:exit", "--", "true", trace=folder,
                           status=status).stderr

    work.write("papers/metadata", "mine")
    assert "is not a graft trace" in record("papers", 125)
    notes = work.write("trace/notes.txt", "mine")
    assert "notes.txt" in record("trace", 125)
    notes.unlink()
    assert len(work.show()) == len(EVENTS)
    record("trace", 0)
    assert work.calls("exit") == 1


def test_a_trace_in_the_making_is_read_but_not_replaced(work: Workspace) -> None:
    recorder = work.start_graft("record", "-o", "trace", "-f", "libc.so.6:read", "--", "cat")
    assert "is not complete" in work.graft("report", "trace").stderr
    assert "still writing" in work.graft("repair", "trace", status=1).stderr
    assert "still writing" in work.record("--force", "--", "true", status=125).stderr
    recorder.wait()


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_cut_packet(work: Workspace, trace: Path, was_killed: bool) -> None:
    cut(largest_stream(trace), 50)
    cut(trace / "metadata", 20)
    if was_killed:
        mark_unfinished(trace)
    result = work.graft("show", "--json", trace, status=0 if was_killed else 1)
    assert ("is not complete" if was_killed else "is cut short") in result.stderr
    readable = result.stdout.count("\n")
    assert len(EVENTS) - 10 < readable < len(EVENTS)

    work.graft("repair", trace)
    assert len(work.ctf_events()) == readable
    assert read_discarded(trace) == work.report()["events_lost"] == len(EVENTS) - readable
    assert "needs no repair" in work.graft("repair", trace).stderr


def test_a_missing_stream_is_noticed(work: Workspace, trace: Path) -> None:
    largest_stream(trace).unlink()
    assert "bytes of events are missing" in work.graft("report", trace, status=1).stderr


def test_a_layout_that_would_take_for_ever_is_refused(work: Workspace, trace: Path) -> None:
    doubling = [f"layout struct 0 0 0 0 2 0 =a {n} =b {n}\n" for n in range(1, 40)]
    (trace / ".graft").write_text("graft-trace 1\nlayout struct 0 0 0 0 0 0\n" + "".join(doubling))
    assert "damaged at line" in work.graft("show", trace, status=1).stderr


def damage(path: Path, generator: random.Random) -> None:
    data = bytearray(path.read_bytes())
    choices = b"0123456789 \n" if path.name == ".graft" else bytes([0, 1, 2, 127, 128, 255])
    for _ in range(generator.choice([1, 3, 20])):
        data[generator.randrange(len(data))] = generator.choice(choices)
    path.write_bytes(data[:generator.choice([len(data)] * 3 + [generator.randrange(len(data))])])


def survive_damage(work: Workspace, generator: random.Random) -> None:
    trace = shutil.copytree(STORED, work / "trace")
    damage(generator.choice([trace / ".graft", *[largest_stream(trace)] * 2]), generator)
    for command in (["show"], ["report", "--json", "--tree", "--slowest=3", "--from=1us"],
                    ["export", "--format=perfetto"]):
        result = work.graft(*command, trace, status=None)
        assert result.returncode == 0 or (result.returncode, result.stderr[:6]) == (1, "graft:")
    if work.graft("repair", trace, status=None).returncode == 0:
        work.show()
        work.check_babeltrace_reads()


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(1000), marks=pytest.mark.stress)])
def test_random_damage(seeds: range) -> None:
    for seed in seeds:
        with Workspace() as work:
            survive_damage(work, random.Random(seed))
