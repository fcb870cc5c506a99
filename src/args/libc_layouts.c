#include "args/libc_layouts.h"

#include "abi/varargs.h"
#include "event/style.h"
#include "libc/functions.h"

#include <string.h>
#include <sys/socket.h>

enum { WORD = 8, MAX_STRINGS = 256, MAX_VECTORS = 16 };

static struct layout *copy_of(struct arena *arena, struct layout layout)
{
    return arena_copy(arena, &layout, 1, sizeof layout);
}

const struct layout *libc_layout_with_style(struct arena *arena, const struct layout *layout,
                                            const char *style)
{
    if (!style)
        return layout;
    struct layout copy = *layout;
    copy.style = style_find(style);
    if (style_fits(copy.style, layout))
        return copy_of(arena, copy);
    if (layout->kind != LAYOUT_POINTER && layout->kind != LAYOUT_OPTIONAL)
        return layout;
    copy.style = layout->style;
    copy.element = libc_layout_with_style(arena, layout->element, style);
    return copy_of(arena, copy);
}

// A pointer that is a member, and whose length is `length_at` bytes further on.
static struct layout counted(struct arena *arena, enum layout_kind kind, uint32_t length_at,
                             uint32_t length_size, uint32_t most)
{
    return (struct layout){kind, length_at + length_size, .count = most,
                           .length = expr_self(arena, length_at, length_size)};
}

static const struct layout *vectors(struct arena *arena, uint32_t max_string)
{
    static const struct layout size = {LAYOUT_INTEGER, .size = WORD};
    struct member members[] = {
        {"iov_base", copy_of(arena, counted(arena, LAYOUT_TEXT, WORD, WORD, max_string)), 0, 0, 0},
        {"iov_len", &size, WORD, 0, 0}};
    struct layout list = counted(arena, LAYOUT_SEQUENCE, WORD, sizeof(int), MAX_VECTORS);
    list.element =
        copy_of(arena, (struct layout){LAYOUT_STRUCT, 2 * WORD, .count = 2,
                                       .members = arena_copy(arena, members, 2, sizeof *members)});
    return copy_of(arena, list);
}

static const struct layout *with_data(struct arena *arena, const struct member *member,
                                      uint32_t max_string)
{
    if (strcmp(member->name, "iov_base") == 0)
        return vectors(arena, max_string)->element->members->layout;
    if (strcmp(member->name, "msg_iov") == 0)
        return vectors(arena, max_string);
    if (strcmp(member->name, "msg_name") != 0)
        return member->layout;
    struct layout name =
        counted(arena, LAYOUT_TEXT, WORD, sizeof(socklen_t), sizeof(struct sockaddr_storage));
    return libc_layout_with_style(arena, copy_of(arena, name), "socket_address");
}

const struct layout *libc_layout_with_members(struct arena *arena, const struct layout *layout,
                                              bool has_data, uint32_t max_string)
{
    if (layout->style || (!layout->element && layout->kind != LAYOUT_STRUCT))
        return layout;
    struct layout *copy = copy_of(arena, *layout);
    if (layout->element) {
        copy->element = libc_layout_with_members(arena, layout->element, has_data, max_string);
        return copy;
    }
    struct member *members = arena_copy(arena, layout->members, layout->count, sizeof *members);
    copy->members = members;
    scoped_free bool *is_brief = xcalloc(layout->count + 1, sizeof *is_brief);
    bool has_brief = false;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct libc_member *row = libc_find_member(members[i].name, members[i].layout->size);
        const char *style = row ? libc_text_at(row->style) : NULL;
        has_brief |= is_brief[i] = row && row->is_brief;
        // A set is a struct around an array.
        if (style && style_fits(style_find(style), layout))
            return libc_layout_with_style(arena, layout, style);
        members[i].layout = libc_layout_with_style(
            arena, libc_layout_with_members(arena, members[i].layout, has_data, max_string), style);
        if (has_data)
            members[i].layout = with_data(arena, &members[i], max_string);
    }
    for (uint32_t i = 0; has_brief && i < layout->count; i++)
        if (!is_brief[i])
            members[i].layout = libc_layout_with_style(arena, members[i].layout, "minor");
    return copy;
}

static const struct layout *string(struct arena *arena, uint32_t max_string)
{
    return copy_of(arena, (struct layout){LAYOUT_STRING, WORD, .count = max_string});
}

static struct field field_of_words(struct arena *arena, struct layout layout,
                                   const struct expr *const *words, uint32_t count)
{
    struct piece *pieces = arena_alloc(arena, count, sizeof *pieces);
    for (uint32_t i = 0; i < count; i++)
        pieces[i] = (struct piece){words[i], (uint8_t)(i * WORD), WORD};
    struct place place = {.kind = PLACE_PIECES, .pieces = pieces, .piece_count = count};
    return (struct field){
        .layout = copy_of(arena, layout), .place = place, .is_checked = place_can_fail(&place)};
}

struct field libc_strings_field(struct arena *arena, const struct expr *address,
                                uint32_t max_string)
{
    struct layout layout = {LAYOUT_SEQUENCE,
                            WORD,
                            .count = MAX_STRINGS,
                            .element = string(arena, max_string),
                            .length = expr_constant(arena, MAX_STRINGS + 1),
                            .listing = LISTING_UP_TO_NULL};
    return field_of_words(arena, layout, &address, 1);
}

struct field libc_wide_field(struct arena *arena, const struct expr *address, uint32_t max_string)
{
    static const struct layout character = {LAYOUT_INTEGER, sizeof(wchar_t), .is_signed = true};
    struct layout layout = {LAYOUT_SEQUENCE,
                            WORD,
                            .count = max_string,
                            .element = &character,
                            .length = expr_constant(arena, max_string + 1),
                            .listing = LISTING_UP_TO_NULL,
                            .style = style_find("wide_text")};
    return field_of_words(arena, layout, &address, 1);
}

struct field libc_varargs_field(struct arena *arena, const struct expr *format,
                                const struct varargs_place *place, uint32_t max_string)
{
    static const struct enumerator kinds[] = {{"signed", VARARG_SIGNED},
                                              {"unsigned", VARARG_UNSIGNED},
                                              {"hex", VARARG_HEX},
                                              {"octal", VARARG_OCTAL},
                                              {"character", VARARG_CHARACTER},
                                              {"float", VARARG_FLOAT},
                                              {"address", VARARG_ADDRESS},
                                              {"text", VARARG_TEXT}};
    static const struct layout kind = {LAYOUT_ENUM, 1, .count = COUNT_OF(kinds),
                                       .enumerators = kinds};
    static const struct layout bits = {LAYOUT_ADDRESS, .size = WORD};
    struct member members[] = {{"kind", &kind, 0, 0, 0},
                               {"bits", &bits, 0, 0, 0},
                               {"text", string(arena, max_string), 0, 0, 0}};
    struct layout element = {LAYOUT_STRUCT, WORD, .count = COUNT_OF(members),
                             .members = arena_copy(arena, members, 1, sizeof members),
                             .style = style_find("vararg")};
    struct layout layout = {LAYOUT_SEQUENCE,
                            sizeof(struct varargs_source),
                            .count = MAX_VARARGS,
                            .element = copy_of(arena, element),
                            .address = place->integer,
                            .length = place->floating,
                            .listing = format ? LISTING_FORMATTED : LISTING_STRING_VARARGS};
    // In the order of struct varargs_source.
    const struct expr *words[] = {format ? format : expr_constant(arena, 0),
                                  place->stack,
                                  place->integer_count,
                                  place->float_count,
                                  place->integer_area,
                                  place->float_area};
    return field_of_words(arena, layout, words, COUNT_OF(words));
}
