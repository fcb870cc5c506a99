// What a session has left out: functions that it skipped, programs that it could not enter, and
// objects that it could not patch. Each goes into the trace once, and is counted in the summary.
#pragma once

#include "base/arena.h"
#include "base/reporter.h"
#include "consumer/consumer.h"

enum { OMISSIONS_MOST_UNTRACED = 10000 };

struct skipped_list {
    VEC_OF(struct skipped);
};

struct untraced_list {
    VEC_OF(struct untraced);
    size_t unlisted_count; // beyond OMISSIONS_MOST_UNTRACED
    bool is_hosts_fault;   // for any of them, which makes the session fail
};

// Set `consumer` in a zeroed one.
struct omissions {
    struct consumer *consumer;
    struct skipped_list skipped;
    struct untraced_list untraced;
    struct map known_skips, known_untraced, untraced_pids;
    struct arena arena;
};

void omissions_fini(struct omissions *omissions);

// It borrows the names.
void omissions_skip(struct omissions *omissions, struct skipped skipped);

// Says "NAME (process PID) runs untraced", unless that is known already. Frees `error`, which may
// be NULL. One with ESRCH is dropped: a process that has ended makes no calls.
void omissions_report_untraced(struct omissions *omissions, struct reporter *reporter, pid_t pid,
                               const char *path, struct error *error);
// The same without a word, for what the user is told in another way. Says whether it was new.
bool omissions_note_untraced(struct omissions *omissions, pid_t pid, const char *path,
                             const struct error *error);
// For some functions of an object, which `reason` names. It hides no other entry of that object.
void omissions_note_partly_untraced(struct omissions *omissions, pid_t pid, const char *path,
                                    const char *reason);

bool omissions_has_untraced(const struct omissions *omissions, pid_t pid);
