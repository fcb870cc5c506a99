"""Functions are chosen by the end of their name, their source file, their version, and as inlined
copies."""

from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, Json, Workspace
from harness.live import Session

WIRE = PROGRAMS / "choosing/net/wire.c"


def starts(work: Workspace, *arguments: str) -> list[Json]:
    return [event for event in work.show(*arguments) if event["event"] in ("entry", "probe")]


def names(work: Workspace, *arguments: str) -> list[str]:
    return [event.get("function") or event["name"] for event in starts(work, *arguments)]


def listed(work: Workspace, program: Path, *arguments: str) -> set[str]:
    return {row["function"] for row in work.json_lines("list", "--json", program, *arguments)}


def test_a_name_is_tried_as_a_suffix(work: Workspace) -> None:
    program = work.compile("choosing/suffixes.cpp")
    said = work.record("-f", "Test::Run", "-f", "Box::put", "-f", "start", "-f", "getpid", "-f",
                       "Tiny", "--inlined", "--probe", "hidden", "--", program).stderr
    assert names(work) == ["testing::Test::Run", "testing::Test::Run", "testing::Test::Tiny",
                           "testing::(anonymous namespace)::hidden", "testing::Box<int>::put",
                           "start", "getpid"]
    assert "'Test::Run' matches no name in full, so it is taken as a suffix: testing::Test::Run\n" \
        in said
    assert "'start'" not in said and "'getpid'" not in said

    assert [event["args"]["times"] for event in starts(work, "-f", "Run(int)")] == [1]
    assert names(work, "-f", "hidden", "-f", "Test::Tiny", "-x", "Tiny") == [
        "testing::(anonymous namespace)::hidden"]
    assert "suffix: testing::Box<int>::put" in work.graft("report", "-f", "put", "trace").stderr

    assert listed(work, program, "Run") == {"testing::Test::Run", "testing::UnitTest::Run"}
    assert listed(work, program, "testing::*Test::*", "-x", "Run", "-x", "getpid") == {
        "testing::Test::getpid", "testing::Test::getppid"}
    assert listed(work, program, "suffixes:getpid") == {"testing::Test::getpid"}
    for pattern in "::Run", "est::Run":
        assert "no function matches" in work.graft("list", program, pattern, status=1).stderr


def test_a_rust_path_is_tried_as_a_suffix(work: Workspace) -> None:
    work.run("rustc", PROGRAMS / "probes/paths.rs", "-o", work / "paths", as_caller=True)
    whole = listed(work, work / "paths", "paths::app::Point::fmt")
    assert whole and listed(work, work / "paths", "Point::fmt") == whole


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_source_files(work: Workspace, cc: str) -> None:
    program = work.compile("choosing/inlined.c", WIRE, cc=cc)
    for glob in "wire.c", "w*.c", "net/", "choosing/*/wire.?", str(WIRE), "inlined:./net/*.c":
        assert listed(work, program, "--source", glob) == {"wire_send", "pack"}, glob
    for glob, cause in ("net", "no source file matches"), ("wire.h", "--inlined"):
        assert cause in work.graft("list", program, "--source", glob, status=1).stderr
    work.record("--source", "net/*", "--inlined", "-x", "wire_send", "--", program)
    assert names(work) == ["wire_mark"] * 3 + ["pack"]
    assert starts(work)[-1]["args"] == {"size": 1}


@pytest.mark.parametrize("cc, flags", [("gcc", ()), ("gcc", ("-O0",)), ("gcc", ("-gsplit-dwarf",)),
                                       ("gcc", ("-gdwarf-4", "-gz")), ("clang", ())])
def test_inlined_copies_are_entries_with_right_or_marked_values(work: Workspace, cc: str,
                                                                flags: tuple) -> None:
    program = work.compile("choosing/inlined.c", WIRE, *flags, cc=cc)
    said = work.record("--inlined", "--depth", 3, "-f", "bump", "-f", "both", "-f", "leaf", "-f",
                       "outer", "--", program).stderr
    assert "not seen" not in said
    events = work.show()
    assert Counter((event["event"], event["function"], event.get("inlined", False))
                   for event in events) == {
        ("entry", "bump", True): 6, ("entry", "both", True): 3,
        **{(kind, name, False): 3 for kind in ("entry", "return")
           for name in ("outer", "leaf", "both")}}
    assert (work.calls("bump"), work.calls("both")) == (6, 6)
    assert names(work, "--under", "leaf") == ["leaf", "bump", "both"] * 3
    work.check_babeltrace_reads()

    has_views = cc == "gcc" and flags in [(), ("-gdwarf-4", "-gz")]
    for event, amount in zip(starts(work, "-f", "bump"), [100, 0, 101, 1, 102, 2]):
        for name, value in ("amount", amount), ("round", amount % 100):
            is_marked = name in event.get("guessed", []) or event["args"][name] is None
            assert event["args"][name] == value or is_marked
            assert not (has_views and is_marked)


def test_probes_and_filters_at_inlined_copies(work: Workspace) -> None:
    program = work.compile("choosing/inlined.c", WIRE, "-fno-align-loops")
    said = work.record("--probe", "both", "--filter", "n % 20 == 1", "-f", "bump", "--inlined",
                       "--filter", "$arg0 == 102", "--probe", "drain", "--", program).stderr
    assert [(event["event"], event.get("inlined"), event["args"])
            for event in starts(work)[:3]] == [
        ("probe", True, {"n": 1}), ("probe", None, {"n": 21}),
        ("entry", True, {"amount": 102, "round": 2})]
    assert names(work)[3:] == ["drain"] * 3 and "drain in inlined starts where a loop does" in said
    assert "bump(amount=102, round=2) /* inlined */" in work.graft("show", "trace").stdout
    assert "bump[inlined]" in work.graft("report", "trace").stdout

    work.record("--force", "--probe", "both+0", "--", program)
    assert [event["args"]["n"] for event in starts(work)] == [20, 21, 22]
    assert "has no return" in work.record("--force", "-f", "bump", "--inlined", "--slower-than",
                                          "1ms", "--", program, status=125).stderr
    assert "inlined copies" in work.graft("shim", "--library", "libc.so.6", "--inlined", "-o",
                                          "shim.so", status=2).stderr


def test_a_session_takes_sources_and_copies(work: Workspace) -> None:
    program = work.compile("choosing/inlined.c", WIRE)
    session = Session(work)
    session("enable-event", "net", "--source", "net/", "--inlined")
    assert "--source net/ --inlined" in session("status").stdout
    session("run", "--", program)
    session.end()
    assert names(work) == ["wire_mark"] * 3 + ["wire_send", "pack"]


def test_a_version_is_taken_alone(work: Workspace) -> None:
    work.write("script", "V1 { global: convert; local: *; }; V2 { global: convert; } V1;")
    library = work.compile("choosing/versions.c", "-shared", "-fPIC", "-Wl,--version-script",
                           work / "script", output="libconvert.so")
    program = work.compile("choosing/versions.c", "-DUSER", library)
    work.write("list", "0000000000001100 T convert@V1\n")
    for options, arguments in [(("-f", "convert@V1"), [1]), (("-f", "conv*@@V2"), [2, 3]),
                               (("-f", "convert", "-x", "convert@V2"), [1]),
                               (("--functions-from", "list"), [1]),
                               (("-f", "convert"), [1, 2, 3])]:
        work.record("--force", *options, "--", program)
        assert [event["args"]["n"] for event in starts(work)] == arguments, options
    assert "keeps no versions" in work.graft("show", "-f", "convert@V1", "trace").stderr
    said = work.graft("list", library, "convert@V3", status=1).stderr
    assert "its versions in libconvert.so are" in said and "V1" in said and "V2" in said
