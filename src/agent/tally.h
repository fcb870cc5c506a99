// ACTION_TALLY: adds a call to its thread's rows (abi/tally.h), so that they come out as a report
// on its events would. Generated code does the same for a call with no keys or measures.
//
// A call counts at its entry, unless the return decides or has a key. Its self time is its duration
// less what the thread's `covered_ns` has gained meanwhile, and the row's `total_ns` tells in the
// same way of recursion. So no stack of open calls is kept, which a longjmp could upset.
#pragma once

#include "abi/program.h"
#include "agent/emitted.h"
#include "agent/runtime.h"

// As actions_run(), with the filter. At a tail call the hit has the record of the frame.
enum emitted tally_hit(struct agent *agent, struct thread_buffer *thread_buffer,
                       const struct program *program, const struct hit *hit,
                       struct return_record *record);

// For a span that will not end. It adds to the times only if it is being left just now.
void tally_note_abandoned(struct agent *agent, struct thread_buffer *thread_buffer,
                          struct return_record *record, bool is_timed);

void tally_note_unwound_slowly(struct agent *agent, struct return_record *record);

// For a call that is being left without a return. Inner calls come first.
static inline void tally_note_unwound(struct agent *agent, struct return_record *record)
{
    if (agent->settings.tally_bytes)
        tally_note_unwound_slowly(agent, record);
}
