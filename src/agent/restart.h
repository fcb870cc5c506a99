// Restartable sequences (rseq). If a signal, a preemption or a membarrier() comes while a thread is
// inside one, the kernel sends it to the sequence's abort handler. So a sequence can check
// something and then act on it with no lock.
//
// graft registers nothing itself, as the program may want to. It uses the area that glibc 2.35 and
// later register for each thread, once the kernel has confirmed that for the thread.
#pragma once

#include "agent/runtime.h"

// Settles the thread buffer's `restarts`, if that can be told yet.
void restart_check(const struct agent *agent, struct thread_buffer *thread_buffer);

// Whether the calling thread, which owns the thread buffer, may use a restartable sequence. A task
// that shares the thread pointer shares the area too, but not its registration.
static inline bool restart_is_usable(const struct thread_buffer *thread_buffer)
{
    return thread_buffer->restarts == RESTARTS_YES && !thread_buffer->sharing;
}
