// Collects the functions that lost their probes because a program changed its code (see
// inject/rewrites.h). Each object of a process gets one entry among the omissions, which names them
// all.
#pragma once

#include "inject/omissions.h"
#include "inject/patch_units.h"

// Of two causes for one function, the earlier is reported.
enum rewrite_cause {
    CAUSE_CHANGED_BEFORE,
    CAUSE_SHARED,
    CAUSE_OVERWRITTEN,
    CAUSE_SUSPENDED,
    CAUSE_DISCARDED,
    CAUSE_DEPENDENT,
    CAUSE_SECOND_VIEW,
    CAUSES
};

// A zeroed one is empty.
struct rewrite_log {
    VEC_OF(struct rewritten_object *); // not yet among the omissions
    uint64_t next_review_ns;
};

void rewrite_log_fini(struct rewrite_log *log);

// Records the probes of the units that are out, and says the first few.
void rewrite_log_note(struct rewrite_log *log, struct reporter *reporter,
                      const struct target *target, const struct units *units,
                      enum rewrite_cause (*explain)(const struct unit *unit));

// Moves what was found in the processes of a pool to the omissions; with a `pid`, only in that one.
void rewrite_log_conclude(struct rewrite_log *log, struct omissions *omissions, uint64_t pool_inode,
                          pid_t pid);

// For a function that had the cause before its probe could be installed.
const char *rewrite_log_skip_reason(enum rewrite_cause cause);
