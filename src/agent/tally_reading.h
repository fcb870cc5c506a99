// Reads what ACTION_TALLY needs of one hit: whether it passes the filter, its key and its measures.
#pragma once

#include "abi/program.h"
#include "agent/emitted.h"
#include "agent/tally_rows.h"

static inline const struct program_tally *tally_of(const struct program *program)
{
    return (const struct program_tally *)((const uint8_t *)program + program->tally);
}

// `reading->key` starts as the row of all calls of the class, and a return goes on from what its
// entry has read. Given a return record, it also saves there what the return's filter will need.
enum emitted tally_read(struct agent *agent, struct thread_buffer *thread_buffer,
                        const struct program *program, const struct hit *hit,
                        struct return_record *record, struct tally_reading *reading);

// For a return whose values are not to be had.
void tally_read_nothing(const struct agent *agent, const struct program *program,
                        struct tally_reading *reading);
