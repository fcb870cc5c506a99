// What a session keeps for its work on processes, whatever their plans: the files and objects that
// it has met, the pools that it has made, and the record of what it has traced and left out.
#pragma once

#include "consumer/consumer.h"
#include "inject/ending_classes.h"
#include "inject/object.h"
#include "inject/object_cache.h"
#include "inject/omissions.h"
#include "inject/rewrite_log.h"

struct injector {
    struct consumer *consumer;
    bool feeds_lttng, follows_children;
    bool hooks_names;   // threads are chosen by name; set it before any object is planned
    bool watches_loads; // a library may change which plan a process has
    bool launches;      // the process in hand is the command, just executed

    struct prefetch *prefetch; // from that exec until its libraries are met
    struct object_cache files;
    vec(struct object *) objects;  // of all plans; an object's key is its place here, from 1
    struct map code_numbers;       // an image -> its number in backtraces
    struct map symbol_indexes;     // by image; the consumer owns them
    struct map withdrawing_images; // for inject/heap_evidence.c
    struct map span_kinds;         // the identity of a span -> its kind (abi/spans.h)
    struct event_class syscall_hook;
    struct ending_classes endings;
    bool may_divert, has_backtraces; // any object
    bool names_pointers;             // some probe stores one, and the sink takes names
    uint32_t load_map_count;
    struct arena arena;

    vec(struct shared_pool *) pools; // those that processes may still have
    struct map pools_by_inode;

    struct omissions omissions;
    struct rewrite_log rewrite_log;
    struct strings notes; // that have not been said yet
    size_t matched_count; // under the plan that has matched most
    // The user's probes that were installed, each once however many plans have had it.
    size_t function_count, site_count;
    struct map counted_sites;
};

// `action` is what becomes of calls: ACTION_RECORD or ACTION_TALLY.
void injector_init(struct injector *injector, struct consumer *consumer, enum probe_action action,
                   bool feeds_lttng, bool follows_children);
// The plans must be gone, since they refer to its images.
void injector_fini(struct injector *injector);

void injector_add_pool(struct injector *injector, struct shared_pool *pool);
void injector_remove_pool(struct injector *injector, size_t index);
// NULL if there is none.
struct shared_pool *injector_find_pool(const struct injector *injector, uint64_t inode);

// Whether the process is one that the user asked for, and not an unfollowed child of one.
bool injector_follows(const struct injector *injector, const struct target *target);

// Whether graft must hear of libraries that a process with this plan loads later.
bool injector_needs_loads(const struct injector *injector, const struct plan *plan);
