// Finds the pointers and the places in code (abi/value.h) in payloads. A class is compiled into a
// few steps that pass over all else, since this runs for every event that has any.
#pragma once

#include "base/vec.h"
#include "event/event.h"

enum scan_op {
    SCAN_POINTER,  // the u64 here
    SCAN_PLACES,   // a u32 count, and that many places
    SCAN_STRING,   // passes a text and its NUL
    SCAN_VALUE,    // passes a value of `layout`
    SCAN_IF_OK,    // the body, if the state that lies `operand` bytes back is VALUE_OK
    SCAN_ARRAY,    // the body, `operand` times
    SCAN_SEQUENCE, // a u32 count, and the body that many times
    SCAN_VARIANT,  // reads an index; its body has a SCAN_ARRAY of one for each alternative
    SCAN_NOTHING,  // ends a body
};

struct scan_step {
    uint32_t skip; // bytes to pass first
    enum scan_op op;
    uint32_t operand;
    uint32_t body_count; // of the steps that follow
    const struct layout *layout;
};

struct address_scan {
    VEC_OF(struct scan_step);
    bool is_flat; // every step is a SCAN_POINTER, and within the smallest payload
};

// Whether the class stores a pointer that may have a name. A register is shown as its number.
bool address_scan_has_pointers(const struct event_class *class);

// NULL if the class has neither pointers nor places.
struct address_scan *address_scan_new(const struct event_class *class);
void address_scan_free(struct address_scan *scan);

struct address_visitor {
    void (*pointer)(struct address_visitor *visitor, uint64_t remote_addr);
    void (*place)(struct address_visitor *visitor, uint64_t place);
};

// It stops where a payload makes no sense, which is left for the reader to refuse.
void address_scan_run(const struct address_scan *scan, const uint8_t *payload, size_t size,
                      struct address_visitor *visitor);
