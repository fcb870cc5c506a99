"""--under and --prune, while recording and while reading."""

from pathlib import Path

import pytest
from harness import Workspace

FUNCTIONS = {"a": "alpha", "b": "beta", "g": "gamma_", "d": "delta"}
EVERYTHING = (*(word for name in FUNCTIONS.values() for word in ("-f", name)), "--sdt", "walk:mark")
# The initials that --under, --prune and --exclude get.
SCOPES = [("a", "", ""), ("", "b", ""), ("ag", "d", ""), ("b", "ag", ""), ("d", "", "d")]


@pytest.fixture(scope="module")
def walk():
    with Workspace() as work:
        yield work.compile("scope/walk.cpp")


def scope_options(*initials: str) -> list[str]:
    return [word for option, letters in zip(("--under", "--prune", "--exclude"), initials)
            for letter in letters for word in (option, FUNCTIONS[letter])]


def expected_numbers(output: str, under: str, pruned: str, excluded: str) -> list[int]:
    """By the program's own account of where it was."""
    made = [line.split() for line in output.splitlines()]
    return sorted(int(number) for number, path in made
                  if (not under or set(path) & set(under)) and not set(path) & set(pruned)
                  and path[-1] not in excluded)


def numbers(events: list[dict]) -> list[int]:
    return sorted(value for event in events if event["event"] in ("entry", "probe")
                  for value in event["args"].values())


def outline(events: list[dict]) -> list[list[tuple]]:
    """Each thread's events, without what differs from run to run."""
    threads: dict[int, list[tuple]] = {}
    for event in events:
        threads.setdefault(event["tid"], []).append(
            (event["event"], event.get("function"), event.get("depth"), str(event.get("args"))))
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
        assert numbers(recorded) == expected_numbers(output, *scope), options
        assert outline(recorded) == outline(read), options


@pytest.mark.parametrize("seed", [3, 4])
def test_forks_and_jumps_that_graft_does_not_see(work: Workspace, walk: Path, seed: int):
    for scope in SCOPES:
        result = work.record("--force", *EVERYTHING, *scope_options(*scope), "--", walk, seed,
                             "unseen")
        assert "coroutine" not in result.stderr
        assert numbers(work.show()) == expected_numbers(result.stdout, *scope), scope
