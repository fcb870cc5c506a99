"""The hot call, counted inside the process."""

import json

from harness.workspace import Word

from .. import peers
from ..lab import NS, Lab, calls_in
from ..model import Contenders, Figures, Workload, ratio

CALLS = 12_000_000


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    calls, few = lab.scaled(CALLS), lab.scaled(CALLS // 200)
    script = (f"uprobe:{loop}:work {{ @start[tid] = nsecs; }} "
              f"uretprobe:{loop}:work {{ @ns = hist(nsecs - @start[tid]); @calls = count(); }}")

    def stat(*options: Word, threads: int = 1, count: int = calls) -> Figures:
        figures = lab.time_loop(lab.graft_path, "stat", "--json", "-o", "stat.json", "-f", "work",
                                *options, "--", loop, "plain", count, threads)
        report = json.loads((lab / "stat.json").read_text())
        assert calls_in(report) == count * threads and not report["events_lost"], "lost calls"
        return figures

    return {
        "untraced": lambda: lab.time_loop(loop, "plain", calls),
        "two rdtsc": lambda: lab.time_loop(loop, "rdtsc", calls),
        "two rdtsc, 2 threads": lambda: lab.time_loop(loop, "rdtsc", calls, 2),
        "histogram": lambda: stat("--histogram"),
        "histogram, 2 threads": lambda: stat("--histogram", threads=2),
        "count": lambda: stat("--count"),
        "by a number, with a sum": lambda: stat("--field", "kind=a & 15", "--by", "kind", "--sum",
                                                "b", count=calls // 4 + 1),
        "bpftrace": lambda: peers.bpftrace(lab, script, loop, "plain", few, calls=few),
    }


STAT = Workload("stat", "the same call, counted in the process", prepare, [
    ratio("histogram", "two rdtsc", NS, "<=", 1.25),
    ratio("bpftrace", "histogram", NS, ">=", 100),
    ratio("count", "two rdtsc", NS, "<=", 0.2),
    ratio("histogram, 2 threads", "histogram", NS, "<=", 1.1),
    ratio("two rdtsc, 2 threads", "two rdtsc", NS),
    ratio("by a number, with a sum", "two rdtsc", NS),
    ratio("bpftrace", "by a number, with a sum", NS),
])
