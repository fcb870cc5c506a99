// Turns a plan into the source of a library that traces by symbol interposition, and builds it.
// shim/runtime/ is the part of that source which is the same every time.
#pragma once

#include "abi/shim.h"
#include "plan/plan.h"
#include "shim/mappings.h"

struct shim_options {
    const char *types_path, *formatters_path; // either may be NULL
    bool uses_lttng;
};

// A value that one of the user's formatters turns into text.
struct formatted {
    const struct formatter_mapping *mapping;
    const struct event_class *operand; // as in struct shim_format
    uint32_t field_index, object_bytes, text_bytes;
    bool is_by_address;
};

struct shimmed_event {
    const struct event_class *class; // NULL for a return that is left alone
    uint32_t id;
    const struct formatted *formats;
    uint32_t format_count;
};

// A function of the library that is traced.
struct shimmed {
    const struct probe *probe;
    struct shimmed_event entry, exit;
    bool is_bound_inside; // the library's own calls to it pass the shim by
};

// A symbol that the shim defines.
struct export
{
    const char *symbol, *version; // `version` may be NULL
    bool is_old_version;
    bool is_private;                // only formatters call it
    const struct shimmed *function; // NULL if it is only forwarded
    enum shim_hook hook;
    uint32_t span_bytes; // as in struct shim_function
};

// A constructor or destructor of a formatted type that can run without passing the shim, or an
// inlined copy of one.
struct unseen_structor {
    const struct formatter_mapping *mapping;
    uint64_t address, size;
};

struct shim {
    struct shim_options options;
    struct request *request;
    struct image *library;
    struct plan *plan;
    struct arena arena;
    bool takes_all_exported; // no function was named

    struct mappings mappings;
    vec(struct shimmed *) functions;
    vec(struct export) exports;
    vec(struct unseen_structor) unseen;
    vec(struct skipped) skipped;
    struct strings notes;

    // What the compiled formatters take from the library, and the functions that they define.
    struct strings borrowed_data, formatter_functions;
};

// A plan that also knows the declarations which the formatters include.
MUST_USE struct error *shim_make_plan(const struct shim *shim, struct request *request,
                                      struct plan **plan);

PRINTF_LIKE(2) void shim_note(struct shim *shim, const char *format, ...);
