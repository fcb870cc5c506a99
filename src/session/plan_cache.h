// A plan for each set of events that some process has. A process whose set is unchanged keeps its
// plan, and so a change to other processes' events never touches it.
#pragma once

#include "inject/injector.h"
#include "session/event_rules.h"

struct cached_plan {
    struct event_rule_list events;
    struct request request;
    struct injector_plan parked; // while another cached plan is the object cache's
};

struct plan_cache {
    struct injector *injector;
    struct map by_events;
    struct cached_plan *current;
};

// The object cache's plan becomes the cached plan of all the set of rules's events.
void plan_cache_init(struct plan_cache *plan_cache, struct injector *injector,
                     const struct event_rules *event_rules);
// The object cache's plans need the cached plans' requests, so this comes after its end.
void plan_cache_fini(struct plan_cache *plan_cache);

// Makes the plan of those events the object cache's. `earlier` is the cached plan that it replaces,
// or NULL.
MUST_USE struct error *plan_cache_select(struct plan_cache *plan_cache,
                                         const struct event_rules *event_rules,
                                         const struct event_rule_list *events,
                                         const struct cached_plan *earlier);

// Of the plans that have the event and have met a process, the one in which it misses least; or
// NULL.
struct plan *plan_cache_find_best_plan(const struct plan_cache *plan_cache,
                                       const struct event_rule *event);
