"""A running service is traced whole: --children and --uid all."""

import os
import secrets
import shutil
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness import Process, Workspace, wait_for
from harness.live import Session
from harness.lttng import Lttng, payload
from harness.marks import code_marks

# As in the guide.
REQUESTS = ("-f", "ngx_http_parse_request_line", "--args", "none",
            "--field", "request=b[0][0:b[1] - b[0]]", "--prototype",
            "long ngx_http_parse_request_line(void *r, char **b)")
NGINX_CONFIGURATION = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
    uwsgi_temp_path temporary; scgi_temp_path temporary;
    server { listen unix:%s; return 200 $pid; }
}
"""


def start_family(work: Workspace) -> Process:
    family = work.start(work.compile("sessions/family.c"))
    wait_for(lambda: family.stdout.count("ready") == 3, "the workers")
    return family


def generations(work: Workspace) -> Counter:
    return Counter(event["args"]["generation"] for event in work.show()
                   if event["event"] == "entry")


def test_children_are_entered_while_they_fork(user_work: Workspace) -> None:
    family = start_family(user_work)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "serve", "-p", family.pid,
                                  "--children")
    os.killpg(family.pid, signal.SIGUSR1)
    family.wait()
    assert "untraced" not in graft.wait().stderr
    assert generations(user_work) == {0: 1, 1: 3, 2: 3}


def test_an_event_takes_children(work: Workspace) -> None:
    family, stranger = start_family(work), work.start(work / "family")
    session = Session(work, "-p", stranger.pid)
    session("enable-event", "e", "--function", "serve", "--pid", family.pid, "--children")
    assert f"--pid {family.pid} --children" in session("status").stdout
    wait_for(lambda: stranger.stdout.count("ready") == 3, "the stranger's workers")
    for process in family, stranger:
        os.killpg(process.pid, signal.SIGUSR1)
        process.wait()
    session.graft.wait()
    assert generations(work) == {0: 1, 1: 3, 2: 3}


def test_children_feed_lttng(lttng: Lttng) -> None:
    family = start_family(lttng.work)
    lttng.create()
    lttng.graft("enable-event", "e", "-u", "--function", "serve", "--pid", family.pid, "--children")
    lttng("start")
    os.killpg(family.pid, signal.SIGUSR1)
    family.wait()
    assert Counter(event["generation"] for event in map(payload, lttng.finish())
                   if "generation" in event) == {0: 1, 1: 3, 2: 3}


def test_options_need_their_processes(work: Workspace) -> None:
    assert "--children needs -p" in work.record("--children", "--", "true", status=125).stderr
    assert "--processname" in work.record("--uid", "all", "-p", os.getpid(), status=2).stderr


class Nginx:
    """If root starts it, its workers belong to nobody."""

    def __init__(self, work: Workspace) -> None:
        self.name = "nginx" + secrets.token_hex(4)
        self.address = str(work / "nginx.sock")
        work.write("nginx.conf", NGINX_CONFIGURATION % self.address)
        self.master = work.start(shutil.copy("/usr/sbin/nginx", work / self.name), "-p",
                                 work.folder, "-c", "nginx.conf", "-e", "stderr")
        wait_for(lambda: len(self.workers()) == 2, "the workers")

    def workers(self) -> set[int]:
        pid = self.master.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return {int(child) for child in children}

    def get(self, path: str) -> int:
        """Returns the pid of the worker that answered."""
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(self.address)
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return int(client.makefile("rb").read().rpartition(b"\n")[2])

    def reload(self) -> None:
        old = self.workers()
        self.master.send_signal(signal.SIGHUP)
        wait_for(lambda: len(now := self.workers()) == 2 and not now & old, "new workers")


@pytest.mark.parametrize("way", ["children", pytest.param("uid", marks=pytest.mark.root)])
def test_nginx_across_a_reload(work: Workspace, way: str) -> None:
    nginx = Nginx(work)
    first = nginx.get("/unseen")
    assert os.geteuid() or Path(f"/proc/{first}").stat().st_uid != 0
    where = (("-p", nginx.master.pid, "--children") if way == "children"
             else ("--processname", nginx.name, "--uid", "all"))
    graft = work.start_graft("record", "-o", "trace", *REQUESTS, *where)
    served = [(f"/before/{i}", nginx.get(f"/before/{i}")) for i in range(5)]
    nginx.reload()
    served += [(f"/after/{i}", nginx.get(f"/after/{i}")) for i in range(5)]
    graft.interrupt()
    assert [(event["args"]["request"], event["pid"]) for event in work.show()
            if event["event"] == "entry"] == [(f"GET {path} HTTP/1.0\r\n\r\n", pid)
                                              for path, pid in served]
    assert [code_marks(pid) for pid in (nginx.master.pid, *nginx.workers())] == [[]] * 3
    assert nginx.get("/still") in nginx.workers()
