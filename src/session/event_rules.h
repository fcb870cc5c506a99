// The events of a session, as orders have left them. An event never changes: adding a context makes
// another in its place. So a roster is cheap to copy, and a change is tried on a copy.
#pragma once

#include "session/command.h"
#include "session/process_filter.h"

struct roster_event {
    size_t number;    // unique in the session
    const char *name; // of one that came from the command line, its pattern
    struct request request;
    struct audience *audience; // NULL for every process of the session

    // What its --path files showed, before any process had it.
    bool is_rehearsed;
    struct strings misses; // in the arena of `request`
};

struct roster_events {
    VEC_OF(struct roster_event *);
};

// Owns what the rosters of a session point to.
struct roster_store {
    const struct request *base; // its common settings, excludes and types hold for every event
    struct roster_events events;
    vec(struct audience *) audiences;
    struct map by_words;            // events that can be enabled again as they are
    struct strings context_origins; // of the rosters' `contexts`; see struct probe_settings
    struct arena texts;
};

struct roster {
    struct roster_store *store;
    struct roster_events events;
    struct strings contexts; // of every event
};

void roster_store_fini(struct roster_store *store);

// Makes an event of each selector of the store's base.
void roster_init(struct roster *roster, struct roster_store *store);
void roster_copy(struct roster *copy, const struct roster *roster);
void roster_fini(struct roster *roster);

MUST_USE struct error *roster_enable(struct roster *roster, const struct order *order);
MUST_USE struct error *roster_disable(struct roster *roster, const struct order *order);
MUST_USE struct error *roster_add_context(struct roster *roster, const struct order *order);

// Fills a zeroed request with some of the roster's events.
void roster_make_request(const struct roster *roster, const struct roster_events *events,
                         struct request *request);

// The options that would make the event again.
void roster_describe(const struct roster_event *event, struct strbuf *text);
