"""Go's arguments and results, as programs/go/values passes them, and what can be done with them."""

import re
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness import PROGRAMS, Json, Workspace
from random_signatures import go
from random_signatures.build import TOOLCHAINS
from random_signatures.score import Score

SOURCES = PROGRAMS / "go"
CURRENT = TOOLCHAINS / "go/bin/go"
UNOPTIMISED = "-gcflags=-N -l"
EXPORTED = ("-f", "main.*", "-x", "main.main", "-x", "main.Large")
MISSING = '*fs.PathError{Op="open", Path="/nonexistent", Err=syscall.Errno(ENOENT)}'
WIDE = ("{A={1}, B={2}, C={3}, D={real=0.0, imag=4.0}, E={real=0.0, imag=5.0}, "
        "F={real=0.0, imag=6.0}}")

# An `…` stands for what differs between builds or runs.
CALLS = [
    'main.Handle(path="/api", ids={1, 2}) = (0, error("bad path"))',
    'main.Handle(path="/", ids={}) = (0, nil)',
    "main.Numbers(a=-3, b=65535, c=0.25, d=true, e={real=1.0, imag=2.0}, f=16, g=1500000000ns)"
    " = 1.5",
    r'main.Texts(text="plain", binary="\xfe\x80", words={"a", "b"}, none={}, empty={{}, {}}) = "é"',
    'main.Records(p={X=1, Y=2, Name="p"}, q=&{X=1, Y=2, Name="p"}, none=nil, pair={3, 4}, zero={},'
    ' unit={}) = {X=1, Y=2, Name="p"}',
    f"main.Widely(w={WIDE}) = {WIDE}",
    f"main.OnStack(a={{1, 2, 3}}, n=4) = ({{3, 4}}, true, {{{'0, ' * 39}9}}, "
    "syscall.Errno(EAGAIN))",
    'main.Crowded() = (int(1), int(2), int(3), int(4), int(5), string("last"), error("late"))',
    'main.Reporting(all={&{X=1, Y=2, Name="p"}, nil}, named={1: &{X=0, Y=0, Name="q"}})'
    ' = ({Counts={0, …}, Detail=string("why"), Where=&{X=1, Y=2, Name="p"}}, nil)',
    "main.Many(a=1, …, i=9, j=10, k=11, x=0.5, s={12, 13, 14}) = {10, 11}",
    'main.(*Point).Move(p=&{X=1, Y=2, Name="p"}, by=10)',
    'main.Point.Blanks({X=11, Y=2, Name="p"}, …, a="a", …, b=3.0, …) = (5, nil)',
    'main.Variadic(format="%d %s", rest={int(1), string("two"), nil})',
    'main.Generic[go.shape.string…](x="x", n=1) = "x"',
    "main.(*Box[go.shape.float64…]).Put(b=&{Held=0.0}, x=2.5, n=3)",
    "} = (2, nil) /* main.Deferring */",
    'main.Inlined(…, a=2, b="b") = (2, "b", true)',
    "main.main.func1(n=5) = 13",
    "main.Others(f=main.double, none=nil, c=&{len=1, cap=4})",
    'main.Maps(small={"a": 1}, none={}, tree={Children={"leaf": {Children={}, Next=nil}}, '
    "Next=nil})",
    "main.Shapes(s=main.Square{Side=2}, t=*main.Circle{R=1}, "
    'typed={type="*main.Circle", value=nil}, none=nil)',
    'main.Anything(a=…main.Level…-2…, b=main.Point{X=0, Y=0, Name="q"}, '
    'c={type="time.Month", value=3}, d={type="*time.Location", value={data=0x…, ...}})',
    f"main.Fail(err={MISSING}) = {MISSING}",
    'main.Fail(err=error("opening: open /nonexistent: no such file or directory")) = error(…)',
    'main.Fail(err=*main.Refusal{Code=403, Cause=error("no")}) = *main.Refusal{…}',
    "main.Fail(err=nil) = nil",
    "main.InAssembly.abi0()",
    "main.FromAssembly.abi0(a=3, b=4) {",
    "} = 12 /* main.FromAssembly.abi0 */",
]


def build(work: Workspace, source: str, *flags: str, compiler: str | Path = "go") -> Path:
    output = work / Path(source).stem
    is_package = (SOURCES / source).is_dir()
    work.run(compiler, "build", "-buildvcs=false", "-o", output, *flags,
             "." if is_package else SOURCES / source, as_caller=True, timeout_s=300,
             env={"CC": "gcc", "CGO_ENABLED": "1"},
             **({"cwd": SOURCES / source} if is_package else {}))
    return output


@pytest.fixture(scope="module")
def program() -> Iterator[Path]:
    with Workspace() as work:
        yield build(work, "values")


def traced(work: Workspace, *words: Any) -> list[str]:
    """The lines of the calls, without their times and threads."""
    work.record("--force", *words)
    lines = work.graft("show", "trace").stdout.splitlines()
    return [re.sub(r"^.*? g\d+\] *", "", line) for line in lines]


def returns(events: list[Json], function: str) -> list[Json]:
    return [event for event in events
            if (event["event"], event["function"]) == ("return", function)]


@pytest.mark.parametrize("compiler, flags", [
    ("go", ()),
    pytest.param("go", (UNOPTIMISED, "-buildmode=pie"), marks=pytest.mark.unsanitized),
    *(pytest.param(compiler, flags, marks=pytest.mark.stress) for compiler, flags in [
        ("go", ("-ldflags=-linkmode=external",)),
        ("go", ("-buildmode=pie", "-ldflags=-linkmode=external")),
        (CURRENT, ()),
        (CURRENT, (UNOPTIMISED,)),
        (CURRENT, ("-buildmode=pie", "-ldflags=-compressdwarf=false")),
        (CURRENT, ("-buildmode=pie", "-ldflags=-linkmode=external"))]),
], ids=lambda value: " ".join(value) if isinstance(value, tuple) else "current" * (value != "go"))
def test_each_kind_of_value(work: Workspace, compiler: str | Path, flags: tuple[str, ...]) -> None:
    program = build(work, "values", *flags, compiler=compiler)
    lines = traced(work, *EXPORTED, "--", program)
    for call in CALLS:
        pattern = ".*".join(map(re.escape, call.split("…")))
        assert any(re.fullmatch(pattern, line) for line in lines), (call, lines)
    work.check_babeltrace_reads()

    work.record("--force", "-f", "main.Large", "--", program)
    *whole, huge = [event for event in work.show() if event["event"] == "entry"]
    for last, event in zip(range(0, 250, 7), whole, strict=True):
        assert sorted(event["args"]["m"]) == [[i, -i] for i in range(last + 1)]
        assert "truncated" not in event
    assert huge["truncated"] == ["m"] and len(dict(huge["args"]["m"])) == 256
    assert all(value == -key for key, value in huge["args"]["m"])


def test_json_and_ctf(work: Workspace, program: Path) -> None:
    work.record(*EXPORTED, "--", program)
    events = work.show()
    failed, passed = returns(events, "main.Handle")
    assert (failed["return"], failed["text"]) == ([0, "bad path"], {"return[1]": "error"})
    assert passed["return"] == [0, None]
    missing = returns(events, "main.Fail")[0]
    assert missing["return"] == {"Op": "open", "Path": "/nonexistent", "Err": 2}
    assert missing["text"]["return"] == "*fs.PathError"
    texts, = [event for event in events if "binary" in event.get("args", {})]
    assert texts["args"]["words"] == ["a", "b"] and texts["bytes"] == {"binary": "fe80"}
    assert not any("guessed" in event for event in events)
    assert '"/api"' in work.run("babeltrace2", "trace").stdout


@pytest.mark.parametrize("function, options, expected", [
    ("Handle", ("--filter", 'path == "/a*" && ids != nil && ids[1] == 2', "--field", "i=ids[0]"),
     ["main.Handle(i=1)"]),
    ("Handle", ("--failed", "--field", "path", "--field", "e=$retval[1]"),
     ['main.Handle(path="/api") (e=error("bad path"))']),
    ("Fail", ("--filter", 'err == "opening*" || err.Code == 403 || err == ENOENT'),
     ["main.Fail()"] * 3),
    ("Fail", ("--filter", 'err == "*fs.PathError"', "--field", "err.Path"),
     ['main.Fail(err_Path="/nonexistent")']),
    ("Fail", ("--filter", "!$retval"), ["main.Fail()"]),
    ("Fail", ("--filter", "$retval == 0", "--field", "err"), ["main.Fail(err=nil)"]),
    ("Deferring", ("--filter", "$retval == 2"), ["main.Deferring()"]),
    ("Many", ("--field", "x=$arg9"), ["main.Many(x=10)"]),
    ("OnStack", ("--filter", "ok && err != nil", "--field", "x=large[39]"),
     ["main.OnStack() (x=9)"]),
    ("Maps", ("--filter", 'small["a"] == 1 && none == nil', "--field", "n=small.len"),
     ["main.Maps(n=1)"]),
    ("Large", ("--filter", "m[1100] == -1100", "--field", "n=m.len"), ["main.Large(n=1200)"]),
    ("Point.Blanks", ("--field", "b=$arg4"), ["main.Point.Blanks(b=3.0)"]),
    ("Generic", ("--field", "n"), ["main.Generic[go.shape.string_0](n=1)"]),
    ("InAssembly", ("--field", "b=$arg1", "--field", "t=total", "--field", "r=$retval"),
     ["main.InAssembly.abi0(b=22, t=7) (r=42)"]),
])
def test_filters_and_fields(work: Workspace, program: Path, function: str, options: tuple[str, ...],
                            expected: list[str]) -> None:
    assert traced(work, "-f", f"main.{function}", "--args", "none", *options, "--",
                  program) == expected


def test_rejected_calls_are_counted_once(work: Workspace, program: Path) -> None:
    said = work.record("-f", "main.Handle", "--filter", "ids.len == 9", "--", program).stderr
    assert "rejected all 2 calls" in said


def test_counts_by_a_result(work: Workspace, program: Path) -> None:
    rows = work.graft("stat", "-f", "main.Handle", "--by", "return.r1", "--", program).stderr
    assert 'return.r1=error("bad path")' in rows and "return.r1=nil" in rows


def test_signatures_are_listed_as_go_writes_them(work: Workspace, program: Path) -> None:
    listing = work.graft("list", program, "main.*").stdout
    assert "func main.Handle(path string, ids []int) (int, error)  # DWARF" in listing
    assert "func main.OnStack(a [3]int, n int) (first [2]int, ok bool, " in listing
    assert "func main.Others(f func(int) int, none func(int) int, c chan int)  #" in listing


def test_variables_at_a_line(work: Workspace) -> None:
    program = build(work, "values", UNOPTIMISED)
    line = (SOURCES / "values/main.go").read_text().split("the line probe")[0].count("\n") + 1
    fields = [word for name in ("word", "n", "escaped", "total") for word in ("--field", name)]
    work.record("--probe", f"main.go:{line}", *fields, "--", program)
    probe, = work.show()
    assert probe["args"] == {"word": "w4", "n": 4, "escaped": 8, "total": 7}


def test_a_stripped_program_has_its_registers(work: Workspace) -> None:
    program = build(work, "values", "-ldflags=-s -w")
    result = work.record("-f", "main.Numbered", "--field", "word=((char *)$arg0)[0:$arg1]",
                         "--field", "n=$arg2", "--field", "r=$retval", "--", program)
    assert "no types are known for main.Numbered" in result.stderr and "-ldflags" in result.stderr
    entry, leave = work.show()
    assert (entry["args"], leave["args"]) == ({"word": "w4", "n": 4}, {"r": 4})

    work.record("--force", "-f", "main.FromAssembly", "--field", "b=$arg1", "--", program)
    wrapper, wrapped, *_ = work.show()
    assert wrapper["args"] == wrapped["args"] == {"b": 4}
    assert wrapper["guessed"] == ["b"] and "guessed" not in wrapped


def test_the_standard_library(work: Workspace) -> None:
    program = build(work, "standard_library.go")
    work.write("notes", "some text")
    lines = traced(work, "-f", "strings.Fields", "-f", "strconv.ParseInt", "-f", "os.ReadFile",
                   "-f", "net/url.ParseQuery", "-f", "net/url.Parse", "--", program)
    assert lines[:6] == [
        'strings.Fields(s=" one two ") = {"one", "two"}',
        'strconv.ParseInt(s="-17", base=10, bitSize=64) = (-17, nil)',
        'strconv.ParseInt(s="x", base=10, bitSize=8) = (0, *strconv.NumError{Func="ParseInt", '
        'Num="x", Err=error("invalid syntax")})',
        'os.ReadFile(name="notes") = ("some text", nil)',
        'os.ReadFile(name="missing") = ("", *fs.PathError{Op="open", Path="missing", '
        "Err=syscall.Errno(ENOENT)})",
        'net/url.ParseQuery(query="a=1&a=2") = ({"a": {"1", "2"}}, nil)']
    parsed, refused = [event["return"] for event in returns(work.show(), "net/url.Parse")]
    assert (parsed[0]["Host"], parsed[0]["RawQuery"], parsed[1]) == ("example.org", "q=1", None)
    assert refused == [None, {"Op": "parse", "URL": ":", "Err": "missing protocol scheme"}]


@pytest.mark.parametrize("compiler", ["go", pytest.param(CURRENT, marks=pytest.mark.stress)],
                         ids=["debian", "current"])
def test_deep_values_on_stacks_that_move(work: Workspace, compiler: str | Path) -> None:
    program = build(work, "hazards.go", compiler=compiler)
    result = work.record("--args", "inout", "--context", "backtrace", "-f", "main.Carry", "-f",
                         "main.Fill", "--", program)
    assert result.stdout == work.run(program).stdout
    events = work.show()
    owners = {}
    for event in events:
        if event["event"] == "entry" and event["function"] == "main.Carry":
            cargo, depth = event["args"]["cargo"], event["args"]["depth"]
            owner = owners.setdefault(event["goroutine"], cargo["Owner"])
            assert event["args"]["local"] == [owner, depth] and cargo["Cause"]["Depth"] == 19
            assert [key for key, _ in cargo["Tables"]] == ["t"]
            frames = [frame["function"] for frame in event["context"]["backtrace"]]
            assert frames.count("main.Carry") == 21 - depth and "goexit" in frames[-1]
    assert sorted(owners.values()) == list(range(200))
    assert len(returns(events, "main.Carry")) == 21 * 200
    for event in returns(events, "main.Carry"):
        assert event["return"][0] == owners[event["goroutine"]]
    # The pointer was taken before the stack moved.
    assert {event["goroutine"]: event["args"]["counter"]
            for event in returns(events, "main.Fill")} == owners


def test_parameters_that_dwarf_lacks_do_not_displace_the_others(work: Workspace) -> None:
    score = Score()
    blanks, = [build for build in go.BUILDS if str(build) == "go-blanks"]
    score.add_program(work, blanks, 106, 60)
    score.check(blanks)
    named = [note for _, note in score.notes if not re.match(r"seed \d+ random_\d+ arg", note)]
    assert 25 * len(named) < score.total, named


@pytest.mark.stress
@pytest.mark.parametrize("compiler", ["go", CURRENT], ids=["debian", "current"])
def test_every_function_with_its_values(work: Workspace, compiler: str | Path) -> None:
    program = build(work, "standard_library.go", compiler=compiler)
    work.record("-f", "*", "--context", "backtrace", "--", program)
    work.check_babeltrace_reads()
    assert returns(work.show(), "strconv.ParseInt")[-1]["return"][1]["Err"] == "invalid syntax"
