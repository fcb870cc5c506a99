// Says whether a thread records. One never changes, so the session hands the consumer a new one
// whenever its thread filter does.
#pragma once

#include "event/stream.h"

struct thread_predicate {
    bool (*admits)(const struct thread_predicate *predicate, struct thread_ids thread,
                   const char *name);
    void (*free)(struct thread_predicate *predicate);
};

static inline void thread_predicate_free(struct thread_predicate *predicate)
{
    predicate->free(predicate);
}
DEFINE_SCOPED(thread_predicate)
