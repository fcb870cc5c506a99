"""Language runtimes give their untraced output with every function traced, launched or attached.

A runtime is a row below and a program in tests/programs/runtimes/. The program takes a number
of rounds, prints the same line after each, and ends early once a file named `stop` exists.
"""

import re
import shutil
from dataclasses import dataclass

import pytest

from harness import PROGRAMS, Process, Workspace, wait_for

# Waiting, where an attached thread would drop events, keeps each entry with its return.
EVERY_FUNCTION = ("--args", "none", "--on-full", "wait", "-f", "*")
LAUNCHED_ROUNDS = 3
ENDLESS_ROUNDS = 1_000_000_000
ATTACHES = 3
MIN_CALLS = 10_000
# The rest are left by an exception, or still open when the trace ends.
MIN_RETURNED_SHARE = 0.95
LONG_S = 600


@dataclass(frozen=True)
class Runtime:
    name: str
    source: str
    command: str
    objects: str  # a regular expression for the start of the names of the runtime's own files
    build: str = ""  # the source is its last argument
    never_return: str = "^$"  # a regular expression for code that is entered and left by jumps


QUICK = [
    Runtime("go", "server.go", "./server", "server", build="go build -o server",
            never_return=r"gogo|^runtime\.(mcall|morestack|newstack|schedule$|execute|park_m)"),
    Runtime("luajit", "workload.lua", "luajit workload.lua", "luajit"),
    Runtime("ocaml", "workload.ml", "./workload", "workload",
            build="ocamlopt -g -I +unix -I +threads unix.cmxa threads.cmxa -o workload"),
    Runtime("perl", "workload.pl", "perl workload.pl", "perl|libperl"),
    Runtime("php", "workload.php",
            "php -n -d zend_extension=opcache -d opcache.enable_cli=1 -d opcache.jit=tracing "
            "-d opcache.jit_buffer_size=8M -d opcache.file_update_protection=0 workload.php",
            "php"),
    Runtime("ruby", "workload.rb", "ruby --disable-gems workload.rb", "libruby"),
]
HEAVY = [
    Runtime("d", "workload.d", "./workload", "libgphobos",
            build="gdc -O2 -g -shared-libphobos -o workload"),
    Runtime("erlang", "workload.erl", "erl -noinput +S 2 +sbwt none -run workload main", "beam",
            build="erlc"),
    Runtime("guile", "workload.scm", "guile --no-auto-compile workload.scm", "libguile"),
    Runtime("haskell", "workload.hs", "./workload", "workload",
            build="ghc -O -threaded -with-rtsopts=-N2 -o workload",
            never_return="_info$|stg_|^StgRun"),
    Runtime("jvm", "Workload.java", "java -XX:-UsePerfData -Xmx64m Workload", "libjvm",
            build="javac"),
    Runtime("mono", "workload.cs", "env MONO_DEBUG=no-gdb-backtrace mono workload.exe", "mono",
            build="mcs"),
    Runtime("node", "workload.js", "node --expose-gc workload.js", "node|libnode"),
    Runtime("sbcl", "workload.lisp", "sbcl --script workload.lisp", "sbcl"),
]

pytestmark = pytest.mark.parametrize("runtime", [
    *(pytest.param(row, id=row.name) for row in QUICK),
    *(pytest.param(row, id=row.name, marks=pytest.mark.stress) for row in HEAVY)])


def prepare(work: Workspace, runtime: Runtime) -> list[str]:
    """Returns the command, which lacks the number of rounds."""
    shutil.copy(PROGRAMS / "runtimes" / runtime.source, work.folder)
    if runtime.build:
        work.run(*runtime.build.split(), runtime.source, as_caller=True)
    return runtime.command.split()


def check_trace(work: Workspace, runtime: Runtime) -> None:
    """Only the runtime's own functions count, since those of libc could outnumber them."""
    report = work.report()
    assert report["events_lost"] == 0
    # V8 maps its builtins again, near the code that it generates.
    assert [row for row in report["untraced"]
            if not re.match("the code of Builtins_.* is mapped a second", row["reason"])] == []
    rows = [row for row in report["functions"] if re.match(runtime.objects, row["object"])
            and not re.search(runtime.never_return, row["function"])]
    calls = sum(row["calls"] for row in rows)
    returns = sum(row["returns"] for row in rows)
    assert calls >= MIN_CALLS
    worst = max(rows, key=lambda row: row["calls"] - row["returns"])
    assert returns >= MIN_RETURNED_SHARE * calls, f"{worst['function']} lacks the most returns"


def wait_for_a_whole_round(target: Process) -> None:
    def has_finished_one() -> bool:
        assert target.is_running(), f"status {target.popen.returncode} from {target}"
        return target.stdout.count("\n") >= rounds + 2  # the first was already under way

    rounds = target.stdout.count("\n")
    wait_for(has_finished_one, f"a round from {target.command[0]}")


def test_launched(user_work: Workspace, runtime: Runtime) -> None:
    command = (*prepare(user_work, runtime), LAUNCHED_ROUNDS)
    untraced = user_work.run(*command).stdout
    assert untraced.count("\n") == LAUNCHED_ROUNDS
    assert user_work.record(*EVERY_FUNCTION, "--", *command, timeout_s=LONG_S).stdout == untraced
    check_trace(user_work, runtime)


def test_attached_under_load(user_work: Workspace, runtime: Runtime) -> None:
    command = prepare(user_work, runtime)
    untraced = user_work.run(*command, 1)
    target = user_work.start(*command, ENDLESS_ROUNDS)
    wait_for_a_whole_round(target)
    for _ in range(ATTACHES):
        graft = user_work.start_graft("record", "-o", "trace", "--force", *EVERY_FUNCTION,
                                      "-p", target.pid)
        wait_for_a_whole_round(target)
        graft.interrupt()
        wait_for_a_whole_round(target)
        check_trace(user_work, runtime)
    user_work.write("stop", "")
    result = target.wait()
    assert set(result.stdout.splitlines()) == set(untraced.stdout.splitlines())
    assert result.stderr == untraced.stderr
