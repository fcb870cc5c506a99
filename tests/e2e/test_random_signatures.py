"""graft's values against those that the source passes, for seeded random signatures."""

import pytest

from harness import Workspace
from random_signatures import BUILDS
from random_signatures.build import Build, Call
from random_signatures.score import Score


def check(work: Workspace, build: Build, seeds: range, functions: int) -> None:
    score = Score()
    for seed in seeds:
        score.add_program(work, build, seed, functions)
    score.check(build)


@pytest.mark.parametrize("build", [
    pytest.param(build, id=str(build), marks=[pytest.mark.unsanitized] * (build.level != "-O2"))
    for build in BUILDS if build.level and not build.is_current])
def test_values_are_those_of_the_source(work: Workspace, build: Build) -> None:
    check(work, build, range(1, 2), 25)


@pytest.mark.stress
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_more_compilers_flags_and_seeds(work: Workspace, build: Build) -> None:
    check(work, build, range(100, 105 if build.level else 101), 60)


def test_each_leaf_gets_its_verdict() -> None:
    score = Score()
    call = Call(0, {"a": {"x": 1, "y": [2, 3]}, "b": [4, 5], "c": {"z": 6}, "d": [7, 8]}, 9)
    args = {"a": {"x": 0, "y": "<unavailable>"}, "b": [4, 0], "c": 6, "d": [7]}
    score.add_call("f", call, {"args": args, "guessed": ["b"], "truncated": ["d"]}, {"return": 9})
    assert score.counts == {"right": 2, "guessed right": 1, "guessed wrong": 1, "unavailable": 3,
                            "wrong unmarked": 2}


@pytest.mark.unsanitized
def test_odd_classes_show_no_wrong_value(work: Workspace) -> None:
    check(work, next(build for build in BUILDS if str(build) == "g++-O0-DODD"), range(1, 2), 40)


@pytest.mark.unsanitized
def test_dead_store_to_an_earlier_variable_fills_nothing(work: Workspace) -> None:
    check(work, next(build for build in BUILDS if str(build) == "g++-O2-DODD"), range(101, 102), 37)
