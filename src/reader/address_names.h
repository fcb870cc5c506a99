// The functions and globals that pointers point into: the symbols of each object, and where and
// when each process had that object. It has only what some stored pointer needs.
#pragma once

#include "base/map.h"
#include "event/stream.h"

// A zeroed one is empty.
struct address_names {
    struct arena arena;
    uint64_t object_base;     // makes the numbers of objects differ from those of earlier traces
    uint64_t clock_offset_ns; // of the trace that is being added
    struct map objects, processes;
    size_t stay_count, stays_at_last_purge;
};

void address_names_fini(struct address_names *names);

// What is added from now on is of another session.
void address_names_begin_trace(struct address_names *names);

// The events of the traces with that clock offset are read as this much later than they are stored.
void address_names_shift(struct address_names *names, uint64_t clock_offset_ns, uint64_t shift_ns);

// These copy what they are given.
void address_names_add_symbol(struct address_names *names, const struct symbol_name *symbol);
void address_names_add_mapping(struct address_names *names, const struct object_mapping *mapping);

// For a live session, which must not grow for ever. Once there are many mappings, it forgets those
// that ended before `until_ns`.
void address_names_purge(struct address_names *names, uint64_t until_ns);

// The symbol that holds the address, and how far into it that is; or NULL. For ANY_TIME, the
// process must never have had another object there.
const struct symbol_name *address_names_find(const struct address_names *names, int32_t pid,
                                             uint64_t time_ns, uint64_t remote_addr,
                                             uint64_t *offset);
