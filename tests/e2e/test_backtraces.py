"""--context backtrace is right without frame pointers, and passes through traced frames."""

import pytest

from harness import PROGRAMS, Json, Workspace

pytestmark = pytest.mark.threads

SOURCE = "backtraces/callers.c"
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
