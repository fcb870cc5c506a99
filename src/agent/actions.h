// Runs a probe at a hit: first its filter, and then each of its actions (abi/value.h). Generated
// code does the same for the common cases of recording.
#pragma once

#include "agent/emit.h"
#include "agent/evaluate.h"

enum emitted actions_run_several(struct agent *agent, struct thread_buffer *thread_buffer,
                                 const struct program *program, const struct hit *hit,
                                 uint64_t frame, struct return_record *record);

// The arguments and the result are as for emit_event(). `record` is that of the call which an entry
// opens; a return has its own in the hit.
static inline enum emitted actions_run(struct agent *agent, struct thread_buffer *thread_buffer,
                                       const struct program *program, const struct hit *hit,
                                       uint64_t frame, struct return_record *record)
{
    return __builtin_expect(program->actions == ACTION_RECORD, 1)
               ? emit_event(agent, thread_buffer, program, hit, frame, record)
               : actions_run_several(agent, thread_buffer, program, hit, frame, record);
}

// Evaluates one of the program's expressions, which may follow pointers, for an action. The state
// is VALUE_PENDING if the thread has no room to do that in.
struct outcome actions_evaluate(struct agent *agent, struct thread_buffer *thread_buffer,
                                const struct program *program, const struct hit *hit,
                                program_ref expr);
