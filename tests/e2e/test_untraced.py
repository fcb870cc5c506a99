"""Whatever ran untraced is in the summary's last line and in the report."""

import os
import signal

import pytest

from harness import Workspace, wait_for
from harness.live import Servant, build, build_plugins, build_unique
from harness.marks import code_marks


def check_untraced(work: Workspace, said: str, pid: int, name: str, reason: str) -> None:
    [row] = work.report()["untraced"]
    assert (row["pid"], row["object"]) == (pid, name) and reason in row["reason"]
    assert said.endswith(f" lost, 1 untraced: {name} (process {pid}); the trace is in trace\n")


@pytest.mark.root
def test_setuid_program(user_work: Workspace) -> None:
    program = build(user_work, "priv\nileged")
    program.chmod(0o4755)
    app = Servant(user_work, user_work.graft_path, "record", "-o", "trace", "-f", "alpha", "--",
                  "env", program)
    check_untraced(user_work, app.process.wait().stderr, app.vpid, "priv?ileged", "setuid")


def test_exec_that_graft_does_not_watch(user_work: Workspace) -> None:
    user_work.compile("hosts/raw_exec.c", "-shared", "-fPIC", output="one.so")
    app = Servant(user_work, build(user_work, "app"),
                  env={"NEXT_PROGRAM": str(build(user_work, "next"))})
    graft = user_work.start_graft("record", "-o", "trace", "-f", "alpha", "-p", app.pid)
    app.process.send("1")
    check_untraced(user_work, graft.wait().stderr, app.pid, "next", "does not watch")


def test_replaced_library_is_said_once(user_work: Workspace) -> None:
    build_plugins(user_work)
    app = Servant(user_work, build(user_work, "app"))
    app.do("1")
    (user_work / "one.so").unlink()
    graft = user_work.start_graft("record", "-o", "trace", "-f", "plugged", "-p", app.pid)
    app.do("12")
    said = graft.interrupt().stderr
    assert user_work.calls("plugged") == 1 and said.count("deleted or replaced") == 1
    check_untraced(user_work, said, app.pid, "one.so", "deleted or replaced")


@pytest.mark.stress
def test_library_with_too_many_functions(user_work: Workspace) -> None:
    user_work.compile("limits/many_functions.S", "-g0", "-DCOUNT=1000001", "-shared",
                      output="many.so")
    graft = user_work.start(user_work.graft_path, "record", "-o", "trace", "-f", "many.so:*", "--",
                            "sh", "-c", "echo $$; LD_PRELOAD=./many.so exec /bin/true")
    result = graft.wait()
    check_untraced(user_work, result.stderr, int(result.stdout), "many.so", "limit of 1000000")


def test_library_that_was_loaded_while_graft_was_stopped(user_work: Workspace) -> None:
    build_plugins(user_work)
    app = Servant(user_work, build(user_work, "app"))
    graft = user_work.start_graft("record", "-o", "trace", "-f", "plugged", "-p", app.pid)
    graft.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, graft.pid, os.WSTOPPED | os.WNOWAIT)
    app.do("1")
    graft.send_signal(signal.SIGCONT)
    check_untraced(user_work, graft.interrupt().stderr, app.pid, "app", "without waiting")


def test_process_that_was_found_after_its_start(user_work: Workspace) -> None:
    program = build_unique(user_work)
    Servant(user_work, program)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "alpha", "--processname",
                                  program.name)
    late = Servant(user_work, program)
    wait_for(lambda: code_marks(late.pid), "graft to enter it")
    check_untraced(user_work, graft.interrupt().stderr, late.pid, program.name, "before graft")


def test_skipped_function_is_in_the_last_line(user_work: Workspace) -> None:
    said = user_work.record("-f", "alpha", "-f", "app:_start", "--", build(user_work, "app"),
                            input="w").stderr
    assert said.endswith("1 call, 0 events lost, 1 function skipped; the trace is in trace\n")
    assert user_work.report()["untraced"] == []


@pytest.mark.parametrize("hazard", ["jit", "deaths", "absent"])
def test_what_made_no_calls_is_not_listed(each_work: Workspace, hazard: str) -> None:
    build_plugins(each_work)
    said = each_work.record("-f", "work", "-f", "plugged", "--",
                            each_work.compile("hosts/false_alarms.c"), hazard).stderr
    assert each_work.calls("work") == 1
    assert "untraced" not in said and each_work.report()["untraced"] == []


def test_brief_tracer_is_not_taken_for_the_host(user_work: Workspace) -> None:
    said = user_work.record("-f", "work", "--", user_work.compile("hosts/false_alarms.c"),
                            "profiler").stderr
    assert user_work.calls("work") == 1 and "seccomp" not in said
