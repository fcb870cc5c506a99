"""graft enters a running process, and leaves it as it found it."""

import os
import random
import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import Process, Workspace, wait_for
from harness.marks import children_of, code_marks, generated_code_bytes, status_number


def start_ready(work: Workspace, source: str, *flags: str, arguments: tuple = ()) -> Process:
    work.compile("attach/plugin.c", "-shared", "-fPIC", output="plugin.so")
    target = work.start(work.compile(f"attach/{source}", *flags), *arguments)
    target.wait_for_output("ready")
    return target


def attach(work: Workspace, target: Process, *arguments: str) -> Process:
    return work.start_graft("record", "-o", "trace", "--force", *arguments, "-p", target.pid)


def order(target: Process, letters: str, until: str) -> None:
    target.send(letters)
    target.wait_for_output(until)


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-static",)], ids=str)
def test_leaves_no_mark(each_work: Workspace, flags: tuple) -> None:
    target = start_ready(each_work, "obedient.cpp", *flags)
    descriptors = os.listdir(f"/proc/{target.pid}/fd")
    order(target, "w", "done 1")
    graft = attach(each_work, target, "-f", "work")
    assert code_marks(target.pid)
    assert status_number(target.pid, "TracerPid") == 0
    order(target, "ww", "done 3")
    graft.interrupt()
    assert code_marks(target.pid) == []
    assert os.listdir(f"/proc/{target.pid}/fd") == descriptors
    order(target, "w", "done 4")
    target.wait()
    assert [event.name for event in each_work.ctf_events()] == ["graft:work_entry",
                                                                "graft:work_return"] * 20


@pytest.mark.parametrize("ending", ["r", "t"], ids=["returns", "throws"])
def test_call_outlives_several_sessions(user_work: Workspace, ending: str) -> None:
    target = start_ready(user_work, "obedient.cpp")
    graft = attach(user_work, target, "-f", "linger")
    order(target, "l", "lingering 1")
    graft.interrupt()
    assert [event["event"] for event in user_work.show()] == ["entry"]
    for _ in range(3):
        attach(user_work, target, "-f", "work").interrupt()
    graft = attach(user_work, target, "-f", "work", "-f", "linger")
    order(target, ending + "w", "done 2")
    assert ("caught" in target.wait().stdout) == (ending == "t")
    graft.wait()
    assert Counter(event["function"] for event in user_work.show()) == {"work": 20}


@pytest.mark.threads
def test_later_libraries_and_children_are_traced_and_restored(user_work: Workspace) -> None:
    target = start_ready(user_work, "obedient.cpp")
    graft = attach(user_work, target, "-f", "work", "-f", "hammered_loaded")
    order(target, "fdw", "done 3")
    child = int(target.wait_for_output(r"child (\d+)")[1])
    graft.interrupt()
    assert code_marks(target.pid) == code_marks(child) == []
    target.wait()
    entries = [event for event in user_work.show() if event["event"] == "entry"]
    assert Counter((e["function"], e["pid"]) for e in entries) == {("hammered_loaded", child): 1,
                                                                   ("work", child): 10}


def test_a_restartable_sequence_is_aborted_for_a_remote_call(user_work: Workspace) -> None:
    target = start_ready(user_work, "in_sequence.c")
    for _ in range(5):
        graft = attach(user_work, target, "-f", "work")
        graft.interrupt()
    target.send_signal(signal.SIGTERM)
    target.wait(status=-signal.SIGTERM)


@pytest.mark.threads
def test_duration_ends_the_tracing_of_a_command(user_work: Workspace) -> None:
    program = user_work.compile("attach/obedient.cpp")
    graft = user_work.start_graft("record", "-o", "trace", "-f", "work", "--duration", "1ms", "--",
                                  program)
    graft.wait_for_output("the trace is in")
    order(graft, "w", "done 1")
    graft.wait()
    assert user_work.calls("work") == 0


def test_second_graft_is_refused(user_work: Workspace) -> None:
    target = start_ready(user_work, "obedient.cpp")
    graft = attach(user_work, target, "-f", "work")
    refused = user_work.record("-f", "work", "-p", target.pid, trace="second", status=1)
    assert f"another graft (pid {graft.pid})" in refused.stderr
    order(target, "w", "done 1")
    graft.interrupt()
    assert user_work.calls("work") == 10


def test_killed_graft_is_cleaned_up_after(user_work: Workspace) -> None:
    target = start_ready(user_work, "obedient.cpp")
    attach(user_work, target, "-f", "*").send_signal(signal.SIGKILL)
    wait_for(lambda: not code_marks(target.pid), "the guardian")
    order(target, "w", "done 1")
    target.wait()


def test_next_graft_cleans_up_if_the_guardian_died_too(user_work: Workspace) -> None:
    target = start_ready(user_work, "obedient.cpp")
    graft = attach(user_work, target, "-f", "work", "-f", "linger")
    with open(f"/proc/{graft.pid}/task/{graft.pid}/children") as children:
        os.kill(int(children.read()), signal.SIGKILL)
    graft.kill()
    order(target, "w", "done 1")
    graft = attach(user_work, target, "-f", "work")
    order(target, "w", "done 2")
    graft.interrupt()
    assert code_marks(target.pid) == []
    assert user_work.calls("work") == 10


@pytest.mark.threads
@pytest.mark.parametrize("kills, kills_guardian", [(4, False), (1, True)],
                         ids=["graft", "graft-and-guardian"])
def test_attach_right_after_a_kill(user_work: Workspace, kills: int, kills_guardian: bool) -> None:
    """With so many threads, a guardian is still at work when the next graft comes."""
    target = start_ready(user_work, "idlers.c")
    for _ in range(kills):
        graft = attach(user_work, target, "-f", "work")
        if kills_guardian:
            os.kill(*children_of(graft.pid), signal.SIGKILL)
        graft.send_signal(signal.SIGKILL)
    graft = attach(user_work, target, "-f", "work")
    order(target, "w", "done")
    graft.interrupt()
    assert code_marks(target.pid) == []
    target.wait()
    assert user_work.calls("work") == 10


QUIET_SESSION = re.compile(r"graft: tracing .*\n"
                           r"graft: \d+ functions? matched, \d+ traced, 0 skipped\n"
                           r"graft: \d+ calls?, 0 events lost; the trace is in .*\n")


@pytest.mark.parametrize("cycles", [4, pytest.param(100, marks=pytest.mark.stress)])
@pytest.mark.parametrize("who, libraries, function", [
    ("main", 1, "hammered_loaded"), ("main", 2, "hammered_loaded"), ("main", 2, "work"),
    ("threads", 2, "hammered_loaded"), ("children", 2, "hammered_loaded")])
@pytest.mark.threads
def test_detach_from_a_program_that_reloads(user_work: Workspace, who: str, libraries: int,
                                            function: str, cycles: int) -> None:
    user_work.compile("attach/plugin.c", "-shared", "-fPIC", "-O0", output="other.so")
    target = start_ready(user_work, "reloader.c",
                         arguments=(who, *["./plugin.so", "./other.so"][:libraries]))
    sizes = []
    for _ in range(cycles):
        graft = attach(user_work, target, "-f", function, "-f", "work")
        user_work.wait_for_call(function)
        said = graft.interrupt().stderr
        assert QUIET_SESSION.fullmatch(said), said
        user_work.dismiss(graft)
        sizes.append(generated_code_bytes(target.pid))
    order(target, ".", "all right")
    assert code_marks(target.pid) == []
    target.wait()
    # A session's code stays until the next one leaves.
    assert max(sizes) < 2 * sizes[0], sizes


@pytest.mark.parametrize("cycles", [12, pytest.param(1000, marks=pytest.mark.stress)])
def test_cycles_under_fire(user_work: Workspace, cycles: int) -> None:
    target = start_ready(user_work, "hammer.c", arguments=("./plugin.so",))
    sizes_kb = []
    for _ in range(cycles):
        graft = attach(user_work, target, "--args", "none", "--subbuf-size", "4k", "--num-subbuf",
                       "8", "-f", "hammered_*", "-f", "work", "-f", "malloc", "-f", "free",
                       "-f", "epoll_wait")
        user_work.wait_for_call("hammered_short")
        user_work.wait_for_call("malloc")
        said = graft.interrupt().stderr
        assert "skipped hammered" not in said and "untraced" not in said, said
        user_work.dismiss(graft)
        assert target.is_running(), str(target)
        sizes_kb.append((status_number(target.pid, "VmSize"), status_number(target.pid, "RssAnon")))
    assert user_work.calls("hammered_short") > 0 and user_work.calls("malloc") > 0
    assert target.wait().stdout == "ready\nall right\n"
    # A session's code stays until the next one leaves; malloc's arenas come and go too.
    early, late = sizes_kb[2:cycles // 2], sizes_kb[cycles // 2:]
    assert min(size for size, _ in late) <= max(size for size, _ in early)
    assert min(private for _, private in late) <= max(private for _, private in early) + 64


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=pytest.mark.stress)])
def test_kills_during_attach_and_detach(user_work: Workspace, kills: int) -> None:
    target = start_ready(user_work, "hammer.c", arguments=("./plugin.so",))
    moments = random.Random(kills)
    for _ in range(kills):
        graft = user_work.start(user_work.graft_path, "record", "-o", "trace", "--force",
                                "--duration", "5ms",
                                "-f", "hammered_*", "-f", "libc.so.6:malloc", "-p", target.pid)
        time.sleep(moments.uniform(0, 0.15))  # the moment is the test's input
        graft.kill()
        assert target.is_running(), str(target)
    assert target.wait().stdout == "ready\nall right\n"


def numbers_recorded(work: Workspace) -> Counter:
    return Counter(event["args"]["x"] for event in work.show() if event["event"] == "entry")


def test_chosen_tids_alone_record(user_work: Workspace) -> None:
    target = start_ready(user_work, "crew.c")
    tids = target.stdout.split()
    graft = attach(user_work, target, "-f", "work", "--tid", f"{tids[2]},{tids[5]}")
    order(target, "..", "done 2")
    graft.interrupt()
    assert numbers_recorded(user_work) == {2: 20, 5: 20}
    assert {str(event["tid"]) for event in user_work.show()} == {tids[2], tids[5]}


def test_foreign_tid_is_refused(user_work: Workspace) -> None:
    target = start_ready(user_work, "crew.c")
    result = user_work.record("-f", "work", "-p", target.pid, "--tid", os.getpid(), status=1)
    assert f"{os.getpid()} is not a thread" in result.stderr


def test_thread_names_choose_in_a_command(user_work: Workspace) -> None:
    user_work.record("-f", "work", "--thread-name", "odd-*", "--",
                     user_work.compile("attach/crew.c"), input=".")
    assert numbers_recorded(user_work) == {1: 10, 3: 10, 5: 10, 7: 10}


@pytest.mark.threads
def test_thread_names_choose_in_a_running_process(user_work: Workspace) -> None:
    target = start_ready(user_work, "crew.c")
    graft = attach(user_work, target, "-f", "work", "--thread-name", "even-worker")
    order(target, ".", "done 1")
    graft.interrupt()
    assert numbers_recorded(user_work) == {0: 10, 2: 10, 4: 10, 6: 10}


@pytest.mark.parametrize("context", ["tid", "vtid"])
def test_filter_on_the_thread(user_work: Workspace, context: str) -> None:
    target = start_ready(user_work, "crew.c")
    graft = attach(user_work, target, "-f", "work", "--filter",
                   f"$ctx.{context} == {target.stdout.split()[3]}")
    order(target, ".", "done 1")
    graft.interrupt()
    assert numbers_recorded(user_work) == {3: 10}


@pytest.mark.parametrize("arguments", [(), ("thread",)], ids=["process", "one-thread"])
def test_refusal_leaves_a_confined_process_alive(each_work: Workspace, arguments: tuple) -> None:
    target = start_ready(each_work, "confined.c", "-pthread", arguments=arguments)
    assert "seccomp filter" in each_work.record("-f", "work", "-p", target.pid, status=1).stderr
    target.wait()


def leave_when_ready(work: Workspace, program: Path) -> Process:
    """Launches the program, and ends graft once it is ready. Its input stays open."""
    graft = work.start_graft("record", "-o", "trace", "-f", "work", "--", program)
    graft.wait_for_output("^ready")
    graft.send_signal(signal.SIGINT)
    wait_for(lambda: not graft.is_running(), "graft's end")
    assert "the trace is in" in graft.stderr
    return graft


def test_leaving_spares_a_confined_command(each_work: Workspace) -> None:
    graft = leave_when_ready(each_work, each_work.compile("attach/confined.c", "-pthread"))
    graft.wait(128 + signal.SIGINT)
    wait_for(lambda: graft.stdout == "ready\nall right\n", "the program to finish")


def test_probes_that_cannot_be_taken_out_are_reported(user_work: Workspace) -> None:
    graft = leave_when_ready(user_work, user_work.compile("attach/secretive.c"))
    assert "keeps graft's probes: it no longer allows access" in graft.stderr
    graft.send("abc")
    graft.wait(128 + signal.SIGINT)
    wait_for(lambda: graft.stdout == "ready\n3 calls\n", "the program to finish")
