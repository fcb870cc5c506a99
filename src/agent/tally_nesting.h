// How a call lies within others, for ACTION_TALLY: its depth, its self time, and recursion.
//
// A thread's own counters serve for the times (agent/tally.h). Goroutines take turns on a thread,
// so their calls are linked to their callers instead, and so are all calls if any has a `--depth`.
#pragma once

#include "abi/program.h"
#include "agent/tally_rows.h"

struct nesting {
    const struct thread_buffer *thread_buffer;
    struct return_record *top;    // its `caller` is the latest call; NULL if calls are not linked
    struct return_record *caller; // the innermost open call, or NULL
    uint32_t depth;               // 1 for an outermost call
    bool is_goroutine;
};

// At an entry.
struct nesting tally_nesting_find(const struct agent *agent,
                                  const struct thread_buffer *thread_buffer,
                                  const struct program *program, const struct hit *hit);
// `id` is the entry's, and `row` has all calls of that.
void tally_nesting_enter(const struct nesting *nesting, struct return_record *record, uint32_t id,
                         const struct tally_row *row);
// At the end of a call that has TALLY_FINDS_CALLER. Calls that began within it and are still open
// belong to a suspended coroutine, and no longer lie around the thread's next.
void tally_nesting_unlink(const struct agent *agent, const struct thread_buffer *thread_buffer,
                          const struct return_record *record);
// Adds the record's duration to the row's times. Returns its self time.
uint64_t tally_nesting_leave(struct thread_buffer *thread_buffer, struct return_record *record,
                             struct tally_row *row);
