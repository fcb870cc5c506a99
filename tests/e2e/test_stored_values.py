"""Each kind of stored value: as JSON, as source, and through the metadata in Babeltrace."""

import csv
import json
import struct
from typing import Any
from xml.etree import ElementTree

from harness import Workspace
from harness.made_trace import (CUT, LONG, NULL, OK, STRING, UNAVAILABLE, UNREADABLE, Field, Layout,
                                MadeTrace, long, string)

BYTE = Layout("integer", 1)
COLOR = Layout("enum", 4, signed=True, parts=(("RED", -1), ("BLUE", 2)))
POINT = Layout("struct", parts=(("x", BYTE), ("name", STRING)))
POINTER = Layout("pointer", element=POINT)
STRINGS = Layout("sequence", count=9, element=STRING)
OPTIONAL = Layout("optional", element=BYTE)
DOUBLE = Layout("float", 8)
PAIR = Layout("struct", parts=(("a", BYTE), ("b", BYTE)))
VARIANT = Layout(
    "variant", showings=("held", "null", "name", "wrapped", "tuple", "record", "typed", "callee"),
    parts=(("int", BYTE), ("none", Layout("struct")), ("Done", Layout("struct")), ("Err", BYTE),
           ("Two", PAIR), ("At", PAIR), ("geo::Dot", PAIR), ("Odd", BYTE)))


def counted(state: bytes, count: int) -> bytes:
    return state + struct.pack("<I", count)


def ok(**fields: Any) -> dict[str, Any]:
    return {"v_state": "ok"} | fields


def held(label: str, value: Any) -> dict[str, Any]:
    return ok(v_index=label, v=value)


# The layout, its bytes, and what JSON, the text view and Babeltrace make of them.
VALUES = [
    (LONG, long(-2**63), -2**63, str(-2**63), {"v": -2**63}),
    (Layout("integer"), b"\xff" * 8, 2**64 - 1, str(2**64 - 1), {"v": 2**64 - 1}),
    (Layout("integer", 16, signed=True), bytes(15) + b"\x80", -2**127, str(-2**127),
     {"v_low": 0, "v_high": -2**63}),
    (Layout("integer", 16), b"\xff" * 16, 2**128 - 1, str(2**128 - 1),
     {"v_low": 2**64 - 1, "v_high": 2**64 - 1}),
    (Layout("integer", 1, char=True), b"'", 39, r"'\''", {"v": 39}),
    (Layout("bool", 1), b"\1", True, "true", {"v": 1}),
    (COLOR, b"\xff" * 4, "RED", "RED", {"v": "RED"}),
    (COLOR, b"\7\0\0\0", 7, "7", {"v": 7}),
    (Layout("enum", 1), b"\7", 7, "7", {"v": 7}),
    (Layout("address"), long(0xABC), "0xabc", "0xabc", {"v": 0xABC}),
    (Layout("address"), long(0), None, "NULL", {"v": 0}),
    (Layout("float", 4), struct.pack("<f", 0.1), 0.10000000149011612, "0.1",
     {"v": 0.10000000149011612}),
    (DOUBLE, struct.pack("<d", 3), 3.0, "3.0", {"v": 3.0}),
    (DOUBLE, struct.pack("<d", 0.1 + 0.2), 0.1 + 0.2, "0.30000000000000004", {"v": 0.1 + 0.2}),
    (DOUBLE, struct.pack("<d", -1e999), "-Infinity", "-INFINITY", {"v": -1e999}),
    (Layout("extended", 16), struct.pack("<dQH", -1.5, 3 << 62, 0xBFFF), -1.5, "-1.5",
     {"v": -1.5, "v_significand": 3 << 62, "v_exponent": 0xBFFF}),
    (Layout("extended", 16), struct.pack("<dQH", 0, 3 << 62, 0x7FFF), "NaN", "NAN",
     {"v": 0.0, "v_significand": 3 << 62, "v_exponent": 0x7FFF}),
    (Layout("chars", count=4), b"ab\0c", "ab", '"ab"', {"v": "ab"}),
    (Layout("struct"), b"", {}, "{}", {"v": {}}),
    (Layout("array", count=2, element=BYTE, cut=True), b"\1\2", [1, 2], "{1, 2, ...}",
     {"v": [1, 2]}),
    (STRING, string("żółw\n"), "żółw\n", r'"żółw\n"', ok(v="żółw\n")),
    (STRING, string("", NULL), None, "NULL", {"v_state": "null", "v": ""}),
    (STRING, string("ab", CUT), "ab", '"ab"...', {"v_state": "cut", "v": "ab"}),
    (Layout("text", count=9), counted(OK, 3) + b"a\0b", "a\0b", r'"a\x00b"', ok(v_length=3, v="a")),
    (STRINGS, counted(OK, 1) + string("s"), ["s"], '{"s"}',
     ok(v_length=1, v=[{"value_state": "ok", "value": "s"}])),
    (STRINGS, counted(UNREADABLE, 0), "<unreadable>", "<unreadable>",
     {"v_state": "unreadable", "v_length": 0, "v": []}),
    (POINTER, OK + long(16) + b"\5" + string("p"), {"x": 5, "name": "p"}, '&{x=5, name="p"}',
     ok(v_address=16, v={"x": 5, "name_state": "ok", "name": "p"})),
    (POINTER, NULL + long(0), None, "NULL", {"v_state": "null", "v_address": 0, "v": {}}),
    (Layout("array", count=2, element=OPTIONAL), OK + b"\3" + NULL, [3, None], "{3, nullopt}",
     {"v": [{"value_state": "ok", "value": 3}, {"value_state": "null", "value": {}}]}),
    (VARIANT, OK + b"\0\5", 5, "5", held("_int", 5)),
    (VARIANT, OK + b"\1", None, "none", held("_none_2", {})),
    (VARIANT, OK + b"\2", "Done", "Done", held("_Done", {})),
    (VARIANT, OK + b"\3\5", {"Err": 5}, "Err(5)", held("_Err", 5)),
    (VARIANT, OK + b"\4\5\6", {"Two": [5, 6]}, "Two(5, 6)", held("_Two", {"a": 5, "b": 6})),
    (VARIANT, OK + b"\5\5\6", {"At": {"a": 5, "b": 6}}, "At{a=5, b=6}",
     held("_At", {"a": 5, "b": 6})),
    (VARIANT, OK + b"\6\5\6", {"a": 5, "b": 6}, "geo::Dot{a=5, b=6}",
     held("_geo__Dot", {"a": 5, "b": 6})),
    (VARIANT, OK + b"\7\5", 5, "5", held("_Odd", 5)),  # its layout does not fit its showing
    (VARIANT, UNREADABLE + b"\xff", "<unreadable>", "<unreadable>",
     {"v_state": "unreadable", "v_index": "_none", "v": {}}),
    (Layout("unavailable"), UNAVAILABLE, "<unavailable>", "<unavailable>", {"v": "unavailable"}),
    (Layout("procname"), string("app"), "app", '"app"', ok(v="app")),
]


def test_every_layout(work: Workspace) -> None:
    made = MadeTrace()
    thread = made.thread()
    for index, (layout, stored, *_) in enumerate(VALUES):
        made.declare(f"f{index}", [Field("v", layout)], kind="probe")
        thread.event(f"f{index}", payload=stored)
    work.graft("repair", made.write(work / "trace"))

    shown = [event["args"]["v"] for event in work.show()]
    assert list(map(repr, shown)) == [repr(row[2]) for row in VALUES]
    lines = work.graft("show", "trace").stdout.splitlines()
    assert [line[line.index("(v=") + 3:line.rindex(")")] for line in lines] == [
        row[3] for row in VALUES]
    assert [event.fields for event in work.ctf_events()] == [row[4] for row in VALUES]


def test_marks_contexts_and_backtraces(work: Workspace) -> None:
    made = MadeTrace()
    made.declare("f", [Field("text", STRING), Field("n", LONG, guessed=True),
                       Field("wild", LONG, checked=True), Field("tame", STRING, checked=True),
                       Field("rax", Layout("address"), "context"),
                       Field("backtrace", Layout("backtrace", count=4), "context")])
    made.records.append("code 100 0x10 =main =app.c 7")
    made.thread().enter("f", 64, string("aż".encode()[:-1], CUT) + long(1) + UNREADABLE + OK
                        + string("t") + long(0) + counted(OK, 2) + long(0x10) + long(0x20))
    work.graft("repair", made.write(work / "trace"))

    event, = work.show()
    assert event["args"] == {"text": "a", "n": 1, "wild": "<unreadable>", "tame": "t"}
    assert (event["truncated"], event["guessed"]) == (["text"], ["n"])
    assert event["context"] == {"rax": "0x0", "backtrace": [
        {"function": "main", "address": "0x10", "file": "app.c", "line": 7},
        {"function": None, "address": "0x20", "file": None, "line": None}]}
    text = work.graft("show", "trace").stdout
    assert 'f(text="a"..., n=1?, wild=<unreadable>, tame="t")' in text
    assert "main at app.c:7" in text
    assert "backtrace = [ [0] = 0x10, [1] = 0x20 ]" in work.run("babeltrace2", "trace").stdout


def test_field_names_that_ctf_would_refuse(work: Workspace) -> None:
    names = ["s", "s_state", "_s", "Bool", "Complex", "int", "a.b", "a->b", "a_b", "9", "ż", "_"]
    made = MadeTrace()
    made.declare("f", [Field(name, STRING) for name in names])
    made.thread().enter("f", 64, b"".join(map(string, names)))
    work.graft("repair", made.write(work / "trace"))

    assert work.show()[0]["args"] == {name: name for name in names}
    fields = work.ctf_events()[0].fields
    assert [value for value in fields.values() if value != "ok"] == names
    assert (fields["s"], fields["s_state"], fields["int"]) == ("s", "s_state", "int")


HOSTILE = b'=1+1;\x1b[2J\x07\xc2\x9b\xff\xe2\x80\xae"\\\n]]></text><script>&\r,'
HOSTILE_TEXT = HOSTILE.decode(errors="replace")


def test_hostile_text_stays_text(work: Workspace) -> None:
    made = MadeTrace()
    made.declare(HOSTILE, [Field("s", STRING),
                           Field(HOSTILE, Layout("enum", 1, parts=((HOSTILE, 0),)))])
    made.head[-1] += " =%1b%3cb%3e"
    made.records.append("skipped =%1b[0m - =%ff%07")
    made.thread().leaf(HOSTILE, arguments=string(HOSTILE) + b"\0")
    work.graft("repair", made.write(work / "trace"))

    def output(*command: str) -> str:
        text = work.graft(*command, "trace").stdout
        assert text.replace("\n", "").isprintable(), command
        return text

    assert len(output("show").splitlines()) == 1
    output("report", "--tree", "--by", "s", "--slowest", "1", "--histogram")
    entry = json.loads(output("show", "--json").splitlines()[0])
    assert entry["function"] == entry["args"]["s"] == HOSTILE_TEXT
    assert json.loads(output("report", "--json"))["functions"][0]["function"] == HOSTILE_TEXT
    assert json.loads(output("export", "--format=chrome"))["traceEvents"][0]["name"] == HOSTILE_TEXT

    row, = csv.DictReader(output("report", "--csv", "--by", "s").splitlines())
    assert row["function"].startswith("'=1+1") and row["value"].startswith("'=1+1")
    folded = output("export", "--format=folded")
    assert folded.count("\n") == 1 and ";" not in folded
    picture = ElementTree.fromstring(output("export", "--format=flamegraph"))
    assert len(picture.findall(".//{*}script")) == 1
    assert "<script>" in picture.findall(".//{*}title")[1].text
    assert work.ctf_events()[0].name.endswith('"\\?]]></text><script>&?,_entry')
