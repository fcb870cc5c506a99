"""The workloads, in the order in which they run. A new one is a row here."""

from . import (attach, backtraces, calls, libcalls, lttng, memory, names, python, redis,
               scaling, sdt, shim, start_up, stat, strings)

WORKLOADS = [
    calls.HOT,
    calls.THREADS,
    stat.STAT,
    libcalls.LIBCALLS,
    strings.STRINGS,
    backtraces.BACKTRACES,
    names.NAMES,
    sdt.SDT,
    shim.SHIM,
    lttng.LTTNG,
    python.RECORD,
    python.REPORT,
    python.VIEWS,
    start_up.START_UP,
    scaling.SCALING,
    attach.PAUSE,
    attach.BYSTANDER,
    redis.REDIS,
    memory.MEMORY,
]
