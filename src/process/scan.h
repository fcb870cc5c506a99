// Says which processes are worth a look, so that one that starts is noticed within milliseconds at
// little cost. The kernel announces forks and execs only to the privileged, so this polls: the last
// pid given out shows that something has started, young processes are looked at often since they
// are about to exec, and all are looked at now and then.
#pragma once

#include "process/proc.h"

struct young_process {
    pid_t pid;
    uint64_t found_ns, due_ns;
};

// A zeroed one is ready.
struct process_scan {
    pid_t last_pid;
    vec(struct young_process) young;
    uint64_t round_due_ns;
};

void process_scan_fini(struct process_scan *scan);

// Fills `pids`, which may hold threads and the dead too. Returns whether they are all the
// processes.
bool process_scan_list(struct process_scan *scan, struct pids *pids);
// Takes what it cost to look at those, and returns how long to wait before the next list.
uint64_t process_scan_interval(struct process_scan *scan, bool was_round, uint64_t cost_ns);
// Has a process listed often for a while, as if it were new.
void process_scan_watch(struct process_scan *scan, pid_t pid);
