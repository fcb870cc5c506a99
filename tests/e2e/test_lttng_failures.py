"""What graft says and does when LTTng fails it, or is spoken to in lttng's words."""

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
    real = installed_library(work)
    work.compile("lttng/failing_ctl.c", "-shared", "-fPIC", f'-DREAL="{real}"',
                 "-Wl,--no-as-needed", real, output="liblttng-ctl.so.77")
    work.env |= wrap_lttng(work, "# needs liblttng-ctl.so.77")
    work.env |= {"LD_LIBRARY_PATH": str(work.folder), "FAILING": str(work.folder)}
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


@pytest.mark.parametrize("line, message", [("echo; echo no luck; exit 3", "lttng create: no luck"),
                                           ("kill -KILL $$", "lttng create has failed, and gave")])
def test_a_command_that_fails_has_not_timed_out(lttng: Lttng, line: str, message: str) -> None:
    work = lttng.work
    assert message in work.record("--lttng", "--", "true", env=wrap_lttng(work, line),
                                  status=125).stderr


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
