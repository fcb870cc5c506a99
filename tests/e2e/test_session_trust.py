"""Who is at the other end of a control socket, and who may trace what `graft run` starts."""

import contextlib
import os
import pwd
import re
import socket
import struct
import sys
from pathlib import Path
from typing import Callable

import pytest

from harness import Process, Workspace
from harness.live import Session, build, event_names
from harness.lttng import Lttng, background_grafts, build_app

# Listens at a path, prints each request, and gives each the same reply.
MOCK = r"""
import socket, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
print("listening", flush=True)
while True:
    with listener.accept()[0] as client:
        if request := client.recv(65536):
            print(request, flush=True)
            client.sendall(bytes.fromhex(sys.argv[2]) + b".\0")
"""


def start_mock(work: Workspace, path: str, reply: bytes = b"") -> Process:
    work.env["GRAFT_SESSION_DIR"] = str(work.folder)
    work.run("mkdir", "-p", Path(path).parent)
    mock = work.start(sys.executable, "-c", MOCK, path, reply.hex())
    mock.wait_for_output("listening")
    return mock


@pytest.mark.root
@pytest.mark.parametrize("folder, name", [("0", "live"), ("0", "0/live"), ("1", "1/live")])
def test_a_socket_under_another_users_name_is_refused(work: Workspace, user_work: Workspace,
                                                      folder: str, name: str) -> None:
    mock = start_mock(user_work, f"graft-{folder}/live")
    said = work.graft("status", "-s", name, env=user_work.env, status=1).stderr
    assert f"graft-{folder}/live is not a session of uid {folder}" in said
    assert mock.stdout == "listening\n"


@pytest.mark.root
def test_a_search_passes_over_such_a_socket(work: Workspace, user_work: Workspace) -> None:
    mock = start_mock(user_work, "graft-1/live")
    assert "no session named" in work.graft("status", "-s", "live", env=user_work.env,
                                            status=1).stderr
    assert mock.stdout == "listening\n"


@pytest.mark.root
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_to_roots_socket_is_refused(work: Workspace, user_work: Workspace,
                                           link: Callable) -> None:
    mock = start_mock(work, "private/socket")
    uid = pwd.getpwnam("nobody").pw_uid
    user_work.run("mkdir", f"graft-{uid}")
    link(work / "private/socket", user_work / f"graft-{uid}/live")
    said = work.graft("status", "-s", f"{uid}/live", status=1,
                      env={"GRAFT_SESSION_DIR": str(user_work.folder)}).stderr
    assert f"is not a session of uid {uid}" in said and mock.stdout == "listening\n"


@pytest.mark.root
def test_root_is_told_whose_session_it_reaches(work: Workspace, user_work: Workspace) -> None:
    session = Session(user_work)
    key = f"{pwd.getpwnam('nobody').pw_uid}/live"
    found = work.graft("status", "-s", "live", env=user_work.env)
    assert "Session: live" in found.stdout and f"that of nobody (-s {key})" in found.stderr
    named = work.graft("status", "-s", key, env=user_work.env)
    assert "Session: live" in named.stdout and named.stderr == ""
    session.end()


@pytest.mark.root
def test_roots_lttng_session_comes_before_a_namesake(work: Workspace, user_work: Workspace) -> None:
    mock = start_mock(user_work, f"graft-{pwd.getpwnam('nobody').pw_uid}/test")
    daemon = work.start("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /run && "
                        "mount -t tmpfs none /dev/shm && echo private && "
                        "exec lttng-sessiond --no-kernel")
    daemon.wait_for_output("^private")
    lttng = Lttng(work, "nsenter", "-t", daemon.pid, "--mount", start=False)
    lttng.daemon = daemon
    with contextlib.closing(lttng):
        lttng.await_daemon()
        lttng.create()
        status = lttng.graft("status", "-s", "test",
                             env={"GRAFT_SESSION_DIR": str(user_work.folder)})
    assert "LTTng session: test" in status.stdout and mock.stdout == "listening\n"


def test_a_reply_stays_text(work: Workspace) -> None:
    text = "é\x1b[2J\x9b2J\r".encode() + b"\x9b"
    start_mock(work, f"graft-{os.geteuid()}/live",
               b"".join(tag + text + b"\0" for tag in (b"N", b"T", b"E", b"H")))
    result = work.graft("status", "-s", "live", status=1)
    shown = r"é\x1b[2J\u009b2J\r\x9b"
    assert result.stdout == shown
    assert result.stderr.split() == ["graft:", shown, "graft:", shown, shown]


def ptracers_named_by_run(work: Workspace, *words: str | Path) -> list[str]:
    """strace would be in the session's way, so it lets go of `graft run` at its exec, and the
    session's refusal before that does not matter."""
    work.run("strace", "-b", "execve", "-e", "trace=prctl", "-o", "log", work.graft_path, "run",
             *words, status=None, env={"ASAN_OPTIONS": "detect_leaks=0"})
    return re.findall(r"PR_SET_PTRACER, (\w+)", (work / "log").read_text())


def test_run_admits_only_the_session(user_work: Workspace) -> None:
    session = Session(user_work)
    assert ptracers_named_by_run(user_work, "-s", "live", "--", "true") == [str(session.graft.pid)]
    session.end()


def test_run_admits_only_the_background_graft(lttng: Lttng) -> None:
    app = build_app(lttng.work)
    lttng.create()
    assert ptracers_named_by_run(lttng.work, "--", app, "1") == []
    lttng.graft("enable-event", "e", "-u", "--path", app, "--function", "do_stuff")
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(background_grafts(lttng.work)[0]))
        pid = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    assert Path(f"/proc/{pid}/exe").readlink() == lttng.work.graft_path
    assert ptracers_named_by_run(lttng.work, "--", app, "1") == [str(pid)]


@pytest.mark.root
def test_run_as_another_user(work: Workspace) -> None:
    program = build(work, "app")
    session = Session(work)
    session("enable-event", "begin", "--path", program, "--probe", "main")
    session("run", "--user", "nobody", "--", program)
    session.end()
    assert event_names(work) == ["begin"]
