"""`graft record --session` is changed while it runs."""

import os
import pwd
import re
import signal
import socket
import stat
import time

import pytest

from harness import Workspace, read_discarded, wait_for
from harness.live import Servant, Session, build, build_plugins, entries, event_names, is_untouched
from harness.marks import code_marks

pytestmark = pytest.mark.threads

FLIGHT = ("--on-full", "overwrite", "--subbuf-size", "4k", "--num-subbuf", "2")
BURST = 20000


def start_servant(work: Workspace) -> Servant:
    return Servant(work, work / "app" if (work / "app").exists() else build(work, "app"))


def socket_path(work: Workspace) -> str:
    return str(next(work.folder.glob("graft-*/live")))


def test_events_come_and_go(each_work: Workspace) -> None:
    app = start_servant(each_work)
    session = Session(each_work, "-p", app.pid)
    app.do("w")
    session("enable-event", "first", "-u", "--function", "alpha")
    app.do("w")
    session("enable-event", "second", "--probe", "beta")
    status = session("status").stdout
    assert "first: --function alpha" in status and f"{app.pid} app: first, second" in status
    app.do("w")
    session("disable-event", "-u", "first")
    app.do("w")
    session("disable-event", "--all-events")
    app.do("w")
    assert "2 probes matched, 2 traced" in session.end().stderr
    assert event_names(each_work) == ["first_entry", "first_return"] * 2 + ["second"] * 2
    assert code_marks(app.pid) == []
    assert "no session named 'live'" in session("status", status=1).stderr


def test_a_command_is_changed_and_ends_the_session(user_work: Workspace) -> None:
    session = Session(user_work, "-f", "alpha", "--", build(user_work, "app"))
    session.graft.send("w")
    session.graft.wait_for_output("done 1")
    session("disable-event", "alpha")
    session("enable-event", "b", "--userspace-probe=elf:./app:beta")
    session.graft.send("w")
    session.graft.wait()
    assert event_names(user_work) == ["alpha_entry", "alpha_return", "b"]


def test_run_is_traced_from_its_start(user_work: Workspace) -> None:
    program = build(user_work, "app")
    session = Session(user_work)
    session("enable-event", "begin", "--path", program, "--probe", "main")
    session("run", "--", program, input="w")
    session.end()
    assert event_names(user_work) == ["begin"]


def test_each_event_has_its_own_processes(user_work: Workspace) -> None:
    first, second, third = (start_servant(user_work) for _ in range(3))
    session = Session(user_work)
    session("enable-event", "a", "--pid", first.pid, "--function", "alpha")
    session("enable-event", "b", "--pid", second.pid, "--function", "alpha")
    session("enable-event", "all", "--probe", "beta")
    first.do("f")
    child = int(first.process.wait_for_output(r"child (\d+)")[1])
    session("add-context", "-t", "procname")
    for app in first, second, third:
        app.do("w")
    session("enable-event", "typo", "--pid", first.pid, "--function", "alhpa")
    session("run", "--", "true")
    assert re.findall(r"no \w+ matches '(\w+)'", session.end().stderr) == ["alhpa"] * 2
    assert [(event.name, event.context["pid"]) for event in user_work.ctf_events()] == [
        ("graft:a_entry", child), ("graft:a_return", child), ("graft:all", child),
        ("graft:b_entry", second.pid), ("graft:b_return", second.pid), ("graft:all", second.pid)]
    assert is_untouched(third.pid)


def test_unchanged_probes_lose_nothing(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-f", "alpha", "--on-full", "wait", "-p", app.pid)
    app.do("s")
    for _ in range(10):
        session("enable-event", "other", "--function", "beta")
        session("disable-event", "other")
    app.do("S")
    session.end()
    calls = int(app.process.wait_for_output(r"spun (\d+)")[1])
    report = user_work.report()
    assert [(row["calls"], row["returns"]) for row in report["functions"]
            if row["function"] == "alpha"] == [(calls, calls)]
    assert report["events_lost"] == 0
    user_work.check_babeltrace_reads()


def test_namesakes_keep_their_event_names(user_work: Workspace) -> None:
    build_plugins(user_work)
    app = start_servant(user_work)
    session = Session(user_work, "-f", "plugged", "-p", app.pid)
    app.do("12")
    session("enable-event", "other", "--function", "beta")
    app.do("12")
    session.end()
    names = event_names(user_work)
    assert len(set(names)) == 4 and names[:4] == names[4:]


def test_context_and_filter(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-p", app.pid)
    session("enable-event", "a", "--filter", "n != 1", "--function", "alpha")
    session("enable-event", "b", "--probe", "beta")
    app.do("ww")
    session("add-context", "-u", "-e", "a", "-t", "long:level:setting")
    app.do("w")
    session.end()
    assert [(event.name, event.fields.get("level")) for event in user_work.ctf_events()
            if event.name != "graft:a_return"] == [
        ("graft:a_entry", None), ("graft:b", None), ("graft:b", None), ("graft:a_entry", 77),
        ("graft:b", None)]


def test_paths_are_the_clients(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-p", app.pid)
    listed = user_work.write("elsewhere/list", "alpha\n")
    session("enable-event", "a", "--functions-from", "list", cwd=listed.parent)
    listed.unlink()
    session("enable-event", "b", "--function", "../app:beta", cwd=listed.parent)
    app.do("w")
    session.end()
    assert entries(user_work, "function") == {"alpha": 1, "beta": 1}


def test_mistakes_come_back_and_change_nothing(user_work: Workspace) -> None:
    app, outsider = start_servant(user_work), start_servant(user_work)
    session = Session(user_work, "-p", app.pid)
    session("enable-event", "a", "--function", "alpha")
    for words, status, message in [
        ("enable-event a --function beta", 1, "enabled already"),
        ("enable-event b --function alpha", 1, "traces the calls of alpha already"),
        ("enable-event b", 2, "has no probe"),
        ("enable-event --function beta", 2, "one NAME"),
        ("enable-event b --function beta --filter n==", 2, "--filter"),
        ("enable-event b --function beta --filter absent==1", 2, "absent"),
        (f"enable-event b --pid {outsider.pid} --function beta --filter absent==1", 2, "absent"),
        ("enable-event b --path ./app --probe beta+1", 2, "instruction"),
        ("enable-event b --path ./absent --probe beta", 1, "No such file"),
        ("enable-event b --functions-from /dev/stdin", 2, "regular file"),
        ("enable-event b --userspace-probe=sdt:app:x", 2, "sdt:PATH:PROVIDER:NAME"),
        (f"enable-event b --pid {app.vtids[0]} --function beta", 1, "--tid"),
        ("enable-event b --function beta -c channel", 2, "only LTTng sessions"),
        ("disable-event a,b", 1, "no event named 'b'"),
        ("add-context -e b -t regs", 1, "no event named 'b'"),
        ("add-context -t nonsense", 2, "nonsense"),
        (f"track --pid {app.vtids[0]}", 1, "--tid"),
        ("track --tid 99999999", 1, "no thread"),
        ("track --tid", 2, "--all"),
    ]:
        assert message in session(*words.split(), status=status).stderr, words
    assert "alpha" in session("enable-event", "typo", "--function", "alpah").stderr
    assert session("enable-event", "other", "--probe", "alph*", "-x", "alpha").stderr == ""
    app.do("w")
    status = session("status").stdout
    assert "no function matches 'alpah'" in status and "Written: 1 call, " in status
    session.end()
    assert event_names(user_work) == ["a_entry", "a_return"]
    assert user_work.report()["skipped"] == []
    assert is_untouched(outsider.pid)


def test_threads_are_tracked(user_work: Workspace) -> None:
    app = start_servant(user_work)
    one, two = app.vtids
    session = Session(user_work, "-f", "alpha", "-p", app.pid)
    steps = [
        (f"track --tid {one}", [one]), (f"track --vtid={two}", [one, two]),
        (f"untrack --tid {one}", [two]),
        (f"untrack --vtid {two}", []), ("track --tid --all", [one, two, app.pid]),
        (f"untrack --tid {one},{app.pid}", [two]), (f"track --tid {one}", [one, two]),
        ("untrack --all --tid", []),
        ("track --all", [one, two, app.pid]),
    ]
    for words, _ in steps:
        session(*words.split())
        app.do("tw")
    session.end()
    assert [event["tid"] for event in user_work.show() if event["event"] == "entry"] == [
        tid for _, tids in steps for tid in tids]


def test_processes_are_tracked(user_work: Workspace) -> None:
    one, two = start_servant(user_work), start_servant(user_work)
    session = Session(user_work, "-f", "alpha", "-p", one.pid)
    steps = [
        (f"track --pid {two.pid}", [one, two]), (f"untrack --pid {one.pid}", [two]),
        (f"track --pid {one.pid}", [one, two]), ("untrack --pid --all", []),
        (f"track --vpid {one.pid}", [one]),
        ("track --pid --all", [one, two]), (f"track --pid {two.pid}", [two]),
    ]
    for words, _ in steps:
        session(*words.split())
        one.do("w")
        two.do("w")
    assert f"Tracked processes: pid {two.pid}\n" in session("status").stdout
    session.end()
    assert [event["pid"] for event in user_work.show() if event["event"] == "entry"] == [
        app.pid for _, apps in steps for app in apps]


def check_flight(work: Workspace, calls: int) -> list[int]:
    """Every event is either there or counted. Returns the arguments that are there."""
    events = work.show()
    lost = sum(event["count"] for event in events if event["event"] == "lost")
    assert len(work.ctf_events()) + lost == 2 * calls
    assert lost == read_discarded(work / "trace") == work.report()["events_lost"]
    numbers = [event["args"]["n"] for event in events if event["event"] == "entry"]
    assert numbers == sorted(set(numbers))
    return numbers


def test_flight_recorder_writes_on_snapshot_and_at_the_end(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-f", "alpha", *FLIGHT, "-p", app.pid)
    app.do("b")
    assert "Written: 0 calls" in session("status").stdout
    session("snapshot")
    first = check_flight(user_work, BURST)
    assert 50 < len(first) < 400 and first == list(range(BURST - len(first), BURST))
    assert session("snapshot").stdout == "Wrote 0 events\n"
    app.do("w")
    assert session("snapshot").stdout == "Wrote 2 events\n"
    app.do("Bb")
    session.end()
    numbers = check_flight(user_work, 3 * BURST + 1)
    assert {BURST, 2 * BURST, 3 * BURST} <= set(numbers) and len(numbers) < 1200


def test_snapshots_of_a_busy_thread_are_exact(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-f", "alpha", *FLIGHT, "-p", app.pid)
    app.process.send("b" * 400)
    for _ in range(30):
        session("snapshot")
    app.process.wait()
    session.graft.wait()
    assert check_flight(user_work, 400 * BURST)[-1] == 400 * BURST - 1


def test_flight_recorder_writes_when_the_target_crashes(user_work: Workspace) -> None:
    user_work.record("-f", "alpha", *FLIGHT, "--", build(user_work, "app"), input="bk",
                     status=128 + signal.SIGSEGV)
    assert check_flight(user_work, BURST)[-1] == BURST - 1


def test_flight_recorder_writes_a_crash_while_the_session_goes_on(user_work: Workspace) -> None:
    app = start_servant(user_work)
    session = Session(user_work, "-f", "alpha", *FLIGHT)
    session("track", "--pid", app.pid)
    app.process.send("bk")
    app.process.wait(-signal.SIGSEGV)
    wait_for(lambda: "Written: 0 calls" not in session("status").stdout)
    assert check_flight(user_work, BURST)[-1] == BURST - 1
    session.end()


def test_flight_recorder_counts_the_threads_that_it_forgets(user_work: Workspace) -> None:
    summary = user_work.record("-f", "alpha", *FLIGHT, "--", build(user_work, "app"),
                               input="B" * 300).stderr
    lost = user_work.report()["events_lost"]
    written = user_work.run("sh", "-c", "babeltrace2 trace 2>/dev/null | wc -l").stdout
    assert int(written) + lost == 2 * 300 * BURST
    assert f" 0 events lost, {lost} overwritten" in summary


def test_a_name_is_taken_once_and_a_stale_socket_is_replaced(user_work: Workspace) -> None:
    session = Session(user_work)
    assert "already running" in user_work.record("--session", "live", trace="second",
                                                 status=1).stderr
    assert "cannot name a session" in user_work.record("--session", "../x", trace="second",
                                                       status=2).stderr
    assert not (user_work / "second").exists()
    session.graft.kill()
    assert os.path.exists(socket_path(user_work))
    assert "no session named 'live'" in session("status", status=1).stderr
    session = Session(user_work)
    assert "Session: live" in session("status").stdout
    session.end()
    assert list(user_work.folder.glob("graft-*/live")) == []


def test_stalled_and_garbled_clients_do_not_stall_the_session(work: Workspace) -> None:
    session = Session(work)
    clients = [socket.socket(socket.AF_UNIX) for _ in range(100)]
    for number, client in enumerate(clients):
        client.connect(socket_path(work))
        client.send([b"", b"V0", b"\0\0\0", b"Wstatus\0.\0", b".\0"][number % 5])
    assert "Events: none" in session("status").stdout
    for client in clients:
        client.close()
    session.end()


@pytest.mark.root
def test_only_the_owner_and_root_are_admitted(work: Workspace, user_work: Workspace) -> None:
    session = Session(user_work)
    path = socket_path(user_work)
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    assert stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) == 0o700
    assert "Session: live" in work.graft("status", "-s", "live", env=user_work.env).stdout
    stranger = {"user": pwd.getpwnam("daemon").pw_uid, "status": 1}
    words = ("status", "-s", f"{os.stat(path).st_uid}/live")
    assert "no session" in user_work.graft(*words, **stranger).stderr
    os.chmod(os.path.dirname(path), 0o755)
    os.chmod(path, 0o666)
    assert "belongs to another user" in user_work.graft(*words, **stranger).stderr
    session.end()


def test_shell_that_keeps_starting_programs_is_changed(user_work: Workspace) -> None:
    """dash waits in vfork, where it can't be stopped, while its child waits for graft."""
    session = Session(user_work, "-f", "malloc", "--", "dash", "-c",
                      "while [ ! -e stop ]; do /bin/true; done")
    for function in ("free", "calloc", "realloc", "getenv"):
        result = session("enable-event", function, "-u", "--function", function)
        assert "cannot" not in result.stderr
    (user_work / "stop").touch()
    assert "cannot" not in session.graft.wait().stderr


@pytest.mark.root
def test_tracking_changes_while_kernel_events_flow(work: Workspace) -> None:
    app = start_servant(work)
    session = Session(work, "--sched", "--syscall", "all", "-p", app.pid)
    first, second = app.vtids
    app.do("s")
    for _ in range(5):
        session("untrack", "--tid", first)
        assert f"Tracked threads: all except tid {first}\n" in session("status").stdout
        app.do("t")
        session("track", "--tid", first)
        assert "Tracked threads: all\n" in session("status").stdout
    app.do("S")
    session("untrack", "--tid", "--all")
    session("track", "--tid", second)
    assert f"Tracked threads: tid {second}\n" in session("status").stdout
    narrowed_ns = time.monotonic_ns()
    for _ in range(4):
        app.do("t")
    session.end()
    assert {event["tid"] for event in work.show()
            if event["event"] == "syscall" and event["time_ns"] > narrowed_ns} == {second}
