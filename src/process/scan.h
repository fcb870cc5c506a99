// Says which processes are worth a look, so that one that starts is noticed within milliseconds at
// little cost. The kernel announces forks and execs only to the privileged, so this polls: the last
// pid given out shows that something has started, young processes are looked at often since they
// are about to exec, and all are looked at now and then.
#pragma once

#include "process/proc.h"

struct youngster {
    pid_t pid;
    uint64_t found_ns, due_ns;
};

// A zeroed one is ready.
struct lookout {
    pid_t last_pid;
    vec(struct youngster) young;
    uint64_t round_due_ns;
};

void lookout_fini(struct lookout *lookout);

// Fills `pids`, which may hold threads and the dead too. Returns whether they are all the
// processes.
bool lookout_list(struct lookout *lookout, struct pids *pids);
// Takes what it cost to look at those, and returns how long to wait before the next list.
uint64_t lookout_rest(struct lookout *lookout, bool was_round, uint64_t cost_ns);
// Has a process listed often for a while, as if it were new.
void lookout_keep_eye_on(struct lookout *lookout, pid_t pid);
