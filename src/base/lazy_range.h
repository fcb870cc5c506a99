// Memory that is filled when it is first touched. Its owner keeps the missing parts inaccessible,
// and a handler of SIGSEGV asks the owner for each. Any other fault goes to the previous handler.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lazy_range {
    uint8_t *bytes;
    size_t size;
    // Makes that byte readable, or returns false. It may allocate and lock, provided that no holder
    // of those locks touches a missing part.
    bool (*fill)(void *owner, size_t offset);
    void *owner;
};

// The range is borrowed until it is removed. Adding one calls lazy_range_catch_faults().
void lazy_range_add(const struct lazy_range *range);
void lazy_range_remove(const struct lazy_range *range);

// Lets the calling thread touch ranges, even those that another thread adds.
void lazy_range_catch_faults(void);

// Adds SIGSEGV to each set that it was in before it was caught, for a child to inherit.
void lazy_range_add_inherited_signal(sigset_t *blocked, sigset_t *ignored);
