// Room in the thread's sub-buffer for a payload and for the copies that go into making it, since
// the thread's stack may be small. The cursor is open meanwhile (agent/buffer.h).
#pragma once

#include "agent/buffer.h"
#include "agent/evaluate.h"

struct scratch_space {
    uint32_t cursor;         // 0 if there is no room
    uint32_t room;           // for the payload
    struct raw_event *event; // the payload follows it
};

// The caller commits the cursor, if there is one.
static inline struct scratch_space scratch_open(struct evaluation *evaluation)
{
    const struct program *program = evaluation->program;
    struct fetch *fetch = &evaluation->fetch;
    // With small sub-buffers, the payload and the copies get half of one each.
    uint32_t space = buffer_largest_event(fetch->agent) - (uint32_t)sizeof(struct raw_event);
    uint32_t reads = program->copied ? (uint32_t)sizeof(struct fetch_scratch) : 0;
    uint32_t copies = (uint32_t)runtime_min(program->copied, (space - reads) / 2);
    struct scratch_space scratch = {
        .room = (uint32_t)runtime_min(program->most, space - reads - copies)};
    if (scratch.room >= program->least)
        scratch.cursor =
            buffer_open(fetch->agent, fetch->thread_buffer,
                        (uint32_t)sizeof(struct raw_event) + scratch.room + reads + copies);
    scratch.event = (struct raw_event *)(fetch->agent->buffers + scratch.cursor);
    if (program->copied) {
        fetch->scratch = (struct fetch_scratch *)((uint8_t *)(scratch.event + 1) + scratch.room);
        fetch->capacity = copies;
        fetch_reset(fetch);
    }
    return scratch;
}
