// Divides a batch's writes into units that go in and out as one: those of a function, or an island
// in padding. So what a program does to one function costs the probes of that function, and of the
// few that depend on it (arch/dependencies.h).
//
// Nothing records which units are in. The process's code shows it, in a fork too.
#pragma once

#include "inject/object.h"
#include "inject/text.h"

struct unit {
    uint64_t address, end;    // in the process
    size_t first, count;      // of the `places`
    bool has_probe, has_hook; // one of the user's; one of the agent's

    // As of the last inspection.
    size_t installed_count;
    bool is_changed; // it holds bytes that are neither the file's nor graft's
    bool is_absent, is_shared, is_writable;
    bool is_out; // it must not have its writes; the caller may add to these
};

struct unit_place {
    uint64_t address;
    size_t write; // its index
    bool is_installed;
};

// A zeroed one is empty.
struct units {
    VEC_OF(struct unit); // by address
    struct address_index index;
    vec(struct unit_place) places; // by address
    const struct object *object;
    uint64_t bias;
    struct writes writes;
};

// Takes `writes`.
void units_init(struct units *units, const struct object *object, uint64_t bias,
                struct writes writes);
void units_fini(struct units *units);
#define scoped_units __attribute__((cleanup(units_fini))) struct units

struct unit *units_at(const struct units *units, uint64_t remote_addr);

static inline bool unit_is_whole(const struct unit *unit)
{
    return unit->installed_count == unit->count;
}

// Compares the process's code with the file's. Units that can't have their writes are then out.
void units_inspect(struct units *units, const struct target *target);
// Puts out every unit that depends on one that is.
void units_close(struct units *units);

// The writes that must be undone, and those that must be applied, to make it so.
void units_list_changes(const struct units *units, struct writes *to_undo, struct writes *to_apply);
