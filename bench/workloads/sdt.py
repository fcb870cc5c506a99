"""A static probe with two operands beside each call; and what probes cost while they are off."""

from .. import peers
from ..lab import NS, Lab, loop_time, stated
from ..model import Contenders, Figures, Workload, ratio, stated_overhead


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    with_semaphore = lab.build_loop("-D_SDT_HAS_SEMAPHORES", output="loop-semaphore")
    with_tracepoints = lab.build_loop("-DWITH_LTTNG", "-llttng-ust", output="loop-lttng")
    hits, fewer, many = lab.scaled(1_000_000), lab.scaled(300_000), lab.scaled(50_000_000)

    def graft() -> Figures:
        figures = lab.time_loop(*lab.recording("--sdt", "bench:hit"), loop, "sdt", hits)
        assert lab.count_events("trace") == hits, "graft missed hits"
        figures |= stated(lab.whole_report(), hits)
        lab.discard()
        return figures

    def spans(*key: str) -> Figures:
        """Each hit ends one span and starts the next."""
        options = ("--sdt", "bench:hit", "--until", "bench:hit", *key)
        return lab.time_recorded(options, loop, "sdt", hits, calls=hits)

    def disabled() -> Figures:
        session = f"bench-{lab.folder.name}"
        program, _ = lab.start_ready(*lab.recording("--session", session, "-f", "main"), loop,
                                     "plain", many)
        lab.graft("enable-event", "-s", session, "hot", "-u", "--function", "work")
        lab.graft("disable-event", "-s", session, "-u", "hot")
        figures = loop_time(program.wait().stdout)
        lab.check_and_discard(1)
        return figures

    script = f"usdt:{loop}:bench:hit {{ @operands = sum(arg0 + arg1); @calls = count(); }}"
    return {
        "graft": graft,
        "graft, a span": spans,
        "graft, a span with a key": lambda: spans("--key", "1"),
        "bpftrace": lambda: peers.bpftrace(lab, script, loop, "sdt", fewer, calls=fewer),
        "no probe": lambda: lab.time_loop(loop, "plain", many),
        "off: SDT": lambda: lab.time_loop(loop, "sdt", many),
        "off: SDT with a semaphore": lambda: lab.time_loop(with_semaphore, "sdt", many),
        "off: two LTTng tracepoints": lambda: lab.time_loop(
            with_tracepoints, "lttng", many, env={"LTTNG_HOME": str(lab.folder)}),
        "off: graft": disabled,
    }


SDT = Workload("sdt", "a static probe, hit and disabled", prepare, [
    ratio("bpftrace", "graft", NS, ">=", 10),
    stated_overhead("graft", "no probe"),
], rounds=3)
