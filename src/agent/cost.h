// Times a sample of the events that the agent records (abi/cost.h), and all waits for a sub-buffer.
// consumer/costs.h reads the results.
#pragma once

#include "abi/program.h"
#include "agent/actions.h"

enum emitted cost_emit_timed(struct agent *agent, struct thread_buffer *thread_buffer,
                             const struct program *program, const struct hit *hit, uint64_t frame,
                             struct return_record *record);

// As actions_run().
static inline enum emitted cost_emit(struct agent *agent, struct thread_buffer *thread_buffer,
                                     const struct program *program, const struct hit *hit,
                                     uint64_t frame, struct return_record *record)
{
    if (__builtin_expect(cpu_count_down(&thread_buffer->cost_countdown.untimed), 0))
        return cost_emit_timed(agent, thread_buffer, program, hit, frame, record);
    return actions_run(agent, thread_buffer, program, hit, frame, record);
}

// `start_ticks` is when the thread began to wait.
void cost_note_wait(const struct agent *agent, uint64_t start_ticks);
