// The processes that an event is for: those named by pid, those that match a choice, and the
// children that they have from then on or, with --children, already. A process that has once
// belonged always does.
#pragma once

#include "base/map.h"
#include "process/identity.h"
#include "process/match.h"

struct process_filter {
    struct identities named;
    struct process_matcher matcher;
    uint64_t start_time;
    struct map members;  // a pid -> its struct identity
    struct map existing; // with --new-only, the programs that were running at the start
};

MUST_USE struct error *process_filter_new(const struct pids *pids,
                                          const struct process_choice *choice,
                                          struct process_filter **process_filter);
void process_filter_free(struct process_filter *process_filter);
DEFINE_SCOPED(process_filter)

// Whether the process matches the choice at this moment. It is cheap if it does not.
bool process_filter_matches(const struct process_filter *process_filter, pid_t pid);

// For a process that the session is in or is entering. `pool_owner` is the process whose pool it
// shares, or 0.
bool process_filter_includes(struct process_filter *process_filter, struct identity process,
                             pid_t pool_owner, bool follows_children);
