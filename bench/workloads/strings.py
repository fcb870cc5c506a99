"""A call with a string argument, by where the string lies."""

import re
from functools import partial

from .. import peers
from ..lab import NS, Lab
from ..model import Contenders, Figures, Workload, limit, ratio

COPIES = "copies/event"


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    calls = lab.scaled(1_000_000)

    def graft(place: str) -> Figures:
        figures = lab.time_loop(*lab.recording("-f", "note"), loop, place, calls)
        first = lab.run("sh", "-c", '"$0" show --json trace | head -n 1', lab.graft_path).stdout
        assert "SELECT name FROM users" in first, f"graft did not read the string: {first}"
        lab.check_and_discard(calls)
        return figures

    def uftrace(place: str) -> Figures:
        return peers.uftrace(lab, ("-P", "note", "-A", "note@arg1/s", "-R", "note@retval"), loop,
                             place, calls, calls=calls)

    def count_copies(few: int) -> int:
        program, pid = lab.start_ready(*lab.recording("-f", "note_both"), loop, "heap-pair", few)
        strace = lab.start(peers.require("strace"), "-f", "-e", "process_vm_readv", "-p", pid)
        strace.wait_for_output("attached")
        program.wait()
        copies = len(re.findall(r"process_vm_readv\(", strace.wait().stderr))
        lab.check_and_discard(few)
        return copies

    def copies_per_event() -> Figures:
        """The difference leaves out what a thread does only once."""
        return {COPIES: (count_copies(2000) - count_copies(1000)) / 1000}

    return {f"{name}, {place}": partial(tracer, place) for place in ("literal", "stack", "heap")
            for name, tracer in (("graft", graft), ("uftrace", uftrace))
            } | {"graft, two heap strings": copies_per_event}


STRINGS = Workload("strings", "a call with a string argument", prepare, [
    ratio("uftrace, literal", "graft, literal", NS, ">=", 3),
    ratio("uftrace, stack", "graft, stack", NS, ">=", 3),
    ratio("uftrace, heap", "graft, heap", NS),
    limit("graft, two heap strings", COPIES, "<=", 1),
], rounds=3)
