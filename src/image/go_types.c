#include "image/go_types.h"

#include "image/cursor.h"
#include "image/go_pointers.h"

#include <string.h>

// Words of the description of a struct, and of each of its fields.
enum { TYPE_SIZE = 0, TYPE_FIELDS = 7, TYPE_FIELD_COUNT, TYPE_WORDS };
enum { POINTER_TARGET = 6, POINTER_WORDS };
enum { FIELD_NAME, FIELD_TYPE, FIELD_OFFSET, FIELD_WORDS };

enum { KIND_AT = 23, KIND_MASK = 31, KIND_UINT64 = 11, KIND_INT64 = 6, KIND_STRUCT = 25 };
enum { MAX_FIELDS = 256, MAX_SIZE = 1 << 16 };

// Every function's stack check has this offset built in.
enum { STACK_GUARD_OFFSET = 16 };
// The agent has these built in.
enum { THREAD_OFFSET = 48, SAVED_OFFSET = 56 };

static unsigned read_kind(const struct image *image, uint64_t type)
{
    const uint8_t *bytes = image_bytes(image, type, KIND_AT + 1);
    return bytes ? bytes[KIND_AT] & KIND_MASK : 0;
}

// A name is a byte of flags, its length and its text.
static bool is_named(const struct image *image, uint64_t address, const char *name)
{
    struct byte_cursor bytes = cursor_at(image, address + 1);
    size_t length = strlen(name);
    if (cursor_uleb128(&bytes) != length)
        return false;
    const uint8_t *text = image_bytes(image, bytes.address, length);
    return text && memcmp(text, name, length) == 0;
}

struct go_field {
    uint64_t type, offset; // all 0 if there is no such field
    uint64_t owner_size;
};

static struct go_field find_field(const struct image *image, uint64_t address, const char *name)
{
    uint64_t type[TYPE_WORDS], fields[MAX_FIELDS * FIELD_WORDS];
    if (read_kind(image, address) != KIND_STRUCT ||
        !go_pointers_read(image, address, TYPE_WORDS, type) || type[TYPE_SIZE] > MAX_SIZE ||
        type[TYPE_FIELD_COUNT] > MAX_FIELDS ||
        !go_pointers_read(image, type[TYPE_FIELDS], type[TYPE_FIELD_COUNT] * FIELD_WORDS, fields))
        return (struct go_field){0};
    for (size_t i = 0; i < type[TYPE_FIELD_COUNT]; i++) {
        const uint64_t *field = fields + i * FIELD_WORDS;
        if (is_named(image, field[FIELD_NAME], name))
            return (struct go_field){field[FIELD_TYPE], field[FIELD_OFFSET], type[TYPE_SIZE]};
    }
    return (struct go_field){0};
}

uint32_t go_types_find_goid(const struct image *image, uint64_t address)
{
    struct go_field goid = find_field(image, address, "goid");
    unsigned kind = read_kind(image, goid.type);
    if (kind != KIND_INT64 && kind != KIND_UINT64)
        return 0;
    uint64_t guard = find_field(image, address, "stackguard0").offset, id = goid.offset;
    // Before Go 1.19 the lowest bit of an offset said whether the field is embedded.
    if (guard == 2UL * STACK_GUARD_OFFSET)
        id /= 2;
    else if (guard != STACK_GUARD_OFFSET)
        return 0;
    return id % sizeof id == 0 && id / sizeof id < goid.owner_size / sizeof id ? (uint32_t)id : 0;
}

uint16_t go_types_find_current(const struct image *image, uint64_t address)
{
    struct go_field thread = find_field(image, address, "m");
    uint64_t pointer[POINTER_WORDS];
    if (thread.offset != THREAD_OFFSET ||
        find_field(image, address, "sched").offset != SAVED_OFFSET ||
        !go_pointers_read(image, thread.type, POINTER_WORDS, pointer))
        return 0;
    return (uint16_t)find_field(image, pointer[POINTER_TARGET], "curg").offset;
}
