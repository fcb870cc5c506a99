// What `track` and `untrack` have said about which processes and threads record. As in LTTng, the
// first `track` of a kind narrows the session from all to those that it names.
#pragma once

#include "event/stream.h"
#include "process/identity.h"
#include "session/command.h"

struct tracked {
    enum id_kind kind;
    struct identity identity; // a vpid or vtid is only a number
    bool is_tracked;
};

enum others { OTHERS_AS_AT_START, OTHERS_TRACKED, OTHERS_UNTRACKED };

// For processes, or for threads. The last entry that fits decides.
struct tracker {
    VEC_OF(struct tracked);
    enum others others;
};

struct tracking {
    struct tracker processes, threads;
    bool has_thread_choice; // the session started with --tid or --thread-name
};

void tracking_copy(struct tracking *copy, const struct tracking *tracking);
void tracking_fini(struct tracking *tracking);

// Naming a process that the session is only now to enter adds it, and narrows nothing: so
// `are_all_newcomers`.
MUST_USE struct error *tracking_apply(struct tracking *tracking, const struct order *order,
                                      bool are_all_newcomers);

// `is_chosen` is the verdict of the options that the session started with.
bool tracking_admits(const struct tracking *tracking, struct thread_ids thread, bool is_chosen);

void tracking_describe(const struct tracking *tracking, struct strbuf *text);
