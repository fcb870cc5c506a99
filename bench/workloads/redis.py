"""A stock server under its own benchmark, over loopback."""

import re
import socket

from ..lab import Lab
from ..model import Contenders, Figures, Workload, ratio

RATE = "requests/s"
SETUP_COMMANDS = 2  # redis-benchmark asks for the server's settings first


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def prepare(lab: Lab) -> Contenders:
    port, requests = free_port(), lab.scaled(100_000)
    server = lab.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    server.wait_for_output("Ready to accept")

    def load() -> Figures:
        table = lab.run("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", requests, "-t",
                        "set", "--csv").stdout
        return {RATE: float(re.search(r'"SET","([\d.]+)"', table)[1])}

    def traced() -> Figures:
        graft = lab.start_graft("record", "-o", "trace", "-f", "processCommand", "-p", server.pid)
        figures = load()
        graft.interrupt()
        lab.check_and_discard(requests + SETUP_COMMANDS)
        return figures

    return {"untraced": load, "graft": traced}


REDIS = Workload("redis", "redis-server with processCommand traced", prepare, [
    ratio("graft", "untraced", RATE, ">=", 0.97),
], rounds=9)
