"""One hot function, long work(long, long), timed around the loop that calls it."""

from .. import peers
from ..lab import NS, Lab, calls_in, stated
from ..lttng import Lttng
from ..model import Contenders, Figures, Workload, ratio, stated_overhead

CALLS = 3_000_000


def prepare_hot(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    with_tracepoints = lab.build_loop("-DWITH_LTTNG", "-llttng-ust", output="loop-lttng")
    lttng = Lttng(lab)
    # The slower peers get fewer calls, and still run for longer.
    calls, fewer, few, fewest = (lab.scaled(CALLS // share) for share in (1, 3, 50, 1500))
    command = (loop, "plain", calls)
    script = (f"uprobe:{loop}:work {{ @arguments = sum(arg0 + arg1); }} "
              f"uretprobe:{loop}:work {{ @results = sum(retval); @calls = count(); }}")
    return lab.with_warm({
        "untraced": lambda: lab.time_loop(*command),
        "two rdtsc": lambda: lab.time_loop(loop, "rdtsc", calls),
        "graft": lambda: lab.time_recorded(("-f", "work"), *command, calls=calls),
        "graft, filtered out": lambda: lab.time_recorded(("-f", "work", "--filter", "a < 0"),
                                                         *command, calls=0),
        "graft, outside --under": lambda: lab.time_recorded(("-f", "work", "--under", "note"),
                                                            *command, calls=0),
        "graft, inside --under": lambda: lab.time_recorded(("-f", "work", "--under", "plain"),
                                                           *command, calls=calls + 1),
        "graft, inside --prune": lambda: lab.time_recorded(("-f", "work", "--prune", "plain"),
                                                           *command, calls=0),
        "uftrace": lambda: peers.uftrace(
            lab, ("-P", "work", "-A", "work@arg1,arg2", "-R", "work@retval"), *command,
            calls=calls),
        "LTTng-UST": lambda: lttng.time_loop("bench:*", with_tracepoints, "lttng", fewer,
                                             events=2 * fewer),
        "bpftrace": lambda: peers.bpftrace(lab, script, loop, "plain", few, calls=few),
        "ltrace": lambda: peers.ltrace(lab, loop, fewest),
    }, 400, "graft", "uftrace")


def prepare_threads(lab: Lab) -> Contenders:
    loop = lab.build_loop()

    def flight(threads: int, *trigger: str) -> Figures:
        figures = lab.time_loop(*lab.recording("-f", "work", "--on-full", "overwrite", *trigger),
                                loop, "plain", lab.scaled(4 * CALLS), threads)
        report = lab.report()
        assert calls_in(report) > 0, "the flight recorder kept nothing"
        lab.discard()
        return figures | stated(report, calls_in(report))

    def bare(threads: int) -> Figures:
        return lab.time_loop(loop, "rdtsc", lab.scaled(4 * CALLS), threads)

    return {"graft, 1 thread": lambda: flight(1), "graft, 2 threads": lambda: flight(2),
            "graft, --snapshot-on": lambda: flight(1, "--snapshot-on", "work", "--slower-than",
                                                   "1h"),
            "two rdtsc, 1 thread": lambda: bare(1), "two rdtsc, 2 threads": lambda: bare(2)}


HOT = Workload("hot", "one hot call, two arguments and a result, to disk", prepare_hot, [
    ratio("graft", "two rdtsc", NS, "<=", 1.3),
    ratio("uftrace", "graft", NS, ">=", 6.5),
    ratio("graft, warm", "two rdtsc", NS),
    ratio("uftrace, warm", "graft, warm", NS),
    ratio("bpftrace", "graft", NS, ">=", 50),
    ratio("LTTng-UST", "graft", NS),
    ratio("ltrace", "graft", NS),
    ratio("graft, filtered out", "graft", NS, "<=", 0.5),
    ratio("graft, outside --under", "graft", NS, "<=", 0.25),
    ratio("graft, inside --under", "graft", NS),
    ratio("graft, inside --prune", "graft", NS),
    stated_overhead("graft", "untraced"),
])

THREADS = Workload("threads", "the same call into the flight recorder", prepare_threads, [
    ratio("graft, --snapshot-on", "graft, 1 thread", NS),
    ratio("graft, 1 thread", "two rdtsc, 1 thread", NS, "<=", 1.25),
    ratio("graft, 2 threads", "graft, 1 thread", NS, "<=", 1.1),
    ratio("two rdtsc, 2 threads", "two rdtsc, 1 thread", NS),
    stated_overhead("graft, 1 thread"),
])
