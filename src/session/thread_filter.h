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

struct thread_filter {
    struct tracker processes, threads;
    bool has_start_options; // the session started with --tid or --thread-name
};

void thread_filter_copy(struct thread_filter *copy, const struct thread_filter *thread_filter);
void thread_filter_fini(struct thread_filter *thread_filter);

// Naming a process that the session is only now to enter adds it, and narrows nothing: so
// `are_all_newcomers`.
MUST_USE struct error *thread_filter_apply(struct thread_filter *thread_filter,
                                           const struct session_command *command,
                                           bool are_all_newcomers);

// `is_chosen` is the state of the options that the session started with.
bool thread_filter_admits(const struct thread_filter *thread_filter, struct thread_ids thread,
                          bool is_chosen);

void thread_filter_describe(const struct thread_filter *thread_filter, struct strbuf *text);
