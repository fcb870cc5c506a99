// Tells the sink of the functions and globals that stored pointers point into, each before the
// first packet that has such a pointer: the symbol once, and its object's place once in a process.
//
// Nearly all pointers lead to the heap, a stack or a symbol that has been told. Two caches of such
// *settled* ranges answer for those with one look each.
#pragma once

#include "consumer/address_spaces.h"

enum { COARSE_SLOT_BITS = 7, COARSE_SHIFT = 24, FINE_SLOT_BITS = 10, FINE_SHIFT = 4 };

struct settled_range {
    uint64_t start, size;
    uint64_t version; // of the address space
};

// A zeroed one knows no process.
struct pointer_names {
    struct address_spaces spaces;
    struct settled_range between_objects[1 << COARSE_SLOT_BITS];
    struct settled_range in_objects[1 << FINE_SLOT_BITS];
};

static inline size_t pointer_names_slot(uint64_t remote_addr, unsigned shift, unsigned bits)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    return (remote_addr >> shift) * golden >> (64 - bits);
}

static inline bool settled_range_holds(const struct settled_range *range, uint64_t version,
                                       uint64_t remote_addr)
{
    return remote_addr - range->start < range->size && range->version == version;
}

// Whether there is surely nothing to tell, for an event from the space's `settled_ns` on.
static inline bool pointer_names_is_settled(const struct pointer_names *names, uint64_t version,
                                            uint64_t remote_addr)
{
    return settled_range_holds(&names->between_objects[pointer_names_slot(remote_addr, COARSE_SHIFT,
                                                                          COARSE_SLOT_BITS)],
                               version, remote_addr) ||
           settled_range_holds(
               &names->in_objects[pointer_names_slot(remote_addr, FINE_SHIFT, FINE_SLOT_BITS)],
               version, remote_addr);
}

// For ANY_TIME, it tells of every object that has been at the address, so that a reader can see
// whether its name is in doubt.
MUST_USE struct error *pointer_names_tell(struct pointer_names *names, struct sink *sink,
                                          struct address_space *space, uint64_t time_ns,
                                          uint64_t remote_addr);

// Call it after each change to the spaces. It empties their `ended`, also for a NULL sink.
MUST_USE struct error *pointer_names_tell_ends(struct pointer_names *names, struct sink *sink);
