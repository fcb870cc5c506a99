// Tells the tracer (inject/rewrites.h) before the program changes code that has probes in it, and
// when it ends with a probe missing.
#pragma once

#include "agent/runtime.h"

// For mprotect, madvise, mmap and mremap; it ignores other calls. It may make the call itself, and
// leave a harmless one in its place.
void code_watch_before_syscall(struct agent *agent, struct hit *hit);

void code_watch_before_unload(struct agent *agent);
// Before an exit or an exec.
void code_watch_before_end(struct agent *agent);
