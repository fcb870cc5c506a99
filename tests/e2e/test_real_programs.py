"""Stock programs do real work with every function traced, and give the same results."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, Workspace

SQL = """CREATE TABLE t(a INTEGER, b TEXT);
INSERT INTO t VALUES(1,'one'),(2,'two'),(3,'three');
SELECT * FROM t;
SELECT count(*) FROM t WHERE a>1;
"""
SQLITE = ("sqlite3", "-init", "/dev/null", ":memory:")
PYTHON = ("python3d", "-I")
EVERY_OBJECT = ("--args", "none", "-f", "*")
LONG_S = 1800


def total_calls(work: Workspace) -> int:
    report = work.report()
    assert report["events_lost"] == 0
    return sum(row["calls"] for row in report["functions"])


def check_same(work: Workspace, probes: tuple[str, ...], *command: str | Path,
               input: str = "") -> int:
    """Returns the number of calls."""
    untraced = work.run(*command, input=input).stdout
    assert untraced
    assert work.record(*probes, "--", *command, input=input, timeout_s=LONG_S).stdout == untraced
    return total_calls(work)


def test_sqlite_counts(user_work: Workspace) -> None:
    check_same(user_work, ("-f", "sqlite3_prepare_v2", "-f", "sqlite3_step"), *SQLITE, input=SQL)
    assert user_work.calls("sqlite3_prepare_v2") == 6
    assert user_work.calls("sqlite3_step") == 11
    names = [event.name for event in user_work.ctf_events()]
    assert names.count("graft:sqlite3_step_entry") == names.count("graft:sqlite3_step_return") == 11


def test_sqlite(user_work: Workspace) -> None:
    sql = SQL + "SELECT sum(a * value), max(b || value) FROM t, generate_series(1, 2000);"
    assert check_same(user_work, EVERY_OBJECT, *SQLITE, input=sql) > 50_000
    user_work.check_babeltrace_reads()


def test_bash(user_work: Workspace) -> None:
    script = """
        fib() { (($1 < 2)) && echo "$1" || echo $(($(fib $(($1 - 1))) + $(fib $(($1 - 2))))); }
        trap 'echo trapped' USR1; kill -USR1 $$
        fib 6; ( : "${unset?}" ) 2>/dev/null || echo failed
        printf '%s\\n' {c,a,b}{2,1} | sort | while read -r word; do echo "${word^^}"; done
    """
    assert check_same(user_work, EVERY_OBJECT, "bash", "-c", script) > 10_000


def test_git_log(user_work: Workspace) -> None:
    user_work.run("sh", "-ec", """git init -q; for n in 1 2 3 4 5; do seq "$n" 3 300 >numbers
        git add numbers; git -c user.name=A -c user.email=a@example.org commit -qm "Step $n"; done
    """)
    assert check_same(user_work, EVERY_OBJECT, "git", "log", "--patch", "--stat") > 10_000


def test_python_through_20_million_calls(user_work: Workspace) -> None:
    script = user_work.write("fib.py", "def fib(n): return n if n < 2 else fib(n-1) + fib(n-2)\n"
                                       "print(fib(26))")
    assert check_same(user_work, (), *PYTHON, script) > 20_000_000


@pytest.mark.parametrize("module", ["test_colorsys", *(
    pytest.param(module, marks=pytest.mark.stress)
    for module in ["test_generators", "test_struct", "test_threading_local", "test_fork1",
                   "test_contextlib", "test_mmap", "test_select"])])
def test_cpython_test_suite(user_work: Workspace, module: str) -> None:
    def verdict(stderr: str) -> list[str]:
        return re.findall(r"^Ran \d+ tests?|^OK.*", stderr, re.M)

    command = (*PYTHON, "-m", "unittest", f"test.{module}")
    untraced = verdict(user_work.run(*command).stderr)
    assert len(untraced) == 2
    # The flight recorder keeps billions of calls off the disk.
    traced = user_work.record("--on-full", "overwrite", "--", *command, timeout_s=LONG_S)
    assert verdict(traced.stderr) == untraced
    assert user_work.report()["functions"]


@pytest.mark.parametrize("compiler, source", [
    ("g++", "life_cycle/effective_user.c"),
    pytest.param("g++", "../cases/behaviour/cxx_exceptions.cpp", marks=pytest.mark.stress),
    pytest.param("clang++", "life_cycle/effective_user.c", marks=pytest.mark.stress)])
def test_compiler(work: Workspace, compiler: str, source: str) -> None:
    command = (compiler, "-x", "c++", "-O2", "-S", "-o", "-", PROGRAMS / source)
    assert check_same(work, EVERY_OBJECT, *command) > 500_000
