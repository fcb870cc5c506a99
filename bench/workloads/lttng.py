"""The hot call into an LTTng session: planted by graft, and compiled in."""

import shutil

from ..lab import NS, Lab
from ..lttng import Lttng
from ..model import Contenders, Workload, ratio


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()
    with_tracepoints = lab.build_loop("-DWITH_LTTNG", "-llttng-ust", output="loop-lttng")
    graft = shutil.copy(lab.graft_path, lab / "graft")  # where the daemon's user can run it
    lttng = Lttng(lab)
    calls = lab.scaled(1_000_000)
    return {
        "graft --lttng": lambda: lttng.time_loop("graft:*", graft, "record", "--lttng=bench", "-f",
                                                 "work", "--", loop, "plain", calls,
                                                 events=2 * calls),
        "compiled in": lambda: lttng.time_loop("bench:*", with_tracepoints, "lttng", calls,
                                               events=2 * calls),
    }


LTTNG = Workload("lttng", "one hot call, as two events of an LTTng session", prepare,
                 [ratio("graft --lttng", "compiled in", NS, "<=", 1.25)])
