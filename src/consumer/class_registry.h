// Numbers the classes and the images that raw events refer to, and passes on what processes have
// loaded. The session adds to it before any
// process can use a number, and the packetizer takes what is new. Any thread may call these; the
// lock is held only to copy.
#pragma once

#include "base/map.h"
#include "consumer/address_scan.h"
#include "consumer/address_spaces.h"
#include "plan/plan.h"

#include <pthread.h>

enum { LARGEST_EVENT_BYTES = 65536, BACKTRACE_AT_VARIES = LARGEST_EVENT_BYTES };

// The calls that are taken back after the fact: see consumer/call_filter.h.
struct call_limits {
    uint64_t slower_than_ns;
    uint32_t max_depth;
    bool has_return_filter;
};

struct raw_class {
    uint32_t stored_id;     // UINT32_MAX until it fires
    uint32_t quick_id;      // the same if pack_run() can store it, else PACKET_EXTENDED_ID
    uint32_t least, spread; // of the raw event's size
    uint32_t backtrace_at;  // in the payload, or BACKTRACE_AT_VARIES
    bool is_entry, has_return, has_backtrace, is_inlined;
    bool has_goroutine; // or is of a span with a key, which counts as one
    bool is_nested_span, is_keyed_span;
    const struct event_class *class;
    struct address_scan *scan; // once it has fired, if it has pointers or places in code
    struct call_limits limits;
};

struct raw_classes {
    VEC_OF(struct raw_class);
};

struct load_changes {
    VEC_OF(struct load_change);
};

struct class_registry {
    pthread_mutex_t lock;
    struct map ids;           // a class -> its raw id, plus one
    struct map image_numbers; // those that are in use
    uint32_t class_count;
    bool has_news;
    struct raw_classes new_classes; // in the order of their ids
    struct map new_images;          // by number
    struct load_changes new_loads;
    vec(struct symbol_index *) symbol_indexes; // all, to be freed
};

void class_registry_init(struct class_registry *registry);
void class_registry_fini(struct class_registry *registry);

// The raw id of the probe's first class; its return has the next. The classes must stay alive.
uint32_t class_registry_add(struct class_registry *registry, const struct probe *probe);

// Takes the image. Returns its number in backtraces, which is mostly the same in every session; 0
// if none is left.
uint32_t class_registry_add_image(struct class_registry *registry, struct image *image);

// Takes the index, which only the consumer's thread may search. It lasts as long as the registry.
void class_registry_add_symbols(struct class_registry *registry, struct symbol_index *symbols);
// Takes the change's map.
void class_registry_add_loads(struct class_registry *registry, const struct load_change *change);

static inline bool class_registry_has_news(const struct class_registry *registry)
{
    return __atomic_load_n(&registry->has_news, __ATOMIC_ACQUIRE);
}

// Appends what was added since the last call. The images and the load maps are then the caller's.
void class_registry_take_news(struct class_registry *registry, struct raw_classes *classes,
                              struct map *images, struct load_changes *loads);
