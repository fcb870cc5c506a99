// Ends a session in a process: restores its code, shares the pages again, and lets go of the pool.
// It needs nothing but the process's ledger, so any graft can do it for any other.
//
// It never waits for a call in progress, which later returns through the resident code alone. A
// thread may still be inside a probe, so the session's own code stays until the next one leaves. It
// stays for good if the program has changed patched code, and so may have kept a copy of a jump.
#pragma once

#include "inject/target.h"

MUST_USE struct error *uninstall_process(struct target *target);

// Makes the probes of a process idle, if it uses that pool. This stops no thread, and is quick.
void uninstall_silence(pid_t pid, uint64_t pool_inode);

struct uninstall_observer {
    bool (*is_used)(const struct uninstall_observer *observer); // whether any process has the pool
    void (*before_leaving)(const struct uninstall_observer *observer, struct target *target);
};

// Does that in `first_pid` and every other process that has the pool. Returns the first failure.
// `observer` may be NULL.
MUST_USE struct error *uninstall_pool(pid_t first_pid, uint64_t pool_inode,
                                      const struct uninstall_observer *observer);
