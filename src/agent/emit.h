// Records the event that a program describes: into the thread buffer, or to LTTng.
#pragma once

#include "agent/emitted.h"
#include "agent/runtime.h"

// The caller counts a loss. Given a return record, this also saves there what the return will need.
// `*ticks` is the event's time. If it is 0, it is set once the event is in the thread buffer.
enum emitted emit_timed_event(struct agent *agent, struct thread_buffer *thread_buffer,
                              const struct program *program, const struct hit *hit, uint64_t frame,
                              struct return_record *record, uint64_t *ticks);

static inline enum emitted emit_event(struct agent *agent, struct thread_buffer *thread_buffer,
                                      const struct program *program, const struct hit *hit,
                                      uint64_t frame, struct return_record *record)
{
    return emit_timed_event(agent, thread_buffer, program, hit, frame, record, &(uint64_t){0});
}
