// The pages behind the heap of graft's first thread.
#pragma once

#include <stddef.h>

// For the first 72 MiB of the heap. Page faults are otherwise an eighth of the time that planning
// takes.
void heap_use_huge_pages(void);
// Ends that, or the kernel would in time fill up each huge page that is partly used.
void heap_use_small_pages(void);

// Has the kernel provide the first `size` bytes of those now, so that another thread can spare the
// first one its page faults. It changes no byte.
void heap_populate(size_t size);
