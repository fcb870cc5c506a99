// The processes that an event is for: those named by pid, those that match a choice, and the
// children that they have from then on. A process that has once belonged always does.
#pragma once

#include "base/map.h"
#include "process/identity.h"
#include "process/match.h"

struct audience {
    vec(struct identity) named;
    struct chooser chooser;
    uint64_t start_time;
    struct map members; // a pid -> its struct identity
    struct map elders;  // with --new-only, the programs that were running at the start
};

MUST_USE struct error *audience_new(const struct pids *pids, const struct process_choice *choice,
                                    struct audience **audience);
void audience_free(struct audience *audience);
DEFINE_SCOPED(audience)

// Whether the process matches the choice at this moment. It is cheap if it does not.
bool audience_seeks(const struct audience *audience, pid_t pid);

// For a process that the session is in or is entering. `founder` is the process whose pool it
// shares, or 0.
bool audience_includes(struct audience *audience, struct identity process, pid_t founder,
                       bool follows_children);
