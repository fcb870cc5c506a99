// What a reader knows beside the events: their classes, the functions that those are about, and the
// remarks of the session. One registry serves all the traces that are read together.
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "event/stream.h"
#include "reader/address_names.h"

// A function, probe or kind of kernel event, however many classes, processes and traces mention it.
struct traced {
    const struct subject *subject;
    enum event_kind kind;                  // EVENT_ENTRY for a function
    uint32_t index;                        // in the registry
    bool has_namesake;                     // another one in its object has the same name
    const char *full_name;                 // tells it from its namesakes
    const char *folding, *folded_label;    // "folded with g" and "f (folded with g)", or NULL
    const struct known_class *entry_class; // the latest, of a function
    // Of one event, for the latest class that has such a cost; else 0, for `event_cost_ns`.
    uint32_t hit_cost_ns, return_cost_ns;
};

// The event starts with its goroutine (event/goroutine.h) or its span (event/span.h).
enum {
    ROUTE_BY_GOROUTINE = UINT8_MAX,
    ROUTE_BY_SPAN = UINT8_MAX - 1,
    ROUTE_BY_KEY = UINT8_MAX - 2
};

// All that reading an event needs, in one cache line.
struct known_class {
    const struct event_class *class;
    struct traced *traced;
    const struct known_class *return_class; // of an entry; NULL if none was declared
    uint32_t index, traced_index;           // in the registry
    uint32_t size;                          // of the payload, if `has_fixed_size`
    uint8_t kind;                           // an `enum event_kind`
    uint8_t route;                          // the same, or a ROUTE_ value
    bool has_fixed_size : 1, is_empty : 1, is_entry_only : 1;

    // The latest call, from which a child process may return when its parent has long left it.
    bool has_repeated;
    uint64_t last_number, last_frame, last_entry_ns;
};

// The classes of one trace, by id.
struct class_table {
    VEC_OF(struct known_class *);
};

// A zeroed registry is empty.
struct registry {
    struct arena arena;
    struct class_table classes;
    vec(struct traced *) traced;
    vec(struct skipped) skipped;
    vec(struct untraced) untraced;
    size_t live_untraced_count; // which a live session keeps in place of that list
    // Within one session an address in a backtrace has the same name in every process, so one copy
    // serves them all.
    bool shares_code_names;
    struct strings command;                // of the first trace that has one
    uint32_t event_cost_ns;                // 0 if it is not known
    uint64_t wait_cost_ns, unkept_cost_ns; // of all traces, whatever is selected
    bool has_filters;                      // they may have had costs that were not counted
    struct map traced_by_identity, traced_by_name, code_names;
    struct address_names address_names;
};

// Gives `class` the next id of `table`. The class must last as long as the registry.
void registry_declare(struct registry *registry, struct class_table *table,
                      const struct event_class *class);

// `table` must have the class that the cost is of, if any.
void registry_note_cost(struct registry *registry, const struct class_table *table,
                        const struct cost *cost);

// These copy what they are given.
void registry_skip(struct registry *registry, const struct skipped *skipped);
void registry_note_untraced(struct registry *registry, const struct untraced *untraced);
void registry_name_code(struct registry *registry, const struct code_name *name);

// NULL if the address has no name.
const struct code_name *registry_find_code(const struct registry *registry, int32_t pid,
                                           uint64_t address);

void registry_fini(struct registry *registry);

#define scoped_registry __attribute__((cleanup(registry_fini))) struct registry

// The name to show for one call.
static inline const char *traced_name(const struct traced *traced)
{
    return traced->folded_label ? traced->folded_label : traced->subject->name;
}

// The name to show in a list of functions, where overloads must differ.
static inline const char *traced_label(const struct traced *traced)
{
    return traced->has_namesake ? traced->full_name : traced_name(traced);
}
