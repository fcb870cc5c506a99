// A value that is one of several alternatives, each shown as its `enum alternative_showing` says.
#include "types/spelling.h"
#include "types/variant.h"
#include "views/styles.h"
#include "views/value_parts.h"

#include <string.h>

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

static const uint8_t *add_typed(struct value_writer *writer, const struct member *held,
                                const uint8_t *at)
{
    bool is_struct = held->layout->kind == LAYOUT_STRUCT;
    if (writer->syntax != VALUE_AS_JSON)
        return add_tagged(writer, held, is_struct ? ALTERNATIVE_RECORD : ALTERNATIVE_WRAPPED, at);
    values_note_form(writer, held->name);
    return values_add_part(writer, held->layout, at);
}

const char *values_take_symbol(const struct value_writer *writer, const struct layout *layout,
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

static const uint8_t *add_callee(struct value_writer *writer, const struct layout *layout,
                                 const uint8_t *start)
{
    scoped_arena arena = {0};
    struct callee_spelling callee;
    const uint8_t *at = start;
    bool is_sound = layout->kind == LAYOUT_STRUCT && layout->count == 2 &&
                    layout->members[0].layout->kind == LAYOUT_ADDRESS &&
                    layout->members[1].layout->kind == LAYOUT_ADDRESS;
    if (!is_sound ||
        !spelling_of_callee(&arena, values_take_symbol(writer, layout->members[0].layout, &at),
                            &callee))
        return values_add_part(writer, layout, start);
    if (callee.kind == CALLEE_FUNCTION)
        return values_add_part(writer, layout->members[1].layout, at);
    values_add_word(writer, callee.type);
    stored_open(layout->members[1].layout, &at);
    return at;
}

bool values_variant_is_referred_to(const struct layout *layout)
{
    uint32_t last = layout->count - 1;
    return layout->count && (layout->alternatives[last].showing == ALTERNATIVE_CALLEE ||
                             strcmp(layout->members[last].name, STD_VARIANT_VALUELESS) == 0);
}

const uint8_t *values_add_variant(struct value_writer *writer, const struct stored_value *value,
                                  const uint8_t *at)
{
    const struct member *held = &value->layout->members[value->alternative];
    enum alternative_showing showing = value->layout->alternatives[value->alternative].showing;
    if (layout_is_class(value->layout))
        return values_add_class(writer, value, at);
    switch (showing) {
    case ALTERNATIVE_HELD:
    case ALTERNATIVE_BASE:
        return values_add_part(writer, held->layout, at);
    case ALTERNATIVE_NULL:
    case ALTERNATIVE_NAME:
        if (showing == ALTERNATIVE_NULL && writer->syntax == VALUE_AS_JSON)
            strbuf_add(writer->out, "null");
        else
            values_add_word(writer, held->name);
        return stored_end(value, at);
    case ALTERNATIVE_PRESENT:
        return writer->syntax == VALUE_AS_JSON ? values_add_part(writer, held->layout, at)
                                               : add_tagged(writer, held, showing, at);
    case ALTERNATIVE_TYPED:
        return add_typed(writer, held, at);
    case ALTERNATIVE_CALLEE:
        return add_callee(writer, held->layout, at);
    default:
        return add_tagged(writer, held, showing, at);
    }
}
