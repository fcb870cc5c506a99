// Polls /proc for processes to examine, so that one that starts is noticed within milliseconds at
// little cost. The kernel announces forks and execs only to the privileged. The last pid given out
// shows that something has started; recent processes are listed often, since they are about to
// exec; and now and then a full scan lists every process.
#pragma once

#include "process/proc.h"

struct recent_process {
    pid_t pid;
    uint64_t found_ns, due_ns;
};

// A zeroed one is ready.
struct process_scan {
    pid_t last_pid;
    vec(struct recent_process) recent;
    uint64_t round_due_ns; // of the next full scan
};

void process_scan_fini(struct process_scan *scan);

// Fills `pids`, which may also hold threads and processes that have ended. Returns whether this
// was a full scan.
bool process_scan_list(struct process_scan *scan, struct pids *pids);
// Takes what it cost to examine that list, and returns how long to wait before the next.
uint64_t process_scan_interval(struct process_scan *scan, bool was_full_scan, uint64_t cost_ns);
// Has a process listed often for a while, as if it were new.
void process_scan_watch(struct process_scan *scan, pid_t pid);
