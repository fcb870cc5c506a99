"""One shim of a C library, in programs that do all they can to upset it."""

import calendar
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import pytest

from harness import Result, Workspace, read_discarded
from harness.shim import build_library, build_shim_from_nm, link_to, list_calls, run_shimmed

MANY = 100_000
IN_CONSTRUCTOR = 1


@dataclass
class Plain:
    library: Path
    user: Path
    shim: Path
    report: Result

    def run(self, work: Workspace, way: str, **options: Any) -> Result:
        return run_shimmed(work, self.user, way, shim=self.shim, **options)


@pytest.fixture(scope="module")
def plain() -> Iterator[Plain]:
    with Workspace() as work:
        library = build_library(work, "shim/plain.c", name="libplain.so")
        report = build_shim_from_nm(work, library, "-f", "concealed")
        yield Plain(library, work.compile("shim/user.c", *link_to(library)), work / "libshim.so",
                    report)


def check_whole(work: Workspace, calls: int, trace: str = "trace") -> None:
    report = work.report(trace=trace)
    assert [(row["calls"], row["returns"]) for row in report["functions"]
            if row["function"] == "add"] == [(calls, calls)]
    assert report["events_lost"] == 0
    assert work.check_babeltrace_reads(trace).stderr == ""


def test_report_says_what_is_recorded_and_what_is_not(plain: Plain) -> None:
    assert "measure(const char *text) -> size_t retval\n" in plain.report.stdout
    assert re.search(r"^guarded\(.*\[bound inside the library\]$", plain.report.stdout, re.M)
    assert "skipped concealed: it can't be interposed: it is hidden" in plain.report.stderr
    assert "plain_variable is data" in plain.report.stderr


@pytest.mark.parametrize("way", ["signatures", "confined", "confined_from_start"])
def test_values(user_work: Workspace, plain: Plain, way: str) -> None:
    assert plain.run(user_work, way).stderr == ""
    assert [call for call in list_calls(user_work) if call[0] != "add"] == [
        ("measure", {"text": "on the heap"}, 11),
        ("sum", {"count": 9}, 45),
        ("halve", {"x": 3}, 1.5),
        ("spill", dict(zip("abcdefg", range(1, 8)), h={"parts": [0, 0, 0, 8]}), 36),
        ("flip", {"at": {"x": 1, "y": 2}}, {"x": 2, "y": 1}),
        ("norm", {"at": {"x": 3, "y": 4}}, 25),
        ("norm", {"at": None}, 0),
        ("fail", {"code": 33}, -1),
        ("evaluate", {"x": 1}, 25),
        ("guarded", {"x": 2}, 27),
    ]


def test_events_are_those_of_record(work: Workspace, plain: Plain) -> None:
    start_ns = time.time_ns()
    plain.run(work, "signatures")
    end_ns = time.time_ns()
    work.record("-f", "spill", "-f", "flip", "-f", "halve", "--", plain.user, "signatures",
                trace="recorded")
    recorded = [(event.name, event.fields) for event in work.ctf_events("recorded")]
    shimmed = work.ctf_events()
    assert len(recorded) == 6
    assert [(event.name, event.fields) for event in shimmed
            if event.name in dict(recorded)] == recorded
    assert start_ns < shimmed[0].time_ns < shimmed[-1].time_ns < end_ns
    assert [row["function"] for row in work.report()["skipped"]] == ["concealed"]


@pytest.mark.parametrize("way", ["many", "wander", "unchanged_code"])
def test_keeps_every_call(user_work: Workspace, plain: Plain, way: str) -> None:
    assert plain.run(user_work, way).stderr == ""
    check_whole(user_work, MANY + IN_CONSTRUCTOR)


def test_threads_share_files(work: Workspace, plain: Plain) -> None:
    plain.run(work, "threads")
    check_whole(work, 200 * 500 + IN_CONSTRUCTOR)
    assert len(list((work / "trace").iterdir())) < 50


def test_fork_and_exec(work: Workspace, plain: Plain) -> None:
    plain.run(work, "family")
    check_whole(work, 10 + 20 * 100 + MANY + 2 * IN_CONSTRUCTOR)
    assert len(list((work / "trace").iterdir())) < 10


def test_processes_side_by_side(work: Workspace, plain: Plain) -> None:
    run_shimmed(work, "sh", "-c", 'for i in 1 2 3 4; do "$0" many & done; wait', plain.user,
                shim=plain.shim)
    check_whole(work, 4 * (MANY + IN_CONSTRUCTOR))


def test_sigkill_loses_nothing_between_writes(work: Workspace, plain: Plain) -> None:
    plain.run(work, "killed", status=-signal.SIGKILL)
    check_whole(work, MANY + IN_CONSTRUCTOR)
    work.graft("repair", "trace")
    check_whole(work, MANY + IN_CONSTRUCTOR)


def test_exit_beside_a_busy_thread(work: Workspace, plain: Plain) -> None:
    plain.run(work, "exit_beside_thread")
    assert work.calls("add") >= MANY
    work.check_babeltrace_reads()


@pytest.mark.parametrize("way", ["size_limit", "without_files"])
def test_counts_what_it_cannot_write(work: Workspace, plain: Plain, way: str) -> None:
    result = plain.run(work, way)
    assert way != "size_limit" or re.search("events are being lost.*too large", result.stderr)
    counts = work.run("babeltrace2", "trace", "-c", "sink.utils.counter", "-p", "step=+0").stdout
    kept, lost = int(re.search(r"(\d+) Event message", counts)[1]), work.report()["events_lost"]
    assert kept and lost and kept + lost == 2 * (MANY + IN_CONSTRUCTOR)
    assert read_discarded(work / "trace") == lost


def test_unwritable_folder(user_work: Workspace, plain: Plain) -> None:
    (user_work / "closed").mkdir(0o555)
    result = plain.run(user_work, "many", trace="closed/trace")
    assert re.fullmatch(r"graft: .* cannot write .*closed/trace: Permission denied\n",
                        result.stderr)


def test_default_folder(work: Workspace, plain: Plain) -> None:
    start_s = int(time.time())
    for _ in range(2):
        plain.run(work, "nested", trace="")
    end_s = time.time()
    folders = sorted(path.name for path in work.folder.iterdir())
    assert len(folders) == 2
    for folder in folders:
        assert re.fullmatch(r"graft-user-\d{8}-\d{6}(-2)?", folder)
        assert start_s <= calendar.timegm(time.strptime(folder[11:26], "%Y%m%d-%H%M%S")) <= end_s
        check_whole(work, 20 + IN_CONSTRUCTOR, folder)


def test_other_files_are_left_alone(work: Workspace, plain: Plain) -> None:
    work.write("trace/metadata", "mine")
    folder = re.search(r"the trace goes to (.*)", plain.run(work, "nested").stderr)[1]
    assert (work / "trace/metadata").read_text() == "mine"
    check_whole(work, 20 + IN_CONSTRUCTOR, folder)


def test_program_without_the_library(work: Workspace, plain: Plain) -> None:
    loader = work.compile("shim/loader.c")
    build_library(work, "shim/plugin.c", "-DOWN_ADD", name="own.so")
    result = run_shimmed(work, "bash", "-c", '"$0" ./own.so | cat', loader, shim=plain.shim)
    assert (result.stdout, result.stderr) == ("18 19\n", "")
    assert not (work / "trace").exists()


def test_library_loaded_later(work: Workspace, plain: Plain) -> None:
    loader = work.compile("shim/loader.c")
    for name in "own.so", "other.so":
        build_library(work, "shim/plugin.c", "-DOWN_ADD", name=name)
    build_library(work, "shim/plugin.c", *link_to(plain.library), name="plugin.so")
    command = loader, "./plugin.so", "./own.so", "./other.so", "./plugin.so"
    assert run_shimmed(work, *command, shim=plain.shim).stdout == work.run(*command).stdout
    # A pointer from dlsym() is traced only while no other library has that name.
    assert [args["a"] for _, args, _ in list_calls(work)] == [3, 10, 20, 3, 10]
