// Calls on a goroutine. Go moves a stack as it grows, and a goroutine from thread to thread, so a
// slot is known by the runtime's `g` and by its depth: how far it is below the top of the stack.
// The runtime reuses each `g`, so records do not pile up as goroutines come and go.
#pragma once

#include "agent/evaluation.h"
#include "agent/open_calls.h"

// The key of a record that is the goroutine's own, and no call's. The hit must be on a goroutine.
uint64_t goroutine_top_key(const struct agent *agent, const struct program *program,
                           const struct hit *hit);

// The part of the goroutine's stack that is in use; empty on any other stack. Go moves a stack only
// while its goroutine stands in Go's own code, so a probe may read it directly.
struct range goroutine_stack(const struct agent *agent, const struct program *program,
                             const struct hit *hit);

static inline void goroutine_find_stack(struct evaluation *evaluation)
{
    if (evaluation->program->go.id_offset)
        evaluation->fetch.own =
            goroutine_stack(evaluation->fetch.agent, evaluation->program, evaluation->hit);
}

// Notes how deep the goroutine was as it began to panic.
void goroutine_note_panic(const struct agent *agent, const struct program *program,
                          const struct hit *hit);

// For ROLE_ON_DEFER_RETURN and ROLE_ON_GOEXIT. Closes the calls that have been left, and says
// whether there were any. If so, the hit's first hook value is a frame above them all.
bool goroutine_unwind(struct agent *agent, const struct program *program, struct hit *hit);
