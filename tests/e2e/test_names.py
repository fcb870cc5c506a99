"""Pointers, callers and flags are shown by name, and JSON loses no byte."""

import re
import shutil
from collections import Counter

import pytest

from harness import PROGRAMS, Json, Workspace

pytestmark = pytest.mark.threads

POINTERS = "names/pointers.c"
CALLERS = "names/callers.c"


def entries(events: list[Json], function: str) -> list[Json]:
    return [event for event in events
            if event["event"] == "entry" and event["function"] == function]


def check_seen(events: list[Json], count: int) -> None:
    seen = entries(events, "see")
    assert len(seen) == count
    assert [event.get("text", {}).get("pointer", "") for event in seen] == [
        event["args"]["want"] for event in seen]


def build_plugins(work: Workspace) -> None:
    for name in ("red", "tan"):
        work.run("gcc", "-shared", "-fPIC", "-fno-builtin", "-o", f"{name}.so",
                 work.write(f"{name}.c", f"long {name}[4] = {{1}};"))


def test_pointers_have_their_symbols(user_work: Workspace) -> None:
    program = user_work.compile(POINTERS)
    user_work.record("-f", "see", "-f", "flat", "-f", "follow", "-f", "submit", "--", program,
                     "plain")
    program.unlink()
    events = user_work.show()
    check_seen(events, 10)
    assert re.fullmatch("0x[0-9a-f]+", entries(events, "see")[0]["args"]["pointer"])
    assert {event["args"]["number"]: event["text"] for event in entries(events, "flat")
            if "text" in event} == {900: {"first": "&hits"}, 950: {"done": "on_done"}}
    [follow] = entries(events, "follow")
    assert follow["args"] == {"point": {"x": 1, "y": 2}, "fixed": {"x": 3, "y": 4}, "count": 3}
    assert follow["text"] == {"point": "&origin", "count": "&hits"}
    assert [event["text"] for event in events[-2:]] == [
        {"job.hooks[1]": "on_done", "job.data": "&table+8"}, {"return": "&table+8"}]

    text = user_work.graft("show", "trace").stdout
    assert 'see(want="&table+16", pointer=&table+16)' in text
    assert "follow(point=&origin{x=1, y=2}, fixed=&{x=3, y=4}, count=&hits{3})" in text
    assert 'submit(job=&{name="job", hooks={NULL, on_done}, data=&table+8}) = &table+8' in text
    user_work.graft("export", "--format", "perfetto", "-o", "timeline", "trace")
    assert b"&hits" in (user_work / "timeline").read_bytes().replace(b"&hits{", b"")
    # Of the four followed pointers, only `point` stands for an object.
    catalog = (user_work / "trace/.graft").read_text()
    assert sorted(len(line.split()) for line in catalog.splitlines()
                  if line.startswith("layout pointer")) == [8, 8, 8, 9]
    user_work.check_babeltrace_reads()

    # A trace from a machine that started a day later has its times shifted.
    shutil.copytree(user_work / "trace", user_work / "later")
    user_work.write("later/.graft", re.sub(
        "(?m)^clock (.*)", lambda clock: f"clock {int(clock[1], 0) + 86400 * 10**9}", catalog))
    check_seen(user_work.json_lines("show", "--json", "trace", "later"), 20)


@pytest.mark.parametrize("options", [(), ("--on-full", "overwrite")], ids=str)
def test_names_follow_fork_dlclose_and_exec(user_work: Workspace, options: tuple) -> None:
    build_plugins(user_work)
    result = user_work.record("-f", "see", *options, "--", user_work.compile(POINTERS), "plugins")
    assert result.stdout == "same address\n"
    check_seen(user_work.show(), 11)


def test_counts_have_no_name_that_is_in_doubt(user_work: Workspace) -> None:
    build_plugins(user_work)
    table = user_work.graft("stat", "-f", "see", "--by", "want", "--by", "pointer", "--",
                            user_work.compile(POINTERS), "plugins").stderr
    rows = re.findall(r"want=(\S*?),? +pointer=(\S+)", table)
    assert {("&table", "&table"), ("on_done", "on_done"), ("&tan", "&tan")} <= set(rows)
    assert all(shown == want or shown.startswith("0x") for want, shown in rows)

    user_work.record("-f", "see", "--", user_work / "pointers", "plugins")
    calls = {row["text"]["pointer"]: row["calls"]
             for row in user_work.report("--by", "pointer")["groups"] if "text" in row}
    assert (calls["&red"], calls["&tan"]) == (3, 3)


def test_live_names_in_many_processes(user_work: Workspace) -> None:
    program = user_work.compile(POINTERS, "-no-pie")
    check_seen(user_work.json_lines("trace", "--json", "-o", "-", "-f", "see", "--", program,
                                    "children", "700"), 700)


def test_flags_and_bytes(user_work: Workspace) -> None:
    user_work.record("-f", "choose", "-f", "others", "-f", "send", "--",
                     user_work.compile("names/forms.cpp"))
    events = user_work.show()
    assert [(event["args"]["mode"], event.get("text")) for event in entries(events, "choose")] == [
        (5, {"mode": "READ|APPEND"}), ("BOTH", None), (0, None), (64, None),
        (90, {"mode": "WRITE|SYNC|0x48"})]
    assert events[1]["text"] == {"return": "READ|APPEND"}
    binary, plain = entries(events, "send")
    assert binary["text"] == {"request.mode": "WRITE|APPEND"}
    assert binary["bytes"] == {"request.path": "fe80", "request.parts[1]": "00ff", "text": "61c0"}
    assert events[-3]["bytes"] == {"return": "61c0"}
    assert "bytes" not in plain and "text" not in plain

    text = user_work.graft("show", "trace").stdout
    assert "choose(mode=READ|APPEND) = READ|APPEND" in text
    assert "others(wide=LOW|HIGH, color=3, step=5, done=app::on_done)" in text


def test_callers(user_work: Workspace) -> None:
    program = user_work.compile(CALLERS)
    wanted = Counter({"direct": 100, "outer": 200, "untraced": 100, "main": 100})

    def record(*options: str) -> list[Json]:
        user_work.record("--force", "--context", "caller", *options, "--", program)
        return user_work.show()

    events = record("-f", "leaf", "-f", "jumps*")
    leaves = entries(events, "leaf")
    assert Counter(event["args"]["want"] for event in leaves) == wanted
    assert all(event["context"] == {"caller": event["args"]["want"]} for event in leaves)
    assert not any("truncated" in event or "context" in event and event["event"] == "return"
                   for event in events)
    assert re.search(r'leaf\(want="direct"\).* \[caller=direct\]',
                     user_work.graft("show", "trace").stdout)
    user_work.check_babeltrace_reads()

    # An entry that may be taken back has its backtrace written as a repeat of an earlier one.
    leaves = entries(record("--context", "backtrace", "--depth", "5", "-f", "leaf"), "leaf")
    assert Counter(event["context"]["caller"] for event in leaves) == wanted
    assert all(event["context"]["caller"] == event["context"]["backtrace"][1]["function"]
               for event in leaves)

    # In the body of leaf() and at its start, the return address is that of the thunk at times.
    lines = (PROGRAMS / CALLERS).read_text().split("\n")
    body = next(number for number, line in enumerate(lines, 1) if line.endswith("in the body"))
    events = record("-f", "jumps_through", "--probe", f"callers.c:{body}")
    assert Counter(event["context"]["caller"] for event in events
                   if event["event"] == "probe") == wanted
    events = record("-f", "jumps_through", "--probe", "leaf")
    assert Counter(event["context"]["caller"] for event in events
                   if event["event"] == "probe") == wanted

    assert "can't record callers" in user_work.graft(
        "shim", "--library", "libc.so.6", "-o", "shim.so", "-f", "puts", "--context", "caller",
        status=2).stderr
