// A plan for each set of events that some process has. A process whose set is unchanged keeps its
// plan, and so a change to other processes' events never touches it.
#pragma once

#include "inject/object_cache.h"
#include "session/event_rules.h"

struct lineup {
    struct roster_events events;
    struct request request;
    struct inventory_plan parked; // while another lineup is the inventory's
};

struct lineups {
    struct inventory *inventory;
    struct map by_events;
    struct lineup *current;
};

// The inventory's plan becomes the lineup of all the roster's events.
void lineups_init(struct lineups *lineups, struct inventory *inventory,
                  const struct roster *roster);
// The inventory's plans need the lineups' requests, so this comes after its end.
void lineups_fini(struct lineups *lineups);

// Makes the plan of those events the inventory's. `earlier` is the lineup that it replaces, or
// NULL.
MUST_USE struct error *lineups_select(struct lineups *lineups, const struct roster *roster,
                                      const struct roster_events *events,
                                      const struct lineup *earlier);

// Of the plans that have the event and have met a process, the one in which it misses least; or
// NULL.
struct plan *lineups_find_best_plan(const struct lineups *lineups,
                                    const struct roster_event *event);
