// A value that is one of several alternatives, each shown as its `enum alternative_showing` says.
#include "types/spelling.h"
#include "types/variant.h"
#include "views/styles.h"
#include "views/value_parts.h"

#include <string.h>

enum { BASE_HEAD_COUNT = 2 }; // the members that come before the base's own

const uint8_t *values_add_tuple(struct value_writer *writer, const struct layout *layout,
                                const uint8_t *at)
{
    values_add_either(writer, "", "[");
    for (uint32_t i = 0; i < layout->count; i++) {
        struct value_path path = {writer->path, .index = i};
        if (i)
            values_add_either(writer, styles_has(layout, STYLE_ENTRY) ? ": " : ", ", ", ");
        writer->path = &path;
        at = values_add_part(writer, layout->members[i].layout, at);
        writer->path = path.outer;
    }
    writer->was_cut |= layout->is_cut;
    if (layout->is_cut)
        values_add_either(writer, layout->count ? ", ..." : "...", "");
    values_add_either(writer, "", "]");
    return at;
}

static const uint8_t *add_tagged(struct value_writer *writer, const struct member *held,
                                 enum alternative_showing showing, const uint8_t *at)
{
    bool is_struct = held->layout->kind == LAYOUT_STRUCT;
    bool has_braces = is_struct && showing == ALTERNATIVE_RECORD;
    values_add_either(writer, "", "{");
    values_add_word(writer, held->name);
    values_add_either(writer, has_braces ? "" : "(", ": ");
    struct value_path path = {writer->path, .name = held->name};
    writer->path = &path;
    at = is_struct && showing == ALTERNATIVE_TUPLE ? values_add_tuple(writer, held->layout, at)
                                                   : values_add_part(writer, held->layout, at);
    writer->path = path.outer;
    values_add_either(writer, has_braces ? "" : ")", "}");
    return at;
}

// JSON has a value in the place of what holds it, yet each may have a form under "text".
static const uint8_t *add_held(struct value_writer *writer, const struct layout *layout,
                               const uint8_t *at, bool is_noted)
{
    const struct value_path *path = writer->path;
    struct value_path inner = {.outer = path};
    writer->path = is_noted && values_may_have_form(layout) ? &inner : path;
    at = values_add_part(writer, layout, at);
    writer->path = path;
    return at;
}

static const uint8_t *add_typed(struct value_writer *writer, const struct member *held,
                                const uint8_t *at, bool is_noted)
{
    bool is_struct = held->layout->kind == LAYOUT_STRUCT;
    if (writer->syntax != VALUE_AS_JSON)
        return add_tagged(writer, held, is_struct ? ALTERNATIVE_RECORD : ALTERNATIVE_WRAPPED, at);
    const struct value_path *path = writer->path;
    struct value_path inner = {.outer = path};
    writer->path = is_noted ? &inner : path;
    values_note_form(writer, held->name);
    writer->path = is_struct ? path : writer->path;
    at = add_held(writer, held->layout, at, true);
    writer->path = path;
    return at;
}

static bool starts_with_members(const struct layout *layout, enum layout_kind first,
                                enum layout_kind second)
{
    return layout->kind == LAYOUT_STRUCT && layout->count >= 2 &&
           layout->members[0].layout->kind == first && layout->members[1].layout->kind == second;
}

// The demangled symbol that the address at `*at` points into, or "".
static const char *take_symbol(const struct value_writer *writer, const struct layout *layout,
                               const uint8_t **at)
{
    struct stored_value address = stored_open(layout, at);
    uint64_t offset;
    const struct symbol_name *symbol =
        writer->registry
            ? address_names_find(&writer->registry->address_names, writer->pid, writer->time_ns,
                                 (uint64_t)stored_integer(&address), &offset)
            : NULL;
    return symbol ? symbol->name : "";
}

// The class of an ALTERNATIVE_BASE, or NULL. It moves on to the base's own members.
static const char *take_class(const struct value_writer *writer, struct arena *arena,
                              const struct layout *layout, const uint8_t **at)
{
    struct stored_value mangled = stored_open(layout->members[0].layout, at);
    const char *symbol = take_symbol(writer, layout->members[1].layout, at);
    const char *class = mangled.state == VALUE_OK
                            ? spelling_of_type_info(arena, (const char *)mangled.bytes)
                            : NULL;
    return class ? class : spelling_of_vtable(arena, symbol);
}

static bool is_base_itself(const char *class, const struct member *held)
{
    return class && spelling_fingerprint(class) == spelling_fingerprint(held->name);
}

static const uint8_t *add_base(struct value_writer *writer, const struct member *held,
                               const uint8_t *at, bool is_noted)
{
    scoped_arena arena = {0};
    const char *class = take_class(writer, &arena, held->layout, &at);
    struct layout base = *held->layout;
    base.members += BASE_HEAD_COUNT;
    base.count -= BASE_HEAD_COUNT;
    base.style = NULL;
    base.is_cut |= !is_base_itself(class, held);
    if (!class || is_base_itself(class, held))
        return values_add_part(writer, &base, at);
    return add_typed(writer, &(struct member){class, .layout = &base}, at, is_noted);
}

static const uint8_t *add_callee(struct value_writer *writer, const struct layout *layout,
                                 const uint8_t *start, bool is_noted)
{
    scoped_arena arena = {0};
    struct callee_spelling callee;
    const uint8_t *at = start;
    if (!spelling_of_callee(&arena, take_symbol(writer, layout->members[0].layout, &at), &callee))
        return values_add_part(writer, layout, start);
    if (callee.kind == CALLEE_FUNCTION)
        return add_held(writer, layout->members[1].layout, at, is_noted);
    values_add_word(writer, callee.type);
    stored_open(layout->members[1].layout, &at);
    return at;
}

// A trace's catalog may say anything.
static enum alternative_showing showing_of(const struct stored_value *value)
{
    const struct layout *held = stored_part(value, 0);
    enum alternative_showing showing = value->layout->alternatives[value->alternative].showing;
    if (showing == ALTERNATIVE_BASE && !starts_with_members(held, LAYOUT_STRING, LAYOUT_ADDRESS))
        return ALTERNATIVE_HELD;
    if (showing == ALTERNATIVE_CALLEE &&
        !(starts_with_members(held, LAYOUT_ADDRESS, LAYOUT_ADDRESS) && held->count == 2))
        return ALTERNATIVE_HELD;
    return showing;
}

bool values_variant_is_bare_struct(const struct value_writer *writer,
                                   const struct stored_value *value)
{
    if (!stored_is_present(value))
        return false;
    const struct member *held = &value->layout->members[value->alternative];
    if (showing_of(value) != ALTERNATIVE_BASE)
        return showing_of(value) == ALTERNATIVE_HELD && held->layout->kind == LAYOUT_STRUCT;
    scoped_arena arena = {0};
    const char *class = take_class(writer, &arena, held->layout, &(const uint8_t *){value->bytes});
    return !class || is_base_itself(class, held);
}

bool values_variant_is_referred_to(const struct layout *layout)
{
    uint32_t last = layout->count - 1;
    return layout->count && (layout->alternatives[last].showing == ALTERNATIVE_CALLEE ||
                             strcmp(layout->members[last].name, STD_VARIANT_VALUELESS) == 0);
}

const uint8_t *values_add_variant(struct value_writer *writer, const struct stored_value *value,
                                  const uint8_t *at, bool is_noted)
{
    const struct member *held = &value->layout->members[value->alternative];
    enum alternative_showing showing = showing_of(value);
    switch (showing) {
    case ALTERNATIVE_HELD:
        return add_held(writer, held->layout, at, is_noted);
    case ALTERNATIVE_NULL:
    case ALTERNATIVE_NAME:
        if (showing == ALTERNATIVE_NULL && writer->syntax == VALUE_AS_JSON)
            strbuf_add(writer->out, "null");
        else
            values_add_word(writer, held->name);
        return stored_end(value, at);
    case ALTERNATIVE_TYPED:
        return add_typed(writer, held, at, is_noted);
    case ALTERNATIVE_BASE:
        return add_base(writer, held, at, is_noted);
    case ALTERNATIVE_CALLEE:
        return add_callee(writer, held->layout, at, is_noted);
    default:
        return add_tagged(writer, held, showing, at);
    }
}
