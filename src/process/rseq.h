// Restartable sequences (rseq), as a tracer meets them.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// The size that glibc has registered a thread's area with, given its `__rseq_size`. That counts
// only the fields in use, and the kernel accepts no less than the original struct.
static inline uint32_t rseq_area_bytes(uint32_t used_bytes)
{
    enum { LEAST_BYTES = 32 };
    return used_bytes > LEAST_BYTES ? used_bytes : LEAST_BYTES;
}

// Whether the kernel tells a tracer of a thread's sequences, as it does from Linux 5.13 on.
bool rseq_is_visible(void);

// Where a thread that ptrace has stopped at `pc` will go on: at the abort handler, if that is
// inside a sequence.
uint64_t rseq_resume_pc(pid_t tid, uint64_t pc);
