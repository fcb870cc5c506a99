// The state of one flow_follow(), which flow.c and flow_gaps.c share.
#pragma once

#include "arch/x86_64/code.h"

// Instructions that follow one another, within one chunk.
struct run {
    uint64_t address, end;
};

// What a function does with an address in the code. A later one overrules an earlier one.
enum use { USE_NONE, USE_TAKES, USE_STORES, USE_READS };

struct flow_walk {
    struct code *code;
    uint64_t entry;
    const struct marks *entries;
    struct departures *departures;
    struct addresses pending;
    vec(struct run) runs;
    vec(struct chunk *) chunks;
    struct map uses;         // an address in the code -> enum use
    struct addresses tables; // outside the code, whose address it takes
    bool has_computed_jump;
    const char *doubt;
};

// A value for `doubt`.
extern const char flow_walk_unseen_code[];

static inline enum use flow_walk_use_of(const struct flow_walk *walk, uint64_t address)
{
    return (enum use)(uintptr_t)map_get(&walk->uses, address);
}

// If the bytes from `address` on read as instructions, up to one that does not continue, code that
// was reached before, or `end`, returns where those end. Else returns 0.
uint64_t flow_walk_seems_code(const struct flow_walk *walk, uint64_t address, uint64_t end);

// The number of the first run in a chunk, once they are sorted.
size_t flow_walk_first_run(const struct flow_walk *walk, const struct chunk *chunk);
