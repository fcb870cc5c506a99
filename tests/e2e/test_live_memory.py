"""The live views let go of processes and threads that have ended, and still pair their calls."""

from collections import Counter

import pytest

from harness import Workspace, wait_for
from harness.marks import status_number

PROGRAM = r"""
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
static char mode;
KEPT int handle(int n)
{
    if (mode == 'P' || mode == 'T')
        syscall(SYS_exit, 0);
    return n + 1;
}
KEPT int split(void) { int pid = fork(); __asm__ volatile(""); return pid; }
KEPT int mark(int n) { return n; }
static void *run(void *unused) { handle(0); return unused; }
int main(int argc, char **argv)
{
    mode = *argv[1];
    for (int count; scanf("%d", &count) == 1; mark(count)) {
        for (int i = 0; i < count; i++) {
            pthread_t thread;
            if (mode == 't' || mode == 'T') {
                pthread_create(&thread, NULL, run, NULL);
                pthread_join(thread, NULL);
            } else if (!split()) {
                handle(i);
                _exit(0);
            }
            wait(NULL);
        }
    }
}
"""
MODES = {"processes": "p", "processes with open calls": "P", "threads": "t",
         "threads with open calls": "T"}
BATCH, BATCHES = 150, 8


@pytest.mark.parametrize("mode", MODES)
def test_calls_of_ended_threads_are_all_told(work: Workspace, mode: str) -> None:
    app = work.compile(work.write("app.c", PROGRAM), "-pthread")
    graft = work.start(work.graft_path, "trace", "-f", "handle", "-f", "split", "-f", "mark", "-o",
                       "-", "--", app, MODES[mode])
    for count in range(BATCH, BATCH + BATCHES):
        graft.send(f"{count}\n")
        graft.wait_for_output(rf"mark\(n={count}\)")
    graft.send("end\n")
    lines = graft.wait().stdout.splitlines()
    total = sum(range(BATCH, BATCH + BATCHES))
    seen = Counter(word for line in lines for word in ("handle(", "unfinished", "before the fork")
                   if word in line)
    assert seen["handle("] == total
    assert seen["unfinished"] == (total if "open" in mode else 0)
    if "processes" in mode:
        assert seen["before the fork"] + sum("entry not seen" in line for line in lines) == total
    if "open" in mode:
        last_mark = max(i for i, line in enumerate(lines) if "mark(" in line)
        assert any("unfinished" in line for line in lines[:last_mark])


@pytest.mark.parametrize("view", [("trace", "-o", "-"), ("top", "--interval", "100ms")],
                         ids=["trace", "top"])
def test_backtraces_of_ended_processes_are_forgotten(work: Workspace, view: tuple) -> None:
    app = work.compile(work.write("app.c", PROGRAM), "-pthread")
    # A sanitizer would hold on to what graft frees.
    graft = work.start(work.graft_path, *view, "-f", "handle", "--context", "backtrace", "--", app,
                       "p", env=work.with_asan("quarantine_size_mb=0"))

    def count_calls() -> int:
        if view[0] == "trace":
            return graft.stdout.count("handle(")
        rows = [line for line in graft.stdout.splitlines() if line.endswith(" handle")]
        return int(rows[-1].split()[1].replace(",", "")) if rows else 0

    sizes_kb = []
    for batch in range(1, 8):
        graft.send("400\n")
        wait_for(lambda: count_calls() == 400 * batch, "the calls of a batch")
        sizes_kb.append(status_number(graft.pid, "RssAnon"))
    graft.wait()
    # To keep a process's names takes over 600 bytes, so it would add 250 kB with each batch.
    growths_kb = sorted(later - earlier for earlier, later in zip(sizes_kb, sizes_kb[1:]))
    assert growths_kb[2] < 100, sizes_kb
