#include "agent/tally_reading.h"

#include "agent/capture.h"
#include "agent/goroutine.h"
#include "agent/scratch.h"
#include "agent/tally_keys.h"

enum { STACK_KEY_BYTES = 32 };

static void add_key(const struct agent *agent, const struct program *program,
                    const uint8_t *payload, uint32_t size, struct tally_reading *reading)
{
    struct tally_key head = {.parent = reading->key,
                             .size = (uint16_t)size,
                             .is_at_return = program->role == ROLE_RETURN,
                             .is_unavailable = !payload};
    if (program->field_count && !reading->is_keyless) {
        reading->key = tally_keys_find(agent, &head, payload);
        reading->is_keyless = !reading->key;
    }
}

static void read_measures(struct evaluation *evaluation, struct tally_reading *reading)
{
    const struct program_measure *measures = tally_of(evaluation->program)->measures;
    for (int i = 0; i < MEASURE_COUNT; i++) {
        if (!measures[i].value)
            continue;
        struct outcome outcome = capture_evaluate(evaluation, measures[i].value);
        bool is_negative = measures[i].is_signed && (int64_t)outcome.value < 0;
        reading->magnitudes[i] = is_negative ? -outcome.value : outcome.value;
        reading->signs[i] = outcome.state != VALUE_OK ? SIGN_UNREADABLE
                            : is_negative             ? SIGN_MINUS
                                                      : SIGN_PLUS;
    }
}

static enum emitted read_into(struct evaluation *evaluation, uint8_t *payload, uint32_t room,
                              struct return_record *record, struct tally_reading *reading)
{
    const struct program *program = evaluation->program;
    if (program->filter && !capture_passes_filter(evaluation))
        return REJECTED;
    if (program->field_count || record)
        add_key(evaluation->fetch.agent, program, payload,
                capture_settled(evaluation, payload, room, record), reading);
    read_measures(evaluation, reading);
    return RECORDED;
}

enum emitted tally_read(struct agent *agent, struct thread_buffer *thread_buffer,
                        const struct program *program, const struct hit *hit,
                        struct return_record *record, struct tally_reading *reading)
{
    struct evaluation evaluation = {
        .program = program,
        .hit = hit,
        .fetch = {.agent = agent, .thread_buffer = thread_buffer, .stack_pointer = hit->frame}};
    goroutine_find_stack(&evaluation);
    record = program->saved[0] ? record : NULL;
    uint8_t small[STACK_KEY_BYTES + sizeof(uint64_t)]; // text is copied in whole words
    if (!program->copied && program->most <= STACK_KEY_BYTES)
        return read_into(&evaluation, small, program->most, record, reading);
    struct scratch_space scratch = scratch_open(&evaluation);
    if (!scratch.cursor)
        return LOST;
    enum emitted result =
        read_into(&evaluation, (uint8_t *)(scratch.event + 1), scratch.room, record, reading);
    buffer_commit(thread_buffer, scratch.cursor, 0);
    return result;
}

void tally_read_nothing(const struct agent *agent, const struct program *program,
                        struct tally_reading *reading)
{
    add_key(agent, program, NULL, 0, reading);
    for (int i = 0; i < MEASURE_COUNT; i++)
        if (tally_of(program)->measures[i].value)
            reading->signs[i] = SIGN_UNREADABLE;
}
