#include "event/stored.h"
#include "event/style.h"

#include <math.h>
#include <string.h>

enum { EXTENDED_BYTES = 18, EXTENDED_BIAS = 16383, EXTENDED_SPECIAL = 0x7fff };

static const struct layout code_address = {.kind = LAYOUT_ADDRESS, .size = sizeof(uint64_t)};

// With a NULL `end` these trust the bytes. Otherwise running out makes `at` NULL.
struct bytes {
    const uint8_t *at, *end;
};

static const uint8_t *take_bytes(struct bytes *bytes, size_t count)
{
    const uint8_t *start = bytes->at;
    bool fits = start && (!bytes->end || count <= (size_t)(bytes->end - start));
    bytes->at = fits ? start + count : NULL;
    return fits ? start : NULL;
}

static inline uint64_t take_number(struct bytes *bytes, size_t size)
{
    uint64_t number = 0;
    const uint8_t *start = take_bytes(bytes, size);
    if (start)
        memcpy(&number, start, size);
    return number;
}

static enum value_state take_state(struct bytes *bytes)
{
    uint64_t state = take_number(bytes, 1);
    if (state > VALUE_UNAVAILABLE)
        bytes->at = NULL;
    return (enum value_state)state;
}

static void take_string(struct bytes *bytes, struct stored_value *value)
{
    value->state = take_state(bytes);
    const char *text = (const char *)bytes->at;
    if (!text)
        return;
    size_t length = bytes->end ? strnlen(text, (size_t)(bytes->end - bytes->at)) : strlen(text);
    value->count = (uint32_t)length;
    value->bytes = take_bytes(bytes, length + 1);
}

static struct stored_value take_value(const struct layout *layout, struct bytes *bytes)
{
    struct stored_value value = {.layout = layout, .state = layout->is_cut ? VALUE_CUT : VALUE_OK};
    size_t size = 0;
    switch (layout->kind) {
    case LAYOUT_STRING:
    case LAYOUT_PROCNAME:
        take_string(bytes, &value);
        return value;
    case LAYOUT_CHARS:
        value.bytes = take_bytes(bytes, layout->count);
        value.count = value.bytes ? (uint32_t)strnlen((const char *)value.bytes, layout->count) : 0;
        if (value.count < layout->count)
            value.state = VALUE_OK; // what was left out came after the end of the text
        return value;
    case LAYOUT_STRUCT:
    case LAYOUT_ARRAY:
        value.count = layout->count;
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
    case LAYOUT_BACKTRACE:
        value.state = take_state(bytes);
        value.count = (uint32_t)take_number(bytes, sizeof(uint32_t));
        if (value.count > (stored_is_present(&value) ? layout->count : 0))
            bytes->at = NULL;
        size = layout->kind == LAYOUT_TEXT ? value.count : 0;
        break;
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL:
    case LAYOUT_UNAVAILABLE:
        value.state = take_state(bytes);
        if (layout->kind == LAYOUT_POINTER)
            value.address = take_number(bytes, sizeof(uint64_t));
        if (layout->kind == LAYOUT_UNAVAILABLE || value.state == VALUE_CUT)
            value.state = VALUE_UNAVAILABLE;
        value.count = value.state == VALUE_OK;
        break;
    case LAYOUT_VARIANT:
        value.state = take_state(bytes);
        value.alternative = (uint32_t)take_number(bytes, sizeof(uint8_t));
        value.count = value.state == VALUE_OK && value.alternative < layout->count;
        if (stored_is_present(&value) && !value.count)
            bytes->at = NULL;
        break;
    default:
        size = layout->kind == LAYOUT_EXTENDED ? EXTENDED_BYTES : layout->size;
    }
    value.bytes = take_bytes(bytes, size);
    return value;
}

const struct layout *stored_part(const struct stored_value *value, uint32_t index)
{
    if (index >= value->count)
        return NULL;
    switch (value->layout->kind) {
    case LAYOUT_STRUCT:
        return value->layout->members[index].layout;
    case LAYOUT_VARIANT:
        return value->layout->members[value->alternative].layout;
    case LAYOUT_BACKTRACE:
        return &code_address;
    case LAYOUT_ARRAY:
    case LAYOUT_SEQUENCE:
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL:
        return value->layout->element;
    default:
        return NULL;
    }
}

static struct stored_value take_whole_value(const struct layout *layout, struct bytes *bytes)
{
    struct stored_value value = take_value(layout, bytes);
    if (layout->kind == LAYOUT_BACKTRACE) {
        take_bytes(bytes, (size_t)value.count * code_address.size);
        return value;
    }
    for (uint32_t i = 0; bytes->at && (layout = stored_part(&value, i)); i++)
        take_whole_value(layout, bytes);
    return value;
}

static struct stored_value take_field(const struct field *field, struct bytes *bytes)
{
    enum value_state state = field->is_checked ? take_state(bytes) : VALUE_OK;
    if (state == VALUE_OK)
        return take_whole_value(field->layout, bytes);
    return (struct stored_value){.layout = field->layout,
                                 .state = state == VALUE_CUT ? VALUE_UNAVAILABLE : state};
}

struct stored_value stored_field(const struct field *field, const uint8_t **at)
{
    struct bytes bytes = {.at = *at};
    struct stored_value value = take_field(field, &bytes);
    *at = bytes.at;
    return value;
}

const uint8_t *payload_skip(const struct event_class *class, const uint8_t *at, const uint8_t *end)
{
    struct bytes bytes = {at, end};
    for (uint32_t i = 0; bytes.at && i < class->field_count; i++)
        take_field(&class->fields[i], &bytes);
    return bytes.at;
}

struct stored_value stored_open(const struct layout *layout, const uint8_t **at)
{
    struct bytes bytes = {.at = *at};
    struct stored_value value = take_value(layout, &bytes);
    *at = bytes.at;
    return value;
}

const uint8_t *stored_end(const struct stored_value *value, const uint8_t *parts)
{
    struct bytes bytes = {.at = parts};
    for (uint32_t i = 0; stored_part(value, i); i++)
        take_whole_value(stored_part(value, i), &bytes);
    return bytes.at;
}

bool stored_enter_member(struct stored_value *value, const char *name)
{
    const struct layout *layout = value->layout;
    bool is_present = stored_is_present(value);
    if (layout->kind == LAYOUT_POINTER || layout->kind == LAYOUT_OPTIONAL) {
        *value = is_present ? take_value(layout->element, &(struct bytes){.at = value->bytes})
                            : (struct stored_value){layout->element, .state = VALUE_UNAVAILABLE};
        return stored_enter_member(value, name);
    }
    struct bytes bytes = {.at = value->bytes};
    if (layout->kind == LAYOUT_VARIANT && is_present) {
        const struct member *held = &layout->members[value->alternative];
        if (layout->alternatives[value->alternative].showing != ALTERNATIVE_BASE ||
            !strcmp(name, EXCEPTION_MESSAGE)) {
            *value = take_value(held->layout, &bytes);
            return strcmp(held->name, name) == 0 || stored_enter_member(value, name);
        }
    }
    for (uint32_t i = 0; layout->kind == LAYOUT_STRUCT && i < layout->count; i++) {
        const struct member *member = &layout->members[i];
        *value = is_present ? take_whole_value(member->layout, &bytes)
                            : (struct stored_value){member->layout, .state = VALUE_UNAVAILABLE};
        if (strcmp(member->name, name) == 0 && !style_find_annotation(layout))
            return true;
    }
    if (layout_class_member(layout) || style_find_annotation(layout))
        return stored_enter_member(value, name);
    *value = (struct stored_value){layout, .state = VALUE_UNAVAILABLE};
    return false;
}

unsigned __int128 stored_integer(const struct stored_value *value)
{
    uint32_t size = value->layout->size;
    bool is_negative = value->layout->is_signed && value->bytes[size - 1] & 0x80;
    unsigned __int128 number = is_negative ? ~(unsigned __int128)0 : 0;
    memcpy(&number, value->bytes, size);
    return number;
}

static long double extended_float(const uint8_t *stored)
{
    struct bytes bytes = {.at = stored + sizeof(double)};
    uint64_t significand = take_number(&bytes, sizeof(uint64_t));
    uint64_t top = take_number(&bytes, sizeof(uint16_t));
    int exponent = (int)(top & EXTENDED_SPECIAL);
    long double magnitude = significand << 1 ? NAN : INFINITY;
    if (exponent != EXTENDED_SPECIAL)
        magnitude = ldexpl(significand, (exponent ? exponent : 1) - EXTENDED_BIAS - 63);
    return top > EXTENDED_SPECIAL ? -magnitude : magnitude;
}

long double stored_float(const struct stored_value *value)
{
    if (value->layout->kind == LAYOUT_EXTENDED)
        return extended_float(value->bytes);
    union {
        float single;
        double full;
    } number;
    memcpy(&number, value->bytes, value->layout->size);
    return value->layout->size == sizeof(float) ? number.single : number.full;
}

const char *stored_enumerator(const struct stored_value *value)
{
    const struct layout *layout = value->layout;
    unsigned __int128 number = stored_integer(value);
    for (uint32_t i = 0; layout->kind == LAYOUT_ENUM && i < layout->count; i++) {
        uint64_t named = layout->enumerators[i].value;
        if (layout->is_signed ? (__int128)number == (int64_t)named : number == named)
            return layout->enumerators[i].name;
    }
    return NULL;
}
