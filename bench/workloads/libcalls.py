"""--libcalls beside ltrace: a whole command that prints each call, and what one call costs."""

import random

from harness.workspace import Word

from .. import peers
from ..lab import NS, PROGRAMS, Lab
from ..model import Contenders, Figures, Workload, ratio

LINES, CALLS = 2000, 3_000_000


def prepare(lab: Lab) -> Contenders:
    count = lab.scaled(LINES)
    generator = random.Random(1)
    lab.write("lines", "".join(f"{generator.getrandbits(64):x}\n" for _ in range(count)))
    sort = ("sort", "--parallel=1", "lines")
    source = PROGRAMS / "library_calls.c"
    loop = lab.compile(source, "-fno-builtin")
    library = lab.compile(source, "-fno-builtin", "-shared", "-fPIC", output="libloop.so")
    inside = lab.compile(lab.write("empty.c", ""), library, output="inside")
    calls = lab.scaled(CALLS)

    def printed(*tracer: Word) -> Figures:
        elapsed = lab.milliseconds(*tracer, "-o", "calls.txt", *sort)
        text = (lab / "calls.txt").read_text(errors="replace")
        assert text.count("fwrite_unlocked(") == count, f"{tracer[0]} missed calls"
        return {"ms": elapsed}

    def recorded(function: str, wanted: int, *command: Word) -> Figures:
        figures = lab.time_loop(*lab.recording("--libcalls"), *command, calls)
        rows = lab.whole_report()["functions"]
        found = sum(row["calls"] for row in rows if row["function"] == function)
        assert found == wanted, f"graft recorded {found} calls of {wanted}"
        lab.discard()
        return figures

    return {
        "sort, untraced": lambda: {"ms": lab.milliseconds(*sort)},
        "sort, graft": lambda: printed(lab.graft_path, "trace", "--libcalls"),
        "sort, ltrace": lambda: printed(peers.require("ltrace")),
        "untraced": lambda: lab.time_loop(loop, "name", calls),
        "by name": lambda: recorded("labs", calls, loop, "name"),
        "through a pointer": lambda: recorded("abs", calls, loop, "pointer"),
        "from a library": lambda: recorded("labs", 0, inside, "name"),
    }


LIBCALLS = Workload("libcalls", "--libcalls: all of sort's, printed, and one in a loop", prepare, [
    ratio("sort, ltrace", "sort, graft", "ms", ">=", 20),
    ratio("from a library", "by name", NS, "<=", 0.25),
    ratio("through a pointer", "by name", NS),
], rounds=3)
