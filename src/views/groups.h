// Counts and times for each value of one field, such as the text of a query.
#pragma once

#include "base/strbuf.h"
#include "views/profile.h"

enum { GROUPS_MAX = 20000 }; // further values share a row for each function

// Zeroed but for `field`, it is ready. The calls must have their arguments.
struct groups {
    const char *field; // an argument, a context, or "return"
    struct profile_rows rows;
    struct map rows_by_value;
    struct strbuf key;
};

void groups_close(struct groups *groups, const struct registry *registry,
                  const struct thread *thread, const struct call *call,
                  const struct ending *ending);
void groups_note(struct groups *groups, const struct registry *registry,
                 const struct thread *thread, const struct event *event);
void groups_fini(struct groups *groups);
