// Names the addresses in events for the sink, each before the first packet that has it: the places
// of backtraces (abi/value.h) here, and pointers through consumer/pointer_names.h. It works on the
// consumer's thread, so it has images of its own.
#pragma once

#include "consumer/address_scan.h"
#include "consumer/pointer_names.h"

#include <string.h>

// A zeroed one knows no objects.
struct symbolizer {
    struct map images; // by the object's number
    struct map folds;  // of those images, by the same number
    struct map named;  // a pid -> the places that were named for it
    size_t processes_at_last_purge;
    struct pointer_names pointers;
};

void symbolizer_fini(struct symbolizer *symbolizer);

// The events of one process. It is valid until the address spaces next change.
struct naming {
    struct address_visitor visitor;
    struct symbolizer *symbolizer;
    struct sink *sink;
    int32_t pid;
    struct address_space *space; // NULL if it is not known
    struct named_places *places; // NULL until they are wanted
    uint64_t time_ns;            // of the event in hand
    struct error *error;         // the sink's, for the caller to take
};

struct naming symbolizer_begin(struct symbolizer *symbolizer, struct sink *sink, int32_t pid);

// `time_ns` may be ANY_TIME. A payload that makes no sense is left for the reader to refuse.
void symbolizer_scan(struct naming *naming, const struct address_scan *scan, uint64_t time_ns,
                     const uint8_t *payload, size_t size);

// Whether symbolizer_scan() would surely find nothing new, in a payload of at least the class's
// smallest size. That is the common case, and takes about ten instructions a pointer.
static inline bool symbolizer_is_settled(const struct naming *naming,
                                         const struct address_scan *scan, uint64_t time_ns,
                                         const uint8_t *payload)
{
    const struct address_space *space = naming->space;
    if (!scan->is_flat || !space || time_ns < space->settled_ns)
        return false;
    for (size_t i = 0; i < scan->count; i++) {
        uint64_t remote_addr;
        memcpy(&remote_addr, payload + scan->items[i].skip, sizeof remote_addr);
        payload += scan->items[i].skip + sizeof remote_addr;
        if (!pointer_names_is_settled(&naming->symbolizer->pointers, space->version, remote_addr))
            return false;
    }
    return true;
}
