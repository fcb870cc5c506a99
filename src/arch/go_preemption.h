// Go preempts a goroutine at any instruction by faking a call to runtime.asyncPreempt, which saves
// every register and calls the scheduler. Its *tail* runs once the goroutine has a thread again: it
// restores the registers and returns to that instruction.
#pragma once

#include "arch/patch.h"

struct go_preemption {
    uint64_t start, tail, end; // file addresses
    uint32_t depth;            // of the return address in the stack, at the start of the tail
};

// Returns false, and zeroes `preemption`, unless the file has that function in the expected shape.
bool go_preemption_find(const struct image *image, struct go_preemption *preemption);

// A goroutine that is about to resume at `address` resumes at `new_addr` instead.
struct go_detour {
    uint64_t address, new_addr;
};

// A site at the start of the tail, whose prelude looks the return address up among `count` detours
// at `detours_addr`, which are sorted.
struct site go_preemption_site(const struct go_preemption *preemption);
void go_preemption_write_prelude(const struct go_preemption *preemption, uint64_t detours_addr,
                                 uint64_t count, uint8_t *prelude);

// While a thread is in the site's new code, one of the words from this place on is an address in
// the tail.
enum { GO_PREEMPTION_MARKS = 2 };
uint64_t go_preemption_mark_addr(uint64_t sp);
