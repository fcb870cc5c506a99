"""--filter and --field on a real program."""

from pathlib import Path
from typing import Any, Iterator

import pytest
from harness import Workspace


@pytest.fixture(scope="module")
def program() -> Iterator[Path]:
    with Workspace() as work:
        yield work.compile("filters/requests.cpp")


def kept(work: Workspace) -> list[int]:
    """The ids of the recorded calls, each of which must have both its events."""
    events = work.show()
    entries = [event for event in events if event["event"] == "entry"]
    assert len(events) == 2 * len(entries)
    return [entry["args"]["id"] for entry in entries]


@pytest.mark.parametrize("function, expression, wanted", [
    ("numbers", "id >= 2 && id != 3", [2]),
    ("numbers", "small < 0 || small == '\\177'", [1, 3]),
    ("numbers", "flags & 0xf0 == 0xf0", [2, 3]),
    ("numbers", "flags > 0x7fffffff && ~small >> 63 == 1", [3]),
    ("numbers", "!(id % 2) || -id * 2 + 1 == -5", [2, 3]),
    ("numbers", "1 << small != 0", [2]),
    ("numbers", "ratio <= -2.5 || ratio > 17.34e7", [2, 3]),
    ("numbers", "share && share < id", [3]),
    ("numbers", "$arg0 == 2 && $ctx.vtid == $ctx.vpid && $ctx.tid > 1", [2]),
    ("numbers", '$ctx.procname == "req*" && $ctx.procname != "req"', [1, 2, 3]),
    ("numbers", " || ".join(f"id == {n}" for n in range(3, 1000)), [3]),
    ("numbers", "$retval < 0", [1]),
    ("numbers", "id > 1 && retval == id * 10 - 19", [2]),
    ("numbers", "id == 9 || small == 7 || flags == 9 || ratio == 9 || $retval < 0", [1, 2]),
    ("texts", 'path == "/etc/*"', [1]),
    ("texts", 'path != "*.log"', [1]),
    ("texts", r'path == "a\*b\\\"c.log"', [2]),
    ("texts", "!path || path[1] == 'e'", [1, 3]),
    ("texts", 'name == "x*end" || "" == name', [2, 3]),
    ("texts", 'tag.code == "wxyz" || tag.code == "a*"', [1, 2]),
    ("texts", 'path[1:4] == "etc"', [1]),
    ("serve", "req->buf.len == 5", [1]),
    ("serve", "req.next.ports[1] == 8443", [1]),
    ("serve", "(*req).urgent || req == NULL", [2, 3]),
    ("serve", 'req->host == "beta"', [2]),
    ("serve", "method == Put", [2, 3]),
    ("serve", "Method::Get == method", [1]),
    ("serve", "codes[1] != 0", [1]),
    ("serve", "served == 2", [3]),
    ("serve", "((Request *)$arg1)->id == 20", [2]),
    ("fill", "$retval < 0 && $errno == 2", [2]),
    ("fill", 'buf[0:$retval] == "abcd"', [3]),
    ("wide", "on_stack == $retval * 100 && id < 3", [1, 2]),
], ids=lambda value: str(value)[:40])
def test_keeps_the_calls_that_match(work: Workspace, program: Path, function: str, expression: str,
                                    wanted: list[int]) -> None:
    work.record("-f", function, "--filter", expression, "--", program)
    assert kept(work) == wanted


@pytest.mark.parametrize("function, field, event, wanted", [
    ("serve", "req->buf.len", "entry", [5, 3, "<unreadable>"]),
    ("serve", "req->buf.data[1:req->buf.len]", "entry", ["ello", "or", "<unreadable>"]),
    ("serve", "codes[0:1]", "entry", [[200], [500], []]),
    ("serve", "served", "entry", [0, 1, 2]),
    ("numbers", "(unsigned char)small", "entry", [255, 7, 127]),
    ("numbers", "-share", "entry", [-1.5, 0, 0.25]),
    ("numbers", "id > 1", "entry", [False, True, True]),
    ("texts", "(string)$arg1", "entry", ["/etc/passwd", 'a*b\\"c.log', None]),
    ("fill", "buf[0:$retval]", "return", ["ab", "", "abcd"]),
    ("fill", "$retval - id", "return", [1, -3, 1]),
])
def test_records_fields(work: Workspace, program: Path, function: str, field: str, event: str,
                        wanted: list[Any]) -> None:
    work.record("-f", function, "--args", "none", "--field", f"x={field}", "--", program)
    assert [e["args"] for e in work.show() if e["event"] == event] == [{"x": x} for x in wanted]
    work.check_babeltrace_reads()


@pytest.mark.parametrize("expression, column, said", [
    ("id == ", 7, "expected a value"),
    ("id = 2", 4, "compare with =="),
    ('id == "open', 7, "no closing quote"),
    ("id > 0 && metod == 1", 11, "did you mean method?"),
    ("req->buf.size", 10, "its members are data, len"),
    ('id == "one"', 1, "cannot be compared with a string"),
    ('req->host < "m"', 11, "only with == and !="),
    ("req->buf > 1", 6, "not a number"),
    ("req->ports[2]", 12, "outside the 2 elements"),
    ("(nothing *)req", 2, "no type 'nothing'"),
    ("$arg4", 1, "has 4 arguments"),
    ("$ctx.prio", 1, "$ctx.vtid"),
    ("id << 64", 7, "0 to 63"),
    ("req" + "->next" * 40, 1, "limit of 32"),
    ("(" * 5000 + "id", 101, "limit of 100"),
    ("id + $retval > method + $retval || req == $retval || &codes == $retval", 1, "at most 3"),
], ids=lambda value: str(value)[:30])
def test_refuses_before_the_program_runs(work: Workspace, program: Path, expression: str,
                                         column: int, said: str) -> None:
    result = work.record("-f", "serve", "--filter", expression, "--", program, status=125)
    assert f"--filter: column {column}: " in result.stderr and said in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("options, said", [
    ("--field x=id --field x=method", "have the same name"),
    ("--field id=served", "would hide the real 'id'"),
    ("--context int:x:served --context char:x:served", "have the same name"),
])
def test_refuses_names_that_clash(work: Workspace, program: Path, options: str, said: str) -> None:
    assert said in work.record("-f", "serve", *options.split(), "--", program, status=125).stderr


def test_a_context_yields_its_name_at_entry_and_return(work: Workspace, program: Path) -> None:
    work.record("-f", "serve", "--context", "int:id:served", "--", program)
    assert [event["context"] for event in work.show()[:2]] == [{"id_": 0}, {"id_": 1}]


def test_report_by_a_member(work: Workspace, program: Path) -> None:
    work.record("-f", "serve", "--", program)
    given = [event["args"]["req"] for event in work.show() if event["event"] == "entry"]
    assert None in given
    values = [row["value"] for row in work.report("--by", "req->buf.len")["groups"]]
    assert set(values) == {req["buf"]["len"] if req else "<unavailable>" for req in given}


def test_a_glob_skips_functions_that_lack_the_field(work: Workspace, program: Path) -> None:
    work.record("-f", "requests:[nw]*", "--filter", "small == 7", "--", program)
    assert kept(work) == [2]
    reasons = {row["function"]: row["reason"] for row in work.report()["skipped"]}
    assert sorted(reasons) == ["nap", "wide"] and "no 'small'" in reasons["nap"]


def test_a_field_is_left_out_where_it_does_not_fit(work: Workspace, program: Path) -> None:
    said = work.record("--args", "none", "--field", "ratio", "-f", "numbers", "-f", "nap", "--",
                       program).stderr
    assert "does not fit nap" in said
    assert [list(event["args"]) for event in work.show() if event["event"] == "entry"] == (
        [["ratio"]] * 3 + [[]] * 3)
    said = work.record("--force", "-f", "nap", "--field", "ratio", "--", program, status=125).stderr
    assert said.count("no 'ratio'") == 1


def test_options_apply_to_the_probe_before_them_or_to_all(work: Workspace, program: Path) -> None:
    work.record("--filter", "id > 1", "--max-string", 3, "-f", "numbers", "--filter", "id < 3",
                "-f", "texts", "--field", "twice=2*id", "--filter", "twice == 4", "--", program)
    numbers, texts = [event for event in work.show() if event["event"] == "entry"]
    assert numbers["args"]["id"] == 2 and "twice" not in numbers["args"]
    assert texts["args"]["path"] == "a*b" and "path" in texts["truncated"]


def test_selectors_that_meet_keep_what_either_keeps(work: Workspace, program: Path) -> None:
    work.record("-f", "numbers", "--filter", "id == 3", "-f", "numbers", "--filter",
                "id < 3 && $retval < 0", "--", program)
    assert kept(work) == [1, 3]


def test_an_exact_name_overrides_a_glob(work: Workspace, program: Path) -> None:
    work.record("-f", "requests:n*", "-f", "numbers", "--filter", "id == 2", "--", program)
    assert kept(work) == [2, 1, 2, 3]


def test_args_values_follows_no_pointer(work: Workspace, program: Path) -> None:
    work.record("-f", "texts", "--args", "values", "--", program)
    assert work.show()[0]["args"]["path"].startswith("0x")


def test_depth(work: Workspace, program: Path) -> None:
    work.record("-f", "descend", "--depth", 2, "--", program)
    assert kept(work) == [1, 2]


def test_slower_than(work: Workspace) -> None:
    program = work.compile("filters/requests.cpp", "-DNAP_US=20000")
    work.record("-f", "nap", "--slower-than", "10ms", "-f", "numbers", "--slower-than", "1h",
                "--", program)
    assert 2 in kept(work)
    assert all(event["function"] == "nap" and event["duration_ns"] > 10**7
               for event in work.show() if event["event"] == "return")


def test_raw_arguments_need_no_types(work: Workspace, program: Path) -> None:
    work.run("strip", "--strip-debug", program, "-o", "bare")
    said = work.record("-f", "texts", "--field", "id=(int)$arg0", "--filter",
                       '(string)$arg1 == "*.log"', "--", "./bare").stderr
    assert kept(work) == [2]
    assert "--prototype" in said
