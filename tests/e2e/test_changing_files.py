"""Files are overwritten, replaced and deleted under graft, which neither dies nor mixes them up."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PROGRAMS, Process, Workspace
from harness.live import Session
from harness.marks import status_number

LARGE = "-DPADDING=3000000"
LIBRARY = ("-shared", "-fPIC")
BOTH = ("-f", "alpha", "-f", "omega")
BOTH_IN_LIBRARIES = ("-f", "*:alpha", "-f", "*:omega")
ALPHA, OMEGA = ("alpha", {"first": 1}), ("omega", {"final": 1})

each_size = pytest.mark.parametrize("size", ["-DSMALL", LARGE], ids=["small", "large"])


def build(work: Workspace, name: str, *flags: str) -> Path:
    """All builds have one build ID, and with the same flags one size."""
    parameter = "first" if name == "alpha" else "final"
    path = work.compile("changing_files/named.c", f"-DFUNCTION={name}", f"-DCALLER=to_{name}",
                        f"-DPARAMETER={parameter}", "-Wl,--build-id=0x0123456789abcdef", *flags,
                        "-Wl,-z,max-page-size=32768",  # the code is far from the header
                        output=name)
    os.truncate(path, -(-path.stat().st_size // 4096) * 4096)
    path.chmod(0o777)
    return path


def build_both(work: Workspace, *flags: str) -> None:
    assert len({build(work, name, *flags).stat().st_size for name in ("alpha", "omega")}) == 1


def driver(work: Workspace) -> tuple[str | Path, ...]:
    return "/usr/bin/python3", "-S", shutil.copy(PROGRAMS / "changing_files/driver.py", work.folder)


def tell(process: Process, line: str) -> None:
    process.wait_for_output(r"^done 0")
    number = process.stdout.count("done ")
    process.send(line + "\n")
    process.wait_for_output(rf"^done {number}$")


def calls(events: list[dict]) -> list[tuple]:
    return [(event["function"], event.get("args")) for event in events if event["event"] == "entry"]


def trace(work: Workspace, script: str, *options: str) -> list[dict]:
    """`trace` prints the names that the session holds, where `record` would have copied them."""
    work.graft("trace", "--json", "-o", "events", *options, "--", *driver(work), input=script)
    return [json.loads(line) for line in (work / "events").read_text().splitlines()]


def files_held(pid: int, folder: Path) -> list[str]:
    """What the process has open or mapped in a folder, but for its trace."""
    paths = re.findall(r" (/.*)", Path(f"/proc/{pid}/maps").read_text())
    paths += [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return [path for path in paths if path.startswith(f"{folder}/") and "/trace" not in path]


@each_size
@pytest.mark.parametrize("change", ["overwrite('app', '{}')", "copy('{}', 'app')"])
def test_a_program_with_the_same_size_mtime_and_build_id(user_work: Workspace, size: str,
                                                         change: str) -> None:
    build_both(user_work, size)
    script = "copy('alpha', 'app')\n" + "".join(
        f"{change.format(name)}; run('./app')\n" for name in ["alpha", "omega"] * 4)
    script += "os.truncate('app', 0)\n"
    assert calls(trace(user_work, script, *BOTH)) == [ALPHA, OMEGA] * 4


@each_size
def test_a_library_overwritten_between_loads(user_work: Workspace, size: str) -> None:
    build_both(user_work, size, *LIBRARY)
    script = "copy('alpha', 'lib.so')\n" + "".join(
        f"overwrite('lib.so', '{name}'); call('./lib.so')\n" for name in ["alpha", "omega"] * 3)
    assert calls(trace(user_work, script, *BOTH_IN_LIBRARIES)) == [ALPHA, OMEGA] * 3


def test_a_library_written_through_a_mapping(user_work: Workspace) -> None:
    """Only the first write to a page changes the file's timestamps."""
    build_both(user_work, *LIBRARY)
    script = "copy('alpha', 'lib.so'); view = map_shared('lib.so')\n" + "".join(
        f"view[:] = Path('{name}').read_bytes(); call('./lib.so')\n" for name in ("alpha", "omega"))
    assert calls(trace(user_work, script, *BOTH_IN_LIBRARIES)) == [ALPHA, OMEGA]


@each_size
@pytest.mark.parametrize("use, flags, options",
                         [("run", (), BOTH), ("call", LIBRARY, BOTH_IN_LIBRARIES)],
                         ids=["program", "library"])
@pytest.mark.parametrize("make", [
    "path = memfd('alpha')",
    "copy('alpha', 'gone'); path = f'/proc/self/fd/{os.open(\"gone\", 0)}'; os.unlink('gone')"],
    ids=["memfd", "deleted"])
def test_a_file_without_a_name(user_work: Workspace, size: str, use: str, flags: tuple,
                               options: tuple, make: str) -> None:
    build_both(user_work, size, *flags)
    script = f"{make}; {use}(path)\noverwrite(path, 'omega'); {use}(path)\n"
    assert calls(trace(user_work, script, *options)) == [ALPHA, OMEGA]


def test_a_copy_has_its_own_name(user_work: Workspace) -> None:
    build(user_work, "alpha")
    script = "".join(f"copy('alpha', '{name}'); run('{name}'); os.unlink('{name}')\n"
                     for name in ("one", "two"))
    events = trace(user_work, script, *BOTH)
    assert [event["object"] for event in events if event["event"] == "entry"] == ["one", "two"]


@each_size
def test_backtraces_are_named_after_the_file_has_changed(user_work: Workspace, size: str) -> None:
    """The flight recorder names frames only when it ends."""
    build_both(user_work, size)
    script = ("copy('alpha', 'app'); run('./app'); overwrite('app', 'omega'); run('./app')\n"
              "os.truncate('app', 0)\n")
    user_work.record("--on-full", "overwrite", "--context", "backtrace", *BOTH, "--",
                     *driver(user_work), input=script)
    callers = [event["context"]["backtrace"][1] for event in user_work.show()
               if event["event"] == "entry"]
    assert [(frame["function"], frame["line"]) for frame in callers] == [("to_alpha", 20),
                                                                         ("to_omega", 20)]


def separate_debug_file(work: Workspace) -> str:
    build(work, "alpha", *LIBRARY)
    work.run("objcopy", "--only-keep-debug", "alpha", "alpha.debug", as_caller=True)
    work.run("objcopy", "--strip-all", "--add-gnu-debuglink=alpha.debug", "alpha", as_caller=True)
    return "alpha.debug"


def split_dwarf(work: Workspace) -> str:
    build(work, "alpha", *LIBRARY, "-gsplit-dwarf", f"-fdebug-prefix-map={work.folder}=.")
    return next(work.folder.glob("*.dwo")).name


def dwz_file(work: Workspace) -> str:
    build_both(work, *LIBRARY)
    work.run("dwz", "-m", "common.debug", "alpha", "omega", as_caller=True)
    return "common.debug"


def own_dwarf(work: Workspace) -> str:
    build(work, "alpha", *LIBRARY)
    return "alpha"


@pytest.mark.parametrize("prepare", [separate_debug_file, split_dwarf, dwz_file, own_dwarf])
def test_a_debug_file_is_neither_held_nor_read_again(work: Workspace, prepare) -> None:
    debug_file = prepare(work)
    graft = work.start_graft("trace", "--json", "-o", "trace", "-f", "*:alpha", "--", *driver(work))
    tell(graft, "call('./alpha')")
    assert files_held(graft.pid, work.folder) == []
    os.truncate(work / debug_file, 0)
    graft.wait()
    assert calls([json.loads(line) for line in (work / "trace").open()]) == [ALPHA]


def attach_to_library(work: Workspace, size: str) -> tuple[Process, Session]:
    build_both(work, size, *LIBRARY)
    program = work.start(*driver(work))
    tell(program, "copy('alpha', 'lib.so'); library = ctypes.CDLL('./lib.so')")
    return program, Session(work, "-p", program.pid)


@pytest.mark.parametrize("size", ["-DSMALL", pytest.param(LARGE, marks=pytest.mark.root)])
def test_a_probe_is_added_to_a_replaced_library(request: pytest.FixtureRequest, size: str) -> None:
    work = request.getfixturevalue("work" if size == LARGE else "user_work")
    program, session = attach_to_library(work, size)
    tell(program, "copy('omega', 'lib.so')")
    session("enable-event", "late", "-u", "--function", "lib.so:alpha")
    tell(program, "library.enter()")
    session.end()
    assert calls(work.show()) == [ALPHA]


def test_a_large_library_out_of_reach_gets_no_probe(user_work: Workspace) -> None:
    program, session = attach_to_library(user_work, LARGE)
    tell(program, "copy('omega', 'lib.so')")
    answer = session("enable-event", "late", "-u", "--function", "lib.so:*", status=None)
    tell(program, "assert library.enter() == 0")
    assert "deleted" in answer.stderr + session.end().stderr
    assert calls(user_work.show()) == []


@pytest.mark.root
def test_a_library_copied_up_on_an_overlay(work: Workspace) -> None:
    """The process keeps the lower file, while its path and inode number lead to the upper one."""
    build(work, "alpha", *LIBRARY)
    build(work, "omega", *LIBRARY, "-Wl,--build-id=0xfedcba9876543210")
    for name in "lower", "upper", "scratch", "merged":
        (work / name).mkdir()
    shutil.copy(work / "alpha", work / "lower/lib.so")
    mount = "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=scratch none merged"
    program = work.start("unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh",
                         *driver(work))
    tell(program, "library = ctypes.CDLL('merged/lib.so'); overwrite('merged/lib.so', 'omega')")
    graft = work.start_graft("record", "-o", "trace", "-p", program.pid, *BOTH_IN_LIBRARIES,
                             "-f", "*:getppid")
    tell(program, "assert library.enter() == 0")
    assert "deleted or replaced" in graft.interrupt().stderr
    assert calls(work.show()) == []


@each_size
def test_copies_of_one_program_cost_nothing(user_work: Workspace, size: str) -> None:
    build(user_work, "alpha", size)
    graft = user_work.start_graft("record", "-o", "trace", *BOTH, "--", *driver(user_work),
                                  env=user_work.with_asan("quarantine_size_mb=0"))
    runs = "for i in range(20): copy('alpha', 'app'); os.link('app', f'{}{{i}}'); run('./app')"
    tell(graft, runs.format("early"))  # the links keep inode numbers from being reused
    matched = status_number(graft.pid, "RssAnon")
    tell(graft, runs.format("late"))
    assert files_held(graft.pid, user_work.folder) == []
    assert status_number(graft.pid, "RssAnon") - matched < 3000
    assert int(re.search(r"(\d+) functions? matched", graft.wait().stderr)[1]) <= 3
    assert user_work.calls("alpha") == 40


@pytest.mark.parametrize("prefix", ["", pytest.param("os.chroot('.')", marks=pytest.mark.root)])
def test_more_programs_than_descriptors(work: Workspace, prefix: str) -> None:
    build(work, "alpha", "-static")
    script = f"{prefix}\nfor i in range(80): copy('alpha', f'p{{i}}'); run(f'./p{{i}}')\n"
    work.run("prlimit", "--nofile=64", work.graft_path, "record", "-o", "trace", *BOTH, "--",
             *driver(work), input=script)
    assert work.calls("alpha") == 80


def test_the_code_of_ended_programs_is_given_back(user_work: Workspace) -> None:
    filler = user_work.write("filler.S", '.text\n.fill 2000000, 1, 0xcc\n'
                                         '.section .note.GNU-stack, ""\n')
    build(user_work, "alpha", str(filler))
    graft = user_work.start_graft("record", "-o", "trace", *BOTH, "--", *driver(user_work))
    runs = "for i in range({}): copy('alpha', f'p{{i}}'); run(f'./p{{i}}')"
    tell(graft, runs.format("40"))
    before_kb = status_number(graft.pid, "RssAnon")
    tell(graft, runs.format("40, 80"))
    assert status_number(graft.pid, "RssAnon") - before_kb < 40 * 2800  # or 3,800 with the code
    tell(graft, "run('./p0'); overwrite('p1', 'alpha'); run('./p1')")
    graft.wait()
    assert user_work.calls("alpha") == 82


def test_a_large_file_is_not_read_whole(user_work: Workspace) -> None:
    build(user_work, "alpha", "-DPADDING=64000000", *LIBRARY)
    graft = user_work.start_graft("record", "-o", "trace", "-f", "alpha:alpha", "--",
                                  *driver(user_work))
    tell(graft, "")

    def bytes_read() -> int:
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{graft.pid}/io").read_text())[1])

    before = bytes_read()
    tell(graft, "call('./alpha')")
    assert bytes_read() - before < 8000000
    graft.wait()
    assert calls(user_work.show()) == [ALPHA]


def test_list_while_a_library_is_cut(work: Workspace) -> None:
    """graft waits for its reader between two libraries, both of which it has opened by then."""
    source = work.write("many.c", "".join(f"void f{i}(void) {{}}\n" for i in range(3000)))
    work.compile(source, "-O0", *LIBRARY, output="libmany.so")
    shutil.move(build(work, "alpha", LARGE, *LIBRARY), work / "libcut.so")
    work.compile(work.write("app.c", "int main(void) {}"), "-Wl,--no-as-needed,-rpath,$ORIGIN",
                 "-L.", "-lmany", "-lcut")
    with subprocess.Popen([work.graft_path, "list", "--json", work / "app", "libmany.so:f*",
                           "libcut.so:alpha"], env=work.env, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as graft:
        assert "libmany.so" in graft.stdout.readline()
        os.truncate(work / "libcut.so", 0)
        rows, errors = graft.stdout.read(), graft.stderr.read()
    assert graft.returncode > 0 and "libcut.so was changed or deleted" in errors
    assert "libcut.so" not in rows


def test_a_trace_replaced_under_its_reader(work: Workspace) -> None:
    """The reader has more streams than it keeps open, so it opens some again by name."""
    source = work.write("threads.c", """
        #include <pthread.h>
        pthread_barrier_t all;
        __attribute__((noipa)) void step(int run) {}
        void *work(void *run) {
            for (int i = 0; i < 600; i++) { step((long)run); pthread_barrier_wait(&all); }
        }
        int main(int argc, char **argv) {
            pthread_t threads[24];
            pthread_barrier_init(&all, 0, 24);
            for (int i = 0; i < 24; i++) pthread_create(threads + i, 0, work, (void *)(long)argc);
            for (int i = 0; i < 24; i++) pthread_join(threads[i], 0);
        }""")
    record = ("--force", "-f", "step", "--subbuf-size", "4096", "--on-full", "wait", "--",
              work.compile(source))
    work.record(*record)
    with subprocess.Popen([work.graft_path, "show", "--json", work / "trace"], env=work.env,
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as graft:
        assert graft.stdout.readline()
        work.record(*record, "second")
        rows, errors = graft.stdout.read(), graft.stderr.read()
    assert graft.returncode >= 0 and "was changed or deleted" in errors
    assert '"run": 1' in rows and '"run": 2' not in rows


def test_the_program_inherits_what_was_set_for_sigsegv(work: Workspace) -> None:
    """graft needs the signal for itself."""
    def hide_faults() -> None:
        signal.signal(signal.SIGSEGV, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGSEGV])

    command = (sys.executable, "-c", "import signal as s; print(s.getsignal(s.SIGSEGV) == "
               "s.SIG_IGN, s.SIGSEGV in s.pthread_sigmask(s.SIG_BLOCK, []))")
    result = work.record("-f", "*:getppid", "--", *command, preexec_fn=hide_faults,
                         env=work.with_asan("handle_segv=0"))
    assert result.stdout == "True True\n"
