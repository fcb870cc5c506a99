#include "types/type.h"

#include <string.h>

enum { POINTER_BYTES = 8 };

const struct type *type_strip(const struct type *type)
{
    while (type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED)
        type = type->target;
    return type;
}

const struct type_body *type_body(const struct type *type)
{
    static const struct type_body declared = {.passing = PASS_UNKNOWN};
    type = type_strip(type);
    const struct type_body *body = type->body;
    if (!body && type->read_body)
        body = type->read_body(type);
    return body ? body : &declared;
}

bool type_is_record(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return kind == TYPE_STRUCT || kind == TYPE_UNION;
}

bool type_is_pointer(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return kind == TYPE_POINTER || kind == TYPE_REFERENCE;
}

bool type_is_const(const struct type *type)
{
    for (; type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED; type = type->target)
        if (type->kind == TYPE_QUALIFIED && strcmp(type->name, "const") == 0)
            return true;
    return false;
}

uint64_t type_size(const struct type *type)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY)
        return type->count * type_size(type->target);
    return type_is_record(type) ? type_body(type)->size : type->size;
}

uint32_t type_alignment(const struct type *type)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX)
        return type_alignment(type->target);
    if (type->is_bit_precise && type->size > POINTER_BYTES)
        return POINTER_BYTES;
    uint64_t alignment = type_is_record(type) ? type_body(type)->alignment : type->size;
    return alignment && alignment <= UINT16_MAX ? (uint32_t)alignment : 1;
}

bool type_is_complete(const struct type *type)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY)
        return type_is_complete(type->target);
    if (type_is_record(type))
        return type_body(type)->is_complete;
    return type->kind != TYPE_VOID && type->kind != TYPE_FUNCTION && type->kind != TYPE_UNKNOWN;
}

static bool is_unsigned_text(const struct type *type)
{
    bool is_const = false;
    for (; type->kind == TYPE_TYPEDEF || type->kind == TYPE_QUALIFIED; type = type->target) {
        if (type->kind == TYPE_QUALIFIED)
            is_const |= strcmp(type->name, "const") == 0;
        else if (!strcasestr(type->name, "char"))
            return false;
    }
    return is_const;
}

bool type_is_text(const struct type *character)
{
    const struct type *bare = type_strip(character);
    if (!bare->is_char || bare->size != 1)
        return false;
    return strcmp(bare->name, "char") == 0 || strcmp(bare->name, "char8_t") == 0 ||
           is_unsigned_text(character);
}

bool type_member_is_transparent(const struct type_member *member)
{
    return !member->name && !member->is_virtual_base && type_is_record(member->type);
}

bool type_find_member(const struct type *type, const char *name, struct type_member *member)
{
    if (!type_is_record(type))
        return false;
    const struct type_body *body = type_body(type);
    for (size_t i = 0; i < body->member_count; i++) {
        if (body->members[i].name && strcmp(body->members[i].name, name) == 0) {
            *member = body->members[i];
            return true;
        }
    }
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *inner = &body->members[i];
        if (type_member_is_transparent(inner) && type_find_member(inner->type, name, member)) {
            member->offset += inner->offset;
            return true;
        }
    }
    return false;
}

static void list_members(const struct type *type, size_t start, struct strbuf *text)
{
    const struct type_body *body = type_body(type);
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *member = &body->members[i];
        if (type_member_is_transparent(member))
            list_members(member->type, start, text);
        else if (member->name && !member->is_artificial)
            strbuf_format(text, "%s%s", text->length > start ? ", " : "", member->name);
    }
}

void type_list_members(const struct type *type, struct strbuf *text)
{
    if (type_is_record(type))
        list_members(type, text->length, text);
}

#define SIGNED(text, bytes)                                                                        \
    {                                                                                              \
        .kind = TYPE_INTEGER, .name = text, .size = bytes, .is_signed = true                       \
    }
#define UNSIGNED(text, bytes)                                                                      \
    {                                                                                              \
        .kind = TYPE_INTEGER, .name = text, .size = bytes                                          \
    }
#define CHARACTER(text, bytes, sign)                                                               \
    {                                                                                              \
        .kind = TYPE_INTEGER, .name = text, .size = bytes, .is_signed = sign, .is_char = true      \
    }
#define FLOAT(text, bytes, kind_of)                                                                \
    {                                                                                              \
        .kind = TYPE_FLOAT, .name = text, .size = bytes, .format = kind_of                         \
    }

// graft traces programs of its own architecture, so its compiler knows what these are.
static const struct type builtins[] = {
    {.kind = TYPE_VOID, .name = "void"},
    {.kind = TYPE_BOOL, .name = "bool", .size = 1},
    {.kind = TYPE_BOOL, .name = "_Bool", .size = 1},
    {.kind = TYPE_POINTER, .name = "decltype(nullptr)", .size = POINTER_BYTES, .target = builtins},
    CHARACTER("char", 1, (char)-1 < 0),
    CHARACTER("signed char", 1, true),
    CHARACTER("unsigned char", 1, false),
    CHARACTER("char8_t", 1, false),
    CHARACTER("char16_t", 2, false),
    CHARACTER("char32_t", 4, false),
    CHARACTER("wchar_t", 4, (wchar_t)-1 < 0),
    SIGNED("short", 2),
    SIGNED("short int", 2),
    UNSIGNED("unsigned short", 2),
    UNSIGNED("short unsigned int", 2),
    SIGNED("int", 4),
    SIGNED("signed", 4),
    UNSIGNED("unsigned", 4),
    UNSIGNED("unsigned int", 4),
    SIGNED("long", 8),
    SIGNED("long int", 8),
    UNSIGNED("unsigned long", 8),
    UNSIGNED("long unsigned int", 8),
    SIGNED("long long", 8),
    SIGNED("long long int", 8),
    UNSIGNED("unsigned long long", 8),
    UNSIGNED("long long unsigned int", 8),
    SIGNED("__int128", 16),
    UNSIGNED("unsigned __int128", 16),
    SIGNED("int8_t", 1),
    SIGNED("int16_t", 2),
    SIGNED("int32_t", 4),
    SIGNED("int64_t", 8),
    UNSIGNED("uint8_t", 1),
    UNSIGNED("uint16_t", 2),
    UNSIGNED("uint32_t", 4),
    UNSIGNED("uint64_t", 8),
    UNSIGNED("size_t", 8),
    SIGNED("ssize_t", 8),
    SIGNED("ptrdiff_t", 8),
    SIGNED("off_t", 8),
    SIGNED("intptr_t", 8),
    UNSIGNED("uintptr_t", 8),
    FLOAT("float", 4, FLOAT_BINARY),
    FLOAT("double", 8, FLOAT_BINARY),
    FLOAT("long double", 16, __LDBL_MANT_DIG__ == 64 ? FLOAT_EXTENDED : FLOAT_BINARY),
    FLOAT("_Float16", 2, FLOAT_BINARY),
    FLOAT("__float128", 16, FLOAT_BINARY),
    FLOAT("decimal32", 4, FLOAT_OTHER),
    FLOAT("decimal64", 8, FLOAT_OTHER),
    FLOAT("decimal128", 16, FLOAT_OTHER),
};

const struct type *type_builtin(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        if (name[0] == builtins[i].name[0] && strcmp(name, builtins[i].name) == 0)
            return &builtins[i];
    return NULL;
}

const struct type *type_new(struct arena *arena, struct type type)
{
    return arena_copy(arena, &type, 1, sizeof type);
}

const struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
    return type_new(arena,
                    (struct type){.kind = TYPE_POINTER, .size = POINTER_BYTES, .target = target});
}

const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count)
{
    return type_new(arena, (struct type){.kind = TYPE_ARRAY, .target = element, .count = count});
}

const struct type *type_member_pointer(struct arena *arena, const char *name, bool is_to_method)
{
    const struct type *offset = type_builtin("ptrdiff_t");
    if (!is_to_method)
        return type_new(arena, (struct type){.kind = TYPE_TYPEDEF, .name = name, .target = offset});
    struct type_member members[] = {
        {.name = "function", .type = type_pointer_to(arena, type_builtin("void"))},
        {.name = "adjustment", .type = offset, .offset = POINTER_BYTES},
    };
    struct type_body body = {.is_complete = true,
                             .size = 2 * (uint64_t)POINTER_BYTES,
                             .alignment = POINTER_BYTES,
                             .members = arena_copy(arena, members, 2, sizeof *members),
                             .member_count = 2};
    return type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                         .name = name,
                                         .body = arena_copy(arena, &body, 1, sizeof body)});
}
