// Explains why graft may not reach into a process, with the remedy. Where the cause is a setting of
// the host and not a property of the process, the error has `is_hosts_fault`. A session and `graft
// doctor` get their words from here.
#pragma once

#include "base/error.h"

#include <sys/types.h>

// Tries what graft needs of the kernel and a sandbox may lack, whatever version it claims to be.
MUST_USE struct error *denial_check_kernel(void);

// For a refusal to open the memory of thread `tid`. `cause` is its errno, which the error keeps.
MUST_USE struct error *denial_of_memory(pid_t tid, int cause);
// The same for PTRACE_SEIZE.
MUST_USE struct error *denial_of_ptrace(pid_t tid, int cause);
// For a failure to map anonymous, executable memory.
MUST_USE struct error *denial_of_executable_memory(int cause);

// Marks `error` as the host's fault, of a kind that only a shim avoids, and returns it.
MUST_USE struct error *denial_for_good(struct error *error);
