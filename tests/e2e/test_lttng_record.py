"""graft record --lttng, against a real session daemon."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import Workspace, wait_for
from harness.lttng import Lttng, build_app, numbers, payload


def test_creates_and_finishes_a_session_and_its_daemon(user_work: Workspace) -> None:
    with contextlib.closing(Lttng(user_work, start=False)) as lttng:
        app = build_app(user_work)
        result = user_work.graft("record", "--lttng", "-f", "do_stuff", "--", app, 4)
        assert "did 4: 9" in result.stdout
        assert "no available recording session" in lttng("list").stdout
        events = user_work.json_lines("show", "--json")
    assert [(event["event"], event.get("args"), event.get("return")) for event in events] == [
        ("entry", {"number": 4, "label": "text"}, None), ("return", None, 9)]


def test_another_current_session_stays_current(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create(trace="other")
    app = build_app(work)
    work.record("--lttng", "-f", "do_stuff", "--", app, 1)
    assert "Recording session test:" in lttng("status").stdout
    assert "--force" in work.record("--lttng", "--", app, 2, status=125).stderr
    work.record("--lttng", "--force", "-f", "do_stuff", "--", app, 3)
    assert numbers(work.ctf_events()) == [3]


def test_a_new_session_and_its_channel(lttng: Lttng) -> None:
    work = lttng.work
    graft = work.start_graft("record", "--lttng=new", "--channel", "calls", "-o", "trace",
                             "-f", "do_stuff", "--", build_app(work))
    pid = int(graft.wait_for_output(r"^ready (\d+)")[1])
    status = lttng("status").stdout  # there was no current session
    size = (4 if os.sysconf("SC_NPROCESSORS_CONF") <= 8 else 1) << 20
    for pattern in ("session new: .active", "- calls: .enabled", "per-user", "mode: +discard",
                    f"Sub-buffer size: +{size} ", "Sub-buffer count: +8\n", r"graft:\* .*enabled"):
        assert re.search(pattern, status), pattern
    graft.send("1\n")
    assert "LTTng:" not in graft.wait().stderr
    assert [(e.context["vpid"], e.context["vtid"]) for e in work.ctf_events()] == [(pid, pid)] * 2
    assert not (work / ".lttngrc").exists()


@pytest.mark.parametrize("is_users", [False, True])
def test_undoes_only_what_it_did(lttng: Lttng, is_users: bool) -> None:
    lttng.create()
    if is_users:
        lttng("enable-event", "-u", "graft:*")
        lttng("start")
    lttng.graft("record", "--lttng", "--channel", "channel0", "-f", "do_stuff", "--",
                build_app(lttng.work), 1)
    status = lttng("status").stdout
    assert ("[active]" if is_users else "[inactive]") in status
    assert re.search(r"graft:\* .*\[(\w+)]", status)[1] == ("enabled" if is_users else "disabled")
    assert numbers(lttng.finish()) == [1]


def test_tells_of_the_events_that_lttng_discards(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create()
    lttng("enable-channel", "-u", "--subbuf-size=4k", "--num-subbuf=2", "small")
    graft = work.start_graft("record", "--lttng", "-f", "do_stuff", "--", build_app(work))
    graft.wait_for_output("^ready")
    consumer, = (int(pid) for path in Path(f"/proc/{lttng.daemon.pid}/task").glob("*/children")
                 for pid in path.read_text().split()
                 if Path(f"/proc/{pid}/comm").read_text() == "lttng-consumerd\n")
    os.kill(consumer, signal.SIGSTOP)
    try:
        graft.send("1\n" * 5000 + "2\n")
        graft.wait_for_output("^did 2")
    finally:
        os.kill(consumer, signal.SIGCONT)
    said = graft.wait().stderr
    discarded = int(re.search(r"graft: LTTng: (\d+) events were discarded", said)[1])
    assert f"Discarded events: {discarded}\n" in lttng("list", "test").stdout


def test_lttngs_filters_contexts_and_listing(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create()
    graft = work.start_graft("record", "--lttng=test", "-f", "do_stuff", "--", build_app(work))
    pid = int(graft.wait_for_output(r"^ready (\d+)")[1])
    listing = lttng("list", "-u", "--fields").stdout
    assert "graft:do_stuff_entry" in listing and "field: label (string)" in listing

    lttng.create(name="second", trace="second")
    lttng("enable-event", "-u", "graft:do_stuff_entry", "--filter",
          f'$ctx.vtid == {pid} && number != 2 && label == "te*"')
    lttng("add-context", "-u", "-t", "vtid", "-t", "procname")
    lttng("start")
    graft.send("1\n2\n-3\n4\n")
    graft.wait()
    events = lttng.finish("second")
    assert numbers(events) == [1, 4]
    assert {(e.context["vtid"], e.context["procname"]) for e in events} == {(pid, "app")}
    assert numbers(work.ctf_events()) == [1, 2, -3, 4]


def test_lttngs_tracking_trigger_and_snapshot(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create("--snapshot")
    app = build_app(work)
    tracked, other = work.start(app), work.start(app)
    for process in tracked, other:
        process.wait_for_output("^ready")
    lttng("track", "-u", f"--vpid={tracked.pid}")
    lttng("add-trigger", "--condition=event-rule-matches", "--type=user",
          "--name=graft:do_stuff_entry", "--filter=number == 7", "--action=stop-session", "test")
    graft = work.start_graft("record", "--lttng", "-f", "do_stuff",
                             "-p", f"{tracked.pid},{other.pid}")
    other.send("5\n")
    other.wait_for_output("did 5")
    tracked.send("6\n7\n")
    wait_for(lambda: "[inactive" in lttng("list", "test").stdout, "the trigger")
    lttng("snapshot", "record")
    graft.interrupt()
    assert numbers(work.ctf_events())[0] == 6 and 5 not in numbers(work.ctf_events())
    assert work.calls("do_stuff") == len(numbers(work.ctf_events()))


def test_overlapping_snapshots_count_once(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create("--snapshot")
    graft = work.start_graft("record", "--lttng", "-f", "do_stuff", "--context", "backtrace",
                             "--context", "caller", "--context", "vtid", "--", build_app(work))
    for number in 1, 2:
        graft.send(f"{number}\n")
        graft.wait_for_output(f"^did {number}")
        lttng("snapshot", "record")
    assert "no names" in graft.wait().stderr
    shown = work.graft("show", *work.folder.glob("trace/snapshot-*"))
    assert shown.stdout.count("do_stuff(") == shown.stdout.count("vtid=") == 2
    assert "no names" in shown.stderr and shown.stdout.count("caller=0x") == 2
    assert work.calls("do_stuff") == 2 and work.report()["overhead"] is None
    assert "overhead" not in work.graft("report", "trace").stdout


def test_calls_are_not_paired_across_a_stop(lttng: Lttng) -> None:
    work = lttng.work
    lttng.create()
    graft = work.start_graft("record", "--lttng", "-f", "main", "-f", "libc.so.6:fgets",
                             "--args", "none", "--", build_app(work))
    pid = int(graft.wait_for_output(r"^ready (\d+)")[1])

    def await_input() -> None:
        wait_for(lambda: ") S " in Path(f"/proc/{pid}/stat").read_text(), "the next fgets")

    await_input()
    lttng("stop")
    graft.send("1\n")
    graft.wait_for_output("^did 1")
    await_input()
    lttng("start")
    graft.wait()
    lines = work.graft("show", "trace").stdout.splitlines()
    assert [line.partition("/* ")[2] for line in lines] == [
        "", "its end may be lost */", "entry not seen */", "main */"]
    assert ["s [" in line or "s  [" in line for line in lines] == [False, False, False, True]


def test_beside_the_programs_own_tracepoints(lttng: Lttng) -> None:
    work = lttng.work
    program = work.compile("lttng/tracef.c", "-llttng-ust")
    lttng.create()
    lttng("enable-event", "-u", "lttng_ust_tracef:*")
    work.graft("record", "--lttng", "-f", "work", "--", program)
    assert [(event.name, payload(event)) for event in lttng.finish()] == [
        ("graft:work_entry", {"x": 6}),
        ("lttng_ust_tracef:event", {"_msg_length": 8, "msg": "inside 6"}),
        ("graft:work_return", {"retval": 7})]
    probe = work.show()[1]
    assert (probe["name"], probe["args"]["msg"]) == ("lttng_ust_tracef:event", "inside 6")


def test_own_calls_are_not_counted(lttng: Lttng) -> None:
    work = lttng.work
    functions = ["malloc", "free", "memcpy", "strlen", "clock_gettime", "close",
                 "pthread_mutex_lock", "pthread_mutex_unlock"]
    options = [word for name in functions for word in ("-f", f"libc.so.6:{name}")]
    command = ("--args", "none", *options, "--", "sh", "-c", f"{build_app(work)} 1 -2; true")
    work.record(*command, trace="plain")
    work.record("--lttng", *command)
    assert work.calls("malloc") > 0
    for name in "malloc", "clock_gettime", "close":
        assert work.calls(name) == work.calls(name, trace="plain"), name


def test_a_child_has_its_own_ids(lttng: Lttng) -> None:
    work = lttng.work
    work.record("--lttng", "-f", "libc.so.6:getppid", "-f", "libc.so.6:chdir", "--",
                "sh", "-c", "(cd /); env -i sh -c 'cd /'; cd /")
    events = [event for event in work.ctf_events() if event.name == "graft:chdir_entry"]
    assert len({event.context["vpid"] for event in events}) == 3
    assert all(event.context["vpid"] == event.fields["graft_vpid"] for event in events)


def test_attaching_to_a_program_that_lives_in_malloc(lttng: Lttng) -> None:
    work = lttng.work
    program = work.start(work.compile("lttng/busy_malloc.c"))
    program.wait_for_output("^ready")
    for request in "a", "b":
        graft = work.start_graft("record", "--lttng", "-o", "trace", "--force", "-f", "churn",
                                 "--filter", "x == 5", "-p", program.pid)
        graft.wait_for_output("^graft: tracing")
        program.send(request)
        program.wait_for_output(f"^done {request}")
        graft.interrupt()
        assert work.show("--to", "1ms")[0]["args"] == {"x": 5}
    program.wait()


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "killed"])
def test_the_program_outlives_the_daemon(lttng: Lttng, fate: int) -> None:
    work = lttng.work
    app = build_app(work)
    lttng.create()
    graft = work.start_graft("record", "--lttng", "-f", "do_stuff", "--",
                             "sh", "-c", f"read line; {app} 1 2 && echo fine")
    lttng.daemon.send_signal(fate)
    graft.send("\n")
    graft.wait_for_output("^fine")
    lttng.daemon.send_signal(signal.SIGCONT)
    assert "did 2: 5" in graft.wait().stdout


@pytest.mark.parametrize("options, remedy", [
    (["--on-full", "wait"], "lttng enable-channel"),
    (["--num-subbuf", "4"], "lttng enable-channel"),
    (["--sched"], "lttng enable-event -k"),
    (["--slower-than", "1ms"], "graft show --slower-than"),
    (["-f", "main", "--filter", "$retval < 0"], "lttng enable-event -u"),
])
def test_refuses_what_is_lttngs_job(work: Workspace, options: list[str], remedy: str) -> None:
    assert remedy in work.record("--lttng", *options, "--", "true", status=125).stderr
    assert not (work / "trace").exists()


def test_refuses_a_filter_on_the_result_by_any_name(lttng: Lttng) -> None:
    work = lttng.work
    app = build_app(work)
    for options in ["--filter", "retval < 0"], ["--field", "r=$retval", "--filter", "r < 0"]:
        result = work.record("--lttng", "-f", "do_stuff", *options, "--", app, 1, status=125)
        assert "lttng enable-event -u" in result.stderr and not result.stdout
        assert not (work / "trace").exists()


@pytest.mark.parametrize("cc, flags, reason", [("gcc", ["-static"], "statically linked"),
                                               ("musl-gcc", [], "musl")])
def test_refuses_static_and_musl(lttng: Lttng, cc: str, flags: list[str], reason: str) -> None:
    work = lttng.work
    program = work.compile("lttng/later.c", "-w", *flags, cc=cc)
    running = work.start(program)
    running.wait_for_output("^ready")
    lttng.create()
    for words, status in ((["record", "--lttng", "--", program], 125),
                          (["record", "--lttng", "-p", running.pid], 1),
                          (["enable-event", "e", "-u", "--path", program, "--function", "main"], 1),
                          (["run", "--", program], 125)):
        result = work.graft(*words, status=status)
        assert reason in result.stderr and "plain 'graft record'" in result.stderr
        assert not result.stdout


def test_reads_several_traces_at_once(lttng: Lttng) -> None:
    work = lttng.work
    app = build_app(work)
    work.record("--lttng", "-f", "do_stuff", "--", app, 1, trace="first")
    work.record("-f", "do_stuff", "--", app, 2, trace="second")
    work.record("--lttng", "-f", "do_stuff", "--", app, 3)
    events = work.show("second", "first")
    assert [event["args"]["number"] for event in events if "args" in event] == [1, 2, 3]
    rows = work.report("first", "second")["functions"]
    assert [(row["calls"], row["returns"]) for row in rows] == [(3, 3)]
    work.graft("export", "first", "trace", "--format", "chrome", "-o", "both.json")
    exported = json.loads((work / "both.json").read_text())["traceEvents"]
    assert len({event["pid"] for event in exported if event.get("name") == "do_stuff"}) == 2


def test_a_damaged_trace_is_an_error(lttng: Lttng) -> None:
    work = lttng.work
    work.record("--lttng", "-f", "do_stuff", "--", build_app(work), 1)
    metadata: Path = next(work.folder.glob("trace/**/metadata"))
    metadata.write_bytes(metadata.read_bytes()[:700])
    assert "cannot read trace" in work.graft("report", "trace", status=1).stderr


def test_graft_links_nothing_of_lttngs(work: Workspace) -> None:
    needed = work.run("ldd", work.graft_path).stdout
    assert "libc.so" in needed and "lttng" not in needed and "babeltrace" not in needed
