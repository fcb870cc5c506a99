"""enable-event and its kin on LTTng sessions."""

import contextlib
import grp
import pwd
import re
import uuid
from pathlib import Path
from typing import Iterator

import pytest

from harness import Process, Workspace, wait_for
from harness.lttng import Lttng, background_grafts, build_app, first_child, numbers, payload


@pytest.fixture
def member(public_graft: Path) -> Iterator[Lttng]:
    """Root's daemon, in a mount namespace of its own; commands run as a member of the tracing
    group, in a PID namespace below the daemon's."""
    nobody = pwd.getpwnam("nobody")
    with Workspace(public_graft) as work:
        work.run("chown", nobody.pw_uid, work.folder)
        daemon = work.start("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /run && "
                            "mount -t tmpfs none /dev/shm && echo private && "
                            "exec lttng-sessiond --no-kernel")
        daemon.wait_for_output("^private")
        holder = work.start("nsenter", "-t", daemon.pid, "--mount", "unshare", "--pid", "--fork",
                            "--mount-proc", "sh", "-c", "echo inside; cat; true")
        holder.wait_for_output("^inside")
        lttng = Lttng(work, "nsenter", "-t", first_child(holder.pid), "--mount", "--pid",
                      f"--wdns={work.folder}", "setpriv", f"--reuid={nobody.pw_uid}",
                      f"--regid={nobody.pw_gid}", f"--groups={grp.getgrnam('tracing').gr_gid}",
                      start=False)
        lttng.daemon = daemon
        with contextlib.closing(lttng):
            lttng.await_daemon()
            yield lttng


def start_ready(lttng: Lttng, program: Path) -> tuple[Process, int]:
    process = lttng.work.start(*lttng.prefix, program)
    return process, int(process.wait_for_output(r"^ready (\d+)")[1])


def call(process: Process, number: int) -> None:
    process.send(f"{number}\n")
    process.wait_for_output(f"^did {number}:")


def after_call(work: Workspace, app: Path) -> str:
    """The place in do_stuff() to which bar() returns."""
    listing = work.run("objdump", "--disassemble=do_stuff", app).stdout
    start = re.search(r"^([0-9a-f]+) <do_stuff>:", listing, re.M)[1]
    place = re.search(r"call .*<bar@plt>\n *([0-9a-f]+):", listing)[1]
    return f"do_stuff+{int(place, 16) - int(start, 16):#x}"


def has_own_code(pid: int, program: Path) -> bool:
    line = next(line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and line.endswith(str(program)))
    start, end = (int(address, 16) for address in line[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return program.read_bytes()[int(line[2], 16):].startswith(memory.read(end - start))


@pytest.mark.parametrize("who", ["lttng", pytest.param("member", marks=pytest.mark.root)])
def test_the_example(request: pytest.FixtureRequest, who: str) -> None:
    lttng: Lttng = request.getfixturevalue(who)
    work = lttng.work
    app = build_app(work)
    twin = work / f"t{uuid.uuid4().hex[:12]}"
    work.run("cp", app, twin, as_caller=True)
    first, first_pid = start_ready(lttng, app)
    second, second_pid = start_ready(lttng, twin)
    place = after_call(work, app)

    lttng.create()
    lttng.graft("enable-event", "aname", "-u", "--pid", first_pid, "--function", "do_stuff")
    lttng.graft("enable-event", "mid", "-u", "--path", "./app", "--probe", place,
                "--filter", f"$ctx.vtid == {first_pid}")
    lttng.graft("enable-event", "bar", "-u", "--processname", twin.name,
                "--userspace-probe=elf:libfoo.so:bar")
    lttng.graft("enable-event", "step", "-u", "--path", "./app",
                "--userspace-probe=sdt:./app:app:step")
    lttng.graft("add-context", "-u", "-e", "mid", "-t", "reg:rax")
    lttng("add-context", "-u", "-t", "vpid")
    lttng("start")
    call(first, 1)
    call(first, -2)
    call(second, 3)
    run_pid = int(lttng.graft("run", "--", "./app", 4).stdout.split()[1])
    status = lttng.graft("status").stdout
    assert all(word in status for word in ("test (active)", "aname", "mid", "reg:rax", "bar"))
    lttng.graft("disable-event", "-u", "mid")
    call(first, 5)
    lttng("stop")
    assert "graft:aname_entry" in lttng("view").stdout

    def entry(number: int) -> tuple[str, int, dict]:
        return "aname_entry", first_pid, {"number": number, "label_state": "ok", "label": "text"}

    assert [(event.name.removeprefix("graft:"), event.context["vpid"], payload(event))
            for event in lttng.finish()] == [
        entry(1), ("mid", first_pid, {"rax": 2}), ("step", first_pid, {"arg0": 1}),
        ("aname_return", first_pid, {"retval": 3}),
        entry(-2), ("step", first_pid, {"arg0": -2}), ("aname_return", first_pid, {"retval": -3}),
        ("bar", second_pid, {"value": 3}),
        ("step", run_pid, {"arg0": 4}),
        entry(5), ("step", first_pid, {"arg0": 5}), ("aname_return", first_pid, {"retval": 11})]
    wait_for(lambda: not background_grafts(work), "the background graft's end")
    call(first, 6)
    first.wait()
    second.wait()


@pytest.mark.parametrize("ending", ["disable-event", "destroy"])
@pytest.mark.threads
def test_the_background_graft_ends_and_restores(lttng: Lttng, ending: str) -> None:
    app = build_app(lttng.work)
    process, pid = start_ready(lttng, app)
    for number in 1, 2:  # the second one finds the provider there, with the event's name taken
        lttng.create(name=f"s{number}", trace=f"t{number}")
        lttng.graft("enable-event", "e", "-u", "--pid", pid, "--function", "do_stuff",
                    *(["--args", "values"] if number == 2 else []))
        lttng("start")
        call(process, number)
        assert not has_own_code(pid, app)
        if ending == "destroy":
            lttng("destroy")
        else:
            lttng.graft("disable-event", "-u", "e")
            assert has_own_code(pid, app)
            lttng("stop")
        wait_for(lambda: not background_grafts(lttng.work), "the background graft's end")
        assert has_own_code(pid, app)
        assert numbers(lttng.work.ctf_events(f"t{number}")) == [number]
    process.wait()


@pytest.mark.threads
def test_a_context_can_be_added_after_the_start(lttng: Lttng) -> None:
    process, pid = start_ready(lttng, build_app(lttng.work))
    lttng.create()
    lttng.graft("enable-event", "e", "-u", "--pid", pid, "--probe", "do_stuff")
    lttng("start")
    call(process, 1)
    lttng.graft("add-context", "-u", "-e", "e", "-t", "reg:rdi")
    call(process, 2)
    assert [(event.fields["number"], event.fields.get("rdi")) for event in lttng.finish()] == [
        (1, None), (2, 2)]


@pytest.mark.threads
def test_events_reach_later_processes_and_libraries(lttng: Lttng) -> None:
    work = lttng.work
    library = work.compile("lttng/foo.c", "-shared", "-fPIC", output="libfoo.so")
    program = work.compile("lttng/later.c")
    lttng.create()
    lttng.graft("enable-event", "e", "-u", "--path", program, "--function", "libfoo.so:bar")
    lttng("start")
    process = work.start(program, library)
    wait_for(lambda: f"{process.pid} later" in lttng.graft("status").stdout, "the new process")
    process.wait()
    lttng.graft("run", "--", program, library)
    assert [payload(event) for event in lttng.finish()] == [{"value": 21}, {"retval": 42}] * 2


def test_the_watcher_finds_a_program_that_run_is_still_starting(lttng: Lttng) -> None:
    app = build_app(lttng.work)
    lttng.create()
    lttng.graft("enable-event", "e", "-u", "--path", app, "--function", "do_stuff")
    lttng("start")
    for number in range(12):
        lttng.graft("run", "--", app, number)
    assert "cannot" not in lttng.graft("status").stdout
    assert numbers(lttng.finish()) == list(range(12))


def test_a_script_with_channels(lttng: Lttng) -> None:
    work = lttng.work
    app = build_app(work)
    work.write("script", """
        enable-channel -u --subbuf-size 64k calls
        enable-channel -u marks
        enable-event e -u -c calls --path ./app --function do_stuff --filter 'number > 1'
        enable-event s -u -c marks --path ./app --sdt app:step
    """)
    lttng.create(name="wanted")
    lttng.create(name="current", trace="other")
    lttng.graft("enable-event", "-s", "wanted", "--script", "script")
    lttng.graft("enable-event", "-s", "wanted", "none", "--path", app, "--probe", "abort")
    assert "graft:none " in lttng("list", "wanted", "-c", "calls").stdout
    assert "graft:e_entry" in lttng("list", "wanted", "-c", "calls").stdout
    status = lttng.graft("status", "wanted").stdout
    assert "Enabled in channel marks: graft:s\n" in status and "Tracked" not in status
    assert "graft:s " in lttng("list", "wanted", "-c", "marks").stdout
    lttng("start", "wanted")
    lttng.graft("run", "-s", "wanted", "--", app, 1, 2)
    lttng("stop", "wanted")
    assert [event.name for event in work.ctf_events()] == [
        "graft:s", "graft:e_entry", "graft:s", "graft:e_return"]


def test_rules_in_a_channel_with_buffers_for_each_process(lttng: Lttng) -> None:
    app = build_app(lttng.work)
    lttng.create()
    lttng("enable-channel", "-u", "--buffers-pid", "own")
    lttng.graft("enable-event", "e", "--path", app, "--function", "do_stuff")
    lttng("enable-event", "-u", "-c", "own", "graft:e_return", "--filter", "retval < 0")
    lttng("start")
    lttng.graft("run", "--", app, 1)
    lttng.graft("disable-event", "e")
    states = re.findall(r"graft:e_\w+ .*?\[(\w+)]", lttng("list", "test").stdout)
    assert states == ["disabled"] * 3
    assert numbers(lttng.finish()) == [1]


def test_latent_events_tell_what_they_miss(lttng: Lttng) -> None:
    work = lttng.work
    app = build_app(work).rename(work / f"t{uuid.uuid4().hex[:12]}")
    lttng.create()

    def enable(name: str, *words: str | Path) -> str:
        return lttng.graft("enable-event", name, *words).stderr

    assert "did you mean do_stuff?" in enable("typo", "--path", app, "--function", "do_stuf")
    assert enable("in_library", "--path", app, "--function", "bar") == ""
    assert "no process yet" in enable("by_name", "--processname", app.name, "--function", "mian")
    work.write("script",
               f"enable-event misfit --processname {app.name} \\\n -f main --filter absent")
    enable("--script", "script")
    assert "did you mean do_stuff?" in lttng.graft("status").stdout
    process, pid = start_ready(lttng, app)
    wait_for(lambda: f"{pid} {app.name}" in lttng.graft("status").stdout, "the new process")
    assert enable("fine", "--pid", str(pid), "--function", "do_stuff") == ""
    process.wait()
    status = lttng.graft("status").stdout
    assert "no function matches 'mian'" in status and "no process yet" not in status
    assert status.count("script:2:19: --filter: column 1: main has no 'absent'") == 1
    assert "reached after their start: 1" in status


def test_mistakes_leave_nothing_behind(lttng: Lttng) -> None:
    app = build_app(lttng.work)
    event = ("enable-event", "e", "-u", "--path", app, "--function", "do_stuff")
    assert "lttng create" in lttng.graft(*event, status=1).stderr
    lttng.create()
    assert "nothing" in lttng.graft(*event, "--filter", "nothing == 1", status=None).stderr
    assert "no event" in lttng.graft("disable-event", "-u", "e", status=1).stderr
    assert "after the fact" in lttng.graft(*event, "--filter", "retval < 0", status=2).stderr
    assert "$ctx.vtid == TID" in lttng.graft("track", "--tid", 1, status=2).stderr
    assert "lttng untrack -u --vpid --all" in lttng.graft("untrack", "--all", status=2).stderr
    assert "graft:" not in lttng("list", "test").stdout
    lttng("enable-event", "-u", "other")
    lttng("start")
    assert "lttng enable-event" in lttng.graft(*event, "-c", "too-late", status=1).stderr
    wait_for(lambda: not background_grafts(lttng.work), "the background graft's end")
    assert lttng.graft("run", "--", "sh", "-c", "exit 3", status=3).stderr == ""


@pytest.mark.root
def test_run_as_another_user(member: Lttng) -> None:
    work = member.work
    app = build_app(work)
    root = Lttng(work, *member.prefix[:member.prefix.index("setpriv")], start=False)
    root.create()
    root.graft("enable-event", "e", "-u", "--path", app, "--function", "do_stuff")
    root("add-context", "-u", "-t", "vuid")
    root("start")
    root.graft("run", "--user", "nobody", "--", app, 1)
    events = root.finish()
    assert numbers(events) == [1] and events[0].context["vuid"] == pwd.getpwnam("nobody").pw_uid
