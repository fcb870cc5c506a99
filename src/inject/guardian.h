// A small process that outlives a killed graft, and takes the probes out of the running processes
// that it had attached to. A zeroed guardian with `fd` -1 is not started, and ignores every call.
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

struct guardian {
    pid_t pid;
    int fd;
};

// graft must still have one thread.
MUST_USE struct error *guardian_start(struct guardian *guardian);
void guardian_watch(struct guardian *guardian, pid_t pid, uint64_t pool_inode);
void guardian_forget(struct guardian *guardian, uint64_t pool_inode);
// Waits until it has left whatever it still watches.
void guardian_dismiss(struct guardian *guardian);
