#include "agent/format.h"

struct format_reader {
    const uint8_t *at, *end;
    uint32_t next; // the number of the value that a conversion without a position takes
    struct format_values *values;
};

static uint8_t peek(const struct format_reader *reader)
{
    return reader->at < reader->end ? *reader->at : 0;
}

static bool take_any(struct format_reader *reader, const char *characters)
{
    for (uint8_t next = peek(reader); *characters; characters++)
        if (next == (uint8_t)*characters)
            return reader->at++;
    return false;
}

static int32_t take_number(struct format_reader *reader)
{
    int32_t number = 0;
    for (uint8_t digit; (digit = (uint8_t)(peek(reader) - '0')) <= 9; reader->at++)
        number = number < INT16_MAX / 10 ? number * 10 + digit : INT16_MAX;
    return number;
}

// The N of "N$", or 0.
static uint32_t take_position(struct format_reader *reader)
{
    const uint8_t *start = reader->at;
    int32_t position = take_number(reader);
    if (position && take_any(reader, "$"))
        return (uint32_t)position;
    reader->at = start;
    return 0;
}

// Returns the value's position, counted from 1.
static uint32_t note_value(struct format_reader *reader, uint32_t position,
                           struct format_value value)
{
    position = position ? position : ++reader->next;
    if (position > MAX_VARARGS)
        reader->values->is_cut = true;
    else if (!reader->values->items[position - 1].kind)
        reader->values->items[position - 1] = value;
    return position;
}

static uint32_t note_star(struct format_reader *reader)
{
    return note_value(reader, take_position(reader), (struct format_value){VARARG_SIGNED, 4, 0});
}

static enum vararg_kind take_kind(struct format_reader *reader)
{
    return take_any(reader, "di")         ? VARARG_SIGNED
           : take_any(reader, "u")        ? VARARG_UNSIGNED
           : take_any(reader, "xXbB")     ? VARARG_HEX
           : take_any(reader, "o")        ? VARARG_OCTAL
           : take_any(reader, "cC")       ? VARARG_CHARACTER
           : take_any(reader, "aAeEfFgG") ? VARARG_FLOAT
           : take_any(reader, "pnS")      ? VARARG_ADDRESS
           : take_any(reader, "s")        ? VARARG_TEXT
                                          : VARARG_NONE;
}

// Reads what follows a `%`. False if it is no conversion.
static bool take_conversion(struct format_reader *reader)
{
    uint32_t position = take_position(reader), precision_position = 0;
    while (take_any(reader, "-+ #0'I")) {
    }
    if (take_any(reader, "*"))
        note_star(reader);
    take_number(reader);
    struct format_value value = {.size = 4, .precision = FORMAT_NO_PRECISION};
    if (take_any(reader, ".")) {
        precision_position = take_any(reader, "*") ? note_star(reader) : 0;
        value.precision =
            (int16_t)(precision_position ? FORMAT_PRECISION_BEFORE : take_number(reader));
    }
    bool is_long_double = false;
    if (take_any(reader, "h")) {
        value.size = take_any(reader, "h") ? 1 : 2;
    } else if (take_any(reader, "jzZt")) {
        value.size = 8;
    } else {
        value.size = take_any(reader, "l") ? 8 : 4;
        is_long_double = take_any(reader, "lLq");
        value.size = is_long_double ? 8 : value.size;
    }
    if (take_any(reader, "%m"))
        return true;
    value.kind = (uint8_t)take_kind(reader);
    bool has_far_precision =
        precision_position && precision_position + 1 != (position ? position : reader->next + 1);
    if (value.kind == VARARG_TEXT && (value.size == 8 || has_far_precision))
        value.kind = VARARG_ADDRESS;
    if (value.kind >= VARARG_FLOAT)
        value.size = value.kind == VARARG_FLOAT && is_long_double ? 16 : 8;
    if (value.kind == VARARG_CHARACTER)
        value.size = 4;
    if (value.kind)
        note_value(reader, position, value);
    return value.kind;
}

void format_read(const uint8_t *format, uint32_t size, struct format_values *values)
{
    struct format_reader reader = {format, format + size, 0, values};
    for (uint32_t i = 0; i < MAX_VARARGS; i++)
        values->items[i].kind = VARARG_NONE;
    values->is_cut = false;
    bool is_understood = true;
    while (is_understood && peek(&reader))
        if (*reader.at++ == '%')
            is_understood = take_conversion(&reader);
    values->is_cut |= !is_understood || reader.at == reader.end;

    // Nothing says where the values are that follow an unused position.
    values->count = 0;
    while (values->count < MAX_VARARGS && values->items[values->count].kind)
        values->count++;
    for (uint32_t i = values->count; i < MAX_VARARGS; i++)
        values->is_cut |= values->items[i].kind != VARARG_NONE;
}
