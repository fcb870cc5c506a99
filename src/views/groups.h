// Counts and times for each value of one field, such as the text of a query.
#pragma once

#include "base/strbuf.h"
#include "views/profile.h"

enum { GROUPS_MAX = 20000 }; // further values share a row for each function

// The calls must have their arguments.
struct groups {
    vec(char *) path; // an argument, a context or "return", and then members
    struct profile_rows rows;
    struct map rows_by_value;
    struct strbuf key;
};

// `groups` must be zeroed. `path` may be NULL, if it is not to be used.
void groups_init(struct groups *groups, const char *path);
void groups_close(struct groups *groups, const struct registry *registry,
                  const struct thread *thread, const struct call *call,
                  const struct ending *ending);
void groups_note(struct groups *groups, const struct registry *registry,
                 const struct thread *thread, const struct event *event);
void groups_fini(struct groups *groups);
