"""What graft says and does when LTTng fails it, or is spoken to in lttng's words."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.lttng import Lttng, background_grafts, build_app, numbers


def wrap_lttng(work: Workspace, line: str) -> dict[str, str]:
    """The environment in which `lttng` is a script that runs `line` first."""
    work.write("bin/lttng", f'#!/bin/sh\n{line}\nexec {shutil.which("lttng")} "$@"\n').chmod(0o755)
    return {"PATH": f"{work / 'bin'}:{work.env['PATH']}"}


def installed_library(work: Workspace) -> Path:
    listing = work.run("ldd", shutil.which("lttng")).stdout
    return Path(re.search(r"liblttng-ctl\S+ => (\S+)", listing)[1])


def use_failing_library(work: Workspace) -> None:
    """See programs/lttng/failing_ctl.c."""
    real = installed_library(work)
    work.compile("lttng/failing_ctl.c", "-shared", "-fPIC", f'-DREAL="{real}"',
                 "-Wl,--no-as-needed", real, output="liblttng-ctl.so.77")
    work.env |= wrap_lttng(work, "# needs liblttng-ctl.so.77")
    work.env |= {"LD_LIBRARY_PATH": str(work.folder), "FAILING": str(work.folder)}


def enable(lttng: Lttng, app: Path) -> None:
    lttng.create()
    lttng.graft("enable-event", "e", "--path", app, "--function", "do_stuff")
    lttng("start")


def check_probes_were_kept(lttng: Lttng, app: Path, cause: str) -> None:
    assert re.search(f"probes were kept.*{cause}", lttng.graft("status").stdout)
    lttng.graft("run", "--", app, 7)
    assert numbers(lttng.finish()) == [7]
    wait_for(lambda: not background_grafts(lttng.work), "the background graft's end")


@pytest.mark.parametrize("function", ["sessions", "channels", "events"])
def test_a_failed_query_through_another_releases_library(lttng: Lttng, function: str) -> None:
    work = lttng.work
    use_failing_library(work)
    app = build_app(work)
    enable(lttng, app)

    work.run("touch", failures := work / f"lttng_list_{function}")
    assert "cannot ask LTTng's session daemon: Fatal" in lttng.graft("status", status=1).stderr
    wait_for(lambda: failures.stat().st_size > 6, "the background graft's questions")
    failures.unlink()
    check_probes_were_kept(lttng, app, "Fatal")


def test_a_daemon_that_is_out_of_reach(lttng: Lttng) -> None:
    socket = lttng.work / ".lttng" / "client-lttng-sessiond"
    lttng.create()
    socket.rename(lttng.work / "away")
    assert f"process {lttng.daemon.pid}, but cannot be reached" in lttng.graft(
        "status", status=1).stderr
    lttng.daemon.kill()
    assert "no session named 'test'" in lttng.graft("status", "-s", "test", status=1).stderr


def test_a_library_that_does_not_load(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create()
    work.write(installed_library(work).name, "")
    env = {"LD_LIBRARY_PATH": str(work.folder)}
    assert "cannot load liblttng-ctl" in lttng.graft("status", env=env, status=1).stderr
    assert "cannot load liblttng-ctl" in lttng.graft("record", "--lttng=test", "--", "true",
                                                     env=env, status=125).stderr


@pytest.mark.parametrize("line, message", [
    ("echo; echo no luck; exit 3", "lttng snapshot: no luck"),
    ("echo first; echo Error: second >&2; exit 1", "lttng snapshot: first\nError: second\n"),
    ("kill -KILL $$", "lttng snapshot has failed, and gave")])
def test_a_command_that_fails_has_not_timed_out(lttng: Lttng, line: str, message: str) -> None:
    lttng.create("--snapshot")
    assert message in lttng.graft("snapshot", env=wrap_lttng(lttng.work, line), status=1).stderr


def test_a_command_is_judged_by_its_status(lttng: Lttng) -> None:
    lttng.create()
    result = lttng.graft("track", "--vpid", 77, env=wrap_lttng(lttng.work, "echo Error: none"))
    assert "lttng track: Error: none\n" in result.stderr
    assert re.search(r"Virtual process IDs: +77", lttng("list", "test").stdout, re.I)


def test_only_the_users_words_go_to_the_command(lttng: Lttng) -> None:
    work = lttng.work
    app = build_app(work)
    lttng.create()
    work.env |= wrap_lttng(work, f'echo "$@" >> {work / "calls"}')
    work.record("--lttng", "-f", "do_stuff", "--", app, 1, trace="first")
    work.graft("record", "--lttng", "-f", "do_stuff", "--", app, 2)
    lttng.graft("enable-event", "e", "--path", app, "--function", "do_stuff")
    lttng.graft("disable-event", "e")
    lttng.graft("untrack", "--vpid", "--all")
    assert (work / "calls").read_text() == "untrack --vpid --all -u -s test\n"


def test_a_daemon_that_does_not_start(user_work: Workspace) -> None:
    daemon = user_work.write("daemon", "#!/bin/sh\necho no luck; exit 1\n")
    daemon.chmod(0o755)
    with contextlib.closing(Lttng(user_work, start=False)):
        result = user_work.record("--lttng", "--", "true", status=125,
                                  env={"LTTNG_SESSIOND_PATH": str(daemon)})
    assert "--daemonize: no luck" in result.stderr and not (user_work / "trace").exists()


@pytest.mark.parametrize("fault, status, message", [
    ("lttng_start_tracing", 125, r"lttng start \S+: Fatal"),
    ("lttng_stop_tracing_no_wait", 0, r"lttng stop \S+: Fatal"),
    ("lttng_list_domains", 0, "cannot tell whether LTTng has lost events: Fatal"),
    ("pending", 0, r"lttng stop \S+: Connection timed out; a thread may have been killed")])
def test_a_failed_request_leaves_no_session(lttng: Lttng, fault: str, status: int,
                                            message: str) -> None:
    work = lttng.work
    use_failing_library(work)
    work.run("touch", fault)
    said = work.record("--lttng", "-f", "do_stuff", "--", build_app(work), 1, status=status).stderr
    assert re.search(message, said)
    assert ("killed" in said) == ("timed out" in said) == (fault == "pending")
    wait_for(lambda: "no available recording session" in lttng("list").stdout, "the session's end")


def test_a_request_that_hangs_times_out(lttng: Lttng) -> None:
    work = lttng.work
    use_failing_library(work)
    lttng.create()
    lttng("enable-event", "-u", "graft:*")
    work.run("touch", "lttng_stop_tracing_no_wait.hangs")
    said = work.graft("record", "--lttng", "-f", "libc.so.6:chdir", "--", "sh", "-c", "exit 3",
                      status=3).stderr
    assert "lttng stop test: LTTng's session daemon does not answer" in said
    assert "killed" not in said


def test_lttngs_short_options_are_not_mistaken(lttng: Lttng) -> None:
    work = lttng.work
    event = ("enable-event", "e", "-u", "--path", build_app(work), "--function", "do_stuff")
    lttng.create()
    for text in ("number == 2", "number>2", "number<2", "!number", "number & 4", "(a && b)",
                 'label == "te*"', "$ctx.vtid != 1", "$app.some:thing == 1", "number * 2 < 9"):
        assert "write --filter" in lttng.graft(*event, "-f", text, status=2).stderr
    work.write("script", "lttng enable-event e -u --function do_stuff -f 'number == 2'")
    assert "write --filter" in lttng.graft("enable-event", "--script", "script", status=2).stderr
    for words in (["-a"], ["-p"], ["-p", "-c", "channel0"], ["-l"], ["-j"], ["-k"]):
        lttng.graft(*event, *words, status=2)
    assert "cannot name an event" in lttng.graft("enable-event", "e*", *event[2:], "-x", "e1",
                                                 status=2).stderr
    assert "graft:" not in lttng("list", "test").stdout

    for index, pattern in enumerate(["bar", "*stuff", "do*stuff", "operator==", "*operator<*x",
                                     "*<*int*>*sort", "Box<int>::put(int&&)", "lib-a.so:b"]):
        lttng.graft("enable-event", f"e{index}", "--processname", "absent", "-f", pattern)
