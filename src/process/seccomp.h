// Which of graft's system calls (abi/calls.h) a thread's seccomp filters may not allow.
#pragma once

#include "process/proc.h"
#include "process/tracee.h"

// The thread must be stopped. Filters that graft can't read count as denying everything, unless
// they are those that graft itself runs under; then it tries the calls.
uint32_t seccomp_denied_calls(const struct tracee *tracee);

// Whether graft's own filters, which a command inherits, let membarrier() pass.
bool seccomp_own_allows_barriers(void);

// A thread of the process that has filters other than those of `usual`, or 0.
pid_t seccomp_find_odd_thread(pid_t pid, const struct proc_status *usual);
