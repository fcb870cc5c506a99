"""The C library's calls have their values with nothing given, with its debug files and without."""

import re
from typing import Any

import pytest

from harness import Json, Result, Workspace
from harness.lttng import Lttng
from harness.shim import build_shim, run_shimmed
from harness.workspace import Word

ADDRESS = r"(?:0x[0-9a-f]+|&[\w.+]+)"
# In these, ADDRESS and NUMBER stand for any.
LINES = r"""
open("/nonexistent", O_RDONLY|O_CLOEXEC) = -1 ENOENT
open("made", O_RDWR|O_CREAT|O_TRUNC, 0640) = NUMBER
write(20, "one\ntwo\n", 8) = 8
pread(20, "two\n", 100, 4) = 4
read(-1, ADDRESS, 100) = -1 EBADF
writev(20, {{iov_base="ab", iov_len=2}, {iov_base="c", iov_len=1}}, 2) = 3
stat("made", &{st_mode=S_IFREG|0640, st_size=11, ...}) = 0
stat("/nonexistent", ADDRESS) = -1 ENOENT
fcntl(20, F_SETFL, O_RDONLY|O_APPEND|O_NONBLOCK) = 0
fopen("made", "r") = ADDRESS
fgets("one\n", 100, ADDRESS) = "one\n"
fread("two", 1, 3, ADDRESS) = 3
fseek(ADDRESS, 0, SEEK_END) = 0
fgets(ADDRESS, 100, ADDRESS) = NULL
opendir("made") = NULL ENOTDIR
socketpair(AF_UNIX, SOCK_DGRAM|SOCK_CLOEXEC, 0, {NUMBER, NUMBER}) = 0
bind(NUMBER, {AF_UNIX named}, 110) = 0
send(NUMBER, "datagram", 8, MSG_NOSIGNAL) = 8
poll({{fd=NUMBER, events=POLLIN, revents=POLLIN}}, 1, -1) = 1
recvfrom(NUMBER, "data", 4, MSG_TRUNC, {AF_UNIX named}, &8) = 8
connect(-1, {AF_INET 127.0.0.1:6379}, 16) = -1 EBADF
mmap(NULL, 8192, PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0) = ADDRESS
printf("%s: %d %%\n", "total", 42) = 12
\n", -1, 18446744073709551615, 0xff, 'q', 3, "zzz", 0.5, 2.5, 0x10, -7) = NUMBER
printf("%2$s %1$d\n", 1, "second") = 9
vsnprintf("1 2 3 4 5 6 seven 8.000000", 400, "%d %d %d %d %d %d %s %f", 1, 2, 3, 4, 5, 6, "seven", 8.0) = 26
pthread_mutex_trylock(ADDRESS) = 16 EBUSY
sigprocmask(SIG_BLOCK, &{SIGUSR1}, NULL) = 0
kill(NUMBER, SIGUSR1) = 0
"word", "last"}, NULL) = -1 ENOENT
execl("/nonexistent", "a", "b", "c") = -1 ENOENT
waitpid(-1, &{exited 3}, 0) = NUMBER
wcslen(L"caf\u00e9") = 4
pow(2.0, 0.5) = 1.4142135623730951
malloc(18446744073709551615) = NULL ENOMEM
""".strip().splitlines()  # noqa: E501
FUNCTIONS = {line.split("(")[0] for line in LINES if line[0].isalpha()} | {"execve"}
CHOICE = [word for name in sorted(FUNCTIONS) for word in ("-f", name)]


# Runs a command as on a system with no debug packages and no compiler.
BARE = ("unshare", "--map-root-user", "--mount", "sh", "-c",
        'if [ -d /usr/lib/debug ]; then mount -t tmpfs none /usr/lib/debug; fi && exec "$@"', "sh",
        "env", "CC=/nonexistent")


def record_bare(work: Workspace, *arguments: Word, **options: Any) -> Result:
    return work.run(*BARE, work.graft_path, "record", "--force", "-o", "trace", *arguments,
                    **options)


def build_calls(work: Workspace, *flags: str, cc: str | None = None) -> Word:
    return work.compile("libc/calls.c", "-fno-builtin", "-U_FORTIFY_SOURCE", "-w", *flags, "-lm",
                        cc=cc)


def missing_lines(work: Workspace, lines: list[str]) -> list[str]:
    shown = work.graft("show", "--depth", 1, "trace").stdout
    patterns = {line: re.escape(line).replace("ADDRESS", ADDRESS).replace("NUMBER", r"\d+") + "$"
                for line in lines}
    return [line for line in lines if not re.search(patterns[line], shown, re.M)]


def calls_of(events: list[Json], function: str) -> list[tuple[Json, Json]]:
    returns = {event["call"]: event for event in events if event["event"] == "return"}
    return [(event, returns[event["call"]]) for event in events
            if event["event"] == "entry" and event["function"] == function]


@pytest.mark.parametrize("has_debug_files", [False, True])
def test_values(work: Workspace, has_debug_files: bool) -> None:
    arguments = "--called-from", "calls", *CHOICE, "--", build_calls(work)
    if has_debug_files:
        work.record(*arguments)
    else:
        record_bare(work, *arguments)
    assert missing_lines(work, LINES) == []
    work.check_babeltrace_reads()

    events = work.show()
    (refused, refusal), (created, creation) = calls_of(events, "open")
    assert refused["args"] == {"file": "/nonexistent", "oflag": 0o2000000}
    assert refused["text"] == {"oflag": "O_RDONLY|O_CLOEXEC"}
    assert (refusal["return"], refusal["errno"]) == (-1, "ENOENT")
    assert (created["args"]["mode"], created["text"]["mode"]) == (0o640, "0640")
    assert "errno" not in creation
    assert calls_of(events, "pread")[0][1]["args"] == {"buf": "two\n"}
    assert "args" not in calls_of(events, "read")[0][1]
    assert calls_of(events, "stat")[0][1]["args"]["buf"]["st_nlink"] == 1
    assert calls_of(events, "printf")[0][0]["varargs"] == ["total", 42]
    assert calls_of(events, "execve")[0][0]["args"]["argv"][1:] == ["word"] * 99 + ["last"]
    assert "AF_INET 127.0.0.1:6379" in calls_of(events, "connect")[0][0]["text"].values()
    assert calls_of(events, "pthread_mutex_trylock")[0][1]["errno"] == "EBUSY"


@pytest.mark.parametrize("cc, flags", [("musl-gcc", ()), ("gcc", ("-static",))])
def test_other_libraries(work: Workspace, cc: str, flags: tuple[str, ...]) -> None:
    names = "open", "write", "fopen", "connect", "printf"
    record_bare(work, *(word for name in names for word in ("-f", f"*:{name}")), "--",
                build_calls(work, *flags, cc=cc))
    assert missing_lines(work, [line for line in LINES if line.split("(")[0] in names]) == []


def test_fortified_and_large_file_forms(work: Workspace) -> None:
    program = build_calls(work, "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")
    record_bare(work, "-f", "__printf_chk", "-f", "stat64", "--", program)
    assert missing_lines(work, [r'__printf_chk(1, "%s: %d %%\n", "total", 42) = 12',
                                'stat64("/nonexistent", ADDRESS) = -1 ENOENT']) == []


def test_declared_types_keep_their_fields(work: Workspace) -> None:
    work.record("-f", "fclose", "-f", "execve", "-f", "stat", "--header", "stdio.h",
                "--header", "unistd.h", "--header", "sys/stat.h", "--", build_calls(work))
    events = work.show()
    stream, = calls_of(events, "fclose")[0][0]["args"].values()
    assert stream["_fileno"] > 2
    assert list(calls_of(events, "execve")[0][0]["args"].values())[1].endswith("/calls")
    assert "st_size" in list(calls_of(events, "stat")[0][0]["args"].values())[1]


def test_a_prototype_wins(work: Workspace) -> None:
    work.record("-f", "*:write", "--prototype", "long write(int to, const char *text, long n)",
                "--", build_calls(work, "-static", "-g0"))
    assert calls_of(work.show(), "write")[0][0]["args"] == {
        "to": 20, "text": "one\ntwo\nnot this", "n": 8}


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_a_programs_own_function_is_not_the_librarys(work: Workspace,
                                                     flags: tuple[str, ...]) -> None:
    program = work.compile("libc/namesakes.c", "-g0", "-fno-builtin", *flags)
    said = record_bare(work, "-f", "namesakes:mkfifo", "-f", "access", "--", program).stderr
    assert "no types are known for mkfifo" in said
    assert missing_lines(work, ["mkfifo()", 'access("/nonexistent", R_OK) = -1 ENOENT']) == []


def test_formats_that_lie(work: Workspace) -> None:
    record_bare(work, "-f", "fprintf", "--", work.compile("libc/formats.c", "-w"))
    entries = [entry for entry, _ in calls_of(work.show(), "fprintf")]
    assert entries[0]["varargs"][0] == "<unreadable>" and entries[0]["varargs"][1].startswith("0x")
    assert [len(entry["varargs"]) for entry in entries] == [2, 32, 1, 1, 0, 0, 0]
    assert ["varargs" in entry.get("truncated", ()) for entry in entries] == [False] + [True] * 6


EDGES = r"""
fwrite("", 0, 1, ADDRESS) = 0
reallocarray(ADDRESS, 1, 0) = NULL
realloc(ADDRESS, 0) = NULL
realloc(NULL, 18446744073709551615) = NULL ENOMEM
fgetc(ADDRESS) = 'a'
fgetc(ADDRESS) = -1
fgetc(ADDRESS) = -1 EBADF
strndup("abc", 3) = "abc"
strnlen("ab", 100) = 2
getnameinfo({AF_INET 127.0.0.1:80}, 16, "127.0.0.1", 64, "80", 32, 3) = 0
read(0, "go\n", 8) = 3
""".strip().splitlines()
EDGE_CHOICE = [word for name in sorted({line.split("(")[0] for line in EDGES})
               for word in ("-f", name)]


def test_edges_in_a_running_process(work: Workspace) -> None:
    program = work.compile("libc/edges.c", "-fno-builtin", "-U_FORTIFY_SOURCE", "-w")
    app = work.start(*BARE, program)
    app.wait_for_output("ready")
    graft = work.start("nsenter", "--target", app.pid, "--user", "--mount", "--wd",
                       "--preserve-credentials", work.graft_path, "record", "-o", "trace",
                       "--max-string", 9, "--called-from", "edges", *EDGE_CHOICE,
                       "-f", "memchr", "-p", app.pid)
    graft.wait_for_output("tracing")
    app.send("xgo\n")
    app.wait()
    assert "stops before" not in graft.wait().stderr
    assert missing_lines(work, EDGES) == []
    events = work.show()
    entry, _ = calls_of(events, "memchr")[0]
    assert (entry["args"]["s"], entry["truncated"]) == ("z" * 9, ["s"])
    # The later rounds are those that generated code records.
    assert [back.get("errno") for _, back in calls_of(events, "fgetc")] == [None, None, "EBADF"] * 3
    assert [back.get("errno") for _, back in calls_of(events, "realloc")] == [None, "ENOMEM"] * 3


def test_registers_mean_what_they_do_without_types(work: Workspace) -> None:
    record_bare(work, "--called-from", "calls",
                "-f", "open", "--filter", '$retval == 0xffffffff && $retval < 0 && $arg0 == "/no*"',
                "--field", "address=$arg0", "--field", "beyond=$arg5 & 0", "--field", "file=7",
                "-f", "stat", "--filter", "$retval == 0 && $arg1->st_size + $retval == 11",
                "--return-field", "size=*(long *)($arg1 + 48)",
                "-f", "mmap", "--field", "start=$retval", "--", build_calls(work))
    events = work.show()
    (entry, _), = calls_of(events, "open")
    assert isinstance(entry["args"].pop("address"), int)
    assert entry["args"] == {"file_": "/nonexistent", "oflag": 0o2000000, "beyond": 0, "file": 7}
    assert [back["args"]["size"] for _, back in calls_of(events, "stat")] == [11]
    _, back = calls_of(events, "mmap")[0]
    assert back["args"]["start"] == int(back["return"], 16)


def test_an_output_without_a_saved_value_is_named(work: Workspace) -> None:
    said = record_bare(work, "-f", "pread", "--return-field", "a=fd", "--return-field", "b=nbytes",
                       "--return-field", "c=offset", "--", build_calls(work)).stderr
    assert "stops before 'buf' of pread" in said


def test_openssl(work: Workspace) -> None:
    record_bare(work, "-f", "SSL_write", "-f", "SSL_get_error", "--",
                work.compile("libc/tls.c", "-l:libssl.so.3"))
    assert missing_lines(work, ['SSL_write(ADDRESS, "GET /", 5) = -1',
                                "SSL_get_error(ADDRESS, -1) = SSL_ERROR_SSL"]) == []


def test_failed(work: Workspace) -> None:
    program = build_calls(work)
    said = record_bare(work, "--failed", "--called-from", "calls", *CHOICE, "--", program).stderr
    assert "skipped pow: --failed: graft knows no way in which pow fails" in said
    assert [(event["function"], event["errno"]) for event in work.show()
            if event["event"] == "return"] == [
        ("open", "ENOENT"), ("read", "EBADF"), ("stat", "ENOENT"), ("opendir", "ENOTDIR"),
        ("connect", "EBADF"), ("pthread_mutex_trylock", "EBUSY"), ("execve", "ENOENT"),
        ("execl", "ENOENT"), ("malloc", "ENOMEM")]
    said = work.record("--force", "-f", "main", "--failed", "--", program, status=125).stderr
    assert "graft knows no way in which main fails" in said and "--filter" in said
    assert "LTTng cannot" in work.graft("record", "--lttng", "-f", "open", "--failed", "--",
                                        program, status=125).stderr


def test_failed_says_that_it_cannot_judge_a_tail_call(work: Workspace) -> None:
    program = work.compile("libc/wrapper.c", "-O2")
    said = work.record("-f", "exists", "-f", "access", "--failed", "--", program).stderr
    assert "did not judge 1 tail call" in said
    said = work.record("--force", "-f", "access", "--failed", "--", program).stderr
    assert "tail call" not in said and work.show() == []


def test_stat_groups_by_errno(work: Workspace) -> None:
    table = work.graft("stat", "-o", "-", "-f", "opendir", "--by", "errno", "--",
                       build_calls(work)).stdout
    assert "errno=ENOTDIR" in table


def test_filters_know_the_names(work: Workspace) -> None:
    work.record("-f", "open", "--filter", "oflag & O_CREAT && mode == 0640",
                "-f", "kill", "--filter", "sig == SIGUSR1",
                "-f", "stat", "--filter", "$errno == ENOENT && $failed", "--", build_calls(work))
    assert [event["function"] for event in work.show()
            if event["event"] == "entry"] == ["open", "stat", "kill"]


def test_inout_and_return_field(work: Workspace) -> None:
    said = work.record("--args", "inout", "-f", "move", "--return-field", "sum=point->x + point->y",
                       "--filter", "sum == 13", "-f", "fill", "--",
                       work.compile("libc/namesakes.c", "-fno-builtin")).stderr
    events = work.show()
    (entry, back), = calls_of(events, "move")
    assert entry["args"] == {"point": {"x": 1, "y": 2}, "by": {"x": 10, "y": 0}, "name": "name"}
    assert back["args"] == {"sum": 13, "point": {"x": 11, "y": 2}, "name": "Name"}
    assert calls_of(events, "fill")[0][1]["args"] == {"a": 1, "b": 1, "c": 1}
    assert "stops before 'd' of fill" in said
    said = work.record("--force", "--probe", "move", "--return-field", "x=1", "--",
                       work / "namesakes", status=125).stderr
    assert "--return-field" in said and "has no return" in said


ELSEWHERE = [line for line in LINES if line.startswith(("open(", "pread", "connect", "printf"))]
CHOSEN_ELSEWHERE = "-f", "open", "-f", "pread", "-f", "connect", "-f", "printf"


def test_through_a_shim(work: Workspace) -> None:
    build_shim(work, "/lib/x86_64-linux-gnu/libc.so.6", *CHOSEN_ELSEWHERE)
    run_shimmed(work, build_calls(work))
    assert missing_lines(work, ELSEWHERE) == []


def test_through_lttng(lttng: Lttng) -> None:
    lttng.work.record("--lttng", *CHOSEN_ELSEWHERE, "--", build_calls(lttng.work))
    assert missing_lines(lttng.work, ELSEWHERE) == []


@pytest.mark.root
def test_system_calls(work: Workspace) -> None:
    names = "/nonexistent", "/né€", "/" + "x" * 200
    work.record("--syscall", "openat", "--failed", "--", "cat", *names, status=1)
    calls = [event for event in work.show() if event["args"]["flags"] == 0]
    assert {(event["return"], event["errno"], event["text"]["dfd"], event["text"]["flags"])
            for event in calls} == {(-2, "ENOENT", "AT_FDCWD", "O_RDONLY")}
    paths = {event["args"]["filename"]: "truncated" in event for event in calls}
    if all(path.startswith("0x") for path in paths):
        assert tuple(map(int, re.findall(r"\d+", work.run("uname", "-r").stdout)[:2])) < (6, 19)
    else:
        assert {names[0]: False, "/né": True}.items() <= paths.items()
        assert [is_cut for path, is_cut in paths.items() if names[2].startswith(path)] == [True]
