// The events of a session, as commands have left them. An event never changes: adding a context
// makes another in its place. So a set of rules is cheap to copy, and a change is tried on a copy.
#pragma once

#include "session/command.h"
#include "session/process_filter.h"

struct event_rule {
    size_t number;    // unique in the session
    const char *name; // of one that came from the command line, its pattern
    struct request request;
    struct process_filter *process_filter; // NULL for every process of the session

    // What its --path files showed, before any process had it.
    bool has_dry_run;
    struct strings misses; // in the arena of `request`
};

struct event_rule_list {
    VEC_OF(struct event_rule *);
};

// Owns what a session's rules point to, in all their copies.
struct event_rule_store {
    struct request *base; // its common settings, excludes and types hold for every event
    struct event_rule_list events;
    vec(struct process_filter *) process_filters;
    struct map by_words;            // events that can be enabled again as they are
    struct map scopes;              // an event's --under or --prune patterns -> their bit
    struct strings context_origins; // of the rules' `contexts`; see struct probe_settings
    struct arena texts;
};

struct event_rules {
    struct event_rule_store *store;
    struct event_rule_list events;
    struct strings contexts; // of every event
};

void event_rule_store_fini(struct event_rule_store *store);

void event_rules_init(struct event_rules *event_rules, struct event_rule_store *store);
void event_rules_copy(struct event_rules *copy, const struct event_rules *event_rules);
void event_rules_fini(struct event_rules *event_rules);

// For COMMAND_TRACE. Each event is named by its pattern.
MUST_USE struct error *event_rules_trace(struct event_rules *event_rules,
                                         const struct request *request);
MUST_USE struct error *event_rules_enable(struct event_rules *event_rules,
                                          const struct session_command *command);
MUST_USE struct error *event_rules_disable(struct event_rules *event_rules,
                                           const struct session_command *command);
MUST_USE struct error *event_rules_add_context(struct event_rules *event_rules,
                                               const struct session_command *command);

// Fills a zeroed request with some of the events.
void event_rules_make_request(const struct event_rules *event_rules,
                              const struct event_rule_list *events, struct request *request);

// The options that would make the event again.
void event_rule_describe(const struct event_rule *event, struct strbuf *text);
