"""System calls and time off the CPU share a timeline with calls."""

import errno
import json
import re
from pathlib import Path

import pytest

from harness import Json, Workspace, wait_for

pytestmark = pytest.mark.threads

SLEEPER = "kernel/sleeper.c"
SYS_FUTEX = 202


def kind(events: list[Json], name: str) -> list[Json]:
    return [event for event in events if event["event"] == name]


@pytest.mark.root
def test_system_calls(work: Workspace) -> None:
    work.record("-f", "doze", "--syscall", "poll,close", "--syscall", "exit_group", "--",
                work.compile(SLEEPER))
    events = work.show()
    first = events.index(kind(events, "entry")[0])
    entry, poll, back = events[first:first + 3]
    assert (poll["name"], poll["args"]["timeout_msecs"], poll["return"]) == ("poll", 20, 0)
    assert 20e6 <= poll["duration_ns"] <= back["duration_ns"]

    failed = [event for event in kind(events, "syscall") if event.get("return") == -errno.EBADF]
    assert [event["args"]["fd"] for event in failed] == [2 ** 32 - 7, 2 ** 32 - 8]
    assert failed[0]["pid"] == entry["pid"] != failed[0]["tid"] and failed[1]["pid"] != entry["pid"]
    assert [event["return"] for event in events
            if event.get("name") == "exit_group"] == ["<unavailable>"] * 2
    assert sum(event.name == "graft:syscall_poll" for event in work.ctf_events()) == 1


@pytest.mark.root
def test_system_calls_of_one_thread(work: Workspace) -> None:
    work.record("--thread-name=brief", "--syscall", "poll,close", "--", work.compile(SLEEPER))
    assert [event["name"] for event in work.show()] == ["close"]


@pytest.mark.root
def test_slow_system_calls(work: Workspace) -> None:
    program = work.compile(SLEEPER)

    def has_no_slow_close() -> bool:
        """One that was preempted is rightly kept."""
        work.record("--force", "--slower-than=19ms", "--syscall", "poll,close", "--", program)
        return not any(event["name"] == "close" and event["duration_ns"] >= 19e6
                       for event in work.show())

    wait_for(has_no_slow_close, "a run that is not held up")
    assert [event["name"] for event in work.show()] == ["poll"]


@pytest.mark.root
@pytest.mark.parametrize("choice, numbers", [
    ("all", [1000, 1001, -1]), ("fchmodat2,1001", [1001]), ("452", [])])
def test_system_calls_newer_than_the_headers(work: Workspace, choice: str,
                                             numbers: list[int]) -> None:
    result = work.record("--syscall", choice, "--", work.compile("kernel/newer.c"))
    events = work.show()
    assert [event["return"] for event in events
            if event["name"] == "fchmodat2"] == [-int(result.stdout)]
    assert [(event["args"]["number"], event["args"]["arg0"], event["args"]["arg5"], event["return"])
            for event in events if event["name"] == "unknown"] == [
        (number, "0x1", "0x6", -errno.ENOSYS) for number in numbers]
    assert [event.fields["number"] for event in work.ctf_events()
            if event.name == "graft:syscall_unknown"] == numbers


def test_filter_is_refused(user_work: Workspace) -> None:
    said = user_work.record("--sched", "--filter", "fd == 3", "--", "true", status=125).stderr
    assert "do not apply to --syscall and --sched" in said


@pytest.mark.root
def test_grafts_own_calls_are_left_out(work: Workspace) -> None:
    work.record("-f", "doze", "--syscall", "process_vm_readv,gettid,statx,memfd_create,poll", "--",
                "env", work.compile(SLEEPER))
    assert [event["name"] for event in kind(work.show(), "syscall")] == ["poll"]


def is_in_futex(tid: int) -> bool:
    return Path(f"/proc/{tid}/syscall").read_text().startswith(f"{SYS_FUTEX} ")


@pytest.mark.root
def test_two_of_eight_threads_with_their_futex_calls(work: Workspace) -> None:
    target = work.start(work.compile("attach/crew.c"))
    tids = [int(word) for word in target.wait_for_output(r"(.*) ready")[1].split()]
    graft = work.start_graft("trace", "--json", "-o", "-", "-f", "work", "--syscall", "futex",
                             "-p", target.pid, "--tid", f"{tids[1]},{tids[6]}")
    for number in 1, 2, 3:
        target.send(".")
        target.wait_for_output(f"done {number}")
        # A barrier makes no system call for a thread that finds it open.
        wait_for(lambda: is_in_futex(tids[1]) and is_in_futex(tids[6]), "the threads to wait")
    graft.interrupt()
    events = [json.loads(line) for line in graft.stdout.splitlines()]
    for tid in (tids[1], tids[6]):
        own = sorted((event for event in events if event["tid"] == tid),
                     key=lambda event: event["time_ns"])
        assert re.fullmatch(r"s*((er){10}s+){3}", "".join(event["event"][0] for event in own))
    assert {event["tid"] for event in events} == {tids[1], tids[6]}


def test_time_off_the_cpu(each_work: Workspace) -> None:
    result = each_work.record("-f", "doze", "--sched", "--", each_work.compile(SLEEPER),
                              status=None)
    if result.returncode:  # Debian's own kernel allows an ordinary user no perf events at all
        assert int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
        assert "--sched needs CAP_PERFMON" in result.stderr
        return
    events = each_work.show()
    entry, back = kind(events, "entry")[0], kind(events, "return")[0]
    inside = [event for event in kind(events, "off_cpu")
              if entry["time_ns"] < event["time_ns"] < back["time_ns"]]
    assert 15e6 < sum(event["duration_ns"] for event in inside) <= back["duration_ns"]
    assert any(event["args"]["preempted"] is False for event in inside)
    each_work.check_babeltrace_reads()


def test_missing_privilege_is_named(user_work: Workspace) -> None:
    result = user_work.record("--syscall", "read", "--", "true", status=125)
    assert "CAP_PERFMON" in result.stderr
    assert not (user_work / "trace").exists()


def test_unknown_name(user_work: Workspace) -> None:
    assert "'raed' is no system call" in user_work.record("--syscall", "write,raed", "--", "true",
                                                          status=125).stderr
