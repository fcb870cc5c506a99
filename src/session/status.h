// What the rest of graft can learn of a session: its status while it runs, and its summary.
#pragma once

#include "consumer/totals.h"
#include "inject/omissions.h"

struct session;

struct event_status {
    const char *name;
    const char *options;   // that would make it again, each after a space
    struct strings misses; // sentences
};

struct process_status {
    pid_t pid, vpid;
    const char *name;
    struct strings events;
};

// It is valid until the session's loop goes on.
struct session_status {
    vec(struct event_status) events;
    struct strings contexts; // of every event
    vec(struct process_status) processes;
    struct strings skips;               // sentences
    size_t arrival_count, missed_count; // of processes that --processname or --path matched
    const char *thread_filter;          // two lines; NULL where that is LTTng's business
    bool feeds_lttng, is_output_behind, has_triggers;
    struct event_totals totals;
    struct arena arena;
};

// Fills a zeroed status.
void session_status_init(struct session_status *status, struct session *session);
void session_status_fini(struct session_status *status);

size_t session_event_count(const struct session *session);

// Writes what a flight recorder holds, and says how many events that were.
MUST_USE struct error *session_snapshot(struct session *session, uint64_t *count);

// It is valid as long as the session.
struct session_summary {
    struct strings causes; // sentences on what is missing; the caller frees the list
    const struct skipped_list *skipped;
    const struct untraced_list *untraced;
    size_t matched_count, function_count, site_count;
    bool has_triggers;
    struct event_totals totals;
};

// For a session that is over. It says when each process that it looked for was reached.
struct session_summary session_summarize(struct session *session, struct reporter *reporter);
// Whether a setting of the host has kept anything from being traced.
bool session_met_hosts_fault(const struct session *session);
