"""Targets, clients and sessions in other namespaces, and commands run as other users."""

import grp
import pwd
import sys
from pathlib import Path

import pytest

from harness import Workspace
from harness.live import Servant, Session, build, build_plugins, build_unique, entries
from harness.marks import code_marks

UNSHARE = ("unshare", "--map-root-user", "--pid", "--mount-proc", "--fork", "--kill-child")


def child_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


def threads_of(pid: int) -> list[int]:
    return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]


def start_contained(work: Workspace) -> tuple[Servant, int, str]:
    """Its program and libraries are on a file system that only it has."""
    build_plugins(work)
    name = build_unique(work).name
    (work / "inside").mkdir()
    script = f"mount -t tmpfs none inside; mv {name} *.so inside; cd inside; exec ./{name}"
    app = Servant(work, *UNSHARE, "sh", "-ec", script)
    assert app.vpid == 1 and not list((work / "inside").iterdir())
    return app, child_of(app.pid), name


def test_target_whose_files_only_it_can_see(each_work: Workspace) -> None:
    app, pid, _ = start_contained(each_work)
    listed = each_work.json_lines("list", "--json", "-p", pid, "alpha")
    assert [(row["function"], row["traceable"]) for row in listed] == [("alpha", True)]
    graft = each_work.start_graft("record", "-o", "trace", "-f", "alpha", "-f", "plugged", "-p",
                                  pid)
    app.do("t1fw")
    child = child_of(pid)
    graft.interrupt()
    vchild = int(app.process.wait_for_output(r"child (\d+)")[1])
    tids = threads_of(pid)[1:]
    assert entries(each_work, "function", "pid", "tid", "vpid", "vtid").keys() == {
        ("alpha", pid, tids[0], 1, app.vtids[0]), ("alpha", pid, tids[1], 1, app.vtids[1]),
        ("plugged", pid, pid, 1, 1), ("alpha", child, child, vchild, vchild)}
    first = each_work.ctf_events()[0]
    assert (first.context["pid"], first.context["vpid"], first.fields["n"]) == (pid, 1, 0)
    app.do("w")


def test_contained_process_is_found_and_tracked_by_its_own_ids(user_work: Workspace) -> None:
    app, pid, name = start_contained(user_work)
    session = Session(user_work, "-f", "alpha", "--processname", name)
    assert f"{pid} {name} (vpid 1)" in session("status").stdout
    session("track", "--vpid", 1, "--vtid", app.vtids[1])
    app.do("tw")
    session.end()
    assert entries(user_work, "tid") == {threads_of(pid)[2]: 1}


def test_ids_from_an_inner_namespace_are_translated(user_work: Workspace) -> None:
    decoy, _, _ = start_contained(user_work)
    app = Servant(user_work, *UNSHARE, build(user_work, "app"))
    pid = child_of(app.pid)
    session = Session(user_work)
    inside = ("nsenter", "--target", pid, "--user", "--pid", "--mount", "--preserve-credentials",
              user_work.graft_path)
    user_work.run(*inside, "enable-event", "a", "-s", "live", "--pid", 1, "-f", "alpha")
    user_work.run(*inside, "track", "-s", "live", "--tid", app.vtids[0])
    refusal = user_work.run(*inside, "track", "-s", "live", "--pid", decoy.pid, status=1)
    assert "PID namespace" in refusal.stderr
    app.do("tw")
    decoy.do("tw")
    session.end()
    assert entries(user_work, "pid", "tid") == {(pid, threads_of(pid)[1]): 1}
    assert code_marks(pid) == []


def test_ids_from_an_outer_namespace_are_translated(user_work: Workspace) -> None:
    user_work.env["GRAFT_SESSION_DIR"] = str(user_work.folder)
    app = Servant(user_work, "unshare", "--map-current-user", *UNSHARE[2:], user_work.graft_path,
                  "record", "-o", "trace", "--session", "live", "-f", "alpha", "--",
                  build(user_work, "app"))
    status = Path(f"/proc/{child_of(app.pid)}/task/{child_of(app.pid)}/children").read_text()
    pid = next(int(child) for child in status.split()
               if Path(f"/proc/{child}/comm").read_text() == "app\n")
    user_work.graft("track", "-s", "live", "--tid", threads_of(pid)[2])
    refusal = user_work.graft("track", "-s", "live", "--pid", app.pid, status=1)
    assert "PID namespace" in refusal.stderr
    app.do("tw")
    app.process.wait()
    assert entries(user_work, "tid") == {app.vtids[1]: 1}


# In a namespace of its own a test can choose the next pid.
REUSE = """
import subprocess, sys, time
def start(*words, **options):
    return subprocess.Popen(words, stdin=-1, stdout=-1, stderr=-2, text=True, **options)
def tell(*words):
    subprocess.run([graft, *map(str, words), "-s", "live"], check=True)
def serve(pid):
    open("/proc/sys/kernel/ns_last_pid", "w").write(str(pid - 1))
    app = start("./app")
    assert app.stdout.readline().startswith(f"ready {pid}")
    return app

graft = sys.argv[1]
session = start(graft, "record", "-o", "trace", "--session", "live")
session.stdout.readline()
old = serve(1000)
tell("enable-event", "old", "--pid", 1000, "-f", "alpha")
tell("untrack", "--pid", 1000)
old.communicate("w")
# Start times count in ticks.
born = time.monotonic()
while time.monotonic() < born + 0.02:
    pass
new = serve(1000)
tell("enable-event", "new", "--pid", 1000, "--probe", "beta")
new.communicate("w")
session.terminate()
session.wait()
"""


def test_a_reused_pid_is_another_process(user_work: Workspace) -> None:
    build(user_work, "app")
    user_work.run(*UNSHARE, sys.executable, "-c", REUSE, user_work.graft_path,
                  env={"GRAFT_SESSION_DIR": str(user_work.folder)})
    assert [event.name for event in user_work.ctf_events()] == ["graft:new"]


@pytest.mark.root
def test_user_gives_the_accounts_groups_and_environment(work: Workspace) -> None:
    account = pwd.getpwnam("nobody")
    groups = work.write("group", Path("/etc/group").read_text() + "extra:x:54321:nobody\n")
    script = 'id -u; id -G; echo "$HOME $USER $LOGNAME $SHELL [$XDG_RUNTIME_DIR] $KEPT"; exec ./app'
    build(work, "app")
    output = work.run("unshare", "--mount", "sh", "-c", f'mount --bind {groups} /etc/group && "$@"',
                      "sh", work.graft_path, "record", "-o", "trace", "-f", "alpha", "--user",
                      "nobody", "--", "sh", "-c", script, input="w", extra_groups=[12345],
                      env={"XDG_RUNTIME_DIR": "/run/user/0", "KEPT": "yes"}).stdout.splitlines()
    own = {group.gr_gid for group in grp.getgrall() if "nobody" in group.gr_mem}
    assert int(output[0]) == account.pw_uid
    assert set(map(int, output[1].split())) == {account.pw_gid, 54321, *own}
    assert output[2] == f"{account.pw_dir} nobody nobody {account.pw_shell} [] yes"
    assert work.calls("alpha") == 1


@pytest.mark.parametrize("user, message", [("root", "only root"), ("graft-absent", "no account")])
def test_user_is_refused(user_work: Workspace, user: str, message: str) -> None:
    assert message in user_work.record("--user", user, "--", "true", status=125).stderr
