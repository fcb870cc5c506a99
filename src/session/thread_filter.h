// Which processes and threads record: those that --tid and --thread-name chose at the start, as
// `track` and `untrack` have changed that. As in LTTng, the first `track` of a kind narrows the
// session from all to those that it names.
#pragma once

#include "consumer/thread_predicate.h"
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

// A zeroed one admits every thread.
struct thread_filter {
    struct tracker processes, threads;
    struct pids first_tids;
    struct strings names; // globs; the texts are borrowed
    bool *has_met_name;   // with names: is set, atomically, once a thread has matched one
};

void thread_filter_copy(struct thread_filter *copy, const struct thread_filter *filter);
void thread_filter_fini(struct thread_filter *filter);

// For COMMAND_ATTACH.
void thread_filter_choose(struct thread_filter *filter, const struct session_command *command,
                          bool *has_met_name);
// For `track` and `untrack`. Naming processes that the session has yet to enter adds them, and
// narrows nothing; `are_all_new` says that this is so.
MUST_USE struct error *thread_filter_apply(struct thread_filter *filter,
                                           const struct session_command *command, bool are_all_new);

// `name` may be NULL, and is then looked up.
bool thread_filter_admits(const struct thread_filter *filter, struct thread_ids thread,
                          const char *name);
// A copy that another thread may use.
NEVER_NULL struct thread_predicate *thread_filter_freeze(const struct thread_filter *filter);

void thread_filter_describe(const struct thread_filter *filter, struct strbuf *text);
