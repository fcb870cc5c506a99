"""--script takes the commands of a live session from a file, as people type them."""

import pytest

from harness import Workspace
from harness.live import Servant, Session, build, build_unique, entries, event_names

pytestmark = pytest.mark.threads

SCRIPT = """\
# What to trace
graft enable-event first -u --function alpha \\
    --filter 'n == 1 || $ctx.procname == "a # b"'   # not the others

lttng enable-event "sec"ond --userspace --userspace-probe=elf:./app:beta
add-context -e second -t long:level:setting
"""

FORMS = {
    "plain": SCRIPT,
    "crlf and bom": "\ufeff" + SCRIPT.replace("\n", "\r\n"),
    "cr": SCRIPT.replace("\n", "\r"),
    "no last newline": SCRIPT.rstrip(),
    "trailing blanks": SCRIPT.replace("\n", " \t\n"),
    "odd blanks": SCRIPT.replace(" -u ", "\t-u\u00a0"),
    "channel": "lttng enable-channel -u --subbuf-size 1M big\n" + SCRIPT.replace("-u ", "-c big "),
    "double quotes": SCRIPT.replace("'n == 1 || $ctx.procname == \"a # b\"'",
                                    '"n == 1 || \\$ctx.procname == \\"a # b\\""'),
}


@pytest.mark.parametrize("form", FORMS)
def test_script_of_a_command(work: Workspace, form: str) -> None:
    work.record("--script", work.write("events", FORMS[form]), "--", build(work, "app"), input="ww")
    assert [(event.name[6:], event.fields.get("level")) for event in work.ctf_events()] == [
        ("second", 77), ("first_entry", None), ("first_return", None), ("second", 77)]


def test_script_with_trace_and_other_probes(work: Workspace) -> None:
    work.write("events", "enable-event b --function beta\n")
    shown = work.graft("trace", "-f", "alpha", "--script", "events", "--", build(work, "app"),
                       input="w").stderr
    assert "alpha(n=0) = 77" in shown and "beta(n=77)" in shown


def test_script_chooses_processes_and_threads(user_work: Workspace) -> None:
    named, found = (Servant(user_work, build_unique(user_work)) for _ in range(2))
    user_work.write("events", f"enable-event a --pid {named.pid} -f alpha\n"
                              f"enable-event b --path {found.process.command[0]} -f beta\n"
                              f"track --tid {named.vtids[0]},{found.pid}\n")
    graft = user_work.start_graft("record", "-o", "trace", "--script", "events")
    named.do("tw")
    found.do("tw")
    graft.interrupt()
    assert entries(user_work, "function", "tid") == {
        ("alpha", named.vtids[0]): 1, ("beta", found.pid): 1}


def test_script_for_a_live_session_is_all_or_nothing(user_work: Workspace) -> None:
    app = Servant(user_work, build(user_work, "app"))
    session = Session(user_work, "-p", app.pid)
    user_work.write("bad", SCRIPT + "  disable-event third\n")
    assert "bad:7:3: " in session("enable-event", "--script", "bad", status=1).stderr
    app.do("w")
    session("enable-event", "--script", "-", input=SCRIPT)
    app.do("w")
    session.end()
    assert event_names(user_work) == ["first_entry", "first_return", "second"]


@pytest.mark.parametrize("text, place, message", [
    ("# fine\nenable-evnt a\n", "2:1", "'enable-evnt' is not a command"),
    ("graft  create x\n", "1:8", "'create' is not a command"),
    ("enable-event é \\\r\n  -f alpha --wrong\r\n", "2:12", "unknown option --wrong"),
    ("\ufeffenable-event é --wrong", "1:16", "unknown option --wrong"),
    ("enable-event a -f alpha --filter 'n ==\n", "1:34", "never closed"),
    ("enable-event a -f alpha --filter 'n =='\n", "1:34", "--filter"),
    ("enable-event a -f alpha --filter \u201cn\u201d\n", "1:34", "typographic"),
    ("enable-event a -f alpha --args\n", "1:25", "needs a value"),
    ("enable-event a --sdt p:\n", "1:22", "PROVIDER:NAME"),
    ("enable-event a\n", "1:1", "has no probe"),
    ("enable-event a -f alpha\nenable-event a -f beta\n", "2:1", "enabled already"),
    ("enable-event a -f alpha\nadd-context -e a -t wrong\n", "2:21", "wrong"),
    ("enable-event a -f write\nenable-event b -f malloc --field x=absent\n", "2:34", "absent"),
    ("enable-event a -f write --filter fd\nenable-event b -f malloc \\\n --filter fd\n",
     "3:11", "'fd'"),
    ("enable-event a -f write\nadd-context -t long:x:absent\n", "2:16", "absent"),
    ("track --pid 1x\n", "1:13", "1x"),
    ("status\n", "1:1", "cannot hold"),
    ("enable-event --script events\n", "1:23", "another script"),
    ("# nothing\n", "1:1", "no command"),
    ("track \0\n", "1:7", "NUL"),
    ("track --all\n".encode("utf-16"), "1:1", "UTF-16"),
    pytest.param("\n#" + "x" * 65536, "2:1", "limit of 65536 bytes", id="long line"),
])
def test_errors_have_their_place(work: Workspace, text: str, place: str, message: str) -> None:
    work.write("events", text)
    result = work.record("--script", "events", "--", "echo", "ran", status=125)
    assert f"graft: events:{place}: " in result.stderr and message in result.stderr
    assert result.stdout == "" and not (work / "trace").exists()


@pytest.mark.parametrize("path, message", [("absent", "No such file"), ("/dev/zero", "limit")])
def test_unreadable_script(work: Workspace, path: str, message: str) -> None:
    assert message in work.record("--script", path, "--", "true", status=125).stderr
