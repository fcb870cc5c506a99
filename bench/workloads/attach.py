"""What attaching costs a running process, and the threads that are not traced."""

import signal

from ..lab import NS, Lab, loop_time
from ..model import Contenders, Figures, Workload, limit, ratio

PAUSE_MS = "ms of pause"


def prepare_pause(lab: Lab) -> Contenders:
    program = lab.build_many(10_000)

    restricted = lab.compile("hosts/code_writes.c", "-shared", "-fPIC", "-w",
                             output="code_writes.so")

    def pause(pattern: str | None, code_writes: str | None = None) -> Figures:
        env = code_writes and {"LD_PRELOAD": str(restricted), "CODE_WRITES": code_writes}
        target, pid = lab.start_ready(program, "spin")
        if pattern:
            graft = lab.start_graft("record", "-o", "trace", "-f", pattern, "-p", pid, env=env)
        else:
            lab.graft("list", program)  # as much of a disturbance, without the attaching
        target.send_signal(signal.SIGUSR1)
        longest_ns = int(target.wait_for_output(r"^longest pause (\d+) ns")[1])
        target.wait()
        if pattern:
            graft.wait()
            lab.check_and_discard(1)
        return {PAUSE_MS: longest_ns / 1e6}

    return {"not attached": lambda: pause(None), "10 probes": lambda: pause("many_?"),
            "10,000 probes": lambda: pause("many_*"),
            "10 probes, ptrace": lambda: pause("many_?", "ptrace"),
            "10,000 probes, ptrace": lambda: pause("many_*", "ptrace"),
            "10 probes, never": lambda: pause("many_?", "never"),
            "10,000 probes, never": lambda: pause("many_*", "never")}


def prepare_bystander(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    calls, many = lab.scaled(3_000_000), lab.scaled(30_000_000)

    def attached(count: int, selects_main_thread: bool = False, detaches: bool = False) -> Figures:
        target, pid = lab.start_ready(loop, "plain", count)
        graft = lab.start_graft("record", "-o", "trace", "-f", "work", "--on-full", "wait", "-p",
                                pid, *(("--tid", pid) if selects_main_thread else ()))
        if detaches:
            graft.interrupt()
        figures = loop_time(target.wait().stdout)
        graft.wait()
        lab.check_and_discard(0 if selects_main_thread or detaches else count)
        return figures

    return {
        "untraced": lambda: lab.time_loop(loop, "plain", many),
        "recorded": lambda: attached(calls),
        "unselected thread": lambda: attached(many, selects_main_thread=True),
        "after detach": lambda: attached(many, detaches=True),
    }


PAUSE = Workload("attach", "a spinning target's longest pause during an attach", prepare_pause, [
    limit("10 probes", PAUSE_MS, "<", 2),
    limit("10,000 probes", PAUSE_MS, "<", 30),
])

BYSTANDER = Workload("bystander", "calls that an attached graft is not after", prepare_bystander, [
    ratio("unselected thread", "recorded", NS, "<=", 0.333),
    ratio("after detach", "untraced", NS, "<=", 1.05),
])
