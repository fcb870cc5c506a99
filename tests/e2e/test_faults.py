"""Whatever happens to graft, the program finishes with the right result, and what was written
stays readable."""

import os
import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import Process, Workspace, read_discarded, wait_for

CALLS = 1_000_000  # far more than the buffers hold
SMALL_BUFFERS = ("--subbuf-size", "4k", "--num-subbuf", "4")


def start_steady(work: Workspace, *options: str) -> Process:
    program = work.compile("faults/steady.c")
    graft = work.start_graft("record", "-o", "trace", "-f", "work", *options, "--", program, CALLS)
    graft.wait_for_output("^ready")
    return graft


def stop(process: Process) -> None:
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)


def await_line(graft: Process, line: str) -> None:
    """From the program, which may outlive graft."""
    wait_for(lambda: f"{line}\n" in graft.stdout, f"{line!r} from {graft}")


def check_readable_after_repair(work: Workspace, trace: str = "trace") -> int:
    """Returns the number of calls."""
    calls = work.calls("work", trace)
    work.graft("repair", trace)
    work.check_babeltrace_reads(trace)
    assert work.calls("work", trace) == calls
    return calls


def check_accounts_for(work: Workspace, calls: int) -> None:
    report = work.report()
    counter = work.run("babeltrace2", "trace", "-c", "sink.utils.counter", "-p", "step=+0").stdout
    recorded = int(re.search(r"(\d+) Event message", counter)[1])
    assert report["events_lost"] > 0
    assert recorded + report["events_lost"] == 2 * calls
    assert read_discarded(work / "trace") == report["events_lost"]


def test_program_outlives_a_killed_graft(user_work: Workspace) -> None:
    graft = start_steady(user_work)
    graft.send("go\n")
    await_line(graft, "round 1")
    graft.send_signal(signal.SIGKILL)
    graft.send("go\n")
    graft.wait(-signal.SIGKILL)
    await_line(graft, "finished after 2")
    assert 0 < check_readable_after_repair(user_work) <= 2 * CALLS


@pytest.mark.parametrize("seeds", [
    pytest.param(range(4), id="4"),
    *(pytest.param(range(n, n + 20), id=f"from-{n}", marks=pytest.mark.stress)
      for n in range(100, 300, 20))])
def test_kill_at_a_random_moment(user_work: Workspace, seeds: range) -> None:
    generations = 6
    program = user_work.compile("faults/restless.c")
    untraced = user_work.run(program, generations).stdout
    for seed in seeds:
        chance = random.Random(seed)
        trace = f"trace-{seed}"
        graft = user_work.start(user_work.graft_path, "record", "-o", trace, "-f", "work", "-f",
                                "cbrt", "-f", "malloc", "--", program, generations)
        graft.wait_for_output(f"^generation {chance.randint(1, generations)}")
        time.sleep(chance.uniform(0, 0.02))  # not a wait: this is what picks the moment
        graft.send_signal(signal.SIGKILL)
        graft.wait(None)
        await_line(graft, "finished")
        assert graft.stdout == untraced, f"seed {seed}"
        check_readable_after_repair(user_work, trace)


def test_kill_while_threads_are_being_stopped(user_work: Workspace) -> None:
    """Those that have stopped already do not get EINTR."""
    killer = user_work.compile("faults/fatal_seize.c", "-shared", "-fPIC", output="killer.so")
    target = user_work.start(user_work.compile("faults/poller.c"))
    last_tid = target.wait_for_output(r"ready (\d+)\n")[1]
    user_work.record("-f", "work", "-p", target.pid, status=-signal.SIGKILL,
                     env={"LD_PRELOAD": str(killer), "FATAL_TID": last_tid})
    assert target.wait().stdout.endswith("all right\n")


@pytest.mark.parametrize("on_full", ["wait", "drop"])
def test_stopped_graft_costs_events_that_are_counted(user_work: Workspace, on_full: str) -> None:
    graft = start_steady(user_work, "--on-full", on_full, *SMALL_BUFFERS)
    stop(graft)
    graft.send("go\n")
    await_line(graft, "round 1")
    graft.send_signal(signal.SIGCONT)
    result = graft.wait()
    assert result.stdout.endswith("finished after 1\n")
    check_accounts_for(user_work, CALLS)
    lost = user_work.report()["events_lost"]
    assert f"{lost} events lost" in result.stderr.replace(",", "")


def test_program_that_needs_a_stopped_graft_goes_on(user_work: Workspace) -> None:
    program = user_work.compile("faults/restless.c")
    graft = user_work.start_graft("record", "-o", "trace", "-f", "work", "--", "sh", "-c",
                                  f"echo ready; read go; exec {program} 0")
    graft.wait_for_output("^ready")
    stop(graft)
    graft.send("go\n")
    await_line(graft, "finished")
    graft.send_signal(signal.SIGCONT)
    graft.wait()


def test_waiting_loses_nothing_with_small_buffers(user_work: Workspace) -> None:
    program = user_work.compile("faults/steady.c")
    user_work.record("-f", "work", *SMALL_BUFFERS, "--", program, 50_000, input="go\n")
    assert user_work.report()["events_lost"] == 0
    assert user_work.calls("work") == 50_000


def record_on_a_small_disk(work: Workspace, mount_point: Path, *command: str | int | Path) -> str:
    """The disk exists only in a mount namespace, so the trace is copied out of it."""
    mount_point.mkdir()
    script = ('mount -t tmpfs -o size=1m none "$0" || exit; "$@"; echo "status $?"; '
              'cp -r "$0/trace" trace')
    result = work.run("unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point,
                      work.graft_path, "record", "-o", mount_point / "trace", "-f", "work", "--",
                      *command, input="go\n")
    return result.stdout + result.stderr


def test_full_disk(work: Workspace) -> None:
    said = record_on_a_small_disk(work, work / "disk", work.compile("faults/steady.c"), CALLS)
    assert "finished after 1\n" in said
    assert "No space left on device" in said
    assert 0 < work.calls("work") < CALLS
    work.check_babeltrace_reads()


def test_file_size_limit(user_work: Workspace) -> None:
    graft = start_steady(user_work)
    user_work.run("prlimit", "--pid", graft.pid, f"--fsize={1 << 20}")
    graft.send("go\n")
    result = graft.wait(None)
    assert result.returncode >= 0, "SIGXFSZ killed graft"
    assert "finished after 1\n" in result.stdout
    assert "File too large" in result.stderr
    assert 0 < user_work.calls("work") < CALLS


@pytest.mark.parametrize("stride", [1, 64, 4096])
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.stress)
                                       for n in range(2, 30))])
def test_scribbled_shared_memory(user_work: Workspace, seed: int, stride: int) -> None:
    """The program may well hurt itself this way, but it cannot hurt graft."""
    program = user_work.compile("faults/scribbler.c")
    result = user_work.record("-f", "work", "--", program, seed, stride, status=None)
    assert re.match(r"scribbled on [1-9]", result.stdout)
    assert result.returncode >= 0, "graft died of a signal"
    assert user_work.graft("report", "trace", status=None).returncode in (0, 1)
    counted = user_work.graft("stat", "-f", "work", "--", program, seed, stride, status=None)
    assert re.match(r"scribbled on [1-9]", counted.stdout) and counted.returncode >= 0


def test_children_do_not_each_wait_for_a_killed_graft(user_work: Workspace) -> None:
    script = "kill -KILL $PPID; for i in $(seq 300); do /bin/true; done; echo finished"
    await_line(user_work.start_graft("record", "-o", "trace", "-f", "malloc", "--", "bash", "-c",
                                     script),
               "finished")
