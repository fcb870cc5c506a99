// A plan for each set of events that some process has. A process whose set is unchanged keeps its
// plan, so a change to the events of other processes never touches it. Plans last as long as the
// session, since the trace refers to their classes.
#pragma once

#include "inject/object_probes.h"
#include "session/event_rules.h"

struct cached_plan {
    struct event_rule_list events;
    struct request request;
    struct object_probes probes;
};

// A zeroed one is empty.
struct plan_cache {
    vec(struct cached_plan *) plans; // oldest first
    struct map by_events;
    struct cached_plan empty; // has no probes at all; it is made when it is first needed
    struct map last_plans;    // of each pid
};

void plan_cache_fini(struct plan_cache *cache);

// The plan for some of the rules' events, which process `pid` is to have; `pid` may be 0. Even
// after an error `probes` is set: no probes are better than another process's.
MUST_USE struct error *plan_cache_get(struct plan_cache *cache, struct injector *injector,
                                      const struct event_rules *rules,
                                      const struct event_rule_list *events, pid_t pid,
                                      struct object_probes **probes);

// Of the plans that have the event and have met a process, the one in which the fewest of its
// patterns matched nothing; or NULL.
struct plan *plan_cache_find_best(const struct plan_cache *cache, const struct event_rule *event);
