// The agent's private memory. The tracer writes it through /proc/PID/mem, generated code reads it,
// and fork() copies it.
#pragma once

#include "abi/pool.h"
#include "abi/value.h"

#include <stdint.h>

// While a traced call runs, its record holds what the return thunk displaced. Each stack page has a
// block of records, one for each of its slots, so a call needs no allocation and no lock: whatever
// call last used its slot is over, however it ended, and on whichever thread.
struct record {
    uint64_t return_address;
    uint64_t caller_register; // the one that now points here
    uint64_t on_return;       // the code that the thunk goes on to
    uint64_t id;
};
_Static_assert(sizeof(struct record) == 32, "shared layout");

// RECORD_SAVED_OFFSET after a record, in pages that stay untouched unless a probe saves values.
struct record_saved {
    uint64_t values[MAX_SAVED_VALUES];
    uint8_t states[8];
};
_Static_assert(sizeof(struct record_saved) == sizeof(struct record), "shared layout");

enum {
    STACK_PAGE_BITS = 12,
    STACK_SLOT_MASK = (1 << STACK_PAGE_BITS) - 8,
    RECORD_SAVED_OFFSET = (1 << STACK_PAGE_BITS) / 8 * sizeof(struct record),
    RECORD_BLOCK_BYTES = 2 * RECORD_SAVED_OFFSET,
    RECORD_INDEX_BITS = 18,
    RECORD_HASH = 0x61c88647, // index = (u32)(page * this) >> (32 - RECORD_INDEX_BITS)
};

struct record_block {
    uint64_t page; // 0 if the entry is free; the top bit is set until `records` is
    uint64_t records;
};

// Records outlive a session, since a call may return long after it.
struct records {
    struct record_block blocks[1 << RECORD_INDEX_BITS];
    uint64_t spare; // the address of the next unused block, plus how many are left there
};

enum agent_clock { AGENT_CLOCK_COUNTER, AGENT_CLOCK_VDSO, AGENT_CLOCK_HEARTBEAT };
enum on_full { ON_FULL_WAIT, ON_FULL_DROP, ON_FULL_OVERWRITE };

enum { AGENT_MAX_RANGES = 64, SIDE_STACKS = 1024, SIDE_STACK_BITS = 14 };

struct range {
    uint64_t start, end;
};

// What the tracer decides before the first probe fires.
struct agent_settings {
    uint32_t buffer_bytes, buffer_count;
    uint32_t kept_buffers; // for each thread, under ON_FULL_OVERWRITE
    uint32_t denied_calls;
    uint8_t on_full, clock;
    uint8_t is_go;
    uint8_t has_thread_pointer_register; // it can be read without a system call, even while unset
    uint8_t follows_children;
    uint8_t asks_verdicts; // the tracer chooses among threads
    uint8_t reports_loads;
    uint8_t is_ended;
    uint64_t ticks_per_ms;
    uint64_t vdso_clock;    // the address of clock_gettime
    uint64_t pid_namespace; // the tracer's
    uint64_t thunk, thunk_return;
    uint64_t loader_state; // the address of r_debug.r_state, or 0
    int64_t errno_offset;  // from the thread pointer, or 0
    struct range main_stack;
};
_Static_assert(sizeof(struct agent_settings) == 96, "shared layout");

struct agent {
    // This page is zero again in the child of a fork.
    int64_t tid_offset; // where, from the thread pointer, a thread keeps its id; 0 stops generated code
    uint64_t key_base;
    int32_t vpid;
    uint32_t is_child;
    uint64_t pid_namespace;
    uint8_t to_page[4096 - 32];

    uint64_t pool, buffers, records, side_stacks;
    struct agent_settings settings;
    int64_t known_tid_offset;
    int32_t root_vpid;
    uint32_t range_count;
    uint64_t gave_up_heartbeat, gave_up_progress; // one more than the values at which it did
    uint64_t side_stacks_used[SIDE_STACKS / 64];
    struct range ranges[AGENT_MAX_RANGES]; // read-only, and never unmapped
};
_Static_assert(sizeof(struct agent) == 4096 + 1312, "shared layout");

// The argument of agent_start(), which maps all of the above.
struct agent_start {
    uint64_t agent_bytes, pool_bytes;
    uint64_t records; // of an earlier session, or 0
    int32_t vpid, unused;
    struct agent_settings settings;
};

// The agent's code begins with the offsets of what others call.
struct agent_exports {
    uint32_t hit;         // struct record *(struct agent *, const struct program *, struct hit *)
    uint32_t start;       // struct agent *(struct agent_start *), or a negated errno
    uint32_t remote_call; // runs a function for a tracer, with signals blocked
};
