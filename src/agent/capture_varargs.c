// Stores the variable arguments of a call (abi/varargs.h).
#include "agent/capture_state.h"
#include "agent/varargs.h"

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
    capture_string(capture, text, is_bounded ? (uint32_t)precision : most);
    if (is_bounded && *state == VALUE_CUT && text.size == (uint32_t)precision)
        *state = VALUE_OK;
}

void capture_varargs(struct capture *capture, const struct program_layout *layout,
                     const uint8_t *source)
{
    const struct program_layout *element = capture_layout(capture, layout->element);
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
        capture_put_as(capture, uint8_t, value.kind);
        capture_put_as(capture, uint64_t, bits.value);
        put_vararg_text(capture, value.kind == VARARG_TEXT ? bits.value : 0,
                        value.precision == FORMAT_PRECISION_BEFORE ? (int32_t)before
                                                                   : value.precision,
                        capture_layout(capture, members[2].layout)->count);
        before = bits.value;
    }
    *head = format.state != VALUE_OK          ? (uint8_t)format.state
            : count < wanted || values.is_cut ? VALUE_CUT
                                              : VALUE_OK;
    __builtin_memcpy(head + 1, &count, sizeof count);
}
