// libbabeltrace2, which is loaded only for a trace that is not in graft's own format; and the
// conversion of its events to graft's.
#pragma once

#include "abi/packet.h"
#include "base/optional.h"
#include "lttng/tracepoint_table.h"
#include "reader/registry.h"

#include <babeltrace2/babeltrace.h>

extern void *babeltrace_library;
#define bt(function) OPTIONAL(babeltrace_library, bt_##function)

// How to convert the events of one of its classes.
struct conversion {
    uint32_t id;
    const struct event_class *class;
    // For one of graft's tracepoints, which describes itself; NULL for any other event.
    const struct tracepoint_step *steps;
    uint32_t step_count;
    bool has_backtrace;
};

// Declares the class in `table`. The registry owns the result.
const struct conversion *conversion_new(const bt_event_class *foreign, struct registry *registry,
                                        struct class_table *table);

// What an event tells beside its payload.
struct converted {
    struct packet_event header;
    struct thread_ids thread;
    uint32_t call; // as in its trailer
};

// Appends the payload, and fills in all of `converted` but the time. Fails if the event's fields
// are not those that it describes.
bool conversion_apply(const struct conversion *conversion, const bt_event *event,
                      struct strbuf *payload, struct converted *converted);
