"""--max-size keeps the newest part of a recording, which can be read at every moment."""

import re
import signal

import pytest

from harness import Workspace, wait_for
from harness.requests import Requests

LIMIT = 1 << 20


def disk_bytes(work: Workspace) -> int:
    return sum(max(file.stat().st_size, 512 * file.stat().st_blocks)
               for file in (work / "trace").iterdir())


def count_with_babeltrace(work: Workspace) -> int:
    counts = work.run("babeltrace2", "trace", "-c", "sink.utils.counter", "-p", "step=+0").stdout
    return int(re.findall(r"(\d+) Event messages?", counts)[0])


def test_the_newest_events_stay_as_threads_and_processes_come_and_go(user_work: Workspace) -> None:
    program = user_work.compile("sessions/requests.c")
    said = user_work.record("-f", "step", "-f", "request", "--context", "backtrace", "--max-size",
                            "1M", "--", program, input="c 100 300\nr 1 0 30000 0\n").stderr
    assert LIMIT / 2 < disk_bytes(user_work) <= LIMIT
    assert (user_work / "trace/.graft").stat().st_size < 8192  # it has no lines for each process
    report, events = user_work.report(), user_work.show()
    gone = report["events_overwritten"]
    assert gone == report["events_lost"] == events[0]["count"] == events[0]["overwritten"]
    assert gone + count_with_babeltrace(user_work) == 2 * (2 * 100 * 300 + 30001)
    entries = [event for event in events if event["event"] == "entry"]
    steps = [entry["args"]["n"] for entry in entries if entry["tid"] == entries[-1]["tid"]]
    assert steps == list(range(30000 - len(steps), 30000))
    assert f" {len(entries)} calls, 0 events lost, {gone} overwritten;" in said
    assert "request" in str(entries[-1])  # its backtrace has names
    assert "needs no repair" in user_work.graft("repair", "trace").stderr

    # A writer that is killed as it removes a segment leaves files that are counted already.
    kept = next(file for file in (user_work / "trace").glob("stream_*_0"))
    user_work.run("cp", kept, "trace/stream_0_0")
    assert user_work.report() == report
    user_work.graft("repair", "trace")
    assert not (user_work / "trace/stream_0_0").exists()


def test_names_and_spans_outlast_the_events_that_brought_them(work: Workspace) -> None:
    work.record("--probe", "begin", "--until", "finish", "-f", "use", "--context", "caller",
                "--context", "backtrace", "--max-size", "1M", "--on-full", "wait", "--",
                work.compile("names/rounds.c"))
    assert work.report()["events_overwritten"] > 100000
    events = work.show()
    *uses, last = [event for event in events if event["event"] == "entry"
                   and event["function"] == "use"]
    assert len({use["pid"] for use in uses}) > 10
    assert all(use["text"] == {"lock": "&table_lock", "done": "on_done"} for use in uses)
    assert all("one_round" in str(use["context"][name])
               for use in uses for name in ("caller", "backtrace"))
    assert last["text"]["lock"] == "&rare_lock"
    *ends, outermost = [event for event in events if event["event"] == "return"
                        and event["function"] == "begin"]
    assert outermost["duration_ns"] is None
    assert sum(not end["duration_ns"] for end in ends) <= 2 < len(ends)  # the cut may be inside one
    work.check_babeltrace_reads()


@pytest.mark.threads
def test_it_is_readable_at_every_moment(user_work: Workspace) -> None:
    app = Requests(user_work)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "step", "-f", "spin", "--max-size",
                                  "1M", "-p", app.pid)
    for total in (5, 10, 15):  # a slow program's events appear as they come
        app.do("s 5")
        wait_for(lambda: user_work.calls("step") == total)
    assert count_with_babeltrace(user_work) == 30
    app.do("w")
    wait_for(lambda: user_work.report()["events_overwritten"])
    for _ in range(4):
        user_work.report()
        graft.send_signal(signal.SIGSTOP)
        wait_for(lambda: all(") T " in (task / "stat").read_text()
                             for task in (user_work / f"/proc/{graft.pid}/task").iterdir()))
        assert disk_bytes(user_work) <= LIMIT
        user_work.check_babeltrace_reads()
        graft.send_signal(signal.SIGCONT)
    graft.send_signal(signal.SIGKILL)
    graft.wait(None)
    user_work.check_babeltrace_reads()
    assert user_work.report()["events_overwritten"] and disk_bytes(user_work) <= LIMIT


def test_files_stay_while_a_reader_opens_them(work: Workspace) -> None:
    app = Requests(work)
    graft = work.start_graft("record", "-o", "trace", "-f", "step", "--max-size", "1M", "--on-full",
                             "wait", "-p", app.pid)
    app.do("s 100")
    wait_for(lambda: work.calls("step") == 100)
    (work / "trace/metadata").read_text()
    app.do("s 200000")  # this waits in memory, and pushes out all before it
    graft.interrupt()
    assert work.report()["events_overwritten"] + count_with_babeltrace(work) == 2 * 200100
    steps = [int(n) for n in re.findall(r"step\(n=(\d+)", work.graft("show", "trace").stdout)]
    assert len(steps) > 10000 and steps == list(range(200100 - len(steps), 200100))


@pytest.mark.parametrize("options, remedy", [(("1000k",), "least size, 1M"),
                                             (("much",), "not a size"),
                                             (("1G", "--lttng"), "--tracefile-count")])
def test_refusals(work: Workspace, options: tuple, remedy: str) -> None:
    assert remedy in work.record("--max-size", *options, "--", "true", status=125).stderr
    assert not (work / "trace").exists()
