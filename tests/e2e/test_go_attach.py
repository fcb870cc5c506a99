"""graft enters, changes and leaves a Go program whose goroutines are preempted anywhere."""

import os
import re
import time

import pytest

from harness import PROGRAMS, Process, Workspace, wait_for
from harness.live import Session
from harness.marks import code_marks, status_number

FLIGHT = ("--on-full", "overwrite", "--subbuf-size", "4k", "--num-subbuf", "2")
GO = os.environ.get("GRAFT_TEST_GO", "go")


def build(work: Workspace, *flags: str, source: str = "spinners", output: str = "app") -> None:
    work.run(GO, "build", *flags, "-o", output, PROGRAMS / f"go/{source}.go", as_caller=True,
             timeout_s=300)


def places(work: Workspace, function: str, pattern: str) -> list[str]:
    """Where `function` has instructions that start so, as --probe takes it."""
    listing = work.run("objdump", "-Mintel", "--no-show-raw-insn", f"--disassemble={function}",
                       "app").stdout
    start = int(re.search(r"^(\w+) <", listing, re.M)[1], 16)
    return [f"{function}+{int(address, 16) - start}"
            for address in re.findall(rf"^ +(\w+):\t{pattern}", listing, re.M)]


def start(work: Workspace, *arguments: str | int, program: str = "app") -> Process:
    target = work.start(work / program, *arguments, env={"GOMAXPROCS": "2"})
    target.wait_for_output("done 0")
    return target


def attach(work: Workspace, target: Process, *arguments: str) -> Process:
    return work.start_graft("record", "-o", "trace", "--force", *FLIGHT, *arguments,
                            "-p", target.pid)


def run_every_goroutine(work: Workspace, target: Process) -> None:
    rounds = target.stdout.count("done")
    with open(work / "calm", "r+b") as flag:
        flag.write(b"\1")
    target.send("x")
    target.wait_for_output(f"done {rounds}")


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",), ("-buildmode=pie",),
                                   ("-buildmode=pie", "-ldflags=-s -w -linkmode=external")],
                         ids=["plain", "stripped", "pie", "stripped-external-pie"])
def test_goroutines_parked_inside_a_window(work: Workspace, flags: tuple) -> None:
    build(work)
    build(work, *flags, output="variant")
    probes = [f"--probe={place}" for place in places(work, "main.spin", "imul")]
    target = start(work, 32, program="variant")
    graft = attach(work, target, *probes)
    run_every_goroutine(work, target)
    graft.interrupt()
    assert work.show()
    assert code_marks(target.pid) == []
    run_every_goroutine(work, target)
    target.wait()


@pytest.mark.parametrize("load", ["gc", "profile"])
def test_stacks_are_walked_while_probes_change(work: Workspace, load: str) -> None:
    build(work)
    target = start(work, 8, load)
    session = Session(work, *FLIGHT, "-p", target.pid)
    for number, place in enumerate(places(work, "main.spin", "imul")):
        session("enable-event", f"e{number}", "--probe", place)
        run_every_goroutine(work, target)
        session("disable-event", f"e{number}")
    assert " 0 skipped" in session.end().stderr
    run_every_goroutine(work, target)
    target.wait()


def start_stalled(work: Workspace) -> tuple[Process, Process]:
    """The program, whose 61st load has faulted, and a graft that probes the load before that."""
    build(work, source="stalled")
    target = work.start(work / "app")
    target.wait_for_output("stalled")
    place = places(work, "main.follow", r"mov +\w+,QWORD PTR \[r.x\]")[59]
    return target, work.start(work.graft_path, "record", "-o", "trace", "--force", "--probe", place,
                              "-p", target.pid)


def test_waits_for_a_fault_inside_a_window(work: Workspace) -> None:
    def end_the_fault_in_time() -> tuple[Process, Process] | None:
        """graft tries for two seconds, which a busy machine may not leave to this test."""
        target, graft = start_stalled(work)
        start_s = time.monotonic()
        stops = status_number(target.pid, "voluntary_ctxt_switches")
        wait_for(lambda: status_number(target.pid, "voluntary_ctxt_switches") > stops + 100
                 or not graft.is_running(), "graft to try several times")
        target.send("x")
        was_late = time.monotonic() - start_s > 1
        if graft.wait_for_output("^graft: tracing|(no moment)")[1]:
            assert was_late, str(graft)
            work.dismiss(target, graft)
            return None
        return target, graft

    target, graft = wait_for(end_the_fault_in_time, "a run that is not held up")
    target.send("x")
    assert target.wait().stdout == "stalled\nrecovered: true\nrecovered: false\n"
    graft.wait()
    assert len(work.show()) == 1


def test_gives_up_on_a_fault_that_lasts(work: Workspace) -> None:
    target, graft = start_stalled(work)
    assert "no moment at which its Go code could change safely" in graft.wait(1).stderr
    assert code_marks(target.pid) == []
    target.send("xx")
    assert target.wait().stdout == "stalled\nrecovered: true\nrecovered: false\n"


def test_every_function_of_a_busy_program(work: Workspace) -> None:
    build(work)
    target = start(work, 8, "idle", "profile")
    for _ in range(3):
        graft = attach(work, target, "--args", "none", "-f", "*")
        run_every_goroutine(work, target)
        graft.interrupt()
    run_every_goroutine(work, target)
    target.wait()


def test_no_probe_goes_where_goroutines_are_preempted(work: Workspace) -> None:
    build(work)
    [place] = places(work, "runtime.asyncPreempt.abi0", "ret")
    result = work.record("--probe", place, "-f", "runtime.asyncPreempt.abi0", "-f", "main.main",
                         "--", "./app", 1)
    assert "Go preempts and resumes goroutines there" in result.stderr
    assert "1 traced, 2 skipped" in result.stderr


def test_an_unknown_runtime_is_left_alone(work: Workspace) -> None:
    build(work)
    program = work / "app"
    program.write_bytes(program.read_bytes().replace(b"runtime.asyncPreempt\0",
                                                     b"runtime.otherPreempt\0"))
    target = start(work, 8)
    graft = work.start(work.graft_path, "record", "-o", "trace", "-f", "main.spin",
                       "-p", target.pid)
    graft.wait_for_output("a preempted goroutine could resume inside a jump")
    run_every_goroutine(work, target)
    graft.interrupt(None)
    assert work.calls("main.spin") == 0
    target.wait()
