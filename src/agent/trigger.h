// ACTION_SNAPSHOT: records a call, and fires a trigger (abi/triggers.h) if its return meets the
// probe's condition.
#pragma once

#include "agent/emit.h"

// These take the place of emit_event(). A call is timed by the very times of its two events, since
// a reader finds the entry by the duration: `ticks` is when that was taken.
enum emitted trigger_enter(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit, uint64_t frame,
                           struct return_record *record);
enum emitted trigger_leave(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit, uint64_t frame,
                           uint64_t ticks, bool is_met);
