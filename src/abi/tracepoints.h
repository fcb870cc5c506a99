// Event classes as LTTng-UST tracepoints: a table that works wherever it is put. A reference is an
// offset from the table's start.
//
// LTTng's fields do not nest and none is optional. So a payload (abi/value.h) is described as a
// list of steps, in the order of its bytes. Most steps are one field. The fields of a value that
// is absent are zero, but for its states; a list of anything but integers has a fixed number of
// places.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACEPOINT_PROVIDER "graft"
// An event's model.emf.uri starts so. Its lines of a catalog follow, for graft's own reader.
#define TRACEPOINT_URI_SCHEME "graft:1,"

typedef uint32_t tracepoint_ref;

enum tracepoint_step_kind {
    STEP_INTEGER,  // `size` bytes
    STEP_ENUM,     // the same, with `count` enumerators
    STEP_STATE,    // an enum value_state. With a `count`, cut if the length after it is greater
    STEP_FLOAT,    // `size` bytes
    STEP_STRING,   // up to a NUL
    STEP_ARRAY,    // `count` integers of `size` bytes
    STEP_LENGTH,   // the u32 that the next step goes by
    STEP_SEQUENCE, // that many integers of `size` bytes
    STEP_IF_OK,    // no field: the next `span` steps are stored only if the last state was OK
    STEP_PLACES,   // no field: `count` runs of `span` steps, for the first elements of a list
    // No field: the next `span` steps are stored only if the last STEP_ENUM, outside any such run,
    // had the value `count`.
    STEP_IF_CHOSEN,
};

struct tracepoint_step {
    uint8_t kind, size;
    bool is_signed : 1, is_hex : 1, is_text : 1;
    uint8_t unused;
    uint32_t count, span;
    tracepoint_ref name, enumerators;
};
_Static_assert(sizeof(struct tracepoint_step) == 20, "shared layout");

struct tracepoint_enumerator {
    uint64_t value;
    tracepoint_ref name, unused;
};
_Static_assert(sizeof(struct tracepoint_enumerator) == 16, "shared layout");

// Two rows with the same `uri` describe the same event.
struct tracepoint_row {
    uint32_t id; // the maker's own
    tracepoint_ref name, uri, steps;
    uint32_t step_count;
    uint32_t is_verbatim; // the payload is its own flat form
};
_Static_assert(sizeof(struct tracepoint_row) == 24, "shared layout");

// It must be aligned to 8 bytes.
struct tracepoint_table {
    uint32_t size, row_count;
    tracepoint_ref rows, unused;
};
_Static_assert(sizeof(struct tracepoint_table) == 16, "shared layout");

// Follows every payload, as the last four fields. It is what pairs a return with its entry,
// whatever contexts the channel has.
struct __attribute__((packed)) tracepoint_trailer {
    uint64_t frame; // see abi/packet.h; the lowest bit marks a tail call
    // Counts the thread's entries, also while LTTng takes none; a return has that of its entry. It
    // is 0 for a probe, and for an entry that has no return of its own.
    uint32_t call;
    int32_t vpid, vtid;
};
_Static_assert(sizeof(struct tracepoint_trailer) == 20, "stored format");
enum { TRACEPOINT_TRAILER_FIELDS = 4 };

static inline struct tracepoint_trailer
tracepoint_trailer(uint64_t frame, bool is_tail_call, uint32_t call, int32_t vpid, int32_t vtid)
{
    return (struct tracepoint_trailer){(frame & ~(uint64_t)1) | is_tail_call, call, vpid, vtid};
}

static inline const void *tracepoint_follow(const struct tracepoint_table *table,
                                            tracepoint_ref reference)
{
    return (const char *)table + reference;
}
