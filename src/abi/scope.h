// The scopes of --under and --prune. A *scope* is a set of functions, and has one bit. A thread is
// inside it from the entry of one of them until that call ends.
//
// What is known lies in three places, each quicker to ask than the one before:
//
//   - struct scope_thread lists the calls that hold a thread's scopes open. It is private memory
//     and is found by the thread pointer, so the child of a fork is inside what its parent was.
//   - struct scope_cache, in the thread buffer, has the answer for a range of the stack.
//   - An *inside count* of zero says that the thread has no such call. A probe asks for it before
//     it has saved the flags.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_SCOPES = 31 };
// No thread is inside this one. In a return record, it marks a call whose events are left out.
#define SCOPE_SILENT (1U << MAX_SCOPES)

// What scopes are to one probe. Each member is a set of them.
struct scope_rule {
    uint32_t opens;
    uint32_t needs, forbids; // for its other actions; the scopes that it opens count
};

static inline bool scope_rule_admits(struct scope_rule rule, uint32_t scopes)
{
    return (scopes & (rule.needs | rule.forbids)) == rule.needs;
}

// Whether the probe does nothing but open scopes.
static inline bool scope_rule_is_silent(struct scope_rule rule)
{
    return rule.needs & SCOPE_SILENT || rule.opens & rule.forbids;
}

// It holds while the stack pointer is from `low` to `high` and, if there is a record, while that
// call is open and its return address is in its slot. A zeroed one never holds.
struct scope_cache {
    uint64_t low, high;
    uint64_t record; // of the innermost call that opens a scope; its slot is at `high`
    uint32_t scopes;
    uint32_t is_known; // the thread has looked for its struct scope_thread
};
_Static_assert(sizeof(struct scope_cache) == 32, "shared layout");

enum { SCOPE_MOST_THREADS = 1 << 14, SCOPE_MOST_CALLS = 252, SCOPE_INSIDE_COUNTS = 1 << 16 };

struct scope_thread {
    uint64_t stack_start, stack_end;  // as much of its own stack as it has been seen to use
    uint32_t counted_at;              // one more than the index of the inside count that has it
    uint32_t used;                    // of `calls`, at most
    uint64_t changes;                 // tells the thread that a signal handler has been here
    uint64_t calls[SCOPE_MOST_CALLS]; // a return record with its kind of stack, or 0
};
_Static_assert(sizeof(struct scope_thread) == 2048, "shared layout");

// Of the threads whose ids end in the same 16 bits. It counts down, so that its top byte is all
// ones unless it is zero.
struct inside_count {
    int64_t negated;
    uint8_t own_cache_line[56];
};

struct scope_table {
    struct inside_count inside_counts[SCOPE_INSIDE_COUNTS];
    uint64_t thread_count; // a power of two
    uint8_t to_line[56];
    uint64_t thread_pointers[SCOPE_MOST_THREADS]; // a hash table; 0 if the thread is free
    struct scope_thread threads[];
};

static inline uint64_t scope_table_bytes(uint64_t thread_count)
{
    return sizeof(struct scope_table) + thread_count * sizeof(struct scope_thread);
}
