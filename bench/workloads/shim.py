"""The hot call in a shared library, under a shim and under the ways of logging it by hand."""

from ..lab import NS, PROGRAMS, Lab
from ..lttng import Lttng
from ..model import Contenders, Figures, Workload, ratio, stated_overhead

CALLS = 3_000_000


def prepare(lab: Lab) -> Contenders:
    library = lab.compile(PROGRAMS / "work.c", "-shared", "-fPIC", output="libwork.so")
    lab.graft("shim", "--library", library, "-f", "library_work", "-o", "libshim.so")
    logging = lab.compile(PROGRAMS / "spdlog_calls.cpp", "-c", "-DSPDLOG_COMPILED_LIB",
                          "-DSPDLOG_FMT_EXTERNAL", output="spdlog_calls.o")
    loop = lab.build_loop("-DWITH_LIBRARY", "-DWITH_LTTNG", PROGRAMS / "tracef_calls.c", logging,
                          library, "-llttng-ust", "-lspdlog", "-lfmt", "-lstdc++")
    lttng = Lttng(lab)
    calls, fewer = lab.scaled(CALLS), lab.scaled(CALLS // 3)

    def shim() -> Figures:
        figures = lab.time_loop(loop, "library", calls,
                                env={"LD_PRELOAD": "./libshim.so", "GRAFT_OUTPUT": "trace"})
        return figures | lab.check_and_discard(calls)

    def spdlog() -> Figures:
        figures = lab.time_loop(loop, "spdlog", fewer)
        assert (lab / "spdlog.txt").read_bytes().count(b"\n") == 2 * fewer, "spdlog missed calls"
        (lab / "spdlog.txt").unlink()
        return figures

    return lab.with_warm({
        "untraced": lambda: lab.time_loop(loop, "library", calls),
        "shim": shim,
        "LTTng-UST": lambda: lttng.time_loop("bench:*", loop, "lttng", fewer, events=2 * fewer),
        "spdlog": spdlog,
        "tracef()": lambda: lttng.time_loop("lttng_ust_tracef:*", loop, "tracef", fewer,
                                            events=2 * fewer),
    }, 400, "shim", "LTTng-UST")


SHIM = Workload("shim", "the hot call in a library, under LD_PRELOAD, to disk", prepare, [
    ratio("LTTng-UST", "shim", NS, ">=", 4),
    ratio("LTTng-UST, warm", "shim, warm", NS),
    ratio("spdlog", "shim", NS),
    ratio("tracef()", "shim", NS),
    stated_overhead("shim", "untraced"),
])
