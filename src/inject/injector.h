// The objects that a session has met, each planned once, however many processes load it.
#pragma once

#include "arch/patch.h"
#include "arch/stubs.h"
#include "base/arena.h"
#include "consumer/consumer.h"
#include "inject/ending_classes.h"
#include "inject/object_cache.h"
#include "inject/resume_hook.h"
#include "plan/returns.h"

// A site that can be patched: one of the user's probes, an exit, or one of the agent's hooks.
struct probe_site {
    size_t number; // in the patch set
    struct stub_request stub;
    uint32_t id;
    bool is_probe; // the user's
    uint64_t semaphore_address;
};

static inline bool probe_site_records(const struct probe_site *site)
{
    return site->stub.on_hit && site->stub.action < ACTION_ON_SYSCALL;
}

// How a process has loaded an object, as far as that changes its plan.
struct role {
    bool is_main, is_loader;
};

struct object {
    uint64_t key;        // unique in the session, whatever the plan
    struct image *image; // NULL if it can't be read
    struct role role;
    struct patch_set *patches;
    vec(struct probe_site) sites;
    struct resume_hook resume_hook;
    size_t function_count, site_count; // of the user's probes among them
    const struct object_plan *plan;
    struct error *plan_failure; // why that has none of the user's probes, or NULL
    bool is_counted;            // in the session's totals
    bool has_loader_hook;
    struct returns returns;
    bool may_divert;  // some of its calls to the thunk
    bool lacks_guard; // for a function that must not see the thunk
};

// A plan, and what has been worked out under it.
struct injector_plan {
    struct plan *plan;
    struct map objects;
    size_t matched;
};

struct held_skip {
    const struct plan *plan;
    struct skipped skipped;
};

struct injector {
    struct plan *plan;
    struct consumer *consumer;
    bool hooks_names;   // threads may be chosen by name
    bool watches_loads; // a library may change which plan a process has
    bool feeds_lttng;

    struct object_cache files;
    struct map objects;       // by image and role
    vec(struct object *) all; // those of earlier plans too
    struct map plans;
    struct map code_numbers; // an image -> its number in backtraces
    struct event_class syscall_hook;
    struct ending_classes endings;
    bool may_divert; // any object
    struct arena arena;

    size_t matched;
    vec(struct skipped) skipped;
    struct map skipped_keys;
    bool holds_skips; // while plans are on trial
    vec(struct held_skip) held_skips;
    struct strings notes; // that have not been said yet
};

// Takes the plan.
void injector_init(struct injector *injector, struct plan *plan, struct consumer *consumer,
                   bool hooks_names);
// Before any object is met: adds the hooks that load the provider and guard its descriptors.
void injector_hook_for_lttng(struct injector *injector);
void injector_fini(struct injector *injector);

// Puts `next` in force, and returns what was. The object cache keeps every plan alive; `objects` is
// the caller's to put back or to free.
struct injector_plan injector_replan(struct injector *injector, struct injector_plan next);

// An error is the user's to mend. The object is then planned with no probes.
MUST_USE struct error *injector_object(struct injector *injector, struct image *image,
                                       struct role role, struct object **object);

// Whether graft must hear of libraries that are loaded later.
bool injector_needs_loads(const struct injector *injector);

// Reports what was skipped during `holds_skips`, except under the plan that was rejected, if any.
void injector_release_skips(struct injector *injector, const struct plan *rejected);

void injector_skip(struct injector *injector, struct skipped skipped);
// Reports all of the object's probes as skipped, once.
void injector_skip_object(struct injector *injector, struct object *object, const char *reason);
