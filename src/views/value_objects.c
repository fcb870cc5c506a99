// An object of a polymorphic class: the members of its base and those of its own class, as one
// struct with that class's name.
#include "types/exceptions.h"
#include "types/spelling.h"
#include "views/value_parts.h"

struct object_class {
    const char *name; // NULL if it is not known
    bool is_shown;
    bool is_whole;
    const struct member *rest; // its own members
    uint32_t rest_count;
    const uint8_t *rest_at;
};

static bool is_default_sound(const struct layout *layout)
{
    return layout->count >= 2 && layout->members[0].layout->kind == LAYOUT_STRING &&
           layout->members[1].layout->kind == LAYOUT_ADDRESS;
}

static struct object_class read_class(const struct value_writer *writer, struct arena *arena,
                                      const struct stored_value *class)
{
    const struct layout *layout = class->layout ? stored_part(class, 0) : NULL;
    if (!layout || layout->kind != LAYOUT_STRUCT)
        return (struct object_class){0};
    const char *given = class->layout->members[class->alternative].name;
    enum alternative_showing showing = class->layout->alternatives[class->alternative].showing;
    if (showing != ALTERNATIVE_BASE)
        return (struct object_class){given,           showing != ALTERNATIVE_HELD,
                                     !layout->is_cut, layout->members,
                                     layout->count,   class->bytes};
    if (!is_default_sound(layout))
        return (struct object_class){0};

    const uint8_t *at = class->bytes;
    struct stored_value mangled = stored_open(layout->members[0].layout, &at);
    const char *name = mangled.state == VALUE_OK
                           ? spelling_of_type_info(arena, (const char *)mangled.bytes)
                           : NULL;
    const char *table = values_take_symbol(writer, layout->members[1].layout, &at);
    name = name ? name : spelling_of_vtable(arena, table);
    bool is_base = name && spelling_fingerprint(name) == spelling_fingerprint(given);
    struct object_class found = {name ? spelling_of_library_class(arena, name) : NULL,
                                 name && (!is_base || layout->is_cut), is_base && !layout->is_cut,
                                 .rest_at = at};
    // A message is there only if the class is known to have one.
    if (layout->count > 2 &&
        stored_open(layout->members[2].layout, &at).state != VALUE_UNAVAILABLE) {
        found.rest = &layout->members[2];
        found.rest_count = 1;
        const struct type *defined = exceptions_define(arena, name);
        found.is_whole = defined && !type_body(defined)->is_opaque;
    }
    return found;
}

// The last member of the object whose members start at `at`.
static struct stored_value find_class(const struct layout *layout, const uint8_t *at)
{
    struct stored_value member = {0};
    for (uint32_t i = 0; i < layout->count; i++) {
        member = stored_open(layout->members[i].layout, &at);
        at = stored_end(&member, at);
    }
    return member;
}

bool values_object_has_name(const struct value_writer *writer, const struct layout *layout,
                            const uint8_t *at)
{
    scoped_arena arena = {0};
    struct stored_value class = find_class(layout, at);
    return read_class(writer, &arena, &class).is_shown;
}

const uint8_t *values_add_class(struct value_writer *writer, const struct stored_value *class,
                                const uint8_t *at)
{
    scoped_arena arena = {0};
    values_add_word(writer, read_class(writer, &arena, class).name ?: "<unavailable>");
    return stored_end(class, at);
}

static void add_members(struct value_writer *writer, const struct member *members, uint32_t count,
                        const uint8_t *at, size_t start)
{
    for (uint32_t i = 0; i < count; i++) {
        struct value_path path = {writer->path, .name = members[i].name};
        strbuf_add(writer->out, writer->out->length > start ? ", " : "");
        values_add_name(writer, path.name);
        writer->path = &path;
        at = values_add_part(writer, members[i].layout, at);
        writer->path = path.outer;
    }
}

const uint8_t *values_add_object(struct value_writer *writer, const struct layout *layout,
                                 const uint8_t *at)
{
    scoped_arena arena = {0};
    struct stored_value stored = find_class(layout, at);
    struct object_class class = read_class(writer, &arena, &stored);
    if (class.is_shown && writer->syntax == VALUE_AS_JSON)
        values_note_form(writer, class.name);
    else if (class.is_shown)
        values_add_word(writer, class.name);
    strbuf_add_char(writer->out, '{');
    size_t start = writer->out->length;
    add_members(writer, layout->members, layout->count - 1, at, start);
    add_members(writer, class.rest, class.rest_count, class.rest_at, start);
    writer->was_cut |= !class.is_whole;
    if (!class.is_whole)
        values_add_either(writer, writer->out->length > start ? ", ..." : "...", "");
    strbuf_add_char(writer->out, '}');
    return stored_end(&stored, stored.bytes);
}
