"""A run or a view that has nothing to show says why, and one that has stays quiet."""

import os
import re
import secrets
import shutil
from pathlib import Path
from typing import Iterator

import pytest

from harness import PROGRAMS, Workspace, wait_for
from harness.live import Session

TOTALS = re.compile(r"graft: (tracing |\d+ \w+ matched, |\d+ calls?, |no types are known)")


@pytest.fixture(scope="module")
def built() -> Iterator[Path]:
    with Workspace() as work:
        work.compile("choosing/quiet.c", "-D_FORTIFY_SOURCE=2")
        work.compile("choosing/quiet.c", "-g0", output="untyped")
        work.compile("choosing/quiet.c", "-s", output="stripped")
        work.compile("choosing/inlined.c", PROGRAMS / "choosing/net/wire.c")
        work.compile("choosing/suffixes.cpp")
        yield work.folder


def causes(said: str) -> list[str]:
    return [line for line in said.splitlines()
            if line.startswith("graft: ") and not TOTALS.match(line)]


@pytest.mark.parametrize("options, program, expected", [
    (["-f", "attempt", "--filter", "n > 2"], "quiet", []),
    (["-f", "*attempt", "-f", "main", "-x", "never", "-f", "nev*r"], "quiet", ["all that 'nev*r'"]),
    (["-f", "quiet:*t*", "-x", "attempt", "-x", "_start", "-x", "*tors*", "-x", "*tm_*"], "quiet",
     []),
    (["-f", "attempt", "--filter", "(int)$retval < 0"], "untyped", []),
    (["-f", "attempt,nev*", "-f", "^att.*", "-f", "quiet.c", "-f", "uprobe:./quiet:never",
      "-f", "malloc@libc.so.6"], "quiet",
     ["write -f attempt -f 'nev*'", "no regular expression", "--source 'quiet.c'",
      "-f './quiet:never'", "'libc.so.6:malloc'"]),
    (["-f", "libpthread:*", "-f", "libdl.so.2:dlopen", "-f", "quiet:calloc"], "quiet",
     ["moved into libc; write 'libc.so.6:pthread_*'", "'libc.so.6:dlopen'", "'libc.so.6:calloc'"]),
    (["-f", "attempt", "-f", "main", "-x", "_*"], "quiet",
     ["--exclude '_*' leaves out attempt, since it matches its alias __attempt"]),
    (["-f", "attempt", "-x", "*att*"], "quiet", ["'*att*' leaves out all that 'attempt' matches"]),
    (["-f", "attempt"], "stripped", ["no function matches", "stripped is stripped"]),
    (["--source", "quiet.c"], "untyped", ["no source file", "has no debug information; build"]),
    (["-f", "main", "--inlined"], "untyped", ["--inlined finds no copy in untyped"]),
    (["-f", "bump"], "inlined", ["inlined everywhere; --inlined"]),
    (["-f", "attempt", "--filter", "$retval < 0"], "untyped",
     ["--filter '$retval < 0' rejected all 12 calls", "write (int)$retval"]),
    (["-f", "attempt", "--slower-than", "1h"], "quiet", ["dropped all 12 calls; the longest took"]),
    (["-f", "pthread_join", "--failed"], "quiet", ["--failed rejected all 3 calls"]),
    (["-f", "never", "-f", "printf"], "quiet", ["nothing reached them", "try -f __printf_chk"]),
    (["-f", "getppid"], "suffixes",
     ["nothing reached", "for testing::Test::getppid, write its", "--syscall"]),
    (["-f", "gettid", "--no-follow"], "quiet",
     ["nothing reached", "--syscall gettid", "--no-follow"]),
    (["-f", "attempt", "--called-from", "libc"], "quiet", ["nothing that --called-from keeps"]),
])
def test_a_run_names_the_cause(work: Workspace, built: Path, options: list[str], program: str,
                               expected: list[str]) -> None:
    said = causes(work.record(*options, "--", built / program).stderr)
    assert len(said) == len(expected), said
    for line, part in zip(said, expected):
        assert part in line


@pytest.mark.parametrize("command", ["trace", "stat"])
def test_rejected_calls_are_counted_exactly(work: Workspace, built: Path, command: str) -> None:
    """By generated code, from registers and from the heap; by the agent; and at the return."""
    for condition in "n < 0", 'word == "b*"', "n % 7 == 8", "$retval == 5":
        said = work.graft(command, "-f", "attempt", "--filter", condition, "--", built / "quiet",
                          30000).stderr
        assert f"--filter '{condition}' rejected all 90000 calls" in said
        assert "no known type" not in said
    said = work.graft(command, "-f", "attempt", "--filter", "n > 0", "--slower-than", "1h", "--",
                      built / "quiet").stderr
    assert "rejected 3 calls" in said and "--slower-than dropped 9 calls" in said


def test_rejections_are_counted_without_a_c_library(work: Workspace) -> None:
    work.write("bare.c", """
        __attribute__((noipa)) long step(long n) { return n + 1; }
        void _start(void) {
            for (long n = 0; n < 1000;) n = step(n);
            __asm__ volatile("syscall" : : "a"(231), "D"(0));
        }""")
    program = work.compile(work / "bare.c", "-static", "-nostdlib")
    assert "rejected all 1000 calls" in work.record("-f", "step", "--filter", "n < 0", "--",
                                                    program).stderr


def test_other_programs_in_the_way(work: Workspace, built: Path) -> None:
    said = work.record("-f", "attempt", "--", "valgrind", "-q", "--tool=none",
                       built / "quiet").stderr
    assert "valgrind runs the program on a simulated processor" in said and "dbgsym" not in said
    said = work.record("--force", "-f", "greet", "--", "dash", "-c", "greet() { :; }; greet").stderr
    assert "dash-dbgsym, or set DEBUGINFOD_URLS" in said and "what that interprets" in said


def test_existing_children_are_named(work: Workspace) -> None:
    family = work.start(work.compile("sessions/family.c"))
    wait_for(lambda: family.stdout.count("ready") == 3, "the workers")
    session = Session(work)
    assert "--children takes them too" in session("enable-event", "e", "--function", "serve",
                                                  "--pid", family.pid).stderr
    assert "--children" in session.end().stderr
    said = causes(work.start_graft("trace", "-f", "serve", "-p", family.pid).interrupt().stderr)
    assert len(said) == 2 and all("existed already" in line for line in said)
    graft = work.start_graft("trace", "-f", "serve", "-p", family.pid, "--children")
    said = graft.interrupt().stderr
    assert "existed already" not in said and "while graft is attached" in said


@pytest.mark.root
def test_other_users_processes_are_named(work: Workspace, user_work: Workspace) -> None:
    name = "cat" + secrets.token_hex(4)
    process = user_work.start(shutil.copy("/bin/cat", user_work / name))
    said = work.start_graft("trace", "-f", "read", "--processname", name).interrupt().stderr
    assert f"{name} (process {process.pid}) matches, but is left out since it belongs to nobody; " \
        "--uid all" in said


def test_a_session_says_what_it_has_not_kept(work: Workspace, built: Path) -> None:
    assert "no event was enabled" in Session(work).end().stderr
    session = Session(work)
    session("enable-event", "e", "--function", "attempt", "--filter", "n < 0")
    session("run", "--", built / "quiet")
    assert "Not kept: 12 by a filter" in session("status").stdout
    assert "rejected all 12 calls" in session.end().stderr


def test_an_empty_view_names_the_cause(work: Workspace, built: Path) -> None:
    for name, option, pattern in [("calls", "-f", "attempt"), ("hits", "--probe", "attempt"),
                                  ("none", "-f", "never")]:
        work.record(option, pattern, "--", built / "quiet", trace=name)
    for command in ["show"], ["report"], ["export", "--format", "folded"]:
        assert work.graft(*command, "calls").stderr == ""
        assert "the trace has no events" in work.graft(*command, "none").stderr
    for options, cause in [(["-x", "*"], "--exclude leaves out all"),
                           (["-f", "never"], "nothing in the trace matches 'never'"),
                           (["--pid", os.getpid()], "that --pid"),
                           (["--from", "1h"], "past the end of the trace"),
                           (["--slower-than", "1h"], "took as long as --slower-than")]:
        said = causes(work.graft("show", *options, "calls").stderr)
        assert len(said) == 1 and cause in said[0]
    assert work.graft("show", "-f", "attempt", "hits").stderr == ""
    assert work.graft("export", "--format", "chrome", "hits").stderr == ""
    assert "only probe hits" in work.graft("report", "--tree", "hits").stderr
    for format_name in "folded", "flamegraph":
        assert "only probe hits" in work.graft("export", "--format", format_name, "hits").stderr


def test_other_tracers_words_lead_to_grafts(work: Workspace) -> None:
    for words, advice in [("replay", "graft show"), ("dump", "graft export"),
                          ("recrod", "did you mean record"),
                          ("/bin/true", "graft trace -- /bin/true"),
                          ("-c true", "graft stat"), ("trace -e open true", "-f PATTERN"),
                          ("record -g true", "--context backtrace"), ("show -F main", "--under"),
                          ("trace --childern -p 1", "did you mean --children"),
                          ("trace -f -p 1", "children are followed"),
                          ("trace -f /bin/true", "the command goes after --")]:
        assert advice in work.graft(*words.split(), status=2).stderr, words
