"""Every function of python3d, through 20 million calls: recording them, and reading them."""

from functools import cache, partial

from harness.workspace import Word

from .. import peers
from ..lab import NS, Lab, calls_in, stated
from ..model import Contenders, Figures, Workload, limit, ratio, stated_overhead

CALLS = 20_000_000
CALLS_AT_START, CALLS_PER_TURN = 2_600_000, 270  # of Python 3.11, roughly


def python(lab: Lab, calls: int) -> tuple[Word, ...]:
    turns = max(1, (lab.scaled(calls) - CALLS_AT_START) // CALLS_PER_TURN)
    script = lab.write(f"work-{turns}.py", f"""
def step(table, i):
    table[i % 1000] = str(i)
table = {{}}
for i in range({turns}):
    step(table, i)
""")
    return ("/usr/bin/python3d", "-I", "-S", script)


def prepare_record(lab: Lab) -> Contenders:
    command = python(lab, CALLS)
    counted: dict[str, int] = {}

    def graft() -> Figures:
        """The time for each call leaves out graft's start and end, which are not the probes'."""
        elapsed = lab.milliseconds(*lab.recording(), *command)
        report = lab.whole_report()
        calls = counted["calls"] = calls_in(report)
        running_ns = max(row["total_ns"] for row in report["functions"])
        return {"ms": elapsed, "calls": calls, "MB": lab.discard(), NS: running_ns / calls,
                **stated(report, calls)}

    def untraced() -> Figures:
        elapsed = lab.milliseconds(*command)
        return {"ms": elapsed} | ({NS: elapsed * 1e6 / counted["calls"]} if counted else {})

    def uftrace() -> Figures:
        return {"ms": lab.milliseconds(*peers.uftrace_recording("-P", "."), *command),
                "MB": lab.discard("uftrace")}

    return lab.with_warm({"graft": graft, "untraced": untraced, "uftrace": uftrace}, 1000,
                         "graft", "uftrace")


def read(lab: Lab, *command: Word) -> Figures:
    elapsed = lab.milliseconds("/usr/bin/time", "-f", "%M", "-o", "peak", *command)
    return {"ms": elapsed, "MB": int((lab / "peak").read_text()) / 1000}


def prepare_report(lab: Lab) -> Contenders:
    @cache
    def record(trace: str, calls: int) -> int:
        lab.milliseconds(*lab.recording(trace=trace), *python(lab, calls))
        lab.run("sync", "--file-system", trace)
        return lab.recorded_calls(trace)

    @cache
    def record_with_uftrace() -> None:
        lab.milliseconds(*peers.uftrace_recording("-P", "."), *python(lab, CALLS))
        lab.run("sync", "--file-system", "uftrace")

    def graft(trace: str, calls: int) -> Figures:
        return {"calls": record(trace, calls), **read(lab, lab.graft_path, "report", trace)}

    def uftrace() -> Figures:
        record_with_uftrace()
        return read(lab, "uftrace", "report", "-d", "uftrace")

    return {"graft": partial(graft, "short", CALLS), "uftrace": uftrace,
            "graft, 10 times the calls": partial(graft, "long", 10 * CALLS)}


def prepare_views(lab: Lab) -> Contenders:
    lab.milliseconds(*lab.recording(), *python(lab, CALLS // 5))
    calls = lab.recorded_calls()

    def view(*words: str) -> Figures:
        figures = read(lab, "sh", "-c", 'exec "$@" >/dev/null', "-", lab.graft_path, *words,
                       "trace")
        return {NS: figures["ms"] * 1e6 / calls, "MB": figures["MB"]}

    return {"show": partial(view, "show"),
            **{f"export, {name}": partial(view, "export", "--format", name, "-o", "/dev/stdout")
               for name in ("perfetto", "flamegraph")}}


RECORD = Workload("python", "all of python3d, the whole command", prepare_record, [
    ratio("uftrace", "graft", "ms", ">=", 4),
    ratio("uftrace, warm", "graft, warm", "ms"),
    ratio("graft", "uftrace", "MB", "<=", 0.6),
    stated_overhead("graft", "untraced"),
], rounds=3)

REPORT = Workload("report", "the report on that trace: time and peak memory", prepare_report, [
    ratio("uftrace", "graft", "ms", ">=", 8),
    limit("graft", "MB", "<", 200),
    ratio("graft, 10 times the calls", "graft", "ms", "<=", 12),
    ratio("graft, 10 times the calls", "graft", "MB", "<=", 1.2),
], rounds=3)

VIEWS = Workload("views", "the other readers, on a fifth of that trace", prepare_views, [],
                 rounds=3)
