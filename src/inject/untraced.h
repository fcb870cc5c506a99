// What ran untraced in a session: programs that graft could not enter, and objects that it could
// not patch. Each is said once, goes into the trace, and is counted in the summary's last line.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "event/stream.h"

#include <sys/types.h>

enum { UNTRACED_MOST_LISTED = 10000 };

// A zeroed one is empty.
struct untraced_list {
    VEC_OF(struct untraced);
    size_t unlisted_count; // beyond UNTRACED_MOST_LISTED
    bool is_hosts_fault;   // for any of them, which makes the session fail
    struct map known, pids;
    struct arena arena;
};

void untraced_list_fini(struct untraced_list *list);

struct pool_reader;
struct session;

// Says "NAME (process PID) runs untraced", unless that is known already. Frees `error`,
// which may be NULL. One with ESRCH is dropped: a process that has ended makes no calls.
void untraced_report(struct session *session, pid_t pid, const char *path, struct error *error);
// The same without a word, for what the user is told in another way. Says whether it was new.
bool untraced_note(struct session *session, pid_t pid, const char *path, const struct error *error);
// For some functions of an object, which `reason` names. It hides no other entry of that object.
void untraced_note_part(struct session *session, pid_t pid, const char *path, const char *reason);

// For a pool that has just been taken out of the session: what escaped graft in its processes.
void untraced_review_pool(struct session *session, const struct pool_reader *pool);
