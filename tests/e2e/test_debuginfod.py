"""debuginfod is asked only for what is needed, and the wait is visible and can be ended."""

import http.server
import os
import re
import signal
import threading
from pathlib import Path
from typing import Iterator

import pytest

from harness import Process, Workspace, wait_for
from harness.live import Servant, Session, build


class Server(http.server.ThreadingHTTPServer):
    """Serves the debug files of a workspace. It holds back its answers while `gate` is closed: all
    of each, or with `sends_half` the second half."""

    def __init__(self, work: Workspace) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.work = work
        self.names: dict[str, str] = {}
        self.files: dict[str, bytes] = {}
        self.asked: list[str] = []  # file names; "system" for the C library and the loader
        self.gate = threading.Event()
        self.gate.set()
        self.sends_half = False
        work.env |= {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server_port}",
                     "DEBUGINFOD_CACHE_PATH": str(work / "cache"), "no_proxy": "127.0.0.1"}

    def handle_error(self, request: object, client_address: object) -> None:
        """graft hangs up when it stops waiting."""

    def take(self, file: Path) -> Path:
        """Strips the file, and serves what it has lost."""
        digits = re.search(r"Build ID: (\w+)", self.work.run("readelf", "-n", file).stdout)[1]
        self.names[digits], self.files[digits] = file.name, file.read_bytes()
        self.work.run("strip", file)
        return file


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        digits = self.path.split("/")[2]
        self.server.asked.append(self.server.names.get(digits, "system"))
        if not self.server.sends_half:
            self.server.gate.wait()
        if not (contents := self.server.files.get(digits)):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(contents)))
        self.end_headers()
        self.wfile.write(contents[:len(contents) // 2])
        self.server.gate.wait()
        self.wfile.write(contents[len(contents) // 2:])


@pytest.fixture
def server(work: Workspace) -> Iterator[Server]:
    """With the servant as `app`, and its plugin `one.so`, which is stripped."""
    with Server(work) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        try:
            build(work, "app")
            served.take(build(work, "one.so", "-shared", "-fPIC", source="plugin.c"))
            yield served
        finally:
            served.gate.set()
            served.shutdown()


def arguments(work: Workspace) -> list[dict]:
    return [event["args"] for event in work.show() if event["event"] == "entry"]


def start_recording(work: Workspace, *options: str) -> Process:
    graft = work.start(work.graft_path, "record", "-o", "trace", *options, "--", "./app")
    graft.send("1")
    return graft


@pytest.mark.parametrize("options", ["-f alpha", "-f alph?", "--probe servant.c:29", "",
                                     "-f one.so:plugged --args none"])
def test_nothing_is_asked_without_need(work: Workspace, server: Server, options: str) -> None:
    said = work.record(*options.split(), "--", "./app", input="1w").stderr
    assert work.show() and server.asked == [] and "debuginfod" not in said


def test_types_are_fetched_for_the_traced_object_alone(work: Workspace, server: Server) -> None:
    server.take(work / "app")
    said = work.record("-f", "one.so:plugged", "--", "./app", input="1").stderr
    assert server.asked == ["one.so"] and arguments(work) == [{"n": 1}]
    assert "asking debuginfod for the debug information of one.so" in said
    said = work.record("--force", "-f", "one.so:plugged", "--", "./app", input="1").stderr
    assert server.asked == ["one.so"] and arguments(work) == [{"n": 1}] and "asking" not in said


def test_a_name_in_one_library_spares_the_others(work: Workspace, server: Server) -> None:
    two = server.take(build(work, "libtwo.so", "-shared", "-fPIC", "-Dplugged=other",
                            source="plugin.c"))
    server.take(work.compile("sessions/servant.c", "-Wl,--no-as-needed", "-lc", two, output="app"))
    work.record("-f", "sem_init", "--args", "none", "--", "./app")
    assert work.calls("sem_init") == 3 and server.asked == []


@pytest.mark.parametrize("options", ["-f alpha", "-f alph?", "--probe servant.c:29"])
def test_what_only_the_server_knows_is_found(work: Workspace, server: Server, options: str) -> None:
    server.take(work / "app")
    work.record(*options.split(), "--field", "seen=n + 5", "--", "./app", input="1w")
    assert server.asked == ["app"] and work.ctf_events()[0].fields["seen"] == 5


def test_a_match_in_a_library_does_not_hide_the_programs(work: Workspace, server: Server) -> None:
    server.take(work / "app")
    work.record("-f", "alph*", "--", "./app", input="w")  # the C library has alphasort
    assert work.calls("alpha") == 1


def test_a_later_event_brings_a_download(work: Workspace, server: Server) -> None:
    app = Servant(work, server.take(work / "app"))
    session = Session(work, "-f", "sem_post", "--args", "none", "-p", app.pid)
    assert server.asked == []
    session("enable-event", "a", "--function", "alpha")
    app.do("w")
    session.end()
    assert server.asked == ["app"] and arguments(work) == [{"n": 0}]


def test_backtraces_get_their_names(work: Workspace, server: Server) -> None:
    server.take(work / "app")
    work.record("-f", "one.so:plugged", "--context", "backtrace", "--", "./app", input="1")
    assert "main" in [frame["function"] for frame in work.show()[0]["context"]["backtrace"]]


def test_progress_is_shown(work: Workspace, server: Server) -> None:
    server.gate.clear()
    server.sends_half = True
    graft = start_recording(work, "-f", "one.so:plugged")
    graft.wait_for_output(r"downloaded \d+ of \d+ KiB")
    server.gate.set()
    graft.wait()
    assert arguments(work) == [{"n": 1}]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_a_signal_ends_the_wait(work: Workspace, server: Server, ending: int) -> None:
    app = Servant(work, server.take(work / "app"))
    app.do("1")
    server.gate.clear()
    words = ("record", "-o", "trace", "--force", "-f", "alpha", "-f", "plugged", "-p", app.pid)
    graft = work.start(work.graft_path, *words)
    graft.wait_for_output("Ctrl-C ends the wait")
    wait_for(lambda: server.asked, "the request")
    graft.send_signal(ending)
    assert "stopped waiting for debuginfod" in graft.wait(None).stderr
    assert server.asked == ["app"]

    # The client's cache must not take that for the server's "no".
    server.gate.set()
    graft = work.start_graft(*words)
    app.do("w")
    graft.interrupt()
    assert arguments(work) == [{"n": 0}]


def test_ctrl_c_ends_a_commands_wait_in_dlopen(work: Workspace, server: Server) -> None:
    server.gate.clear()
    graft = start_recording(work, "-f", "one.so:plugged")
    graft.wait_for_output("no answer from debuginfod after")
    os.killpg(graft.pid, signal.SIGINT)
    assert "stopped waiting for debuginfod" in graft.wait(128 + signal.SIGINT).stderr


def test_a_server_that_never_answers_is_given_up(work: Workspace, server: Server) -> None:
    server.take(build(work, "two.so", "-shared", "-fPIC", "-O1", source="plugin.c"))
    server.gate.clear()
    result = work.record("-f", "one.so:plugged", "-f", "two.so:plugged", "--", "./app", input="12",
                         env={"DEBUGINFOD_TIMEOUT": "1"})
    assert "debuginfod has sent nothing for 1 s" in result.stderr and "done 2" in result.stdout
    wait_for(lambda: server.asked, "the request")
    assert set(server.asked) == {"one.so"} and work.calls("plugged") == 2
