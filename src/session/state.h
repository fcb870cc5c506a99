// The inside of a session, for the files of this folder alone.
#pragma once

#include "inject/guardian.h"
#include "inject/modules.h"
#include "session/options.h"
#include "session/outcome.h"
#include "session/plan_cache.h"
#include "session/thread_filter.h"

// What commands change. A batch is tried on a copy.
struct session_config {
    struct event_rules rules;
    struct thread_filter thread_filter;
};

struct session {
    struct session_options options;
    struct consumer *consumer;
    struct injector injector;
    struct guardian guardian;
    struct discovery *discovery;
    vec(struct service *) services;
    struct service *signals;

    struct session_config config;
    struct event_rule_store store;
    struct plan_cache plans;
    struct process_filter *command_line_filter; // from --processname and --path, or NULL
    struct identities first_processes;          // named before the start
    struct identities first_family;             // those with --children, and their descendants
    struct map before_exec;  // each `graft run` that has yet to execute its program
    bool may_change_threads; // by `track` or `untrack`
    bool has_tracked;        // one of those has come
    bool filters_threads;    // each new thread must ask whether it records
    bool has_had_triggers;
    bool has_met_thread_name; // atomic

    struct map known_pids; // a process of another namespace -> its pid
    struct map new_names;  // a tid -> its state under a name that it is about to get
    uint64_t names_reviewed_ns;
    uint64_t next_beat_ns, next_pool_check_ns;
    size_t draining_count;    // pools that the consumer has yet to return
    uint64_t behind_since_ns; // when too many of those came to wait, or 0

    bool has_started;
    bool is_live; // the first process's probes are installed
    bool is_over;
    uint64_t live_ns, signalled_ns, last_signal_ns;
    size_t process_count;
    struct left_out *left_out;
    struct session_outcome outcome;
    struct error *failure; // ends the session
    struct error *damage;  // is reported at its end
};

// The pool that the process has mapped, or NULL if the session is not in it.
struct shared_pool *state_find_pool(const struct session *session, pid_t pid);
void state_list_processes(const struct session *session, struct pids *pids);

// The events that are for the process. It thereby joins their process filters for good.
void state_list_events(struct session *session, pid_t pid, struct event_rule_list *events);
void state_join_process_filters(struct session *session, pid_t pid);
// Its plan, as from plan_cache_get().
MUST_USE struct error *state_get_plan(struct session *session, pid_t pid,
                                      struct object_probes **probes);
// modules_plan() and modules_report(), with the target's plan.
MUST_USE struct error *state_plan_modules(struct session *session, const struct target *target,
                                          struct modules *modules);

// The agent's settings, as far as the session decides them.
struct agent_settings state_agent_settings(const struct session *session);

// Says the injector's new notes.
void state_say_notes(struct session *session, struct reporter *reporter);
// For --under or --prune in a process that is running already.
void state_note_late_scopes(struct session *session);
// Announces that the probes are live.
void state_go_live(struct session *session);

// Whether it has launched a command that is still running.
bool state_has_command(const struct session *session);
// When --duration or a signal ends the tracing, or UINT64_MAX.
uint64_t state_end_ns(const struct session *session);
