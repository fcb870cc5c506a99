// Records the event that a program describes: into the thread buffer, or to LTTng.
#pragma once

#include "agent/emitted.h"
#include "agent/runtime.h"

// The caller counts a loss. Given a return record, this also saves there what the return will need.
enum emitted emit_event(struct agent *agent, struct thread_buffer *thread_buffer,
                        const struct program *program, const struct hit *hit, uint64_t frame,
                        struct return_record *record);
