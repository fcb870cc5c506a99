"""An ordinary user traces a stock server while it serves."""

import json
import signal
from typing import Iterator

import pytest

from harness import Process, Workspace, wait_for
from harness.marks import code_marks

SOCKET = ("-s", "redis.sock")


@pytest.fixture
def server(user_work: Workspace) -> Iterator[Process]:
    process = user_work.start("redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save",
                              "")
    process.wait_for_output("(?i)ready to accept")
    yield process
    wait_for(lambda: not code_marks(process.pid), "its code to be as in the files")
    assert user_work.run("redis-cli", *SOCKET, "ping").stdout == "PONG\n"


@pytest.mark.parametrize("probes", [("-f", "processCommand", "-f", "setCommand"),
                                    ("--on-full", "wait")], ids=["two", "all"])
def test_counts_commands(user_work: Workspace, server: Process, probes: tuple) -> None:
    graft = user_work.start_graft("record", "-o", "trace", *probes, "-p", server.pid)
    user_work.run("redis-benchmark", *SOCKET, "-n", 1000, "-c", 1, "-t", "set,get")
    graft.interrupt()
    assert code_marks(server.pid) == []
    assert (user_work.calls("processCommand"), user_work.calls("setCommand")) == (2002, 1000)
    assert user_work.report()["events_lost"] == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_comes_and_goes_under_full_load(user_work: Workspace, server: Process, ending: int) -> None:
    load = user_work.start("redis-benchmark", *SOCKET, "-n", 10 ** 9, "-c", 20, "-t", "incr", "-q")
    graft = user_work.start_graft("record", "-o", "trace", "-p", server.pid)

    def counter() -> int:
        return int(user_work.run("redis-cli", *SOCKET, "get",
                                 "counter:__rand_int__").stdout.strip() or 0)

    user_work.wait_for_call("incrCommand")
    goal = counter() + 5000
    wait_for(lambda: counter() > goal, "traced requests")
    graft.send_signal(ending)
    graft.wait(None)
    goal = counter() + 5000
    wait_for(lambda: counter() > goal, "untraced requests")
    assert load.is_running()
    assert user_work.calls("incrCommand") > 0


def test_the_calls_that_came_before_a_slow_request(user_work: Workspace) -> None:
    server = user_work.start("redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save",
                             "", "--enable-debug-command", "local")
    server.wait_for_output("(?i)ready to accept")
    graft = user_work.start_graft("record", "-o", "trace", "--snapshot-on", "processCommand",
                                  "--slower-than", "400ms", "-p", server.pid)
    load = ("redis-benchmark", *SOCKET, "-n", 1000, "-c", 1, "-t")
    user_work.run(*load, "set")
    user_work.run("redis-cli", *SOCKET, "debug", "sleep", "0.4")
    user_work.run(*load, "get")
    graft.wait_for_output("snapshot 1 at .*: processCommand returned after")
    assert " 0 events lost, " in graft.interrupt().stderr
    events = user_work.show("-f", "*Command")
    before = events[:[event["event"] for event in events].index("snapshot")]
    entered = [event["function"] for event in before if event["event"] == "entry"]
    assert entered.count("setCommand") > 3 and "getCommand" not in entered
    assert before[-1]["function"] == "processCommand" and before[-1]["duration_ns"] >= 4e8
    assert "debugCommand" in entered[entered.index("setCommand"):]


def test_latency_histogram_each_second(user_work: Workspace, server: Process) -> None:
    graft = user_work.start_graft("stat", "-f", "processCommand", "-p", server.pid, "--histogram",
                                  "--interval", "1s", "--json", "-o", "-")
    user_work.run("redis-benchmark", *SOCKET, "-n", 5000, "-c", 5, "-t", "set")
    wait_for(lambda: "processCommand" in graft.stdout, "an interval with requests")
    rows = [row for line in graft.interrupt().stdout.splitlines()
            for row in json.loads(line)["functions"]]
    assert sum(row["calls"] for row in rows) == 5002  # it first asks for two settings
    assert sum(bar["count"] for row in rows for bar in row["histogram"]) == 5002
