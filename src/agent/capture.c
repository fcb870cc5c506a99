#include "agent/capture.h"

#include "agent/capture_state.h"

static uint32_t gather(struct evaluation *evaluation, const struct program_field *field,
                       uint8_t *bytes)
{
    const struct program_piece *pieces = evaluate_follow(evaluation, field->source);
    uint32_t state = VALUE_OK;
    for (const struct program_piece *piece = pieces; piece < pieces + field->piece_count; piece++) {
        struct outcome outcome = evaluate(evaluation, piece->value);
        state = state == VALUE_OK ? outcome.state : state;
        // Pieces come in order, so the next one overwrites any excess.
        if (piece->size < sizeof outcome.value)
            outcome.value &= (1ULL << 8 * piece->size) - 1;
        __builtin_memcpy(bytes + piece->offset, &outcome.value, sizeof outcome.value);
    }
    return state;
}

// `gathered` has room for the object, and a word more.
static inline void store_field(struct capture *capture, const struct program_field *field,
                               uint8_t *gathered)
{
    const struct program_layout *layout = capture_layout(capture, field->layout);
    struct fetched source = {gathered, 0, VALUE_OK};
    uint64_t address = 0;
    if (field->place == PROGRAM_PIECES) {
        source.state = gather(capture->evaluation, field, gathered);
    } else if (field->place != PROGRAM_NOWHERE) {
        struct outcome outcome = evaluate(capture->evaluation, field->source);
        address = outcome.value;
        source = (struct fetched){(const uint8_t *)address, 0, outcome.state};
        if (field->place == PROGRAM_MEMORY && outcome.state == VALUE_OK)
            source = fetch_all(&capture->evaluation->fetch, address, layout->span);
    }
    struct value_object object = {source.bytes, address};
    if (field->is_checked)
        capture_if_present(capture, source.state, 0, layout, object);
    else
        capture_value(capture, layout, object);
}

// Only Go has such, whose probes run on stacks of graft's own.
static __attribute__((noinline)) void store_wide_field(struct capture *capture,
                                                       const struct program_field *field)
{
    uint8_t gathered[MAX_WIDE_BYTES + sizeof(uint64_t)];
    store_field(capture, field, gathered);
}

uint32_t capture_payload(struct evaluation *evaluation, uint8_t *payload, uint32_t room)
{
    const struct program *program = evaluation->program;
    struct capture capture = {evaluation, payload, .slack = room - program->least};
    const struct program_field *fields = evaluate_follow(evaluation, program->fields);
    uint8_t gathered[MAX_PIECES_BYTES + sizeof(uint64_t)];
    for (uint32_t i = 0; i < program->field_count; i++)
        if (fields[i].place == PROGRAM_PIECES &&
            capture_layout(&capture, fields[i].layout)->size > MAX_PIECES_BYTES)
            store_wide_field(&capture, &fields[i]);
        else
            store_field(&capture, &fields[i], gathered);
    return (uint32_t)(capture.at - payload);
}

struct outcome capture_evaluate(struct evaluation *evaluation, program_ref expr)
{
    for (;;) {
        struct outcome outcome = evaluate(evaluation, expr);
        if (outcome.state == VALUE_OK || !fetch_is_pending(&evaluation->fetch))
            return outcome;
        fetch_settle(&evaluation->fetch);
    }
}

static void save_values(struct evaluation *evaluation, struct return_record *record)
{
    for (int i = 0; i < MAX_SAVED_VALUES; i++) {
        if (evaluation->program->saved[i]) {
            struct outcome outcome = evaluate(evaluation, evaluation->program->saved[i]);
            struct range stack = evaluation->fetch.own;
            if (evaluation->program->go.id_offset && outcome.state == VALUE_OK &&
                outcome.value - stack.start < stack.end - stack.start)
                outcome = (struct outcome){outcome.value - stack.end, SAVED_ON_GO_STACK};
            record->saved[i] = outcome.value;
            record->saved_states[i] = (uint8_t)outcome.state;
        }
    }
}

uint32_t capture_settled(struct evaluation *evaluation, uint8_t *payload, uint32_t room,
                         struct return_record *record)
{
    for (;;) {
        if (record)
            save_values(evaluation, record);
        uint32_t size = capture_payload(evaluation, payload, room);
        if (!fetch_is_pending(&evaluation->fetch))
            return size;
        fetch_settle(&evaluation->fetch);
    }
}
