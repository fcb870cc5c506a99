// std::variant, of libstdc++ and of libc++. Both keep the value first, and its index after it.
#include "base/vec.h"
#include "types/spelling.h"
#include "types/variant.h"

#include <string.h>

// Each library has a union of the first alternative and a union of the rest.
static const struct library {
    const char *prefix;
    const char *storage, *first, *value, *rest;
    uint32_t index_bytes;
} libraries[] = {
    {"std::variant<", "_M_u", "_M_first", "_M_storage", "_M_rest", 1},
    {"std::__1::variant<", NULL, NULL, NULL, NULL, 4},
};

struct held_types {
    VEC_OF(const struct type *);
};

// gcc may describe an instance without its template's arguments.
static void list_from_members(const struct library *library, const struct type *type,
                              struct held_types *all)
{
    struct type_member rest, first;
    for (const char *name = library->storage;
         all->count <= MAX_ALTERNATIVES && type_find_member(type, name, &rest) &&
         type_find_member(rest.type, library->first, &first) &&
         type_find_member(first.type, library->value, &first);
         name = library->rest, type = rest.type) {
        const struct type *held = type_strip(first.type);
        bool is_buffer = held->name && spelling_starts_with(held->name, "__gnu_cxx::__aligned_") &&
                         type_body(held)->argument_count && type_body(held)->arguments->type;
        vec_push(all, is_buffer ? type_body(held)->arguments->type : first.type);
    }
}

static const char *name_of(struct arena *arena, const struct type *type)
{
    const struct type *bare = type_strip(type);
    if (type_is_record(bare) && bare->name && spelling_starts_with(bare->name, "std::")) {
        const char *name = spelling_bare_name(arena, bare->name);
        return name + (spelling_starts_with(name, "basic_") ? strlen("basic_") : 0);
    }
    scoped_strbuf name = {0};
    type_print(bare, NULL, &name);
    return spelling_as_written(arena, strbuf_text(&name));
}

// A struct of the program's has its name, since the members alone may not tell which it is.
static struct variant_alternative describe(struct arena *arena, const struct type *type,
                                           size_t index)
{
    const char *name = name_of(arena, type), *full = type_strip(type)->name;
    bool is_library = full && spelling_starts_with(full, "std::");
    if (is_library && strcmp(name, "monostate") == 0)
        return (struct variant_alternative){name, .key = index, .showing = ALTERNATIVE_NULL};
    return (struct variant_alternative){
        name, type, .key = index,
        .showing = type_is_record(type) && !is_library ? ALTERNATIVE_TYPED : ALTERNATIVE_HELD};
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

// clang may only declare the bases that have the members, so the index may have to be worked out.
static bool find_index(const struct library *library, const struct type *type,
                       const struct held_types *all, uint64_t *offset, uint32_t *size)
{
    struct type_member index;
    const struct type_body *body = type_body(type);
    if (type_find_member(type, "_M_index", &index) ||
        (body->member_count &&
         type_find_member(body->members[body->member_count - 1].type, "__index", &index))) {
        *offset = index.offset;
        *size = (uint32_t)type_size(index.type);
        return *size && *size <= sizeof(uint32_t);
    }
    uint64_t largest = 1, alignment = 1;
    vec_each (held, all) {
        if (!type_is_complete(*held))
            return false;
        largest = type_size(*held) > largest ? type_size(*held) : largest;
        alignment = type_alignment(*held) > alignment ? type_alignment(*held) : alignment;
    }
    *size = library->index_bytes;
    alignment = alignment > *size ? alignment : *size;
    *offset = round_up(largest, alignment);
    return round_up(*offset + *size, alignment) == body->size;
}

const struct variant *std_variant_describe(struct arena *arena, const struct type *type)
{
    type = type_strip(type);
    const struct library *library = NULL;
    for (size_t i = 0; type->name && i < COUNT_OF(libraries); i++)
        if (spelling_starts_with(type->name, libraries[i].prefix))
            library = &libraries[i];
    if (!library || !type_is_complete(type))
        return NULL;
    const struct type_body *body = type_body(type);
    scoped_vec struct held_types all = {0};
    for (size_t i = 0; i < body->argument_count && body->arguments[i].type; i++)
        vec_push(&all, body->arguments[i].type);
    if (!all.count && library->storage)
        list_from_members(library, type, &all);
    uint64_t offset;
    uint32_t size;
    if (!all.count || !find_index(library, type, &all, &offset, &size))
        return NULL;

    struct variant_alternative *alternatives =
        arena_alloc(arena, all.count + 1, sizeof *alternatives);
    for (size_t i = 0; i < all.count; i++)
        alternatives[i] = describe(arena, all.items[i], i);
    alternatives[all.count] = (struct variant_alternative){
        STD_VARIANT_VALUELESS, .key = (UINT64_C(1) << 8 * size) - 1, .showing = ALTERNATIVE_NULL};
    struct variant variant = {variant_tag(arena, offset, size), alternatives,
                              .count = all.count + 1};
    return arena_copy(arena, &variant, 1, sizeof variant);
}
