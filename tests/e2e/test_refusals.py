"""A refusal names its cause and its remedy, and `graft doctor` checks the host."""

import os
import re
import signal

import pytest

from harness import Workspace, wait_for
from harness.live import Servant, Session, build, is_untouched
from harness.marks import status_number


def check_refused(work: Workspace, pid: int, cause: str, remedy: str) -> None:
    """By record, and by a live session, which goes on."""
    messages = [work.record("-f", "alpha", "-p", pid, status=1).stderr]
    assert not (work / "trace").exists()
    session = Session(work)
    messages.append(session("enable-event", "a", "--pid", pid, "-f", "alpha", status=1).stderr)
    assert "Events: none\nProcesses: none" in session("status").stdout
    session.end()
    for message in messages:
        first, second = message.splitlines()[-2:]
        assert cause in first and remedy in second


def check_unharmed(app: Servant) -> None:
    assert is_untouched(app.pid)
    app.do("w")
    app.process.wait()


@pytest.mark.root
def test_another_users_process(work: Workspace, user_work: Workspace) -> None:
    app = Servant(work, build(work, "app"))
    check_refused(user_work, app.pid, "another user", "as root")
    assert "as root" in user_work.graft("list", "-p", app.pid, status=1).stderr
    check_unharmed(app)


def test_debugger_is_there(user_work: Workspace) -> None:
    debugger = Servant(user_work, "strace", "-o", "/dev/null", build(user_work, "app"))
    assert status_number(debugger.vpid, "TracerPid") == debugger.pid
    check_refused(user_work, debugger.vpid, f"strace (pid {debugger.pid})", "detach")
    assert is_untouched(debugger.vpid)


def test_seccomp(each_work: Workspace) -> None:
    confine = build(each_work, "confine", source="confine.c")
    app = Servant(each_work, confine, "memfd_create", build(each_work, "app"))
    check_refused(each_work, app.pid, "seccomp", "under graft")
    check_unharmed(app)


def test_stopped_process(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    app.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, app.pid, os.WSTOPPED)
    check_refused(user_work, app.pid, "is stopped", "kill -CONT")
    app.process.send_signal(signal.SIGCONT)
    check_unharmed(app)


def test_exiting_process(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    app.process.close_input()
    os.waitid(os.P_PID, app.pid, os.WEXITED | os.WNOWAIT)
    check_refused(user_work, app.pid, "exiting", "start it again")


def test_absent_process(user_work: Workspace) -> None:
    check_refused(user_work, 99999999, "No such process", "ps -e")


def test_thread_as_a_process(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    check_refused(user_work, app.vtids[0], f"thread of process {app.pid}", f"--tid {app.vtids[0]}")
    check_unharmed(app)


def test_second_graft(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    first = user_work.start_graft("record", "-o", "first", "-f", "alpha", "-p", app.pid)
    check_refused(user_work, app.pid, f"another graft (pid {first.pid})", "enable-event")
    app.do("w")
    first.interrupt()
    assert user_work.calls("alpha", "first") == 1


def test_change_that_a_debugger_prevents_is_taken_back(user_work: Workspace) -> None:
    free, held = (Servant(user_work, build(user_work, name)) for name in ("free", "held"))
    session = Session(user_work, "-p", f"{free.pid},{held.pid}")
    debugger = user_work.start("strace", "-o", "/dev/null", "-p", held.pid)
    wait_for(lambda: status_number(held.pid, "TracerPid"))
    refusal = session("enable-event", "a", "-f", "alpha", status=1).stderr
    assert f"process {held.pid}" in refusal
    debugger.interrupt(None)
    free.do("w")
    session("enable-event", "a", "-f", "alpha")
    held.do("w")
    session.end()
    assert [event["pid"] for event in user_work.show()] == [held.pid] * 2


def verdicts(output: str) -> dict[str, str]:
    return {name: verdict for verdict, name in re.findall(r"^(ok|no|FAIL) +(\S+)", output, re.M)}


def test_doctor_agrees_with_what_works(each_work: Workspace) -> None:
    found = verdicts(each_work.graft("doctor").stdout)
    assert {"kernel", "ptrace", "vDSO", "Yama", "compiler"} <= {
        name for name in found if found[name] == "ok"}
    assert {"seccomp", "TSC", "rseq", "LTTng"} <= found.keys()
    for name, option in ("perf_event", "--sched"), ("tracefs", "--syscall=read"):
        result = each_work.record("--force", option, "--", "true", status=None)
        assert (found[name] == "ok") == (result.returncode == 0)


def test_doctor_says_how_to_mend(user_work: Workspace) -> None:
    confine = build(user_work, "confine", source="confine.c")
    # LeakSanitizer needs ptrace too.
    env = {"PATH": "/absent", "CC": "absent", "LSAN_OPTIONS": "detect_leaks=0"}
    output = user_work.run(confine, "ptrace", user_work.graft_path, "doctor", env=env,
                           status=1).stdout
    found = verdicts(output)
    assert [found[name] for name in ("ptrace", "LTTng", "compiler")] == ["FAIL", "no", "no"]
    assert "to mend: a seccomp filter" in output and "under a filter" in output
    assert output.count("to mend:") == sum(verdict != "ok" for verdict in found.values())
