"""A call with an argument behind a pointer, by where that lies."""

import re
from functools import partial

from .. import peers
from ..lab import NS, Lab
from ..model import Contenders, Figures, Workload, limit, ratio, stated_overhead

COPIES = "copies/event"
PLACES = ("literal", "stack", "heap", "heap-jit")


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()

    def count_calls(kind: str) -> int:
        return lab.scaled(300_000 if kind == "heap-jit" else 3_000_000)

    def record(kind: str, value: str, *options: str) -> Figures:
        calls = count_calls(kind)
        figures = lab.time_loop(*lab.recording(*options), loop, kind, calls)
        first = lab.run("sh", "-c", '"$0" show --json trace | head -n 1', lab.graft_path).stdout
        assert value in first, f"graft did not read the argument: {first}"
        return figures | lab.check_and_discard(calls)

    def graft(place: str, *options: str) -> Figures:
        return record(place, "SELECT name FROM users", "-f", "note", *options)

    def uftrace(place: str) -> Figures:
        calls = count_calls(place)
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

    return {f"{name}, {place}": partial(tracer, place) for place in PLACES
            for name, tracer in (("graft", graft), ("uftrace", uftrace))} | {
        "graft, two numbers": partial(record, "plain", "work", "-f", "work"),
        "graft, heap struct": partial(record, "heap-struct", "weight", "-f", "place"),
        "graft, heap filter": partial(graft, "heap", "--filter", 'text == "SELECT name*"'),
        "graft, two heap-jit strings": copies_per_event,
    }


STRINGS = Workload("strings", "a call with a string or a struct", prepare, [
    ratio("uftrace, literal", "graft, literal", NS, ">=", 3),
    ratio("uftrace, stack", "graft, stack", NS, ">=", 3),
    ratio("uftrace, heap", "graft, heap", NS, ">=", 2.5),
    ratio("graft, heap struct", "graft, two numbers", NS, "<=", 2.5),
    ratio("graft, heap filter", "graft, two numbers", NS, "<=", 2.5),
    ratio("uftrace, heap-jit", "graft, heap-jit", NS),
    limit("graft, two heap-jit strings", COPIES, "<=", 1),
    *(stated_overhead(f"graft, {place}") for place in ("literal", "heap", "heap-jit")),
    stated_overhead("graft, heap struct"),
    stated_overhead("graft, heap filter"),
])
