"""Peak resident memory. graft's is split from the buffers, which fill whenever the disk stalls."""

from harness.marks import status_number
from harness.workspace import Word

from ..lab import Lab
from ..model import Contenders, Figures, Workload, limit, ratio

THREADS = 200


def prepare(lab: Lab) -> Contenders:
    loop = lab.build_loop()

    def peaks_kb(*command: Word) -> tuple[int, int, int]:
        """Of the command, the shared part of that, and of the program that it runs."""
        process, pid = lab.start_ready(*command)
        process.send("go\n")
        process.wait_for_output("ns a call")
        peaks = (status_number(process.pid, "VmHWM"), status_number(process.pid, "RssShmem"),
                 status_number(pid, "VmHWM"))
        process.wait()
        return peaks

    def own(calls: int) -> Figures:
        peak, shared, _ = peaks_kb(*lab.recording("-f", "work"), loop, "plain", calls)
        lab.check_and_discard(calls)
        return {"MB": (peak - shared) / 1000, "MB of buffers": shared / 1000}

    def per_thread() -> Figures:
        calls = lab.scaled(20_000)
        *_, untraced = peaks_kb(loop, "plain", calls, THREADS)
        *_, traced = peaks_kb(*lab.recording("-f", "work"), loop, "plain", calls, THREADS)
        lab.check_and_discard(calls * THREADS)
        return {"KB/thread": (traced - untraced) / THREADS}

    return {"graft": lambda: own(lab.scaled(2_000_000)),
            "graft, 10 times as long": lambda: own(lab.scaled(20_000_000)),
            "added to the program": per_thread}


MEMORY = Workload("memory", f"graft's own, and that of {THREADS} traced threads", prepare, [
    ratio("graft, 10 times as long", "graft", "MB", "<=", 1.1),
    limit("added to the program", "KB/thread", "<=", 256),
], rounds=3)
