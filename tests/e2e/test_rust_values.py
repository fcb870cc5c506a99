"""Rust's enums, library types and generic instances, against what the programs' sources pass."""

import re
import shutil
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness import PROGRAMS, Workspace
from harness.cases import matches
from harness.lttng import Lttng
from random_signatures.build import TOOLCHAINS

DEBIAN, CURRENT = Path("/usr/bin/rustc"), TOOLCHAINS / "rust/bin/rustc"
V0 = "-Csymbol-mangling-version=v0"
POINT = {"x": 1, "y": 2}

# The function, the text of its arguments, and their JSON.
CALLS: list[tuple[str, str, list[Any]]] = [
    ("options", "a=Some(5), b=None, c=Some(None)", [5, None, None]),
    ("options", "a=None, b=Some(0.5), c=Some(Some(0))", [None, 0.5, 0]),
    ("niches", "a=Some(&7), b=Some(9), c=Some(false), d=Some('ż'), e=Some(Less)",
     [7, 9, False, ord("ż"), "Less"]),
    ("niches", "a=None, b=None, c=None, d=None, e=None", [None] * 5),
    ("owners", 'a=Some("ada"), b=Some({}), c=Some(None)', ["ada", [], None]),
    ("owners", "a=None, b=None, c=None", [None] * 3),
    ("wide", f"a=Some({2**100}), b=Some({2**64}), c=Ok(-1)", [2**100, 2**64, {"Ok": -1}]),
    ("wide", "a=None, b=None, c=Err(())", [None, None, {"Err": {}}]),
    ("lonely", "a=It(1.5), b=Ok(3), c=Flag(false), d=High(2)",
     [{"It": 1.5}, {"Ok": 3}, {"Flag": False}, {"High": 2}]),
    ("problem", "p=&Range(-1, 1)", [{"Range": [-1, 1]}]),
    ("tuples", r"""a=(1, "one"), b=(2.5), c='\n', d=((), (-1))""",
     [{"__0": 1, "__1": "one"}, {"__0": 2.5}, 10, {"__1": {"__0": -1}}]),
    ("boxes", 'a=&4, b="boxed", c={1, 2}, d=Some(&{value=1, next=Some(&{value=2, next=None})',
     [4, "boxed", [1, 2], {"value": 1, "next": {"value": 2}}]),
    ("counted", 'a=&{x=1, y=2}, b="shared", c="rc", d={3, 4}', [POINT, "shared", "rc", [3, 4]]),
    ("cells", 'a=&6, b=&&{x=3, y=4}, c=Borrowed("cow")',
     [6, {"x": 3, "y": 4}, {"Borrowed": "cow"}]),
    ("paths", 'a="/etc", b="/tmp/x", c="os", d="own", e="c", f="c"',
     ["/etc", "/tmp/x", "os", "own", "c", "c"]),
    ("shapes", "a=types::Circle{r=2}, b=types::Square{side=3}, c=types::Square{side=5}",
     [{"r": 2}, {"side": 3}, {"side": 5}]),
    ("errors", "a=Os(2), b=Simple(TimedOut), c=&SimpleMessage{kind=InvalidInput, message=",
     [{"Os": 2}, {"Simple": "TimedOut"}, {"SimpleMessage": {"kind": "InvalidInput"}}]),
    ("lists", "a={1, 2, 3}, b={&{x=5, y=6}}", [[1, 2, 3], [{"x": 5, "y": 6}]]),
    ("locks", 'a=&7, b=&"text", c=&8, d={secs=1, nanos=5}',
     [7, "text", 8, {"secs": 1, "nanos": 5}]),
    ("trees", "a=&Fork(&Leaf(1), &Fork(0x", [{}, {"shape": {}}]),
    ("syntax", "a=A(&Number(1), ", [{}, {}]),
    ("ordered", 'a={1: "one", 2: "two"}, b={0, 1, 2, ',
     [[[1, "one"], [2, "two"]], list(range(200))]),
]


@pytest.fixture(scope="module")
def built() -> Iterator[Workspace]:
    with Workspace() as work:
        yield work


def build(built: Workspace, rustc: Path, *flags: str, source: str = "types") -> Path:
    name = "".join([source, "-current" * (rustc == CURRENT), *flags])
    if not (built / name).exists():
        built.run(rustc, "--edition=2021", "-g", *flags, PROGRAMS / f"rust/{source}.rs", "-o", name,
                  as_caller=True)
    return built / name


@pytest.mark.parametrize("rustc, flags", [
    pytest.param(DEBIAN, "", id="debug"),
    pytest.param(DEBIAN, V0, id="v0", marks=pytest.mark.unsanitized),
    pytest.param(DEBIAN, "-O", id="optimised", marks=pytest.mark.stress),
    pytest.param(CURRENT, "", id="current-debug", marks=pytest.mark.stress),
    pytest.param(CURRENT, f"-O -Ccodegen-units=1 {V0}", id="current-optimised",
                 marks=pytest.mark.stress),
])
def test_types_and_instances(work: Workspace, built: Workspace, rustc: Path, flags: str) -> None:
    program = build(built, rustc, *flags.split())
    work.record("-f", "types::show::*", "-f", "types::Stack::push",
                "-x", "types::show::parse::*", "-x", "*largest*closure*", "--", program)
    work.check_babeltrace_reads()
    events, text = work.show(), work.graft("show", "trace").stdout
    assert not any(event.get("guessed") for event in events)

    def values(function: str, kind: str = "entry") -> list[Any]:
        return [list(event["args"].values()) if kind == "entry" else event["return"]
                for event in events
                if event["function"] == f"types::show::{function}" and event["event"] == kind]
    calls = {function: values(function) for function, _, _ in CALLS}
    for function, arguments, wanted in CALLS:
        shown = calls[function].pop(0)
        # The optimiser leaves some owners of slices without a location.
        if "-O" in flags and function in ("boxes", "counted", "paths", "shapes"):
            assert matches(wanted[0], shown[0])
            assert all(got == "<unavailable>" or matches(want, got)
                       for want, got in zip(wanted, shown, strict=True))
        else:
            assert matches(wanted, shown) and f"types::show::{function}({arguments}" in text
    [[table, members]] = values("hashed")
    assert table == [["a", 1]]
    assert ("-O" in flags and members == "<unavailable>") or sorted(members) == [0, 20, 40]
    assert values("parse", "return") == [{"Ok": 12}, {"Err": {"Invalid": {"at": 0}}},
                                         {"Err": "Empty"}, {"Err": {"Other": "99999999999"}}]
    assert 'parse(text="x") = Err(Invalid{at=0})' in text
    assert re.search(r"= Err\(core::num::error::ParseIntError\{kind=PosOverflow\}\)", text)
    assert "Unresumed{n=8}" in text
    assert re.search(r"b=Z\(0x\w+, 0x\w+, 6\)", text)
    assert re.search(r"b=&\{shape=\{pointer=0x\w+, vtable=0x\w+\}\}", text)

    instances = {"types::show::largest<i32>", "types::show::largest<f64>"}
    assert (values("largest<i32>", "return"), values("largest<f64>", "return")) == ([9], [0.5])
    assert instances | {"types::Stack<u8>::push"} <= {
        row["function"] for row in work.report()["functions"]}
    for pattern, chosen in [("types::show::largest", instances), ("*::largest", instances),
                            ("largest<f64>", {"types::show::largest<f64>"}),
                            ("types::show::largest::<i32>", {"types::show::largest<i32>"}),
                            ("types::*st<i32>", {"types::show::largest<i32>"})]:
        assert {row["function"] for row in
                work.json_lines("list", "--json", program, pattern)} == chosen
        assert {event["function"] for event in work.show("-f", pattern)} == chosen


@pytest.mark.parametrize("function, condition, calls", [
    ("parse", '$retval == "Err"', 3),
    ("parse", '$retval.Err == "Empty" || $retval.Ok > 10', 2),
    ("parse", "$retval.Err.Invalid.at == 0", 1),
    ("options", "a == 5 && b.None", 1),
    ("owners", 'a == "ad*"', 1),
    ("boxes", "d.next.value == 2 && *a == 4", 1),
    ("counted", 'a.y == 2 && c == "rc" && d[1] == 4 && a.ptr.pointer.strong.value.value == 1', 1),
    ("cells", "b.x == 3 && *a == 6", 1),
    ("shapes", "b.side == 3", 1),
    ("locks", "**a == 7 && a.data.value == 7 && d.nanos == 5", 1),
    ("ordered", '(*a)[2] == "two" && b.contains(150)', 1),
])
def test_filters_look_inside(work: Workspace, built: Workspace, function: str, condition: str,
                             calls: int) -> None:
    name = f"types::show::{function}"
    work.record("-f", name, "--filter", condition, "--", build(built, DEBIAN))
    assert work.calls(name) == calls


def test_a_spread_tuple_is_put_together(work: Workspace, built: Workspace) -> None:
    work.record("-f", "*call_once*", "--", build(built, DEBIAN))
    tuples = [argument for event in work.show() for argument in event.get("args", {}).values()
              if isinstance(argument, dict) and "__3" in argument]
    # The box's method takes it, and then the shim in the virtual table.
    assert tuples == [{"__0": 3, "__1": POINT, "__2": 0.5, "__3": "four"}] * 2


def test_fields_and_groups(work: Workspace, built: Workspace) -> None:
    parse = ["-f", "types::show::parse"]
    program = build(built, DEBIAN)
    work.record(*parse, "--field", "size=text.size()", "--return-field", "why=$retval.Err", "--",
                program)
    assert [(event["args"].get("size"), event["args"].get("why")) for event in work.show()][:4] == [
        (2, None), (None, "<unavailable>"), (1, None), (None, {"Invalid": {"at": 0}})]
    counted = work.stat(*parse, "--by", "$retval", "--", program)
    assert sorted((row["value"] for row in counted["groups"]), key=str) == [
        {"Err": "Empty"}, {"Err": {"Invalid": {"at": 0}}}, {"Err": {"Other": "99999999999"}},
        {"Ok": 12}]


def test_lttng_has_the_same_values(lttng: Lttng, built: Workspace) -> None:
    work = lttng.work
    program = shutil.copy(build(built, DEBIAN), work.folder)
    functions = ["options", "owners", "problem", "counted", "cells", "locks", "lists", "parse"]

    def recorded(*options: str) -> list[Any]:
        work.run("rm", "-rf", "trace")
        work.record(*options,
                    *(word for name in functions for word in ("-f", f"types::show::{name}")),
                    "--", program)
        work.check_babeltrace_reads()
        return [(event.get("args"), event.get("return")) for event in work.show()]
    through_lttng = recorded("--lttng")
    assert (None, {"Err": {"Invalid": {"at": 0}}}) in through_lttng
    assert through_lttng == recorded()


def test_an_unknown_variant_is_refused(work: Workspace, built: Workspace) -> None:
    refused = work.record("-f", "types::show::parse", "--filter", "$retval.Fine", "--",
                          build(built, DEBIAN), status=None)
    assert refused.returncode and "its variants are Ok, Err" in refused.stderr


def test_debians_standard_library(work: Workspace, built: Workspace) -> None:
    functions = ["std::env::_var", "std::path::Path::extension", "std::fs::OpenOptions::_open",
                 "core::str::converts::from_utf8", "*FromStr for f64>::from_str"]
    work.record(*(word for name in functions for word in ("-f", name)), "--",
                build(built, DEBIAN, source="library"), "2.5", "aż", env={"2.5": "set"})
    work.check_babeltrace_reads()
    events = work.show()
    assert not any(event.get("guessed") for event in events)

    def results(end: str) -> list[Any]:
        return [event["return"] for event in events
                if event["event"] == "return" and event["function"].endswith(end)]
    assert results("from_str") == [{"Ok": 2.5}, {"Err": {"kind": "Invalid"}}]
    assert results("_var") == [{"Ok": "set"}, {"Err": "NotPresent"}]
    assert results("extension") == ["5", None]
    assert results("_open") == [{"Err": {"Os": 2}}] * 2
    assert {"Err": {"valid_up_to": 1, "error_len": None}} in results("from_utf8")
