"""--libcalls and --called-from keep the calls that one object makes, however it was linked."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, Workspace, wait_for
from harness.live import Session
from harness.lttng import Lttng
from harness.marks import code_marks

BY_NAME = """strlen memcpy memmove open64 open realloc free strdup free lib_allocate free malloc
    free lib_outer lib_forward lib_apply strcmp lib_versioned lib_versioned lib_depth gettimeofday
    time""".split()
BY_POINTER = "atoi index lib_apply lib_choose lib_outer dlopen dlsym lib_forward dlclose".split()
ROUND = [*BY_NAME, *BY_POINTER, "_setjmp", "_longjmp", "dprintf"]
LINKINGS = {
    "lazy": ["-Wl,-z,lazy"],
    "no-plt": ["-fno-plt"],
    "ibt-now": ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"],
    "no-pie": ["-fno-pie", "-no-pie"],
}


def build(work: Workspace, *flags: str) -> Path:
    library = work.compile("libcalls/library.c", "-fno-builtin", "-shared", "-fPIC",
                           f"-Wl,--version-script={PROGRAMS}/libcalls/library.map",
                           output="libown.so")
    shutil.copy(library, work / "plugin.so")
    return work.compile("libcalls/app.c", "-fno-builtin", *flags, f"-L{work.folder}", "-lown",
                        "-Wl,-rpath,$ORIGIN")


def entered(events: list[dict]) -> list[str]:
    return [event["function"] for event in events if event["event"] == "entry"]


def first_arguments(events: list[dict], function: str) -> list:
    return [next(iter(event["args"].values())) for event in events
            if event["event"] == "entry" and event["function"] == function]


def results(events: list[dict], function: str) -> list:
    return [event["return"] for event in events
            if event["event"] == "return" and event["function"] == function]


@pytest.mark.parametrize("linking", LINKINGS)
def test_each_call_of_the_program_and_no_other(work: Workspace, linking: str) -> None:
    app = build(work, *LINKINGS[linking])
    result = work.record("--libcalls", "--", app)
    assert result.stdout == work.run(app).stdout  # which has a backtrace in it
    assert ", 0 skipped" in result.stderr
    events = work.show()
    assert entered(events) == ROUND
    returned = [event for event in events if event["event"] == "return"]
    assert len(returned) == len(ROUND) - 1  # all but _longjmp
    assert not any(event.get("left_by_jump") for event in returned)
    assert first_arguments(events, "lib_versioned") == ["abc", 5]
    assert results(events, "lib_versioned") == [3, -5]
    assert results(events, "lib_forward") == [103, 105]
    assert results(events, "lib_apply") == [1000, 1034]
    assert work.calls("lib_outer") == 2


def test_calls_that_are_left_out_do_not_show_their_tail_calls(work: Workspace) -> None:
    """Besides, a field reads a variable of the library."""
    app = build(work)
    result = work.record("--libcalls", "-x", "realloc", "-x", "strdup", "-x", "memmov*",
                         "-x", "lib_a*", "--field", "earlier=inner_calls", "--", app)
    assert "alias" not in result.stderr
    events = work.show()
    assert [event["args"]["earlier"] for event in events
            if event["event"] == "entry" and event["function"] == "lib_outer"] == [0, 2]
    left_out = {"realloc", "strdup", "memmove", "lib_allocate", "lib_apply"}
    assert entered(events) == [name for name in ROUND if name not in left_out]


def test_called_from(work: Workspace) -> None:
    app = build(work)
    result = work.record("-f", "malloc", "--called-from", "app",
                         "-f", "lib_inner", "--called-from", "plugin.so", "--called-from", "libown",
                         "-f", "parse", "--called-from", "libown",
                         "-f", "free", "--called-from", "libwon", "--", app)
    events = work.show()
    # lib_forward() jumps to lib_inner(), which is the program's call only through a pointer.
    assert entered(events) == ["malloc", "lib_inner", "parse", "lib_inner"]
    assert first_arguments(events, "malloc") == [44]
    assert "--called-from 'libwon' kept no call: no object named libwon was loaded" in result.stderr

    work.record("--force", "--libcalls", "--called-from", "plugin.so",
                "-f", "malloc", "--called-from", "libown", "--filter", "$retval != 0", "--", app)
    events = work.show()
    assert entered(events) == ["malloc"] * 4 + ["free"]
    assert first_arguments(events, "malloc") == [77] * 4


def test_a_live_session_attaches_and_leaves(work: Workspace) -> None:
    app = work.start(build(work, "-fno-plt"), "again")
    app.wait_for_output("sum")

    def go_round(count: int) -> None:
        app.send("x")
        wait_for(lambda: app.stdout.count("sum") == count, "another round")

    session = Session(work, "-p", app.pid)
    session("enable-event", "calls", "--libcalls", "-x", "read", "--context", "backtrace")
    assert "calls: --libcalls" in session("status").stdout
    go_round(2)
    session("disable-event", "calls")
    session("enable-event", "own", "-f", "malloc", "--called-from", "./app")
    go_round(3)
    session.end()
    assert code_marks(app.pid) == []
    go_round(4)
    events = work.show()
    assert entered(events) == [*ROUND, "malloc"]
    outer = next(event for event in events if event.get("function") == "lib_outer")
    frames = [frame["function"] for frame in outer["context"]["backtrace"]]
    assert frames[0] == "lib_outer" and "main" in frames[1:3]


def test_failed_calls_of_a_child(work: Workspace) -> None:
    result = work.record("--libcalls", "--failed", "--", "sh", "-c", f"{build(work)} && :")
    events = work.show()
    child = next(event["pid"] for event in events if event.get("function") == "open")
    assert [(event["function"], event["errno"]) for event in events
            if event["event"] == "return" and event["pid"] == child] == [("open64", "ENOENT"),
                                                                         ("open", "ENOENT")]
    assert "more in libown.so, which it does not fit" in result.stderr
    assert ", 0 skipped" in result.stderr


def test_stat_counts_each_call_once(work: Workspace) -> None:
    """Also one that a second option chooses, along with the libraries' own calls of it."""
    result = work.graft("stat", "--libcalls", "-f", "lib_inner", "-f", "lib_outer", "--count",
                        "--json", "-o", "counts", "--", build(work))
    counts: Counter = Counter()
    for row in json.loads((work / "counts").read_text())["functions"]:
        counts[row["function"].partition("@")[0]] += row["calls"]
    assert counts == Counter(ROUND) + Counter(lib_inner=4), result.stderr


def test_lttng(lttng: Lttng) -> None:
    work = lttng.work
    work.record("--lttng", "--libcalls", "--args", "none", "--", build(work))
    assert entered(work.show()) == ROUND


def test_what_cannot_be_done_is_explained(work: Workspace) -> None:
    source = work.write("static.c", '#include <stdio.h>\nint main(void) { puts("hello"); }')
    result = work.record("--libcalls", "--", work.compile(source, "-static"))
    assert result.stdout == "hello\n" and "static is linked statically" in result.stderr
    assert entered(work.show()) == []
    for options in (["--libcalls"], ["-f", "compress", "--called-from", "app"]):
        assert "use 'graft record" in work.graft("shim", *options, "--library", "libz.so.1",
                                                 "-o", "shim.so", status=2).stderr
    assert "put it after a -f or --libcalls" in work.graft(
        "trace", "--probe", "main", "--called-from", "app", "--", "true", status=125).stderr
