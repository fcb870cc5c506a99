// An LTTng-UST tracepoint provider whose events are described at run time, by a table
// (abi/tracepoints.h). This part needs only libc, liblttng-ust and liblttng-ust-tracepoint, so a
// shim has it too.
//
// It is ordinary C: it changes errno and vector registers, and calls functions that may be traced.
// Guarding against all that is the caller's job.
#pragma once

#include "abi/tracepoints.h"

#include <lttng/tracepoint-types.h>
#include <lttng/ust-events.h>

// One event. There is only ever one of a name, and it is never freed.
struct tracepoint {
    struct lttng_ust_tracepoint site;
    const struct tracepoint_shape *shape; // NULL while it changes
    struct tracepoint_batch *batch;       // that has it registered
};

// A row of a table, as LTTng-UST knows it.
struct tracepoint_shape {
    struct tracepoint *tracepoint;
    const struct tracepoint_step *steps;
    uint32_t step_count;
    bool is_verbatim;
    const char *uri;
    struct lttng_ust_tracepoint_class class;
    struct lttng_ust_event_desc event;
};

// Registers the table's events, and puts each row's shape at `shapes[row's index]`. An event that
// is there already stays as it is, or is replaced if its fields differ. The table must last for
// good. Calls must not overlap. Fails for want of memory, or if LTTng-UST refuses.
bool tracepoints_register(const struct tracepoint_table *table,
                          const struct tracepoint_shape **shapes);

// Whether any session or trigger wants the event.
static inline bool tracepoints_is_enabled(const struct tracepoint_shape *shape)
{
    return __atomic_load_n(&shape->tracepoint->site.state, __ATOMIC_RELAXED);
}

// `payload` ends with a struct tracepoint_trailer, which `size` counts. `ip` is for the context of
// that name. It is as safe in a signal handler as a compiled-in tracepoint.
void tracepoints_emit(const struct tracepoint_shape *shape, const uint8_t *payload, uint32_t size,
                      void *ip);

// What LTTng-UST calls back for each session that has the event.
struct tracepoint_call;
void tracepoints_probe(struct lttng_ust_event_common *event, const struct tracepoint_call *call);
