"""The static probes of a stock PostgreSQL, in the backends that its postmaster forks."""

import json
import re
from collections import Counter

from harness import Workspace
from harness.marks import code_marks
from harness.paths import POSTGRES_PROGRAMS as PROGRAMS

QUERIES = ["SELECT 1;", "BEGIN;", "SELECT 2;", "ROLLBACK;", "SELECT 1/0;"]
SPAN = ("--sdt", "postgresql:query__start", "--until", "postgresql:query__done",
        "--field", "sql=(string)$arg0")
SLOW, FAILING = "SELECT pg_sleep(0.02);", "SELECT 1/0;"
WORKLOAD = ["SELECT 1;", FAILING, SLOW, "SELECT 1;"] * 3 + [FAILING]


def test_queries_reach_a_graft_at_the_postmaster(user_work: Workspace) -> None:
    work = user_work
    work.run(PROGRAMS / "initdb", "--no-sync", "--auth=trust", "-U", "tester", "data")
    server = work.start(PROGRAMS / "postgres", "-D", "data", "-k", work.folder, "-h", "", "-F")
    server.wait_for_output("ready to accept connections")

    def ask(queries: list[str]) -> str:
        return work.run(PROGRAMS / "psql", "-XAt", "-h", work.folder, "-U", "tester", "postgres",
                        input="\n".join(queries)).stdout

    graft = work.start_graft("record", "-o", "trace", "--field", "sql=(string)$arg0",
                             "--sdt", "postgresql:query__start", "--sdt", "postgresql:query__done",
                             "-p", server.pid)
    assert ask(QUERIES).split() == ["1", "BEGIN", "2", "ROLLBACK"]
    graft.interrupt()

    def texts(probe: str) -> list[str]:
        return [event["args"]["sql"] for event in work.show() if event["name"] == probe]

    assert texts("postgresql:query__start") == QUERIES
    assert texts("postgresql:query__done") == QUERIES[:-1]

    graft = work.start_graft("record", "-o", "trace", "--force", *SPAN, "-p", server.pid)
    ask(WORKLOAD)
    graft.interrupt()
    events = work.show()
    assert [event["args"]["sql"] for event in events[::2]] == WORKLOAD
    assert [event["event"] for event in events[1::2]] == [
        "unwind" if query == FAILING else "return" for query in WORKLOAD]
    assert all(event["duration_ns"] > 0 for event in events[1::2])
    recorded = {row["value"]: row for row in work.report("--by", "sql")["groups"]}
    assert {sql: row["calls"] for sql, row in recorded.items()} == Counter(WORKLOAD)
    assert recorded[SLOW]["p99_ns"] > 19e6
    assert len(work.ctf_events()) == len(events)

    graft = work.start_graft("stat", "--json", "-o", "counts", *SPAN, "--by", "sql",
                             "-p", server.pid, "--children")
    timed = ask(["\\timing", *WORKLOAD])
    graft.interrupt()
    counted = {row["value"]: row for row in json.loads((work / "counts").read_text())["groups"]}
    for key in ("calls", "returns", "unwound"):
        assert ({sql: row[key] for sql, row in counted.items()} ==
                {sql: row[key] for sql, row in recorded.items()})
    assert (counted[FAILING]["unwound"], counted[FAILING]["returns"]) == (4, 0)
    # The client's times include the server's. A percentile is good to a few per cent.
    slowest_ms = max(map(float, re.findall(r"Time: ([\d.]+) ms", timed)))
    assert 19e6 < counted[SLOW]["p99_ns"] < slowest_ms * 1.05e6

    assert code_marks(server.pid) == []
    assert ask(["SELECT 6 * 7;"]) == "42\n"
    server.interrupt()
