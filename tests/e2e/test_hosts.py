"""graft traces under a host's restrictions, or fails and says what ran untraced. A preloaded
library or a seccomp filter plays the host here; `make test-hosts` boots the real kernels."""

import re
import signal

import pytest

from harness import Process, Workspace, wait_for
from harness.live import Servant, Session, build, build_plugins, build_unique, entries
from harness.marks import code_marks, status_number

restricted = pytest.mark.parametrize("mode", ["ptrace", "never"])


def restrict(work: Workspace, mode: str) -> dict[str, str]:
    """The environment for a graft under that value of proc_mem.force_override."""
    library = work.compile("hosts/code_writes.c", "-shared", "-fPIC", "-w", output="code_writes.so")
    return {"LD_PRELOAD": str(library), "CODE_WRITES": mode}


def untraced(work: Workspace) -> list[tuple[int, str]]:
    return [(row["pid"], row["object"]) for row in work.report()["untraced"]]


def last_line(graft: Process) -> str:
    return graft.stderr.splitlines()[-1]


@restricted
def test_libraries_dlopen_and_exec_are_traced(user_work: Workspace, mode: str) -> None:
    app = build(user_work, "app")
    build_plugins(user_work)
    said = user_work.record("-f", "alpha", "-f", "plugged", "-f", "libc.so.6:dlopen", "--", app,
                            app, input="w1xww12", env=restrict(user_work, mode)).stderr
    assert entries(user_work, "function") == {"alpha": 3, "plugged": 3, "dlopen": 3}
    assert said.endswith("graft: 9 calls, 0 events lost; the trace is in trace\n")
    assert untraced(user_work) == []


@restricted
def test_attaching_traces_and_restores(each_work: Workspace, mode: str) -> None:
    app = Servant(each_work, build(each_work, "app"))
    build_plugins(each_work)
    graft = each_work.start_graft("record", "-o", "trace", "-f", "alpha", "-f", "plugged", "-p",
                                  app.pid, env=restrict(each_work, mode))
    app.do("wt1")
    debugger = each_work.run("gdb", "-nx", "-batch", "-p", app.pid, "-ex", "backtrace").stdout
    assert re.search(r"#\d+ .*\bmain ", debugger)
    app.do("w2")
    graft.interrupt()
    assert entries(each_work, "function") == {"alpha": 4, "plugged": 2}
    assert code_marks(app.pid) == []
    app.do("w1")


@restricted
def test_guardian_restores(user_work: Workspace, mode: str) -> None:
    app = Servant(user_work, build(user_work, "app"))
    graft = user_work.start_graft("record", "-o", "trace", "-p", app.pid,
                                  env=restrict(user_work, mode))
    assert code_marks(app.pid)
    graft.send_signal(signal.SIGKILL)
    wait_for(lambda: not code_marks(app.pid), "the guardian")
    app.do("wt")


@restricted
def test_live_change_in_a_shell_that_keeps_starting_programs(user_work: Workspace,
                                                             mode: str) -> None:
    shell = user_work.start("dash", "-c", "echo ready; while :; do /bin/true; done")
    shell.wait_for_output("ready")
    session = Session(user_work, "-p", shell.pid, env=restrict(user_work, mode))
    for name in "vfork", "wait4", "sigprocmask":
        assert "untraced" not in session("enable-event", name, "-f", f"libc.so.6:{name}").stderr
    wait_for(lambda: not re.search("^Written: 0", session("status").stdout, re.M), "a call")
    session.end()
    assert untraced(user_work) == []


def test_graft_may_die_between_any_two_words(user_work: Workspace) -> None:
    """In the vDSO, which comes first, and among the jumps, which come last."""
    env = restrict(user_work, "never")
    program = build(user_work, "app", "-Os")

    def is_killed(at_poke: int) -> bool:
        app = Servant(user_work, program)
        app.do("s")
        graft = user_work.start(user_work.graft_path, "record", "-o", "trace", "--force",
                                "--duration", "1ms", "-p", app.pid,
                                env=env | {"DIE_AT_POKE": str(at_poke)})
        status = graft.wait(None).returncode
        assert status in (0, -signal.SIGKILL)
        app.do("Swt")
        app.process.wait()
        user_work.dismiss(app.process, graft)
        return status != 0

    last = 0
    for bit in reversed(range(16)):
        last += is_killed(last + (1 << bit)) << bit
    assert 1000 < last < 65535
    assert all(map(is_killed, [*range(1, 1200, 149), *range(last - 120, last, 7)]))


def test_library_that_is_loaded_under_a_debugger_is_reported(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    build_plugins(user_work)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "plugged", "-p", app.pid,
                                  env=restrict(user_work, "ptrace"))
    debugger = user_work.start("strace", "-o", "/dev/null", "-p", app.pid)
    wait_for(lambda: status_number(app.pid, "TracerPid"))
    app.do("1")
    debugger.interrupt(None)
    app.do("2")
    graft.interrupt()
    assert user_work.calls("plugged") == 1
    assert untraced(user_work) == [(app.pid, "one.so")]
    assert f"process {debugger.pid} holds" in user_work.report()["untraced"][0]["reason"]
    assert f"1 untraced: one.so (process {app.pid})" in last_line(graft)


def forbid(work: Workspace, what: str) -> tuple[list, dict[str, str]]:
    """What to put before a command, and into its environment."""
    if what == "writing":
        return [], restrict(work, "none")
    # LeakSanitizer needs ptrace too.
    return [work.compile("hosts/forbid.c"), what], {"LSAN_OPTIONS": "detect_leaks=0"}


obstacles = pytest.mark.parametrize("what, cause, remedy", [
    ("ptrace", "cannot attach", "--cap-add SYS_PTRACE"),
    ("execmem", "cannot map executable memory", "SELinux"),
    ("writing", "lets neither /proc nor ptrace write", "graft shim"),
], ids=["ptrace", "execmem", "writing"])


@obstacles
def test_host_that_forbids_tracing_fails_a_command(user_work: Workspace, what: str, cause: str,
                                                   remedy: str) -> None:
    prefix, env = forbid(user_work, what)
    graft = [*prefix, user_work.graft_path]
    app = Servant(user_work, *graft, "record", "-o", "trace", "-f", "alpha", "--",
                  build(user_work, "app"), env=env)
    app.do("w")
    said = app.process.wait(125).stderr
    assert last_line(app.process) == (f"graft: 0 calls, 0 events lost, 1 untraced: app (process "
                                      f"{app.vpid}); the trace is in trace")
    assert untraced(user_work) == [(app.vpid, "app")]
    assert cause in user_work.report()["untraced"][0]["reason"]
    text = user_work.graft("report", "trace").stdout
    assert f"0 events lost, 1 untraced.\nNot traced: app (process {app.vpid}): " in text
    assert "1 program or library ran untraced" in user_work.graft("show", "trace").stderr

    doctor = user_work.run(*graft, "doctor", env=env, status=1).stdout
    advice = re.search(r"^FAIL.*\n.*\n +to mend: (.*)", doctor, re.M)[1]
    assert remedy in advice and advice in said
    user_work.run(*graft, "trace", "-f", "malloc", "--", "sh", "-c", "exit 3", env=env, status=3)


@obstacles
def test_host_that_forbids_tracing_fails_an_attach(user_work: Workspace, what: str, cause: str,
                                                   remedy: str) -> None:
    prefix, env = forbid(user_work, what)
    program = build_unique(user_work)
    app = Servant(user_work, *prefix, program)
    for where in ("-p", app.pid), ("--processname", program.name, "--duration", "1ms"):
        said = user_work.run(*prefix, user_work.graft_path, "record", "-o", "trace", "-f", "alpha",
                             *where, env=env, status=1).stderr
        assert cause in said and remedy in said
    assert untraced(user_work) == [(app.pid, program.name)]
    app.do("wt")
