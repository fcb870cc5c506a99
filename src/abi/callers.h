// The objects that --called-from and --libcalls name, as one process has loaded them.
//
// Each such option is known by a key. Generated code compares a return address with the span of
// all objects of that key, and only a call that passes comes to the agent and this list. The tracer
// never changes a list: it writes a new one.
#pragma once

#include <stdint.h>

enum { CALLER_SPANS = 8, MAX_CALLERS = 4096 }; // keys share a span modulo the first

// A call whose callee the loader has put into a slot. Both count from the object's `start`.
struct slot_call {
    uint32_t return_offset;
    int32_t slot_offset;
};
_Static_assert(sizeof(struct slot_call) == 8, "shared layout");

struct caller {
    uint64_t key;
    uint64_t start, end;        // of its code
    uint64_t calls, call_count; // its struct slot_call, in order
    uint64_t file;              // the tracer's number for it
};
_Static_assert(sizeof(struct caller) == 48, "shared layout");

struct caller_list {
    uint64_t count;
    struct caller items[];
};

// Folded functions are told apart by the return address too (plan/fold_probes.h). The process has
// one table, from the return address of each call through a slot to the key of the name that it
// asks for. A probe has its own, from such keys and from the return addresses of its object.
#define CALLER_NAME_BIT (1ULL << 63)

struct caller_row {
    uint64_t key, value;
};
_Static_assert(sizeof(struct caller_row) == 16, "shared layout");

struct caller_table {
    uint64_t count;
    uint64_t unused;
    struct caller_row rows[]; // by key; at least one
};
