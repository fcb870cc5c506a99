"""--under and --prune, while recording and while reading."""

import json
from collections import Counter
from pathlib import Path

import pytest

from harness import Workspace
from harness.cases import CASES, Case
from harness.live import Servant, Session
from harness.lttng import Lttng
from harness.marks import status_number

FUNCTIONS = {"a": "alpha", "b": "beta", "g": "gamma_", "d": "delta"}
EVERYTHING = (*(word for name in FUNCTIONS.values() for word in ("-f", name)), "--sdt", "walk:mark")
# The initials that --under, --prune and --exclude get.
SCOPES = [("a", "", ""), ("", "b", ""), ("ag", "d", ""), ("b", "ag", ""), ("d", "", "d")]


@pytest.fixture(scope="module")
def walk():
    with Workspace() as work:
        yield work.compile("scope/walk.cpp")


@pytest.fixture(scope="module")
def scenes():
    with Workspace() as work:
        yield work.compile("scope/scenes.c")


def scope_options(*initials: str) -> list[str]:
    return [word for option, letters in zip(("--under", "--prune", "--exclude"), initials)
            for letter in letters for word in (option, FUNCTIONS[letter])]


def expected_calls(output: str, under: str, pruned: str, excluded: str) -> dict[int, str]:
    """The initial for each number, by the program's own account of where it was."""
    made = [line.split() for line in output.splitlines()]
    return {int(number): path[-1] for number, path in made
            if (not under or set(path) & set(under)) and not set(path) & set(pruned)
            and path[-1] not in excluded}


def numbers(events: list[dict]) -> list[int]:
    return sorted(value for event in events if event["event"] in ("entry", "probe")
                  for value in event["args"].values())


def outline(events: list[dict]) -> list[list[tuple]]:
    """Each thread's events, without what differs from run to run."""
    threads: dict[int, list[tuple]] = {}
    for event in events:
        threads.setdefault(event["tid"], []).append(
            (event["event"], event.get("function"), str(event.get("args"))))
    return sorted(threads.values())


@pytest.mark.parametrize("seed", [1, 2])
def test_recording_gives_what_reading_gives(work: Workspace, walk: Path, seed: int):
    output = work.record(*EVERYTHING, "--", walk, seed, trace="full").stdout
    for scope in SCOPES:
        options = scope_options(*scope)
        result = work.record("--force", *EVERYTHING, *options, "--", walk, seed)
        assert "0 events lost" in result.stderr and "coroutine" not in result.stderr
        recorded, read = work.show(), work.show(*options, trace="full")
        assert 50 < len(numbers(recorded)) < len(output.splitlines())
        assert numbers(recorded) == sorted(expected_calls(output, *scope)), options
        assert outline(recorded) == outline(read), options


def test_forks_and_jumps_that_graft_does_not_see(work: Workspace, walk: Path):
    for scope in SCOPES:
        result = work.record("--force", *EVERYTHING, *scope_options(*scope), "--", walk, 33,
                             "unseen")
        assert "coroutine" not in result.stderr
        assert numbers(work.show()) == sorted(expected_calls(result.stdout, *scope)), scope


@pytest.mark.parametrize("way", [(), ("--count",)], ids=["timed", "counted"])
def test_stat_counts_what_is_in_scope(work: Workspace, walk: Path, way: tuple[str, ...]):
    for scope in SCOPES[2:]:
        made = work.graft("stat", "--json", "-o", "rows", *way, *EVERYTHING,
                          *scope_options(*scope), "--", walk, 5, "unseen").stdout
        rows = json.loads((work / "rows").read_text())
        counts = {row["function"][0]: row["calls"] for row in rows["functions"]}
        assert counts | {"m": rows["probes"][0]["calls"]} == \
            Counter(expected_calls(made, *scope).values()), scope


def calls(work: Workspace) -> str:
    """The trace, as in 'scoped1( leaf1() )'. An entry has its first argument."""
    words = [f"{event['function']}{next(iter(event.get('args', {}).values()), '')}("
             if event["event"] == "entry" else ")" if event["event"] == "return" else "!"
             for event in work.show() if event["event"] in ("entry", "return", "unwind")]
    return " ".join(words).replace("( )", "()")


def play(work: Workspace, scenes: Path, scene: str, *options: str) -> tuple[str, str]:
    result = work.record("--force", *options, "--", scenes, scene)
    return calls(work), result.stderr


def test_what_is_traced_under_a_function(work: Workspace, scenes: Path):
    def traced(*options: str) -> str:
        return play(work, scenes, "plain", *options)[0]

    assert traced("--under", "scoped") == " ".join(["scoped( call_inside( leaf() other() ) )"] * 2)
    assert traced("-f", "leaf", "--under", "scoped") == "scoped1( leaf1() ) scoped2( leaf1() )"
    # The function's own filter says which of its calls count, and a common one does not.
    assert traced("-f", "leaf", "-f", "scoped", "--filter", "id == 2", "--under", "scoped") == \
        "scoped2( leaf1() )"
    assert traced("-f", "leaf", "-f", "scoped", "--filter", "id == 2", "--prune", "scoped") == \
        "leaf-1() leaf1() leaf-2()"
    assert traced("--filter", "n == 1", "--under", "scoped", "--args", "values", "-x", "other") == \
        "scoped1( leaf1() ) scoped2( leaf1() )"
    assert traced("-f", "leaf", "--prune", "scoped") == "leaf-1() leaf-2()"
    assert traced("-f", "leaf", "--under", "call_inside", "--prune", "scoped") == ""


def test_a_span_goes_by_its_start(work: Workspace, scenes: Path):
    span = ("--sdt", "scenes:start", "--until", "scenes:done")
    assert play(work, scenes, "spans", *span, "--under", "scoped")[0] == "scoped1( scenes:start() )"
    assert play(work, scenes, "spans", *span, "--prune", "scoped")[0] == \
        "scenes:start() scenes:start()"


def test_a_call_that_returns_through_the_thunk(work: Workspace, scenes: Path):
    options = ("--args", "none", "-f", "leaf", "--args", "values")
    assert play(work, scenes, "diverted", *options, "--under", "sorts")[0] == "sorts( leaf1() )"
    assert play(work, scenes, "diverted", *options, "--prune", "sorts")[0] == "leaf-1()"
    assert play(work, scenes, "diverted", *options, "--prune", "libc.so.6:qsort")[0] == "leaf-1()"
    assert play(work, scenes, "diverted", "--args", "none", "--libcalls", "--under",
                "sorts")[0] == "sorts( qsort() )"


@pytest.mark.parametrize("scene, inside, outside", [
    ("reused_stack", [1, 1], [-2, -1]),
    ("vforks", [1, 1, 2], [-2, -1]),
    ("generator", [1], [-1]),
    ("suspended", [1, 1, 2], [-3, -2, -1]),
])
def test_other_threads_and_stacks(work: Workspace, scenes: Path, scene: str, inside: list[int],
                                  outside: list[int]):
    for option, expected in (("--under", inside), ("--prune", outside)):
        _, messages = play(work, scenes, scene, "-f", "leaf", option, "scoped")
        assert numbers(work.show("-f", "leaf")) == expected, option
        assert ("a coroutine has called" in messages) == (scene == "suspended")


def test_what_cannot_be_done_is_said(work: Workspace, scenes: Path):
    traced, messages = play(work, scenes, "plain", "-f", "leaf", "--under", "scopd",
                            "--prune", "nothing*")
    assert traced == ""
    assert "no function matches --under 'scopd'; did you mean scoped" in messages
    assert "no function matches --prune 'nothing*'" in messages
    assert "nothing in the trace matches 'x'" in work.graft("show", "--prune", "x", "trace").stderr

    traced, messages = play(work, scenes, "vforks", "-f", "leaf", "--under", "libc.so.6:vfork")
    assert "leaf" not in traced and "vfork" in traced
    assert "do not reach the calls that vfork makes, as its return cannot be seen" in messages

    assert "only counted" not in work.graft("stat", "-f", "leaf", "--by", "n", "--prune", "scoped",
                                            "--", scenes, "plain").stderr
    messages = work.graft("shim", "--library", "libm.so.6", "--under", "sin", "-o", "shim.so",
                          status=2).stderr
    assert "a shim cannot decide --under and --prune" in messages and "graft show" in messages
    messages = work.record("--force", "--syscall", "write", "--under", "scoped", "--", scenes,
                           "plain", status=None).stderr
    assert "--under and --prune do not apply to --syscall and --sched" in messages


def test_go_is_refused(work: Workspace):
    source = work.write("main.go", "package main\n\nfunc main() { println(\"ran\") }\n")
    work.run("go", "build", "-o", "hello", source, as_caller=True, timeout_s=300)
    messages = work.record("--under", "main.main", "--", "./hello", status=125).stderr
    assert "goroutines of hello move between threads" in messages and "ran\n" not in messages


def test_attaching_to_a_thread_that_is_inside(work: Workspace, scenes: Path):
    servant = Servant(work, scenes)
    servant.do("(")
    graft = work.start_graft("record", "-o", "trace", "-p", servant.pid, "-f", "leaf",
                             "--under", "scoped")
    servant.do("l(l)l)l")
    assert "a thread that is in one of their functions already counts as outside" in \
        graft.interrupt().stderr
    assert calls(work) == "scoped2( leaf2() )"


def test_a_signal_handler_calls_the_function_that_is_opening_a_scope(work: Workspace):
    case = Case(CASES / "behaviour/signal_timer.c").variants()[0]
    case.check_counts(work.stat("--under=step", "--under=tick", "--", *case.build(work)))


def test_the_memory_of_scopes_is_given_back(work: Workspace, scenes: Path):
    servant = Servant(work, scenes)
    sizes_kib = []
    for _ in range(3):
        graft = work.start_graft("stat", "-p", servant.pid, "-f", "leaf", "--under", "scoped")
        servant.do("(l)")
        assert "2 calls, 0 events lost" in graft.interrupt().stderr
        sizes_kib.append(status_number(servant.pid, "VmSize"))
    assert sizes_kib[2] == sizes_kib[1]


def test_a_program_keeps_its_own_limits(user_work: Workspace):
    program = user_work.compile("scope/confined.c")
    counted = user_work.stat("-f", "leaf", "--under", "scoped", "--",
                             "sh", "-c", f"ulimit -v 150000; exec {program}")
    assert [row["calls"] for row in counted["functions"]] == [1, 1] and not counted["events_lost"]

    command = Case(CASES / "behaviour/lock_all_memory.c").build(user_work)
    assert user_work.graft("stat", "--under", "work", "-f", "work", "--", *command).stdout == \
        user_work.run(*command).stdout


def test_each_event_of_a_session_has_its_own_scopes(work: Workspace, scenes: Path):
    servant = Servant(work, scenes)
    script = work.write("script", "enable-event in --function leaf --under scoped\n")
    session = Session(work, "-p", servant.pid, "--script", script)
    servant.do("l(l")
    # The thread stays inside through a change, and is outside for the new event.
    assert "counts as outside" in session("enable-event", "out", "--function", "other",
                                          "--prune", "scoped").stderr
    assert "--function leaf --under scoped" in session("status").stdout
    servant.do("l)l(l")
    session("disable-event", "in")
    servant.do("l)l")
    assert "no function matches --under 'absent'" in session(
        "enable-event", "typo", "--function", "leaf", "--under", "absent").stderr
    session.end()
    assert calls(work) == ("scoped1( leaf1() leaf1() other1() ) other0() "
                           "scoped1( leaf1() ) other0()")


def test_lttng_gets_only_what_is_in_scope(lttng: Lttng, scenes: Path):
    program = lttng.work.write("scenes", scenes.read_bytes())
    program.chmod(0o755)
    assert play(lttng.work, program, "plain", "--lttng", "-f", "leaf", "-f", "other",
                "--under", "scoped", "--prune", "other")[0] == \
        "scoped1( leaf1() ) scoped2( leaf1() )"


def test_an_event_of_an_lttng_session_has_its_scope(lttng: Lttng, scenes: Path):
    program = lttng.work.write("scenes", scenes.read_bytes())
    program.chmod(0o755)
    servant = Servant(lttng.work, program)
    lttng.create()
    lttng.graft("enable-event", "in", "-u", "--pid", servant.pid, "--function", "leaf",
                "--under", "scoped")
    lttng("start")
    servant.do("l(l)l")
    assert [(event.name, event.fields.get("n")) for event in lttng.finish()] == [
        ("graft:in_entry", 1), ("graft:in_return", None)]
