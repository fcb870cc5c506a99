// Which of graft's system calls (abi/calls.h) a thread's seccomp filters may not allow.
#pragma once

#include "process/tracee.h"

// The thread must be stopped. Filters that graft can't read count as denying everything, unless
// they are those that graft itself runs under; then it tries the calls.
uint32_t confinement_denied_calls(const struct tracee *tracee);
