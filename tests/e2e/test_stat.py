"""graft stat, which counts inside the process, against a report on the events of the same run."""

import csv
import json
import os
import random
import signal
from typing import Any

import pytest

from harness import Workspace, wait_for
from harness.cases import CASES, Case
from harness.marks import code_marks

Json = dict[str, Any]

COUNTS = ("calls", "returns", "unwound", "left_by_jump", "sum", "unmeasured")
KEYS = ["kind", "name", "return", "req->kind", "req->tag", "*lock", "caller"]
MEASURES = ["size", "kind", "return", "req->weight"]
CHOICES = [(), ("--filter", "kind != 1"), ("--filter", "$retval > 1"), ("--depth", "2")]


def essence(report: Json, table: str, counts: tuple[str, ...] = COUNTS) -> dict[str, Any]:
    """Without the times, and with a histogram only if it is of values."""
    return {json.dumps([row["function"], row.get("keys")]):
            [row.get(name) for name in counts] + [bar for bar in row.get("histogram", [])
                                                  if "from" in bar]
            for row in report.get(table, [])}


def rows(report: Json) -> dict[str, Json]:
    return {row["function"]: row for row in report["functions"]}


def pick_rows(chance: random.Random, is_calm: bool) -> list[str]:
    """Some function has all of them."""
    keys = chance.sample(KEYS, chance.randint(0, 2)) + ["backtrace"] * is_calm
    if "name" in keys:
        keys = [key for key in keys if "req" not in key and "lock" not in key]
    measures = [name for name in MEASURES if "name" not in keys or "req" not in name]
    return [*(f"--by={key}" for key in keys), f"--sum={chance.choice(measures)}",
            f"--histogram={chance.choice(measures)}"]


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_a_report(work: Workspace, seed: int) -> None:
    chance = random.Random(seed)
    # A signal that interrupts a call changes the depths and the backtraces of its handler's.
    is_calm = "--depth" in CHOICES[seed]
    command = ("--", work.compile("stat/mixture.c"), seed, "calm" if is_calm else "stormy")
    probes = ("-f", "op_*", "-x", "op_fork", *CHOICES[seed])
    work.record(*probes, "--context", "backtrace", *command)
    picked = [pick_rows(chance, is_calm) for _ in range(5)]
    for options in [[], ["--by=kind", "--sum=size"], *picked]:
        counted, reported = work.stat(*probes, *options, *command), work.report(*options)
        assert counted["events_lost"] == reported["events_lost"] == 0
        assert counted["functions"] and counted.keys() == reported.keys()
        for table in "functions", "groups":
            assert essence(counted, table) == essence(reported, table), options


def test_counts_survive_forks_and_a_crash(work: Workspace) -> None:
    program = work.compile("stat/mixture.c")
    work.record("-f", "op_*", "--", program, 7)
    status = 128 + signal.SIGSEGV
    counted = work.stat("-f", "op_*", "--by=pid", "--", program, 7, "crash", status=status)
    assert essence(counted, "functions") == essence(work.report(), "functions")
    assert len({row["keys"]["pid"] for row in counted["groups"]}) == 3

    bare = work.stat("-f", "op_*", "--count", "--by=tid", "--", program, 7, "crash", status=status)
    assert essence(bare, "functions", ("calls",)) == essence(counted, "functions", ("calls",))
    assert sorted(row["calls"] for row in bare["groups"]) == sorted(
        row["calls"] for row in work.report("--by=tid")["groups"])
    assert not any(key.endswith("_ns") for key in bare["functions"][0])


@pytest.mark.parametrize("clock", ["counter", "monotonic"])
def test_times_are_those_of_a_report(work: Workspace, clock: str) -> None:
    """Recursion counts once, a tail call ends with its caller, and a throw keeps its time."""
    probes = [f"-f{name}" for name in ("outer", "recursive", "tail", "thrower", "leaf")]
    row = rows(work.stat(*probes, "--histogram", "--", work.compile("stat/timed.cpp"),
                         env={"GRAFT_CLOCK": clock}))
    assert {name: (each["calls"], each["returns"], each["unwound"])
            for name, each in row.items()} == {"outer": (1, 1, 0), "recursive": (5, 5, 0),
                                               "tail": (1, 1, 0), "thrower": (1, 0, 1),
                                               "leaf": (4, 4, 0)}
    assert row["leaf"]["total_ns"] == row["leaf"]["self_ns"] >= 43_000_000
    assert row["leaf"]["min_ns"] >= 5_000_000 and row["leaf"]["max_ns"] >= 20_000_000
    assert row["recursive"]["total_ns"] == row["recursive"]["max_ns"] >= 20_000_000
    assert row["tail"]["total_ns"] >= 10_000_000 and row["thrower"]["total_ns"] >= 8_000_000
    assert sum(each["self_ns"] for each in row.values()) == row["outer"]["total_ns"]
    assert sum(bar["count"] for bar in row["leaf"]["histogram"]) == 4

    slow = work.stat("-f", "leaf", "--slower-than", "9ms", "--by=ms", "--", work / "timed")
    assert {10, 20} <= {group["value"] for group in slow["groups"]}
    assert min(group["min_ns"] for group in slow["groups"]) >= 9_000_000
    assert work.stat("-f", "leaf", "--slower-than", "1h", "--", work / "timed")["functions"] == []


def test_equal_locks_are_told_apart_by_their_symbols(work: Workspace) -> None:
    command = ("-f", "op_struct", "--", work.compile("stat/mixture.c"), 1)
    work.record(*command)
    for report in work.stat("--by=lock", *command), work.report("--by=lock"):
        assert sorted(row["text"]["lock"] for row in report["groups"]) == ["&queue_lock",
                                                                           "&table_lock"]
        assert all(row["value"].startswith("0x") for row in report["groups"])
    assert "op_struct  lock=&table_lock" in work.graft("report", "--by=lock", "trace").stdout
    assert [row["value"] for row in work.report("--by=*lock")["groups"]] == [{"state": 0}]


def test_the_callers_that_allocate_the_most_in_git(user_work: Workspace) -> None:
    """Debian's git is stripped, so its functions are named by their addresses."""
    user_work.run("git", "init", "-q")
    options = ("-f", "malloc", "--field", "bytes=$arg0")
    command = ("--", "git", "hash-object", user_work.write("large", bytes(30_000)))
    counted = user_work.stat(*options, "--by", "caller", "--sum", "bytes", *command)
    user_work.record(*options, "--context", "caller", *command)
    assert essence(counted, "groups") == essence(
        user_work.report("--by=caller", "--sum=bytes"), "groups")
    sums = [row["sum"] for row in counted["groups"]]
    assert len(sums) > 5 and sums == sorted(sums, reverse=True) and sums[0] >= 30_000
    callers = [row["value"] for row in counted["groups"] if row["value"].startswith("git+0x")]
    assert callers and not any(row["value"].startswith("0x") for row in counted["groups"])
    traced = user_work.stat(*(f"-f{name.replace('+', ':')}" for name in callers), *command)
    assert {f"git+{name}" for name in rows(traced)} == set(callers)


def test_a_suspended_coroutine_adds_no_depth(work: Workspace) -> None:
    command = Case(CASES / "behaviour/ucontext_coroutines.c").build(work)
    counted = work.stat("--depth=3", "-fbody", "-fproduce", "-fresume", "--", *command)
    assert {name: row["calls"] for name, row in rows(counted).items()} == {
        "body": 4, "produce": 1000, "resume": 1004}


def test_a_call_that_began_as_the_last_session_left_is_forgotten(work: Workspace) -> None:
    """The signal nearly always stops the thread within the entry's probe, which walks its stack."""
    busy = work.start(work.compile("stat/busy.c"))
    busy.wait_for_output("runs")
    for _ in range(3):
        graft = work.start_graft("stat", "-f", "visit", "--by=backtrace", "--json", "-o-",
                                 "--interval=50ms", "-p", busy.pid)
        wait_for(lambda: '"visit"' in graft.stdout, "a call")
        os.kill(busy.pid, signal.SIGSTOP)
        reports = [json.loads(line) for line in graft.interrupt().stdout.splitlines()]
        assert not any(row["guessed"] for report in reports for row in report["functions"])
        os.kill(busy.pid, signal.SIGCONT)


def test_keys_beyond_the_limit_share_a_row(work: Workspace) -> None:
    program = work.compile("stat/many_keys.c")
    result = work.graft("stat", "--json", "-o", "-", "--count", "-f", "visit", "--by=key",
                        "--sum=key", "--", program, 70_000)
    groups = json.loads(result.stdout)["groups"]
    other, = [row for row in groups if row.get("other")]
    assert (other["value"], other["calls"]) == ("<other values>", 100_000)
    assert sorted(row["value"] for row in groups if row is not other) == list(range(20_000))
    assert sum(row["sum"] for row in groups) == 70_000 * 69_999
    assert "100000 calls had keys beyond the limit" in result.stderr


def test_ended_threads_give_their_memory_back(work: Workspace) -> None:
    """Under this limit the counters have room for about 500 threads at a time."""
    program = work.compile("stat/many_keys.c")
    script = f"ulimit -v 1000000; exec {program} 1 3000 paced"
    counted = work.stat("-f", "visit", "--", "sh", "-c", script)
    assert (rows(counted)["visit"]["calls"], counted["events_lost"]) == (6000, 0)


@pytest.mark.threads
def test_intervals_of_a_running_process_add_up(user_work: Workspace) -> None:
    ticker = user_work.start(user_work.compile("reading/ticker.c"))
    ticker.wait_for_output("runs")
    graft = user_work.start_graft("stat", "-f", "often", "-f", "slowly", "--interval", "50ms",
                                  "--json", "-o", "-", "-p", ticker.pid)
    wait_for(lambda: graft.stdout.count('"slowly"') >= 6, "three intervals")
    result = graft.interrupt()
    assert code_marks(ticker.pid) == []
    user_work.write("stop", "")
    ticker.wait()
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert all(a["from_ns"] < a["to_ns"] == b["from_ns"] for a, b in zip(reports, reports[1:]))
    calls = sum(row["calls"] for report in reports for row in report["functions"])
    assert f"graft: {calls} calls, 0 events lost" in result.stderr


def test_text_and_csv(work: Workspace) -> None:
    command = ("-f", "visit", "--", work.compile("stat/many_keys.c"), 3)
    result = work.graft("stat", "--by=key", "--by=return", "--sum=key", "--histogram=key", *command)
    assert result.stdout == ""
    lines = result.stderr.splitlines()
    first = lines.index(next(line for line in lines if "Sum" in line)) + 1
    assert lines[first].split()[:2] == ["2", "4"] and lines[first].endswith("key=2  return=3")
    assert lines[first + 1].split()[:4] == ["2", "..", "4", "2"]

    table = work.graft("stat", "--csv", "-o-", "--interval=1h", "--by=key", "--by=pid", *command)
    lines = list(csv.DictReader(table.stdout.splitlines()))
    assert sorted((row["key"], row["calls"]) for row in lines) == [(str(n), "2") for n in range(3)]
    assert int(lines[0]["from_ns"]) < int(lines[0]["to_ns"])
    reported = work.record(*command) and work.report("--sum=share", "--histogram=share")
    assert (rows(reported)["visit"]["sum"], rows(reported)["visit"]["histogram"]) == (
        1.5, [{"from": 0, "to": 1, "count": 6}])


def test_a_live_session_changes_what_is_counted(user_work: Workspace) -> None:
    ticker = user_work.start(user_work.compile("reading/ticker.c"))
    ticker.wait_for_output("runs")
    name = f"stat-{ticker.pid}"
    user_work.write("script", "enable-event first --function often\n")
    graft = user_work.start_graft("stat", "--session", name, "--script", "script", "--interval",
                                  "50ms", "-o", "-", "-p", ticker.pid)
    wait_for(lambda: "often" in graft.stdout, "the first function")
    assert "slowly" not in graft.stdout
    user_work.graft("enable-event", "-s", name, "second", "--function", "slowly")
    wait_for(lambda: "slowly" in graft.stdout, "the second")
    graft.interrupt()


def test_refuses_what_it_cannot_count(work: Workspace) -> None:
    program = work.compile("stat/many_keys.c")
    for options, words in [
            (["--by=nothing"], "no event has a field called 'nothing'"),
            (["--sum=nothing"], "visit has: key, share, return;"),
            (["--histogram", "key"], "write --histogram=key"),
            (["--by=$arg0"], "--field 'NAME=$arg0'"),
            (["--by=key,share"], "--by may be given several times"),
            (["--by=key-"], "NAME->MEMBER"),
            ([f"--by=k{n}" for n in range(9)], "at most 8"),
            (["--sum=share"], "use 'graft record'"),
            (["--sum=procname", "--context=procname"], "is not a number"),
            (["--sum=key", "--sum=return"], "has 'key' already"),
            (["--sort=sum"], "needs --sum"),
            (["--count", "--histogram"], "--histogram=FIELD"),
            (["--count", "--sort=p99"], "sort by calls"),
            (["--lttng"], "graft record --lttng")]:
        result = work.graft("stat", "-f", "visit", *options, "--", program, 1, status=None)
        assert result.returncode in (2, 125) and words in result.stderr, (options, result.stderr)


def test_counts_every_function_of_a_real_program(work: Workspace) -> None:
    """So many that their rows lie on several pages."""
    command = ("-f", "libsqlite3.so.0:*", "--", "sqlite3", ":memory:",
               "create table t as select 1 as a; select a from t order by 1")
    work.record("--args", "none", *command)
    reported = work.report()
    assert len(reported["functions"]) > 200
    assert essence(work.stat(*command), "functions") == essence(reported, "functions")
    assert essence(work.stat("--count", *command), "functions", ("calls",)) == essence(
        reported, "functions", ("calls",))
