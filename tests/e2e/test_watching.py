"""--processname and --path find processes now and later, and leave all others alone."""

import os
import pwd
import re
import signal
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.live import (Servant, Session, build_plugins, build_unique, entries, event_names,
                          is_untouched)
from harness.marks import code_marks

pytestmark = pytest.mark.threads


def choose(option: str, program: Path) -> tuple:
    return option, program.name if option == "--processname" else f"./{program.name}"


@pytest.mark.parametrize("option", ["--processname", "--path"])
def test_present_and_later_processes(each_work: Workspace, option: str) -> None:
    program, other = build_unique(each_work), build_unique(each_work)
    present, stranger = Servant(each_work, program), Servant(each_work, other)
    turncoat = Servant(each_work, other, program)
    session = Session(each_work, "-f", "alpha", *choose(option, program))
    present.do("w")
    later = Servant(each_work, program)
    turncoat.process.send("x")
    for app in later, turncoat:
        session.await_process(app.pid)
        app.do("w")
    stranger.do("w")
    summary = session.end().stderr
    apps = present, later, turncoat
    assert entries(each_work, "pid") == {app.pid: 1 for app in apps}
    for app in apps:
        assert re.search(
            rf"reached {program.name} \(process {app.pid}\) [\d.]+ m?s after its start", summary)
        assert code_marks(app.pid) == []
    assert is_untouched(stranger.pid)


def test_trace_is_ready_with_no_process_yet(user_work: Workspace) -> None:
    program = build_unique(user_work)
    graft = user_work.start_graft("trace", "-f", "alpha", "--processname", program.name)
    app = Servant(user_work, program)
    wait_for(lambda: app.do("w") or "alpha(n=" in graft.stderr)
    graft.interrupt()
    idle = user_work.graft("trace", "--processname", "absent" + program.name, "--duration", "1ms")
    assert "no matching process" in idle.stderr


def test_top_follows_a_name(user_work: Workspace) -> None:
    program = build_unique(user_work)
    app = Servant(user_work, program)
    graft = user_work.start_graft("top", "-f", "alpha", "--processname", program.name)
    app.do("ww")
    assert re.search(r"\b2\b.*alpha|alpha.*\b2\b", graft.interrupt().stdout)


def test_long_names_are_told_apart(user_work: Workspace) -> None:
    program = build_unique(user_work, prefix="longer")
    names = [program.name, program.name[:15], program.name + "x"]
    for name in names[1:]:
        os.link(program, user_work / name)
    apps = [Servant(user_work, user_work / name) for name in names]
    for name, chosen in zip(names, apps):
        session = Session(user_work, "-f", "alpha", "--processname", name)
        for app in apps:
            app.do("w")
        session.end()
        assert entries(user_work, "pid") == {chosen.pid: 1}


def test_path_is_the_file_by_any_name_and_rebuilt(user_work: Workspace) -> None:
    program = build_unique(user_work)
    (user_work / "alias").symlink_to(program)
    namesake = user_work.write(f"other/{program.name}", program.read_bytes())
    namesake.chmod(0o755)
    by_alias, stranger = Servant(user_work, user_work / "alias"), Servant(user_work, namesake)
    session = Session(user_work, "-f", "alpha", "--path", program)
    build_unique(user_work).rename(program)
    rebuilt = Servant(user_work, program)
    session.await_process(rebuilt.pid)
    for app in by_alias, stranger, rebuilt:
        app.do("w")
    session.end()
    assert entries(user_work, "pid") == {by_alias.pid: 1, rebuilt.pid: 1}
    assert is_untouched(stranger.pid)


def test_path_of_a_script(user_work: Workspace) -> None:
    interpreter = build_unique(user_work)
    script = user_work.write(f"{interpreter.name}.sh", f"#!{interpreter}\n")
    script.chmod(0o755)
    runner, reader = Servant(user_work, script), Servant(user_work, interpreter, script)
    session = Session(user_work, "-f", "alpha", "--path", script)
    runner.do("w")
    session.end()
    assert entries(user_work, "pid") == {runner.pid: 1}
    assert is_untouched(reader.pid)


def test_path_of_a_library(user_work: Workspace) -> None:
    build_plugins(user_work)
    program = build_unique(user_work)
    loader, stranger = Servant(user_work, program), Servant(user_work, program)
    session = Session(user_work, "-f", "plugged", "--path", "one.so")
    loader.do("1")
    stranger.do("2")
    session.await_process(loader.pid)
    loader.do("12")
    session.end()
    assert entries(user_work, "pid", "object").keys() == {(loader.pid, "one.so"),
                                                          (loader.pid, "two.so")}
    assert is_untouched(stranger.pid)


@pytest.mark.parametrize("cc, flags", [("gcc", ()), ("gcc", ("-static",)), ("musl-gcc", ())],
                         ids=str)
def test_processes_are_unharmed_however_early_they_are_met(user_work: Workspace, cc: str,
                                                           flags: tuple) -> None:
    program = build_unique(user_work, *flags, cc=cc)
    session = Session(user_work, "-f", "alpha", "-f", "malloc", "--path", program)
    brief = user_work.start("sh", "-ec",
                            f"for i in $(seq 100); do echo wtb | {program} >/dev/null; done")
    apps = [Servant(user_work, program) for _ in range(5)]
    for app in apps:
        session.await_process(app.pid)
        app.do("w")
    brief.wait()
    assert "cannot" not in session.end().stderr
    for app in apps:
        shown = user_work.show("--pid", app.pid)
        assert [event["return"] for event in shown
                if event.get("function") == "alpha" and "return" in event] == [77]


def test_env_and_new_only_spare_production(user_work: Workspace) -> None:
    program = build_unique(user_work)
    old = Servant(user_work, program, env={"ROLE": "debug"})
    session = Session(user_work, "-f", "alpha", "--processname", program.name,
                      "--env", "ROLE=debug", "--new-only")
    old.do("f")
    worker = int(old.process.wait_for_output(r"child (\d+)")[1])
    old.process.send("v")
    old.process.wait_for_output("borrowed")
    others = [Servant(user_work, program, env=env)
              for env in ({}, {"ROLE": "debugger"}, {"XROLE": "debug"})]
    # Several, so that graft has had every chance to make a mistake.
    for _ in range(10):
        wanted = Servant(user_work, program, env={"ROLE": "debug"})
        session.await_process(wanted.pid)
    old.process.send(" ")
    for app in old, *others, wanted:
        app.do("w")
    session.end()
    assert entries(user_work, "pid") == {wanted.pid: 1}
    assert all(is_untouched(pid) for pid in (old.pid, worker, *(app.pid for app in others)))


@pytest.mark.root
def test_root_gets_other_users_processes_only_by_uid(work: Workspace, user_work: Workspace) -> None:
    program = build_unique(user_work)
    own, users = Servant(work, program), Servant(user_work, program)
    for narrowing, chosen in ((), own), (("--uid", "nobody"),
                                         users), (("--uid", pwd.getpwnam("nobody").pw_uid), users):
        session = Session(work, "-f", "alpha", "--processname", program.name, *narrowing)
        own.do("w")
        users.do("w")
        session.end()
        assert entries(work, "pid") == {chosen.pid: 1}
    assert "another user" in user_work.record("--processname", program.name, "--uid", "0",
                                              status=2).stderr


def test_one_that_cannot_be_entered_is_reported_once(user_work: Workspace) -> None:
    program = build_unique(user_work)
    stopped = Servant(user_work, program)
    stopped.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, stopped.pid, os.WSTOPPED)
    session = Session(user_work, "-f", "alpha", "--processname", program.name)
    later = Servant(user_work, program)
    session.await_process(later.pid)
    stopped.process.send_signal(signal.SIGCONT)
    session.await_process(stopped.pid)
    stopped.do("w")
    assert session.end().stderr.count(f"process {stopped.pid} is stopped") == 1
    assert entries(user_work, "pid") == {stopped.pid: 1}


def test_an_event_waits_for_its_process_and_library(user_work: Workspace) -> None:
    build_plugins(user_work)
    program, other = build_unique(user_work), build_unique(user_work)
    session = Session(user_work)
    session("enable-event", "late", "-u", "--processname", program.name,
            "--userspace-probe=elf:one.so:plugged")
    session("enable-event", "mid", "-u", "--path", other, "--probe", "alpha")
    apps = Servant(user_work, program), Servant(user_work, other)
    for app in apps:
        session.await_process(app.pid)
        app.do("w1")
    session("disable-event", "late,mid")
    spared = Servant(user_work, program)
    session.end()
    assert event_names(user_work) == ["late", "mid"]
    assert is_untouched(spared.pid)


@pytest.mark.parametrize("words, status, message", [
    ("--new-only", 2, "narrow --processname or --path"),
    ("--processname a/b", 2, "--path"),
    ("--processname graft-absent --env ROLE", 2, "KEY=VALUE"),
    ("--path ./absent", 1, "No such file"),
    ("--path .", 2, "not a program"),
    ("--processname graft-absent -- true", 125, "not both"),
])
def test_bad_choices_are_refused(user_work: Workspace, words: str, status: int,
                                 message: str) -> None:
    assert message in user_work.record(*words.split(), status=status).stderr
    assert not (user_work / "trace").exists()
