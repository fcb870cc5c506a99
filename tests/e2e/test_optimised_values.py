"""What an optimiser lets callers leave out is unavailable, and what is there is shown."""

from pathlib import Path
from typing import Any

import pytest

from harness import Json, Workspace
from random_signatures.build import TOOLCHAINS
from random_signatures.score import UNAVAILABLE, leaves


class Maybe:
    """A value that the source passes, and that an optimiser may keep from the function."""

    def __init__(self, value: Any) -> None:
        self.value = value


def compilers(gcc: str, clang: str) -> list[Any]:
    current = [TOOLCHAINS / "gcc/bin" / gcc, TOOLCHAINS / "clang/bin" / clang]
    return [gcc, pytest.param(clang, marks=pytest.mark.unsanitized),
            *(pytest.param(str(path), id=f"current-{path.name}", marks=pytest.mark.stress)
              for path in current)]


def check(events: list[Json], expected: list[tuple[str, list[Any]]], hides: bool = True) -> None:
    entries = [event for event in events if event["event"] == "entry"]
    assert [entry["function"] for entry in entries] == [name for name, _ in expected]
    for entry, (name, args) in zip(entries, expected):
        assert not entry.get("guessed"), entry
        for path, want, got in leaves(name, args, list(entry["args"].values())):
            if not isinstance(want, Maybe):
                assert got == want, path
            elif got != UNAVAILABLE or not hides:
                assert got == want.value, path


OBJECTS = [
    ("take_part", [{"x": 1, "y": Maybe(2), "z": Maybe(3)}]),
    ("take_outer", [{"x": 1, "y": 12, "z": Maybe(13)}]),
    ("take_inner", [{"x": 1, "y": 12, "z": Maybe(13)}]),
    ("take_heap", [{"x": Maybe(1), "y": Maybe(22), "z": 23}]),
    ("take_needed_later", [{"x": 1, "y": 32, "z": 33}]),
    ("take_far", [{"first": Maybe(1), "last": 2, "unread": Maybe(3)}]),
    ("take_copy", [{"first": Maybe(4), "last": Maybe(5), "unread": Maybe(6)}]),
    ("take_bits", [{"low": 1, "high": 9}]),
    ("take_handed", [{"x": 3, "y": 1, "z": 5}]),
    ("take_out", [Maybe(41)]),
    ("take_text", [Maybe("Bbcdef")]),
    ("take_name", [{"name": "bob", "id": Maybe(1)}]),
    ("take_view", [Maybe("Hhijkl")]),
    ("take_size", [[1, 2]]),
    ("take_size", [[]]),
    ("take_unseen", [5]),
    ("take_unseen", [None]),
]


@pytest.mark.parametrize("cxx", compilers("g++", "clang++"))
def test_objects_show_what_their_callers_filled(work: Workspace, cxx: str) -> None:
    program = work.compile("values/unfilled.cpp", "-std=c++17", cc=cxx)
    work.record("--args", "inout", "-f", "take_*", "--", program)
    events = work.show()
    check(events, OBJECTS)
    assert [event["args"] for event in events
            if event["event"] == "return" and event["function"] == "take_out"] == [{"out": 7}]
    work.check_babeltrace_reads()


@pytest.mark.parametrize("cxx", compilers("g++", "clang++"))
def test_filled_objects_are_shown(work: Workspace, cxx: str) -> None:
    program = work.compile("values/filled.cpp", "-std=c++17", cc=cxx)
    work.record("-f", "take_*", "-f", "read_depth", "--", program)
    *events, cleared = [event for event in work.show() if event["event"] == "entry"]
    check(events, [("take_pushed", [[0, 1, 2]]), ("take_table", [[[1, 2]]]),
                   ("take_queue", [[1, 3]]), ("take_wide", [[97, 98]]), ("take_forwarded", ["xx"]),
                   ("take_scanned", [{"first": 7, "second": 8}]),
                   ("take_timer", [{"it_value": {"tv_sec": 0, "tv_usec": 0}}])])
    assert cleared["args"]["options"]["depth"] == 0
    assert cleared["args"]["options"]["level"] in (0, UNAVAILABLE)


def test_filters_and_fields_read_what_may_be_unfilled(work: Workspace) -> None:
    program = work.compile("values/unfilled.cpp", "-std=c++17", cc="g++")
    result = work.record("-f", "take_part", "--filter", "point->y != 77 || point->x == 1",
                         "--field", "x=point->x", "--field", "y=point->y",
                         "-f", "take_view", "--filter", 'text != "never"', "--", program)
    assert "is guessed" in result.stderr
    part, view = [event for event in work.show() if event["event"] == "entry"]
    assert part["args"]["point"]["y"] == view["args"]["text"] == UNAVAILABLE
    assert (part["args"]["x"], type(part["args"]["y"]), part["guessed"]) == (1, int, ["y"])


def test_callers_of_an_exported_function_fill_everything(work: Workspace) -> None:
    library = work.compile("values/unfilled.cpp", "-std=c++17", "-fPIC", "-shared",
                           output="libunfilled.so")
    work.run("g++", library, "-o", "program")
    work.record("-f", "libunfilled.so:take_*", "--", work / "program")
    check(work.show(), OBJECTS, hides=False)


@pytest.mark.parametrize("cc", compilers("gcc", "clang"))
def test_parameters_of_rewritten_functions(work: Workspace, cc: str) -> None:
    program = work.compile("values/rewritten.c", cc=cc)
    work.record("-f", "ignores_*", "-f", "loses_*", "-f", "counts_*", "-f", "spills", "-f", "is_*",
                "--", program)
    events = work.show()
    # Only gcc's call sites say what they would have passed.
    told = int if Path(cc).name == "gcc" else Maybe
    check(events, [
        ("ignores_double", [1, Maybe(2.5)]),
        ("ignores_half", [{"level": Maybe(8.5), "channel": 3}]),
        ("loses_differing", [told(11), 1]),
        ("loses_differing", [told(12), 2]),
        ("counts_down", [Maybe(1), 5]),
        ("spills", [Maybe(1), {"first": 2, "second": 3}, 4]),
        ("is_forwarded", [Maybe(1), 1.25]),
        ("is_called_back", [21, 22]),
    ])
    assert [(event["return"], event.get("guessed")) for event in events
            if "return" in event] == [(2.5, None), (23, None)]
