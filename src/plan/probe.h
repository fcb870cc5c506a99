// What planning an object gives: its probes, and what was skipped.
#pragma once

#include "arch/imports.h"
#include "base/vec.h"
#include "event/span.h"
#include "event/stream.h"
#include "image/address.h"

struct selector;

enum probe_kind { PROBE_FUNCTION, PROBE_INSTRUCTION, PROBE_IMPORT };

// Calls with this return address, or by the name with this key (abi/callers.h), are those of one of
// several folded functions.
struct route {
    uint64_t key;
    uint32_t choice;
};

struct probe {
    enum probe_kind kind;
    uint64_t address;                    // the file's own
    const struct event_class *on_hit;    // the entry, or the one event of an instruction
    const struct event_class *on_return; // NULL if the return must be left alone
    uint64_t semaphore_address;          // an SDT semaphore to raise while tracing, or 0
    uint64_t slower_than_ns;             // 0 keeps every call
    uint32_t max_depth;                  // 0 keeps every call
    const struct selector *selector;     // that it is named after; NULL if there were none
    struct span_site span;               // zeroed unless it starts or ends one
    bool is_for_libcalls;                // and for no other option, in the library

    // For folded code (plan/fold_probes.h). The probes that the routes of one lead to follow it,
    // each with its `choice`, which is never 0. A route with no probe leads to a function that is
    // not traced.
    const struct route *routes;
    uint32_t route_count, choice;

    // For PROBE_IMPORT (plan/libcalls.h).
    const struct import_use *import;
    bool hands_over; // the function's exits have probes
};

// A function has one probe at most, but for those with a `choice`. Several probes may share a
// subject, and their classes.
struct object_plan {
    vec(struct probe) probes;
    size_t import_count;          // of those, PROBE_IMPORT
    size_t choice_count;          // and those with a `choice`
    struct addresses watched;     // functions with no probe, at whose exits such a call may end
    struct addresses caller_keys; // under which its calls are kept (abi/callers.h)
    struct strings routed_names;  // its exported symbols that have routes
    vec(struct skipped) skipped;
    struct strings notes; // what the user should know, each a sentence
};
