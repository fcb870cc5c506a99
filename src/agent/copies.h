// The short way to a payload, for a program that has `copies` (abi/program.h). It makes no system
// call, and leaves all that is unusual to agent/capture.h.
#pragma once

#include "abi/program.h"
#include "agent/runtime.h"

enum { COPIES_FAILED = -1, COPIES_REJECTED = -2 };

// The room that is needed beyond the program's `most` bytes; without a filter, a word is enough.
enum { COPIES_SPILL_BYTES = COPY_MOST_COMPARED };

// Returns the payload's size. It fails if a string is cut, a read needs the kernel, an object is
// of a derived class, or a backtrace needs a walk.
int copies_store(struct agent *agent, struct thread_buffer *thread_buffer,
                 const struct program *program, const struct hit *hit, uint8_t *payload);

// Starts to load what the first pointer leads to, which is often in no cache. This can't fault.
static inline void copies_prefetch(const struct program *program, const struct hit *hit)
{
    enum { USUAL_BYTES = 40 };
    const struct program_copy *copy = (const void *)((const char *)program + program->copies);
    while (copy->kind == COPY_REGISTER && copy->size)
        copy++;
    uint64_t address;
    __builtin_memcpy(&address, hit->registers + copy->offset, sizeof address);
    __builtin_prefetch((const void *)address);
    __builtin_prefetch((const void *)(address + USUAL_BYTES));
}
