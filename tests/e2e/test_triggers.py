"""--snapshot-on writes the flight recorder when a slow or failing call returns."""

import re
import signal

import pytest

from harness import Workspace, read_discarded
from harness.live import Session
from harness.requests import Requests

SMALL = ("--subbuf-size", "4k", "--num-subbuf", "4")
FAILS = ("--snapshot-on", "request", "--filter", "$retval < 0")


def record(work: Workspace, *arguments: str, commands: list[str]) -> str:
    program = work / "requests"
    if not program.exists():
        work.compile("sessions/requests.c")
    return work.record("--force", *arguments, "--", program, input="\n".join(commands)).stderr


def values(events: list[dict], function: str, name: str) -> list[int]:
    return [event["args"][name] for event in events
            if event["event"] == "entry" and event["function"] == function]


def snapshots(events: list[dict]) -> list[list[dict]]:
    """The events of each, up to its mark."""
    ends = [i for i, event in enumerate(events) if event["event"] == "snapshot"]
    return [events[start + 1:end] for start, end in zip([-1, *ends], ends)]


def is_run(numbers: list[int]) -> bool:
    return numbers == list(range(numbers[0], numbers[-1] + 1))


def test_a_slow_call_keeps_what_came_before_it(user_work: Workspace) -> None:
    said = record(user_work, "-f", "step", "--snapshot-on", "request", "--slower-than", "200ms",
                  "--filter", "id != 2", *SMALL,
                  commands=["s 50000", "r 1 210 0 0", "s 50000", "r 2 210 0 0", "s 50000"])
    events = user_work.show()
    [snapshot] = snapshots(events)
    steps = values(snapshot, "step", "n")
    assert len(steps) > 150 and is_run(steps) and steps[-1] == 49999
    assert values(snapshot, "request", "id") == [1] and snapshot[-1]["duration_ns"] > 2e8
    assert values(events, "step", "n")[-1] == 149999  # the end is written too
    assert re.search(r"snapshot 1 at \d\d:\d\d:\d\d\.\d{3}: request returned after [\d.]+ m?s in "
                     rf"thread {snapshot[-1]['tid']}, and met 'id != 2'; "
                     rf"{len(snapshot) - 1} events", said)

    report = user_work.report()
    gone = report["events_lost"]
    assert gone == report["events_overwritten"] == read_discarded(user_work / "trace")
    assert gone + len(user_work.ctf_events()) == 2 * 150002
    losses = [event for event in events if event["event"] == "lost"]
    assert sum(loss["count"] for loss in losses) == sum(e["overwritten"] for e in losses) == gone
    assert "1 snapshot taken\n" in said and f" 0 events lost, {gone} overwritten;" in said
    assert f" 0 events lost, {gone:,} overwritten." in user_work.graft("report", "trace").stdout
    text = user_work.graft("show", "trace").stdout
    assert text.count("events overwritten */") == 2 and "events lost" not in text
    assert re.search(r"request\(id=1.*\n.*/\* snapshot triggered \*/", text)
    for form, marks in (("chrome", 1), ("perfetto", 1), ("flamegraph", 0)):
        user_work.graft("export", "--format", form, "-o", form, "trace")
        exported = (user_work / form).read_bytes()
        assert b"events overwritten" in exported and b"events lost" not in exported
        assert exported.count(b"snapshot triggered") == marks


@pytest.mark.threads
def test_all_threads_are_held_while_graft_cannot_run(user_work: Workspace) -> None:
    app = Requests(user_work)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "step", "-f", "spin", *FAILS,
                                  *SMALL, "-p", app.pid)
    app.do("w", "a 1000")
    graft.send_signal(signal.SIGSTOP)
    for number in range(3):
        app.do("s 20000", f"r {number} 0 0 -1", "a 20000")
    app.do("s 20000")
    graft.send_signal(signal.SIGCONT)
    graft.wait_for_output("snapshot 3 at")
    taken = snapshots(user_work.show())
    assert len(taken) == 3
    for number, snapshot in enumerate(taken):
        steps = values(snapshot, "step", "n")
        assert len(steps) > 150 and steps[-1] == 20000 * (number + 1) - 1 and is_run(steps[-150:])
        assert values(snapshot, "request", "id") == [number]
        workers = {(event["pid"], event["tid"]) for event in snapshot
                   if event.get("function") == "spin"}
        assert len(workers) == 3 and len({pid for pid, _ in workers}) == 2
        for _, tid in workers:
            spins = values([event for event in snapshot if event["tid"] == tid], "spin", "n")
            assert len(spins) > 150 and is_run(spins[-150:])
    # The same while graft reads from under the threads.
    app.do("s 20000", "r 3 0 0 -1")
    graft.wait_for_output("snapshot 4 at")
    last = snapshots(user_work.show())[3]
    assert len(values(last, "spin", "n")) > 3 * 150
    assert " 0 events lost, " in graft.interrupt().stderr
    user_work.check_babeltrace_reads()


def test_the_condition_neither_narrows_nor_yields(work: Workspace) -> None:
    commands = ["r 1 0 0 0", "r 2 0 0 -1", "r 3 0 0 0", "t 4 0 0 -1", "t 5 0 0 0"]
    for probes, kept in [(("-f", "req*"), [1, 2, 3, 4, 5]),
                         (("-f", "request", "--filter", "id == 3"), [2, 3, 4]),
                         (("-f", "request", "--slower-than", "1h", "--depth", "1"), [2, 4]),
                         ((), [1, 2, 3, 4, 5])]:
        assert "2 snapshots taken" in record(work, *probes, *FAILS, commands=commands)
        events = work.show()
        assert values(events, "request", "id") == kept
        assert [values(snapshot, "request", "id")[-1] for snapshot in snapshots(events)] == [2, 4]
    # With no -f all is traced, so the last two requests were tail calls of a traced function.
    returns = [(event["function"], event.get("return")) for event in events
               if event["event"] == "return" and event["function"] in ("request", "dispatch")]
    assert [name for name, _ in returns[3:]] == ["request", "dispatch"] * 2
    assert [result for name, result in returns if name == "request"] == [0, -1, 0, -1, 0]
    assert work.calls("main") == 1 and work.report()["events_lost"] == 0


def test_failed_is_a_condition(work: Workspace) -> None:
    said = work.record("-f", "close", "--snapshot-on", "open", "--failed", "--", "cat", "/dev/null",
                       "missing", "/dev/null", status=1, env={"LC_ALL": "C"}).stderr
    assert "open returned after" in said and "1 snapshot taken" in said
    [snapshot] = snapshots(work.show())
    assert snapshot[-1]["errno"] == "ENOENT"
    assert [event["function"] for event in snapshot if event["event"] == "entry"][-3:] == [
        "open", "close", "open"]


def test_a_call_that_outlasts_the_recorder_keeps_its_entry(work: Workspace) -> None:
    record(work, "-f", "step", *FAILS, *SMALL, commands=["s 9000", "r 7 0 50000 -1", "s 9000"])
    [snapshot] = snapshots(work.show())
    assert values(snapshot, "request", "id") == [7] and values(snapshot, "step", "n")[-1] == 58999
    assert (snapshot[-1]["function"], snapshot[-1]["return"]) == ("request", -1)
    [entry] = [event for event in snapshot[:-1] if event.get("function") == "request"]
    took = snapshot[-1]["time_ns"] - entry["time_ns"]
    assert (snapshot[-1]["call"], snapshot[-1]["duration_ns"]) == (entry["call"], took)
    report = work.report("-f", "request", "--by", "id", "--sum", "id")
    for row in report["functions"] + report["groups"]:
        assert (row["calls"], row["sum"], row["max_ns"], row["total_ns"]) == (1, 7, took, took)
    assert "request(id=7," in work.graft("report", "--slowest", "1", "trace").stdout

    # A limit on the size can take the entry away.
    record(work, "-f", "step", *FAILS, "--max-size", "1M", "--subbuf-size", "1M",
           commands=["r 7 20 200000 -1"])
    [last] = [event for event in work.show() if event.get("function") == "request"]
    assert last["event"] == "return" and last["duration_ns"] > 2e7


def test_a_stored_duration_is_that_between_the_two_events(work: Workspace) -> None:
    """A second reading of the clock could come any time later, and lose a return its entry."""
    record(work, *FAILS, "--snapshot-rate", "1/0", commands=[f"r {n} 0 0 -1" for n in range(20)])
    events = [event for event in work.ctf_events() if event.name.startswith("graft:request_")]
    assert len(events) == 40
    for entry, leave in zip(events[::2], events[1::2]):
        assert leave.fields["duration_ns"] == pytest.approx(leave.time_ns - entry.time_ns,
                                                            rel=0.005, abs=3)


def test_the_rate_is_limited_and_no_trigger_is_explained(work: Workspace) -> None:
    failures = [f"r {number} 0 0 -1" for number in range(30)]
    said = record(work, *FAILS, "--snapshot-rate", "3/h", commands=failures)
    assert "3 snapshots taken, 27 triggers suppressed by the limit of 3 in" in said
    assert len(snapshots(work.show())) == 3
    assert "30 snapshots taken\n" in record(work, *FAILS, "--snapshot-rate", "1/0",
                                            commands=failures)
    said = work.record("--force", "-f", "step", *FAILS, "--snapshot-rate", "2/1h", "--", "sh", "-c",
                       "for i in 1 2 3 4 5; do echo r 1 0 0 -1 | ./requests; done").stderr
    assert "2 snapshots taken, 3 triggers suppressed" in said

    said = record(work, "--snapshot-on", "request", "--slower-than", "1h", commands=["r 1 2 1 0"])
    assert re.search(r"no snapshot was triggered: no call met the condition, and the slowest took "
                     r"[\d.]+ m?s; the events are only the last before the end", said)
    assert work.calls("step") == 1 and not snapshots(work.show())


@pytest.mark.threads
def test_live_sessions_and_scripts(user_work: Workspace) -> None:
    app = Requests(user_work)
    session = Session(user_work, "--on-full", "overwrite", *SMALL, "-p", app.pid)
    session("enable-event", "work", "-f", "step", "-f", "request")
    session("enable-event", "failure", *FAILS)
    app.do("s 9000", "r 1 0 0 -1", "s 5")
    session.graft.wait_for_output("snapshot 1 at")
    assert session("snapshot").stdout == "Wrote 10 events\n"
    status = session("status").stdout
    assert "failure: --snapshot-on request --filter '$retval < 0'" in status
    assert "Snapshots: 1 triggered, 0 suppressed" in status and "Overwritten: " in status
    session("disable-event", "failure")
    app.do("r 2 0 0 -1")
    assert "1 snapshot taken" in session.end().stderr
    assert values(user_work.show(), "request", "id") == [1, 2]

    plain = Session(user_work, "-p", app.pid)
    assert "--on-full overwrite" in plain("enable-event", "failure", *FAILS, status=None).stderr
    plain.end()

    user_work.write("script", "enable-event failure --snapshot-on request --filter 'id == 2'\n")
    shown = user_work.graft("trace", "--script", "script", "--", "./requests",
                            input="r 1 0 1 0\nr 2 0 0 0\n").stderr
    assert re.search(r"step\(.*request\(id=2.*snapshot triggered", shown, re.S)


@pytest.mark.parametrize("arguments, remedy", [
    (("record", *FAILS, "--on-full", "drop", "--", "true"), "leave --on-full out"),
    (("record", *FAILS, "--lttng", "--", "true"), "lttng add-trigger"),
    (("record", *FAILS, "--depth", "2", "--", "true"), "no condition"),
    (("record", "--snapshot-rate", "1/s", "--", "true"), "needs --snapshot-on"),
    (("record", *FAILS, "--snapshot-rate", "65/s", "--", "true"), "from 1 to 64"),
    (("record", *FAILS, "--snapshot-rate", "5", "--", "true"), "such as 5/1m"),
    (("stat", *FAILS, "--", "true"), "'graft record'"),
    (("top", *FAILS, "--", "true"), "'graft record'"),
    (("shim", "--library", "libc.so.6", "-o", "shim.so", *FAILS), "'graft record'"),
])
def test_refusals(work: Workspace, arguments: tuple, remedy: str) -> None:
    assert remedy in work.graft(*arguments, status=125 if "--" in arguments else 2).stderr
