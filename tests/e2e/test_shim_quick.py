"""The events that a shim writes with no call to C: values in registers, and compact headers."""

from typing import Any

from harness import Workspace
from harness.shim import build_library, build_shim, link_to, list_calls, run_shimmed

ROUNDS = 3000


def expect_round(i: int) -> list[tuple[str, dict[str, int], Any]]:
    return [("around", {"i": i}, i),
            ("none", {}, None),
            ("one", {"a": -i}, -(i % 100)),
            ("two", {"a": -i, "b": 200}, 200 - i),
            ("three", {"a": -i, "b": 2**63 - 1 - i, "c": -3},
             {"first": -i - 3, "second": 2**63 - 1 - i}),
            ("six", dict(zip("abcdef", (-1, -2, -i, -4, 5, -6))), -8 - i)]


def test_values_and_frames(work: Workspace) -> None:
    library = build_library(work, "shim/registers.c", "-DLIBRARY", name="libregisters.so")
    program = work.compile("shim/registers.c", *link_to(library))
    build_shim(work, library)
    run_shimmed(work, program)
    calls = [(name, {key: value for key, value in args.items() if key != "inner"}, result)
             for name, args, result in list_calls(work)]
    assert calls == [call for i in range(ROUNDS) for call in expect_round(i)]
    assert work.check_babeltrace_reads().stderr == ""
