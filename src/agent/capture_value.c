// Stores one object by its layout.
#include "agent/backtrace.h"
#include "agent/backtrace_memo.h"
#include "agent/capture_state.h"
#include "agent/softfloat.h"

static struct value_object part_of(struct value_object object, uint64_t offset)
{
    return (struct value_object){object.bytes + offset,
                                 object.address ? object.address + offset : 0};
}

// Most expressions are a word of the object. With none, that is the first.
static inline struct outcome evaluate_in(struct capture *capture, program_ref reference,
                                         struct value_object object)
{
    const struct program_expr *expr = evaluate_follow(capture->evaluation, reference);
    if (!reference || (expr->op == EXPR_SELF && expr->size == sizeof(uint64_t))) {
        struct outcome word = {0, VALUE_OK};
        __builtin_memcpy(&word.value, object.bytes + (reference ? expr->value : 0),
                         sizeof word.value);
        return word;
    }
    capture->evaluation->self = object;
    return evaluate(capture->evaluation, reference);
}

static void store_bits(struct capture *capture, const struct program_member *member,
                       const uint8_t *bytes)
{
    const struct program_layout *layout = capture_layout(capture, member->layout);
    unsigned __int128 value = 0;
    for (unsigned bit = member->bit_offset + member->bit_count; bit-- > member->bit_offset;)
        value = value << 1 | (bytes[bit / 8] >> bit % 8 & 1);
    if (layout->is_signed && member->bit_count < 128 && value >> (member->bit_count - 1))
        value -= (unsigned __int128)1 << member->bit_count;
    capture_put(capture, &value, layout->size);
}

static void store_members(struct capture *capture, const struct program_layout *layout,
                          struct value_object object)
{
    const struct program_member *members = evaluate_follow(capture->evaluation, layout->members);
    for (const struct program_member *member = members; member < members + layout->count; member++)
        if (member->bit_count)
            store_bits(capture, member, object.bytes + member->offset);
        else
            capture_value(capture, capture_layout(capture, member->layout),
                          part_of(object, member->offset));
}

static void store_elements(struct capture *capture, const struct program_layout *element,
                           struct value_object first, uint64_t count)
{
    if (!element || (element->is_verbatim && element->least == element->size))
        capture_put(capture, first.bytes, count * (element ? element->size : 1));
    else
        for (uint64_t i = 0; i < count; i++) {
            uint32_t mark = capture->evaluation->fetch.used;
            capture_value(capture, element, part_of(first, i * element->size));
            fetch_release(&capture->evaluation->fetch, mark);
        }
}

void capture_string(struct capture *capture, struct fetched text, uint32_t most)
{
    uint32_t length = 0;
    if (text.state == VALUE_OK) {
        length =
            fetch_copy_text(capture->at + 1, text.bytes, (uint32_t)runtime_min(text.size, most));
        if (length == text.size || (length == most && text.bytes[length]))
            text.state = VALUE_CUT;
    }
    capture_put_as(capture, uint8_t, text.state);
    capture->at += length;
    capture->slack -= length;
    capture_put_as(capture, uint8_t, 0);
}

static void store_string(struct capture *capture, const struct program_layout *layout,
                         struct value_object object)
{
    struct outcome address = evaluate_in(capture, layout->address, object);
    uint32_t most = (uint32_t)runtime_min(layout->count, capture->slack);
    struct fetched text = {.state = address.state == VALUE_OK ? VALUE_NULL : address.state};
    if (address.value)
        text = fetch_some(&capture->evaluation->fetch, address.value, most + 1, true);
    capture_string(capture, text, most);
}

static SELDOM void store_procname(struct capture *capture)
{
    uint8_t name[PROCNAME_BYTES];
    uint32_t most = (uint32_t)runtime_min(sizeof name - 1, capture->slack);
    bool is_known = evaluate_procname(capture->evaluation, name);
    capture_string(capture,
                   (struct fetched){name, most + 1, is_known ? VALUE_OK : VALUE_UNAVAILABLE}, most);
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
// their container joins the same batch. `reach` is the least that its `length` must still be.
static bool has_lost_elements(struct capture *capture, const struct program_layout *layout,
                              struct value_object object, uint64_t address, uint64_t reach)
{
    if (object.bytes != (const uint8_t *)object.address) {
        struct fetched again =
            fetch_again(&capture->evaluation->fetch, object.address, layout->span);
        if (again.state != VALUE_OK)
            return again.state == VALUE_UNREADABLE;
        object.bytes = again.bytes;
    }
    return evaluate_in(capture, layout->address, object).value != address ||
           evaluate_in(capture, layout->length, object).value < reach;
}

// A text is a sequence of bytes, with no element layout.
static void store_sequence(struct capture *capture, const struct program_layout *layout,
                           struct value_object object)
{
    const struct program_layout *element =
        layout->element ? capture_layout(capture, layout->element) : NULL;
    uint32_t stride = element && element->size ? element->size : 1;
    uint32_t least = element && element->least ? element->least : 1;
    struct outcome address = evaluate_in(capture, layout->address, object);
    struct outcome length = evaluate_in(capture, layout->length, object);
    bool is_bounded = layout->listing == LISTING_BOUNDED;
    if (is_bounded)
        length.value = (uint64_t)((int64_t)(length.value - address.value) / stride);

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
        has_lost_elements(capture, layout, object, address.value,
                          is_bounded ? address.value + count * stride : count))
        items.state = VALUE_UNREADABLE;
    count = items.state == VALUE_OK ? items.size / stride : 0;
    if (layout->listing == LISTING_UP_TO_NULL) {
        uint64_t end = find_null(items.bytes, count, stride);
        length.value = end < count ? end : length.value;
        count = end;
    }
    capture_put_as(capture, uint8_t,
                   items.state == VALUE_OK && count < length.value ? VALUE_CUT : items.state);
    capture_put_as(capture, uint32_t, count);
    capture->slack -= (uint32_t)count * least;
    store_elements(capture, element, (struct value_object){items.bytes, address.value}, count);
}

static void store_pointer(struct capture *capture, const struct program_layout *layout,
                          struct value_object object)
{
    const struct program_layout *element = capture_layout(capture, layout->element);
    struct outcome address = evaluate_in(capture, layout->address, object);
    struct fetched target = {.state = address.state == VALUE_OK ? VALUE_NULL : address.state};
    if (address.value)
        target = fetch_all(&capture->evaluation->fetch, address.value, element->span);
    // Equal objects at two addresses are one key, unless the address itself is what counts.
    bool is_key = capture->evaluation->program->actions & ACTION_TALLY;
    uint64_t stored = is_key && !layout->count ? 0 : address.value;
    __builtin_memcpy(capture->at + 1, &stored, sizeof stored);
    capture_if_present(capture, target.state, sizeof address.value, element,
                       (struct value_object){target.bytes, address.value});
}

static void store_optional(struct capture *capture, const struct program_layout *layout,
                           struct value_object object)
{
    struct outcome is_engaged = evaluate_in(capture, layout->length, object);
    if (is_engaged.state == VALUE_OK && !is_engaged.value)
        is_engaged.state = VALUE_NULL;
    capture_if_present(capture, is_engaged.state, 0, capture_layout(capture, layout->element),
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
    capture_put(capture, object.bytes, layout->count);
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
    capture_put_as(capture, uint64_t,
                   softfloat_from_extended(value.significand, value.sign_and_exponent));
    capture_put(capture, &value, sizeof value);
}

void capture_value(struct capture *capture, const struct program_layout *layout,
                   struct value_object object)
{
    if (layout->is_verbatim) {
        capture_put(capture, object.bytes, layout->least);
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
        store_elements(capture, capture_layout(capture, layout->element), object, layout->count);
        break;
    case LAYOUT_STRING:
        store_string(capture, layout, object);
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
        if (layout->listing >= LISTING_FORMATTED)
            capture_varargs(capture, layout, object.bytes);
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
        capture_put_as(capture, uint8_t, VALUE_UNAVAILABLE);
        break;
    }
}
