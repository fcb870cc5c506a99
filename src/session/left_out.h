// The processes that a session passes over although they were probably meant: the children that
// -p's processes had already, and those of other users that --processname or --path would match.
#pragma once

#include "base/map.h"
#include "base/reporter.h"

#include <sys/types.h>

struct session;
struct process_filter;

struct left_out_group {
    size_t count;
    pid_t pid; // of the first
    uid_t uid;
    char name[16];
};

struct left_out {
    struct left_out_group children, strangers;
    struct map counted; // their pids
};

NEVER_NULL struct left_out *left_out_new(void);
void left_out_free(struct left_out *left_out);

// Looks for those of one event's processes or, for NULL, of the command line's. They are said at
// once if they look like a service's workers, so that nobody waits for calls that cannot come.
void left_out_survey(struct session *session, struct reporter *reporter,
                     struct process_filter *filter);

// Sentences, for the caller to free.
NEVER_NULL char *left_out_describe_children(const struct left_out_group *group);
NEVER_NULL char *left_out_describe_strangers(const struct left_out_group *group);
