#include "agent/capture.h"

#include "agent/backtrace.h"
#include "agent/backtrace_memo.h"
#include "agent/capture_state.h"
#include "agent/softfloat.h"
#include "agent/varargs.h"

static void store(struct capture *capture, const struct program_layout *layout,
                  struct value_object object);

static const struct program_layout *layout_at(const struct capture *capture, program_ref reference)
{
    return evaluate_follow(capture->evaluation, reference);
}

static void put(struct capture *capture, const void *bytes, size_t size)
{
    runtime_copy(capture->at, bytes, size);
    capture->at += size;
}

#define put_as(capture, type, value)                                                               \
    do {                                                                                           \
        type stored_ = (type)(value);                                                              \
        __builtin_memcpy((capture)->at, &stored_, sizeof stored_);                                 \
        (capture)->at += sizeof stored_;                                                           \
    } while (0)

static struct value_object part_of(struct value_object object, uint64_t offset)
{
    return (struct value_object){object.bytes + offset,
                                 object.address ? object.address + offset : 0};
}

static struct outcome evaluate_in(struct capture *capture, program_ref expr,
                                  struct value_object object)
{
    if (!expr) {
        struct outcome first_word = {0, VALUE_OK};
        __builtin_memcpy(&first_word.value, object.bytes, sizeof first_word.value);
        return first_word;
    }
    capture->evaluation->self = object;
    return evaluate(capture->evaluation, expr);
}

// Writes the state and, after `between` bytes, the value if it is there and fits.
static void store_if_present(struct capture *capture, uint32_t state, size_t between,
                             const struct program_layout *layout, struct value_object object)
{
    if (state == VALUE_OK && layout->least > capture->slack)
        state = VALUE_UNAVAILABLE;
    put_as(capture, uint8_t, state);
    capture->at += between;
    if (state == VALUE_OK) {
        capture->slack -= layout->least;
        store(capture, layout, object);
    }
}

static void store_bits(struct capture *capture, const struct program_member *member,
                       const uint8_t *bytes)
{
    const struct program_layout *layout = layout_at(capture, member->layout);
    unsigned __int128 value = 0;
    for (unsigned bit = member->bit_offset + member->bit_count; bit-- > member->bit_offset;)
        value = value << 1 | (bytes[bit / 8] >> bit % 8 & 1);
    if (layout->is_signed && member->bit_count < 128 && value >> (member->bit_count - 1))
        value -= (unsigned __int128)1 << member->bit_count;
    put(capture, &value, layout->size);
}

static void store_members(struct capture *capture, const struct program_layout *layout,
                          struct value_object object)
{
    const struct program_member *members = evaluate_follow(capture->evaluation, layout->members);
    for (const struct program_member *member = members; member < members + layout->count; member++)
        if (member->bit_count)
            store_bits(capture, member, object.bytes + member->offset);
        else
            store(capture, layout_at(capture, member->layout), part_of(object, member->offset));
}

static void store_elements(struct capture *capture, const struct program_layout *element,
                           struct value_object first, uint64_t count)
{
    if (!element || (element->is_verbatim && element->least == element->size))
        put(capture, first.bytes, count * (element ? element->size : 1));
    else
        for (uint64_t i = 0; i < count; i++) {
            uint32_t mark = capture->evaluation->fetch.used;
            store(capture, element, part_of(first, i * element->size));
            fetch_release(&capture->evaluation->fetch, mark);
        }
}

// `text` holds more than `most` bytes if the string is longer.
static void put_string(struct capture *capture, struct fetched text, uint32_t most)
{
    uint32_t length = 0;
    if (text.state == VALUE_OK) {
        length =
            fetch_copy_text(capture->at + 1, text.bytes, (uint32_t)runtime_min(text.size, most));
        if (length == text.size || (length == most && text.bytes[length]))
            text.state = VALUE_CUT;
    }
    put_as(capture, uint8_t, text.state);
    capture->at += length;
    capture->slack -= length;
    put_as(capture, uint8_t, 0);
}

static void store_string(struct capture *capture, const struct program_layout *layout,
                         struct value_object object)
{
    struct outcome address = evaluate_in(capture, layout->address, object);
    uint32_t most = (uint32_t)runtime_min(layout->count, capture->slack);
    struct fetched text = {.state = address.state == VALUE_OK ? VALUE_NULL : address.state};
    if (address.value)
        text = fetch_some(&capture->evaluation->fetch, address.value, most + 1, true);
    put_string(capture, text, most);
}

static SELDOM void store_procname(struct capture *capture)
{
    uint8_t name[PROCNAME_BYTES];
    uint32_t most = (uint32_t)runtime_min(sizeof name - 1, capture->slack);
    bool is_known = evaluate_procname(capture->evaluation, name);
    put_string(capture, (struct fetched){name, most + 1, is_known ? VALUE_OK : VALUE_UNAVAILABLE},
               most);
}

// The index of the first element whose bytes are all 0, or `count`.
static uint64_t find_null(const uint8_t *bytes, uint64_t count, uint32_t stride)
{
    for (uint64_t i = 0; i < count; i++, bytes += stride) {
        uint32_t zeros = 0;
        while (zeros < stride && !bytes[zeros])
            zeros++;
        if (zeros == stride)
            return i;
    }
    return count;
}

// Another thread may have moved or dropped the elements before they were copied. The second look at
// their container joins the same batch.
static __attribute__((noinline)) bool has_lost_elements(struct capture *capture,
                                                        const struct program_layout *layout,
                                                        struct value_object object,
                                                        uint64_t address, uint64_t count)
{
    struct fetched again = fetch_again(&capture->evaluation->fetch, object.address, layout->span);
    if (again.state != VALUE_OK)
        return again.state == VALUE_UNREADABLE;
    object.bytes = again.bytes;
    return evaluate_in(capture, layout->address, object).value != address ||
           evaluate_in(capture, layout->length, object).value < count;
}

// A text is a sequence of bytes, with no element layout.
static void store_sequence(struct capture *capture, const struct program_layout *layout,
                           struct value_object object)
{
    const struct program_layout *element =
        layout->element ? layout_at(capture, layout->element) : NULL;
    uint32_t stride = element && element->size ? element->size : 1;
    uint32_t least = element && element->least ? element->least : 1;
    struct outcome address = evaluate_in(capture, layout->address, object);
    struct outcome length = evaluate_in(capture, layout->length, object);

    struct fetched items = {.state = address.state != VALUE_OK ? address.state : length.state};
    uint64_t count = runtime_min(runtime_min(length.value, layout->count),
                                 runtime_min(capture->slack / least, MAX_PAYLOAD_BYTES / stride));
    if (items.state == VALUE_OK && !address.value && length.value)
        items.state = VALUE_NULL;
    if (items.state == VALUE_OK)
        items =
            fetch_some(&capture->evaluation->fetch, address.value, (uint32_t)count * stride, false);
    bool may_have_items = count && (items.state == VALUE_OK || items.state == VALUE_PENDING);
    if (element && object.address && may_have_items && !capture->is_walking &&
        has_lost_elements(capture, layout, object, address.value, count))
        items.state = VALUE_UNREADABLE;
    count = items.state == VALUE_OK ? items.size / stride : 0;
    if (layout->listing == LISTING_UP_TO_NULL) {
        uint64_t end = find_null(items.bytes, count, stride);
        length.value = end < count ? end : length.value;
        count = end;
    }
    put_as(capture, uint8_t,
           items.state == VALUE_OK && count < length.value ? VALUE_CUT : items.state);
    put_as(capture, uint32_t, count);
    capture->slack -= (uint32_t)count * least;
    store_elements(capture, element, (struct value_object){items.bytes, address.value}, count);
}

// With a precision that is not negative, the text needs no NUL.
static void put_vararg_text(struct capture *capture, uint64_t address, int32_t precision,
                            uint32_t most)
{
    most = (uint32_t)runtime_min(most, capture->slack);
    bool is_bounded = precision >= 0 && (uint32_t)precision <= most;
    struct fetched text = {.state = VALUE_NULL};
    if (address)
        text = fetch_some(&capture->evaluation->fetch, address,
                          is_bounded ? (uint32_t)precision : most + 1, true);
    uint8_t *state = capture->at;
    put_string(capture, text, is_bounded ? (uint32_t)precision : most);
    if (is_bounded && *state == VALUE_CUT && text.size == (uint32_t)precision)
        *state = VALUE_OK;
}

static __attribute__((noinline)) void
store_varargs(struct capture *capture, const struct program_layout *layout, const uint8_t *source)
{
    const struct program_layout *element = layout_at(capture, layout->element);
    const struct program_member *members = evaluate_follow(capture->evaluation, element->members);
    struct varargs_walk walk;
    runtime_copy((uint8_t *)&walk.source, source, sizeof walk.source);
    walk.integers = walk.floats = 0;
    struct format_values values;
    bool is_formatted = layout->listing == LISTING_FORMATTED;
    struct fetched format = {source, 0, VALUE_OK};
    if (is_formatted)
        format =
            fetch_some(&capture->evaluation->fetch, walk.source.format, MAX_FORMAT_BYTES, true);
    format_read(format.bytes, format.state == VALUE_OK ? format.size : 0, &values);

    uint8_t *head = capture->at;
    capture->at += sizeof(uint8_t) + sizeof(uint32_t);
    uint32_t count = 0, wanted = is_formatted ? values.count : MAX_VARARGS;
    for (uint64_t before = 0; count < wanted && element->least <= capture->slack; count++) {
        struct format_value value = {VARARG_TEXT, sizeof(uint64_t), FORMAT_NO_PRECISION};
        value = is_formatted ? values.items[count] : value;
        struct outcome bits = varargs_take(capture->evaluation, layout, &walk, value);
        if (bits.state != VALUE_OK)
            break;
        if (!is_formatted && !bits.value) {
            wanted = count;
            values.is_cut = false;
            break;
        }
        capture->slack -= element->least;
        put_as(capture, uint8_t, value.kind);
        put_as(capture, uint64_t, bits.value);
        put_vararg_text(capture, value.kind == VARARG_TEXT ? bits.value : 0,
                        value.precision == FORMAT_PRECISION_BEFORE ? (int32_t)before
                                                                   : value.precision,
                        layout_at(capture, members[2].layout)->count);
        before = bits.value;
    }
    *head = format.state != VALUE_OK          ? (uint8_t)format.state
            : count < wanted || values.is_cut ? VALUE_CUT
                                              : VALUE_OK;
    __builtin_memcpy(head + 1, &count, sizeof count);
}

static void store_pointer(struct capture *capture, const struct program_layout *layout,
                          struct value_object object)
{
    const struct program_layout *element = layout_at(capture, layout->element);
    struct outcome address = evaluate_in(capture, layout->address, object);
    struct fetched target = {.state = address.state == VALUE_OK ? VALUE_NULL : address.state};
    if (address.value)
        target = fetch_all(&capture->evaluation->fetch, address.value, element->span);
    // Equal objects at two addresses are one key, unless the address itself is what counts.
    bool is_key = capture->evaluation->program->actions & ACTION_TALLY;
    uint64_t stored = is_key && !layout->count ? 0 : address.value;
    __builtin_memcpy(capture->at + 1, &stored, sizeof stored);
    store_if_present(capture, target.state, sizeof address.value, element,
                     (struct value_object){target.bytes, address.value});
}

static void store_optional(struct capture *capture, const struct program_layout *layout,
                           struct value_object object)
{
    struct outcome is_engaged = evaluate_in(capture, layout->length, object);
    if (is_engaged.state == VALUE_OK && !is_engaged.value)
        is_engaged.state = VALUE_NULL;
    store_if_present(capture, is_engaged.state, 0, layout_at(capture, layout->element),
                     part_of(object, layout->element_offset));
}

static __attribute__((noinline)) void store_backtrace(struct capture *capture,
                                                      const struct program_layout *layout)
{
    struct outcome pc = evaluate(capture->evaluation, layout->address);
    uint32_t count = pc.state == VALUE_OK
                         ? (uint32_t)runtime_min(layout->count, capture->slack / sizeof pc.value)
                         : 0;
    struct evaluation *evaluation = capture->evaluation;
    if (layout->count != CALLER_PLACES || !count)
        capture->at = backtrace_memo_store(evaluation, pc.value, capture->at, &count);
    else if (layout->size)
        capture->at = backtrace_store_return(&evaluation->fetch, evaluation->hit, capture->at);
    else
        capture->at = backtrace_store_caller(evaluation, pc.value, capture->at);
    capture->slack -= count * (uint32_t)sizeof pc.value;
}

// A key must not depend on what follows its text. Other arrays of characters are verbatim.
static void store_key_chars(struct capture *capture, const struct program_layout *layout,
                            struct value_object object)
{
    uint8_t *text = capture->at;
    put(capture, object.bytes, layout->count);
    for (uint32_t at = fetch_text_length(text, layout->count); at < layout->count; at++)
        text[at] = 0;
}

static void store_extended(struct capture *capture, const uint8_t *bytes)
{
    struct __attribute__((packed)) {
        uint64_t significand;
        uint16_t sign_and_exponent;
    } value;
    __builtin_memcpy(&value, bytes, sizeof value);
    put_as(capture, uint64_t, softfloat_from_extended(value.significand, value.sign_and_exponent));
    put(capture, &value, sizeof value);
}

static void store(struct capture *capture, const struct program_layout *layout,
                  struct value_object object)
{
    if (layout->is_verbatim) {
        put(capture, object.bytes, layout->least);
        return;
    }
    switch (layout->kind) {
    case LAYOUT_EXTENDED:
        store_extended(capture, object.bytes);
        break;
    case LAYOUT_CHARS:
        store_key_chars(capture, layout, object);
        break;
    case LAYOUT_STRUCT:
        store_members(capture, layout, object);
        break;
    case LAYOUT_ARRAY:
        store_elements(capture, layout_at(capture, layout->element), object, layout->count);
        break;
    case LAYOUT_STRING:
        store_string(capture, layout, object);
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
        if (layout->listing >= LISTING_FORMATTED)
            store_varargs(capture, layout, object.bytes);
        else if (layout->listing == LISTING_WALKED)
            capture_walked(capture, layout, object);
        else
            store_sequence(capture, layout, object);
        break;
    case LAYOUT_POINTER:
        store_pointer(capture, layout, object);
        break;
    case LAYOUT_OPTIONAL:
        store_optional(capture, layout, object);
        break;
    case LAYOUT_VARIANT:
        capture_variant(capture, layout, object);
        break;
    case LAYOUT_PROCNAME:
        store_procname(capture);
        break;
    case LAYOUT_BACKTRACE:
        store_backtrace(capture, layout);
        break;
    default:
        put_as(capture, uint8_t, VALUE_UNAVAILABLE);
        break;
    }
}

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

void capture_value(struct capture *capture, const struct program_layout *layout,
                   struct value_object object)
{
    store(capture, layout, object);
}

// `gathered` has room for the object, and a word more.
static inline void store_field(struct capture *capture, const struct program_field *field,
                               uint8_t *gathered)
{
    const struct program_layout *layout = layout_at(capture, field->layout);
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
        store_if_present(capture, source.state, 0, layout, object);
    else
        store(capture, layout, object);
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
            layout_at(&capture, fields[i].layout)->size > MAX_PIECES_BYTES)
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
