"""A launched program starts, ends and is seen by others as it would be without graft."""

import os
import pwd
import re
import signal

import pytest

from harness import Workspace, wait_for


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 7", 7), ("exit 255", 255),
    ("kill -TERM $$", 128 + signal.SIGTERM), ("kill -KILL $$", 128 + signal.SIGKILL),
    ("ulimit -c 0; kill -SEGV $$", 128 + signal.SIGSEGV),
    ("(exit 9) & wait; exit 3", 3),
])
def test_status_is_the_programs(user_work: Workspace, script: str, status: int) -> None:
    user_work.record("-f", "malloc", "--", "sh", "-c", script, status=status)
    assert user_work.calls("malloc") > 0


def test_events_carry_the_ids_of_their_maker(each_work: Workspace) -> None:
    each_work.record("-f", "identify", "--", each_work.compile("life_cycle/ids.c"))
    entries = [event for event in each_work.show() if event["event"] == "entry"]
    assert len(entries) == 10
    assert ([{"pid": entry["pid"], "tid": entry["tid"]} for entry in entries] ==
            [entry["args"] for entry in entries])


def test_no_follow_leaves_children_out(user_work: Workspace) -> None:
    program = user_work.compile("life_cycle/ids.c")
    user_work.record("--no-follow", "-f", "identify", "--", program)
    entries = [event for event in user_work.show() if event["event"] == "entry"]
    assert [entry["args"]["pid"] for entry in entries] == [entries[0]["pid"]] * 4


@pytest.mark.parametrize("setting", ["--default-signal", "--ignore-signal=INT,PIPE,CHLD,XFSZ",
                                     "--block-signal=INT,TERM,CHLD"])
def test_inherited_state_is_unchanged(user_work: Workspace, setting: str) -> None:
    program = user_work.compile("life_cycle/inherited.c")
    prefix = ("prlimit", "--nofile=200:", "env", setting)
    traced = user_work.run(*prefix, user_work.graft_path, "record", "-o", "trace", "--", program)
    assert traced.stdout == user_work.run(*prefix, program).stdout
    assert user_work.calls("work") == 1


def test_closed_standard_descriptors_stay_closed(user_work: Workspace) -> None:
    script = '"$@" sh -c "ls /proc/\\$\\$/fd >&2; true" <&- >&-'
    untraced = user_work.run("sh", "-c", script, "sh", "env").stderr.split()
    traced = user_work.run("sh", "-c", script, "sh", user_work.graft_path, "record", "-o", "trace",
                           "-f", "malloc", "--").stderr
    assert re.findall(r"^\d+$", traced, re.M) == untraced
    user_work.check_babeltrace_reads()


def test_preload_given_to_graft_reaches_the_program(user_work: Workspace) -> None:
    result = user_work.record("-f", "malloc", "--", "sh", "-c",
                              'echo "$LD_PRELOAD"; grep -c libanl /proc/$$/maps',
                              env={"LD_PRELOAD": "libanl.so.1"})
    assert re.fullmatch(r"libanl\.so\.1\n[1-9]\n", result.stdout)


def test_gdb_attaches_and_unwinds_to_main(user_work: Workspace) -> None:
    program = user_work.compile("life_cycle/interactive.c")
    graft = user_work.start_graft("record", "-o", "trace", "--", program)
    pid = graft.wait_for_output(r"^ready (\d+)")[1]
    graft.send("before\n")
    graft.wait_for_output("before")
    wait_for(lambda: user_work.run("ps", "-o", "state=", pid).stdout == "S\n", "it to read again")
    backtrace = user_work.run("gdb", "-nx", "-batch", "-p", pid, "-ex", "backtrace").stdout
    assert re.search(r"await_line .*converse .*main ", backtrace, re.S), backtrace
    graft.send("after\n")
    assert graft.wait().stdout.endswith("after\n2 lines\n")
    assert user_work.calls("await_line") == 3


@pytest.mark.root
@pytest.mark.parametrize("launcher", [(), ("env",)], ids=["command", "by-exec"])
def test_setuid_program_keeps_its_rights(user_work: Workspace, launcher: tuple[str, ...]) -> None:
    """It runs untraced with a message or, as the command, it may be refused before it starts."""
    program = user_work.compile("life_cycle/effective_user.c")
    owner = pwd.getpwnam("daemon").pw_uid
    os.chown(program, owner, -1)
    program.chmod(0o4755)
    untraced = user_work.run(program).stdout
    result = user_work.record("-f", "work", "--", *launcher, program, status=None)
    refused = not launcher and result.returncode in (125, 126) and not result.stdout
    assert refused or (result.returncode, result.stdout) == (0, untraced)
    assert re.search("set-?uid|set-user-id", result.stderr, re.I)


def test_no_follow_does_not_wait_for_children(user_work: Workspace) -> None:
    os.mkfifo(user_work / "gate")
    os.chmod(user_work / "gate", 0o666)
    user_work.record("--no-follow", "-f", "malloc", "--", "sh", "-c",
                     "exec 3<>gate; (read go <&3) >/dev/null 2>&1 &")
    (user_work / "gate").write_text("go\n")
    assert user_work.calls("malloc") > 0


def test_signal_to_the_process_group_spares_graft(user_work: Workspace) -> None:
    user_work.run("setsid", "--wait", user_work.graft_path, "record", "-o", "trace", "-f", "malloc",
                  "--",
                  "sh", "-c", "trap '' USR1; kill -USR1 0; exit 3", status=3)
    assert user_work.calls("malloc") > 0


def test_more_programs_than_the_soft_limit_on_descriptors(user_work: Workspace) -> None:
    pipeline = "cat" + " | cat" * 40
    graft = user_work.start("prlimit", "--nofile=32:", user_work.graft_path, "record", "-o",
                            "trace", "-f", "libc.so.6:setlocale", "--", "sh", "-c", pipeline)
    graft.send("all are running\n")
    graft.wait_for_output("^all are running")
    assert "untraced" not in graft.wait().stderr
    assert user_work.calls("setlocale") >= 41


def test_child_that_shares_memory_in_a_new_pid_namespace(work: Workspace) -> None:
    child = int(work.record("-f", "work", "--",
                            work.compile("life_cycle/spawn_in_namespace.c")).stdout)
    entries = [event for event in work.show() if event["event"] == "entry"]
    assert [(e["args"]["x"], e["pid"], e["vpid"]) for e in entries] == [(1, child, 1),
                                                                        (2, child, 1)]
