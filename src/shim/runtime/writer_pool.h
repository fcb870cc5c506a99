// The writers of a process. One whose thread has ended serves the next new thread; the kernel is
// asked about that, so a thread needs no destructor and may record to its last instruction.
#pragma once

#include "shim/runtime/writer.h"

// Gives the calling thread a writer. Returns NULL if there is none to be had just now.
struct writer *writer_pool_claim(void);

void writer_pool_each_ended(void (*visit)(struct writer *writer));
