"""An event's --header, --prototype, -I and -D hold for it alone; the command line's for all."""

from pathlib import Path

import pytest

from harness import Workspace
from harness.live import Session

PROGRAM = """
#include <stdio.h>
__attribute__((noipa)) int first(int n) { return n; }
__attribute__((noipa)) int second(int n) { return n + 1; }
int main(void) { puts("ready"); fflush(stdout); getchar(); return first(-1) + second(-1) + 1; }
"""
HEADER = "#ifndef T\n#define T int\n#endif\nint first(T n);\nint second(T n);\n"
SIGNED, UNSIGNED = {"n": -1}, {"n": 2**32 - 1}

# The options of record, of the event on first() and of that on second(), and the two calls' values.
CASES = {
    "header": ("", "--header api.h", "", SIGNED, {}),
    "prototype": ("", "--prototype 'int second(int n)'", "", {}, {}),
    "macro": ("", "--header api.h -D T=unsigned", "--header api.h", UNSIGNED, SIGNED),
    "folder": ("", "--header which.h -I u", "--header which.h -I s", UNSIGNED, SIGNED),
    "common header": ("--header=api.h", "-D T=unsigned", "", UNSIGNED, SIGNED),
    "own macro wins": ("--header=api.h -DT=unsigned", "-D T=int", "", SIGNED, UNSIGNED),
    "own prototype wins": ("--prototype=int\tfirst(int\tn) --prototype=int\tsecond(int\tn)",
                           "--prototype 'int first(unsigned n)'", "", UNSIGNED, SIGNED),
    "casts": ("", "--header u/which.h --args none --field 'n=(number)$arg0'",
              "--header s/which.h --args none --field 'n=(number)$arg0'", UNSIGNED, SIGNED),
}


def build(work: Workspace) -> Path:
    work.write("api.h", HEADER)
    for folder, type in ("u", "unsigned"), ("s", "int"):
        work.write(f"{folder}/which.h",
                   f"typedef {type} number;\nint first(number n);\nint second(number n);\n")
    return work.compile(work.write("app.c", PROGRAM), "-g0")


def arguments(work: Workspace) -> list[dict[str, int]]:
    return [event["args"] for event in work.show() if event["event"] == "entry"]


@pytest.mark.parametrize("case", CASES)
def test_script(work: Workspace, case: str) -> None:
    common, first, second, *expected = CASES[case]
    app = build(work)
    work.write("events", f"enable-event a -f first {first}\nenable-event b -f second {second}\n")
    work.record(*filter(None, common.split(" ")), "--script", "events", "--", app)
    assert arguments(work) == expected


def test_common_prototype_that_one_event_uses_is_not_called_unused(work: Workspace) -> None:
    work.write("events", "enable-event a -f first -D X\nenable-event b -f second\n")
    result = work.record("--prototype", "int first(int n)", "--script", "events", "--", build(work))
    assert "was not used" not in result.stderr


def test_later_event_leaves_the_types_of_an_earlier_one(work: Workspace) -> None:
    app = work.start(build(work))
    app.wait_for_output("ready")
    session = Session(work, "-p", app.pid)
    session("enable-event", "b", "-f", "second", "--header", "api.h")
    session("enable-event", "a", "-f", "first", "--header", "api.h", "-D", "T=unsigned")
    app.send("\n")
    session.graft.wait()
    assert arguments(work) == [UNSIGNED, SIGNED]
