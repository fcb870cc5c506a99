// The executable memory that graft maps in a process for its new code. The ledger lists the arenas
// and how much of each is used.
#pragma once

#include "inject/object.h"
#include "inject/target.h"

enum { BATCH_ALIGNMENT = 64 };

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

// Has the process map memory at exactly `remote_addr`, or anywhere for 0. It is executable, or with
// `is_data` writable.
struct mapper {
    struct error *(*map)(struct mapper *mapper, uint64_t remote_addr, uint64_t size, bool is_data,
                         uint64_t *mapped);
};

// Adds an arena to the ledger.
MUST_USE struct error *code_arenas_map(struct target *target, struct mapper *mapper,
                                       uint64_t remote_addr, uint64_t size);

// Maps zeroed, writable memory, and stores it in the ledger as an arena that is full. It is thus
// unmapped with the others.
MUST_USE struct error *code_arenas_map_data(struct target *target, struct mapper *mapper,
                                            uint64_t size, uint64_t *remote_addr);

// Finds room in an arena near the object. The ledger has yet to be stored.
MUST_USE struct error *code_arenas_reserve(struct target *target, const struct object *object,
                                           uint64_t bias, uint64_t size, struct mapper *mapper,
                                           uint64_t *remote_addr);
