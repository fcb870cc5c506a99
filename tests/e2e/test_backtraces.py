"""--context backtrace is right without frame pointers, and passes through traced frames."""

import re

import pytest

from harness import PROGRAMS, Json, Workspace

pytestmark = pytest.mark.threads

SOURCE = "backtraces/callers.c"
WAYS = "backtraces/ways.c"
OURS = {"leaf", "middle", "outer", "compare", "on_signal", "in_thread", "descend", "main", "_start"}


def line_of(comment: str) -> int:
    lines = (PROGRAMS / SOURCE).read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def names(event: Json) -> list[str]:
    return [frame["function"] for frame in event["context"]["backtrace"]
            if frame["function"] in OURS]


@pytest.mark.parametrize("cc, flags", [("gcc", ()), ("clang", ()), ("gcc", ("-O0",)),
                                       ("gcc", ("-static",))], ids=str)
def test_callers(user_work: Workspace, cc: str, flags: tuple) -> None:
    program = user_work.compile(SOURCE, "-fomit-frame-pointer", *flags, cc=cc)
    user_work.record("-f", "outer", "-f", "middle", "-f", "main", "-f", "leaf", "--context",
                     "backtrace", "--", program)
    hits = [e for e in user_work.show() if e["event"] == "entry" and e["function"] == "leaf"]
    chain = ["leaf", "middle", "outer"]
    assert [names(hit) for hit in hits[:5]] == [
        [*chain, "main", "_start"], [*chain, "compare", "main", "_start"],
        [*chain, "on_signal", "main", "_start"],
        [*chain, "in_thread"], [*chain, "main", "_start"]]
    assert not any("truncated" in hit for hit in hits[:5])
    assert names(hits[5]) == chain + ["descend"] * 61 and hits[5]["truncated"] == ["backtrace"]

    frames = hits[0]["context"]["backtrace"][1:4]
    assert [(frame["function"], frame["line"]) for frame in frames] == [
        (name, line_of(f"{name}'s call")) for name in ("middle", "outer", "main")]
    assert all(frame["file"].endswith("callers.c") for frame in frames)
    by_address = user_work.run("addr2line", "-fe", program, frames[1]["address"]).stdout
    assert by_address.split()[0] == "outer"
    user_work.check_babeltrace_reads()


def test_at_a_line(user_work: Workspace) -> None:
    line = line_of("middle's call")
    user_work.record("--probe", f"callers.c:{line}", "--context", "backtrace", "--",
                     user_work.compile(SOURCE, "-O0"))
    hit = user_work.show()[0]
    assert names(hit) == ["middle", "outer", "main", "_start"]
    assert hit["context"]["backtrace"][0]["line"] == line


def test_one_command_shows_slow_calls_with_arguments_and_callers(user_work: Workspace) -> None:
    result = user_work.graft("trace", "-f", "leaf", "--slower-than", "1ms", "--context",
                             "backtrace", "--", user_work.compile(SOURCE))
    line = line_of("outer's call")
    slow = result.stderr[result.stderr.index("leaf(way=4)"):]
    assert "outer at " in slow and f"callers.c:{line}" in slow


def spell(event: Json) -> str:
    return "".join(frame["function"][-1] for frame in event["context"]["backtrace"]
                   if frame["function"] and frame["function"].startswith("by_"))


def check_ways(work: Workspace, scene: str) -> list[Json]:
    """Returns the entries of leaf(), but for those in signal handlers."""
    entries = [event for event in work.show() if event["event"] == "entry" and event["args"]["way"]]
    assert [spell(entry) for entry in entries] == [entry["args"]["way"] for entry in entries]
    for entry in entries:
        assert "wander" in [frame["function"] for frame in entry["context"]["backtrace"]]
        assert scene == "coroutine" or "truncated" not in entry
    return entries


# With a limit on calls, an entry whose callers are those of an earlier one only refers to it.
@pytest.mark.parametrize("options", [(), ("--depth", "9"), ("--depth", "9", "--subbuf-size", "4k")],
                         ids=" ".join)
@pytest.mark.parametrize("scene, calls", [("plain", 4500), ("threads", 4500), ("signals", 1500),
                                          ("coroutine", 1500)])
def test_each_call_has_its_own_callers(user_work: Workspace, scene: str, calls: int,
                                       options: tuple) -> None:
    user_work.record(*options, "-f", "leaf", "--context", "backtrace", "--context", "vtid", "--",
                     user_work.compile(WAYS), scene)
    entries = check_ways(user_work, scene)
    assert len(entries) == calls
    assert all(entry["context"]["vtid"] == entry["tid"] for entry in entries)


@pytest.mark.parametrize("options", [(), ("--on-full", "overwrite", "--subbuf-size", "16k",
                                          "--num-subbuf", "4")], ids=" ".join)
def test_callers_of_kept_calls_outlast_rejected_ones(user_work: Workspace, options: tuple) -> None:
    user_work.record(*options, "-f", "leaf", "--filter", "$retval == 0", "--context", "backtrace",
                     "--", user_work.compile(WAYS), "threads")
    entries = check_ways(user_work, "threads")
    assert any(entry["args"]["way"][0] != "a" for entry in entries)
    # A call whose return was overwritten, or is unknown, may be kept.
    assert options or all(entry["args"]["way"][0] != "a" for entry in entries)
    user_work.check_babeltrace_reads()


def test_a_call_shows_its_callers_while_it_hangs(user_work: Workspace) -> None:
    graft = user_work.start_graft("trace", "-f", "leaf", "--slower-than", "200ms", "--context",
                                  "backtrace", "--", user_work.compile(WAYS), "hang")
    shown = graft.wait_for_output(r"is_stuck=1\)([^}]*main at )")[1]
    assert re.findall(r"by_(.) at", shown) == list("abcab")


@pytest.mark.parametrize("options", [(), ("--depth", "9")], ids=" ".join)
def test_a_library_in_the_place_of_another_has_its_own_rules(user_work: Workspace,
                                                             options: tuple) -> None:
    libraries = [user_work.compile("backtraces/relay.c", "-shared", "-fPIC", "-fomit-frame-pointer",
                                   f"-DFRAME_BYTES={size}", output=f"lib{size}.so")
                 for size in (256, 512)]
    result = user_work.record(*options, "-f", "work", "--context", "backtrace", "--",
                              user_work.compile("backtraces/reloads.c"), *libraries * 3)
    places = result.stdout.split()
    assert any(one == other for one, other in zip(places, places[1:]))
    entries = [event for event in user_work.show() if event["event"] == "entry"]
    assert len(entries) == 18
    assert all(names(entry) == ["main", "_start"] and "truncated" not in entry for entry in entries)


def test_an_empty_stack_is_not_read(user_work: Workspace) -> None:
    user_work.record("-f", "on_empty_stack", "--context", "backtrace", "--",
                     user_work.compile("backtraces/empty_stack.c"))
    entry = user_work.show()[0]
    assert [frame["function"] for frame in entry["context"]["backtrace"]] == ["on_empty_stack"]
    assert entry["truncated"] == ["backtrace"]
