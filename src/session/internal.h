// What steering.c and status.c share.
#pragma once

#include "session/apply.h"
#include "session/discovery.h"
#include "session/plan_cache.h"
#include "session/thread_filter.h"

// What commands change.
struct session_config {
    struct event_rules event_rules;
    struct thread_filter thread_filter;
};

struct identities {
    VEC_OF(struct identity);
};

struct steering {
    struct pilot pilot;
    struct session *session;
    struct event_rule_store store;
    struct session_config config;
    struct plan_cache plan_cache;
    struct map last_plans;          // of each pid
    struct process_filter *watched; // by the session's own options, or NULL
    struct identities awaited;      // named before the start
    struct map runners; // the identities of those that are about to execute their program
    struct map heard;   // the notes that clients have been told
    struct discovery discovery;
    bool has_started;
};

// The events that are for the process.
void steering_list_events(struct steering *steering, pid_t pid, struct event_rule_list *events);
void steering_list_members(const struct steering *steering, struct pids *pids);

// Says what is amiss with the events of these names, and what was skipped after `known_skips`.
void status_say_warnings(struct steering *steering, const struct strings *names,
                         size_t known_skips);
void status_describe(struct steering *steering, struct strbuf *text);
