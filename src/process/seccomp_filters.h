// Reads the seccomp filters of a thread that is stopped under ptrace.
#pragma once

#include "process/proc.h"

// The system calls (abi/calls.h) that the filters deny; all of them if the filters can't be read.
// If unreadable ones are those that graft itself runs under, it sets `is_inherited` and returns 0.
uint32_t seccomp_filters_find_denied(pid_t tid, bool *is_inherited);
// Whether the kernel can resume a wait of the thread with restart_syscall(), which filters see.
bool seccomp_filters_allow_restart(pid_t tid);

// Judges by the mode and the number of filters, which is all that /proc tells.
bool seccomp_filters_differ(const struct proc_status *one, const struct proc_status *other);
