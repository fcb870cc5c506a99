"""The static probes of a stock PostgreSQL, in the backends that its postmaster forks."""

from harness import Workspace
from harness.marks import code_marks
from harness.paths import POSTGRES_PROGRAMS as PROGRAMS

QUERIES = ["SELECT 1;", "BEGIN;", "SELECT 2;", "ROLLBACK;", "SELECT 1/0;"]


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
    assert code_marks(server.pid) == []
    assert ask(["SELECT 6 * 7;"]) == "42\n"
    server.interrupt()
