"""Half-valid objects and garbage of each readable type harm neither a program nor its trace."""

import contextlib
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

import pytest
from harness import PROGRAMS, Result, Workspace
from harness.lttng import Lttng
from harness.shim import build_shim, link_to, run_shimmed
from random_signatures.build import TOOLCHAINS

MOST_STACK_BYTES = 5 * 1024  # as in docs/promises.md


@dataclass
class Garbage:
    program: Path
    rounds: int
    prefix: str  # of its functions
    function_count: int
    filter: str  # true of the sound `take_linked`

    def command(self, *options: str, functions: str = "*") -> list[str | Path]:
        return ["-f", f"{self.prefix}take_{functions}", *options, "--", self.program,
                str(self.rounds)]


def build_cxx(work: Workspace, rounds: int, cc: str | Path = "g++", *flags: str) -> Garbage:
    library = work.compile("garbage/garbage.cpp", "-shared", "-fPIC", "-Wl,-soname,libgarbage.so",
                           "-Wl,-z,now", "-std=c++17", "-O0", *flags, cc=str(cc),
                           output="libgarbage.so")
    work.run(cc, *flags, *link_to(library), "-o", "garbage", as_caller=True)
    return Garbage(work / "garbage", rounds, "", 10,
                   'value.counts["c"] == 3 && value.sizes.contains(6) && value.line[69] == 1'
                   ' && value.names[2] == "tw*" && value.chain.size() == 3')


def build_rust(work: Workspace, rounds: int, rustc: str | Path = "/usr/bin/rustc") -> Garbage:
    work.run(rustc, "--edition=2021", "-g", PROGRAMS / "garbage/garbage.rs", as_caller=True)
    return Garbage(work / "garbage", rounds, "garbage::", 6,
                   'value.counts["b"] == 2 && value.sizes.contains(149) && value.line[4] == 4')


def build_go(work: Workspace, rounds: int, go: str | Path = "go") -> Garbage:
    work.run(go, "build", "-o", "garbage", PROGRAMS / "garbage/garbage.go", as_caller=True,
             timeout_s=300)
    return Garbage(work / "garbage", rounds, "main.", 5,
                   'value.counts["b"] == 2 && value.large[39] == 39')


FEW, MANY = 40, 1500
BUILDS = {
    "c++": (build_cxx, FEW),
    "rust": (build_rust, FEW),
    "go": (build_go, FEW),
    "c++ libc++": (build_cxx, MANY, "clang++", "-stdlib=libc++", "-fstandalone-debug"),
    "c++ current": (build_cxx, MANY, TOOLCHAINS / "gcc/bin/g++",
                    f"-Wl,-rpath,{TOOLCHAINS}/gcc/lib"),
    "rust current": (build_rust, MANY, TOOLCHAINS / "rust/bin/rustc"),
    "go current": (build_go, MANY, TOOLCHAINS / "go/bin/go"),
}


def builds(*languages: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("garbage", [
        pytest.param(name, marks=[pytest.mark.stress] if rounds == MANY else [])
        for name, (_, rounds, *_) in BUILDS.items() if name.startswith(languages)], indirect=True)


@pytest.fixture(scope="module")
def build() -> Iterator[Callable[[str], Garbage]]:
    with contextlib.ExitStack() as folders:
        @functools.cache
        def build_once(name: str) -> Garbage:
            builder, *arguments = BUILDS[name]
            return builder(folders.enter_context(Workspace()), *arguments)

        yield build_once


@pytest.fixture
def garbage(request: pytest.FixtureRequest, build: Callable[[str], Garbage]) -> Garbage:
    return build(request.param)


def check_unharmed(result: Result) -> None:
    verdict, *measures = result.stdout.splitlines()
    assert verdict == "unharmed"
    assert all(int(line.removeprefix("stack ")) <= MOST_STACK_BYTES for line in measures)


def check_trace(work: Workspace, garbage: Garbage) -> None:
    values = [json.dumps(event["args"]) for event in work.show() if event["event"] == "entry"]
    assert len(values) == garbage.rounds * garbage.function_count
    assert not any("<unreadable>" in value for value in values[:garbage.function_count])
    assert sum("<unreadable>" in value for value in values) > garbage.rounds
    assert "<unreadable>" in work.graft("show", "trace").stdout
    work.check_babeltrace_reads()


@builds("c++", "rust", "go")
@pytest.mark.parametrize("options", [("--args=inout",), ("--subbuf-size=4k",)], ids="".join)
def test_record(work: Workspace, garbage: Garbage, options: tuple[str]) -> None:
    check_unharmed(work.record(*garbage.command(*options)))
    check_trace(work, garbage)


@builds("c++", "rust", "go")
def test_stat(work: Workspace, garbage: Garbage) -> None:
    check_unharmed(work.graft("stat", "--json", "-o", "stat.json", *garbage.command("--by=value")))
    groups = json.loads((work / "stat.json").read_text())["groups"]
    assert len(groups) > 2 * garbage.function_count


@builds("c++", "rust", "go")
def test_filter(work: Workspace, garbage: Garbage) -> None:
    check_unharmed(work.record(*garbage.command("--filter", garbage.filter, functions="linked")))
    assert 0 < work.calls(f"{garbage.prefix}take_linked") < garbage.rounds


def test_deepest_filter(work: Workspace, build: Callable[[str], Garbage]) -> None:
    garbage = build("c++")
    deepest = 'value.counts["c"]' + " * $ctx.vpid / $ctx.vpid" * 12 + " == 3"
    check_unharmed(work.record(*garbage.command("--filter", deepest, functions="linked")))
    assert 0 < work.calls("take_linked") < garbage.rounds


@builds("c++", "rust")
def test_lttng(lttng: Lttng, garbage: Garbage) -> None:
    check_unharmed(lttng.work.record("--lttng", *garbage.command()))
    check_trace(lttng.work, garbage)


@builds("c++")
def test_shim(work: Workspace, garbage: Garbage) -> None:
    build_shim(work, garbage.program.with_name("libgarbage.so"), "-f", "take_*")
    check_unharmed(run_shimmed(work, garbage.program, garbage.rounds))
    check_trace(work, garbage)


def test_the_walks_of_an_event_share_a_limit(work: Workspace,
                                             build: Callable[[str], Garbage]) -> None:
    work.record("-f", "take_lists", "--", build("c++").program, "wasteful")
    [entry] = (event for event in work.show() if event["event"] == "entry")
    lists = entry["args"]["value"]
    assert (len(lists), lists[0], lists[-1]) == (256, "<unreadable>", [])
    assert entry["truncated"] == ["value"]
