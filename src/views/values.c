#include "views/values.h"

#include "views/styles.h"
#include "views/symbolic.h"
#include "views/text.h"
#include "views/value_parts.h"

// Says whether it has written a symbolic form in the place of the value's number.
static bool add_symbolic(struct value_writer *writer, const struct stored_value *value)
{
    bool is_json = writer->syntax == VALUE_AS_JSON;
    scoped_strbuf form = {0};
    struct value_origin origin = {writer->registry, writer->pid, writer->time_ns, writer->before};
    if (writer->omits_forms || (is_json && !writer->notes) || !symbolic_add(&form, &origin, value))
        return false;
    if (is_json)
        values_note_form(writer, strbuf_text(&form));
    else
        text_add(writer->out, strbuf_text(&form), TEXT_PLAIN);
    return !is_json;
}

static void add_absence(struct value_writer *writer, const struct stored_value *value)
{
    if (value->state == VALUE_NULL)
        values_add_null(writer, value->layout);
    else
        values_add_word(writer,
                        value->state == VALUE_UNREADABLE ? "<unreadable>" : "<unavailable>");
}

static const uint8_t *add_value(struct value_writer *writer, const struct stored_value *value,
                                const uint8_t *parts, bool is_whole);

const uint8_t *values_add_part(struct value_writer *writer, const struct layout *layout,
                               const uint8_t *at)
{
    struct stored_value part = stored_open(layout, &at);
    return add_value(writer, &part, at, false);
}

static const uint8_t *add_list(struct value_writer *writer, const struct stored_value *value,
                               const uint8_t *at)
{
    enum layout_kind kind = value->layout->kind;
    values_add_either(writer, "{", kind == LAYOUT_STRUCT ? "{" : "[");
    size_t start = writer->out->length;
    bool is_abridged = false;
    for (uint32_t i = 0; i < value->count; i++) {
        if (writer->syntax != VALUE_AS_JSON && styles_has(stored_part(value, i), STYLE_MINOR)) {
            struct stored_value minor = stored_open(stored_part(value, i), &at);
            at = stored_end(&minor, at);
            is_abridged = true;
            continue;
        }
        if (kind == LAYOUT_BACKTRACE && writer->frame_break)
            strbuf_format(writer->out, "%s%s", i ? "," : "", writer->frame_break);
        else
            strbuf_add(writer->out, writer->out->length > start ? ", " : "");
        if (kind == LAYOUT_STRUCT)
            values_add_name(writer, value->layout->members[i].name);
        if (kind == LAYOUT_BACKTRACE) {
            struct stored_value address = stored_open(stored_part(value, i), &at);
            values_add_code(writer, (uint64_t)stored_integer(&address));
        } else {
            struct value_path path = {writer->path, .index = i};
            path.name = kind == LAYOUT_STRUCT ? value->layout->members[i].name : NULL;
            writer->path = &path;
            at = values_add_part(writer, stored_part(value, i), at);
            writer->path = path.outer;
        }
    }
    if (value->state == VALUE_CUT || is_abridged)
        values_add_either(writer, value->count ? ", ..." : "...", "");
    values_add_either(writer, "}", kind == LAYOUT_STRUCT ? "}" : "]");
    return at;
}

// What a pointer leads to, as `&{x=1}` or `&5`; in a global, as `&origin{x=1}` or `&count{5}`.
static const uint8_t *add_target(struct value_writer *writer, const struct stored_value *value,
                                 const uint8_t *at)
{
    const struct layout *target = value->layout->element;
    // A pointer to a string or a container is nearly always a reference.
    enum layout_kind kind =
        style_find_annotation(target) ? target->members->layout->kind : target->kind;
    bool is_reference = kind == LAYOUT_TEXT || kind == LAYOUT_SEQUENCE;
    if ((is_reference && writer->syntax != VALUE_AS_JSON) ||
        (target->kind == LAYOUT_VARIANT && values_variant_is_referred_to(target)))
        return values_add_part(writer, target, at);
    bool is_named = add_symbolic(writer, value);
    bool lacks_braces =
        is_named && (layout_class_member(target)
                         ? values_object_has_name(writer, target, at)
                         : target->kind != LAYOUT_STRUCT && target->kind != LAYOUT_ARRAY);
    bool has_sign = !is_named && !styles_has(value->layout, STYLE_REFERENCE);
    values_add_either(writer, lacks_braces ? "{" : has_sign ? "&" : "", "");
    // JSON shows the target in the pointer's place, yet each may have a symbolic form.
    const struct value_path *path = writer->path;
    bool is_time = styles_has(target, STYLE_DURATION) || styles_has(target, STYLE_DATE);
    bool shares_path =
        (kind <= LAYOUT_ADDRESS && !is_time) || kind == LAYOUT_POINTER || kind == LAYOUT_OPTIONAL;
    struct value_path inner = {.outer = path};
    writer->path = shares_path ? &inner : path;
    at = values_add_part(writer, target, at);
    writer->path = path;
    values_add_either(writer, lacks_braces ? "}" : "", "");
    return at;
}

static void add_handle(struct value_writer *writer, const struct stored_value *value,
                       const uint8_t *parts)
{
    static const struct layout address = {.kind = LAYOUT_ADDRESS, .size = sizeof(uint64_t)};
    bool is_pointer = value->layout->kind == LAYOUT_POINTER;
    values_add_part(writer, &address, is_pointer ? (const uint8_t *)&value->address : parts);
}

static void add_by_address(struct value_writer *writer, const struct stored_value *value,
                           const uint8_t *parts)
{
    scoped_strbuf form = {0};
    struct value_writer source = *writer;
    source.out = &form;
    source.syntax = VALUE_AS_SOURCE;
    source.notes = NULL;
    source.colors = NULL;
    if (writer->notes && stored_is_present(value)) {
        add_target(&source, value, parts);
        values_note_form(writer, strbuf_text(&form));
    }
    values_add_address(writer, value->address);
}

// The object of a class that is only declared tells nothing unless its own class is known.
static bool is_blank_object(const struct value_writer *writer, const struct stored_value *pointer,
                            const uint8_t *parts)
{
    const struct layout *object = pointer->layout->element;
    return pointer->address && layout_class_member(object) && object->count == 1 &&
           (!stored_is_present(pointer) || !values_object_has_name(writer, object, parts));
}

static void add_annotation(struct value_writer *writer, const struct layout *layout,
                           const uint8_t *at)
{
    const struct member *shown = style_find_annotation(layout);
    for (const struct member *member = layout->members; member < shown; member++) {
        struct stored_value skipped = stored_open(member->layout, &at);
        at = stored_end(&skipped, at);
    }
    values_add_part(writer, shown->layout, at);
}

static bool add_socket_address(struct value_writer *writer, const struct stored_value *value)
{
    scoped_strbuf address = {0};
    if (!styles_add(&address, value, 0))
        return false;
    values_add_either(writer, "{", "");
    values_add_word(writer, address.bytes);
    values_add_either(writer, "}", "");
    if (writer->syntax == VALUE_AS_JSON)
        add_symbolic(writer, value);
    return true;
}

// Says whether it has written a value that has a style and is no number.
static bool add_styled(struct value_writer *writer, const struct stored_value *value,
                       const uint8_t *parts)
{
    if (styles_has(value->layout, STYLE_ANNOTATED) && stored_is_present(value)) {
        add_annotation(writer, value->layout, parts);
        return true;
    }
    if (styles_has(value->layout, STYLE_BY_ADDRESS)) {
        if (is_blank_object(writer, value, parts)) {
            add_handle(writer, value, parts);
            return true;
        }
        bool shows_address = writer->syntax == VALUE_AS_JSON && value->address;
        if (shows_address)
            add_by_address(writer, value, parts);
        return shows_address;
    }
    if (styles_has(value->layout, STYLE_HANDLE)) {
        bool shows_address =
            writer->syntax != VALUE_AS_JSON && (value->address || stored_is_present(value));
        if (shows_address)
            add_handle(writer, value, parts);
        return shows_address;
    }
    if (!stored_is_present(value) || styles_has(value->layout, STYLE_MINOR) ||
        styles_has(value->layout, STYLE_NIL) || styles_has(value->layout, STYLE_REFERENCE))
        return false;
    if (styles_has(value->layout, STYLE_NUMBERED) && writer->syntax == VALUE_AS_JSON)
        return false;
    if (styles_has(value->layout, STYLE_RESULTS) || styles_has(value->layout, STYLE_NUMBERED)) {
        values_add_either(writer, "(", "");
        values_add_tuple(writer, value->layout, parts);
        values_add_either(writer, ")", "");
        return true;
    }
    if (styles_has(value->layout, STYLE_SOCKET_ADDRESS))
        return add_socket_address(writer, value);
    if (styles_has(value->layout, STYLE_TUPLE) || styles_has(value->layout, STYLE_ENTRY)) {
        bool has_braces = styles_has(value->layout, STYLE_TUPLE);
        values_add_either(writer, has_braces ? "{" : "", "");
        values_add_tuple(writer, value->layout, parts);
        values_add_either(writer, has_braces ? "}" : "", "");
        return true;
    }
    if (!styles_has(value->layout, STYLE_VARARG))
        return add_symbolic(writer, value);
    struct stored_value meant = styles_vararg(value);
    add_value(writer, &meant, meant.bytes, false);
    return true;
}

// `parts` is where stored_open() stopped. Returns the end of the value.
static const uint8_t *add_value(struct value_writer *writer, const struct stored_value *value,
                                const uint8_t *parts, bool is_whole)
{
    writer->was_cut |= value->state == VALUE_CUT;
    if (value->layout->style && value->layout->kind > LAYOUT_ADDRESS &&
        add_styled(writer, value, parts))
        return stored_end(value, parts);
    if (!stored_is_present(value)) {
        add_absence(writer, value);
        return parts;
    }
    if (value->layout->kind <= LAYOUT_ADDRESS && add_symbolic(writer, value))
        return parts;
    if (layout_is_caller(value->layout))
        return values_add_caller(writer, value, parts);
    if (layout_class_member(value->layout))
        return values_add_object(writer, value->layout, parts);
    switch (value->layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
        values_add_number(writer, value);
        return parts;
    case LAYOUT_ADDRESS:
        if (stored_integer(value))
            values_add_address(writer, (uint64_t)stored_integer(value));
        else
            values_add_null(writer, value->layout);
        return parts;
    case LAYOUT_FLOAT:
    case LAYOUT_EXTENDED:
        values_add_float(writer, value);
        return parts;
    case LAYOUT_POINTER:
        return add_target(writer, value, parts);
    case LAYOUT_OPTIONAL:
        return values_add_part(writer, value->layout->element, parts);
    case LAYOUT_VARIANT:
        return values_add_variant(writer, value, parts);
    case LAYOUT_STRUCT:
    case LAYOUT_ARRAY:
    case LAYOUT_SEQUENCE:
    case LAYOUT_BACKTRACE:
        return add_list(writer, value, parts);
    default:
        values_add_text(writer, value, is_whole);
        return parts;
    }
}

static int64_t argument_before(const struct field_walk *walk)
{
    struct field_walk earlier = {.event = walk->event};
    while (earlier.index + 1 < walk->index)
        field_walk_next(&earlier);
    bool is_number = earlier.index && stored_is_present(&earlier.value) &&
                     earlier.value.layout->kind == LAYOUT_INTEGER;
    return is_number ? (int64_t)stored_integer(&earlier.value) : -1;
}

void values_add(struct value_writer *writer, const struct field_walk *walk)
{
    const struct stored_value *value = &walk->value;
    bool is_register = walk->field->role == FIELD_CONTEXT && value->layout->kind == LAYOUT_ADDRESS;
    struct value_path path = {.name = values_key(walk->field)};
    writer->path = &path;
    if (walk->event && styles_has(value->layout, STYLE_DEPENDENT))
        writer->before = argument_before(walk);
    writer->time_ns = walk->event ? walk->event->time_ns : ANY_TIME;
    if (is_register && stored_is_present(value))
        values_add_address(writer, (uint64_t)stored_integer(value)); // its 0 is no null pointer
    else
        add_value(writer, value, value->bytes, true);
    writer->path = NULL;
    if (walk->is_guessed)
        values_add_either(writer, "?", "");
}

void values_add_marked(struct value_writer *writer, const struct field_walk *walk)
{
    size_t start = writer->out->length;
    writer->was_cut = false;
    values_add(writer, walk);
    if (!writer->was_cut && !walk->is_guessed)
        return;
    scoped_free char *marked = values_text(*writer, VALUE_AS_PLAIN, walk);
    strbuf_truncate(writer->out, start);
    text_add_json(writer->out, marked);
}

char *values_text(struct value_writer writer, enum value_syntax syntax,
                  const struct field_walk *walk)
{
    writer.out = &(struct strbuf){0};
    writer.syntax = syntax;
    writer.notes = NULL;
    values_add(&writer, walk);
    return strbuf_take(writer.out);
}

void values_add_name(struct value_writer *writer, const char *name)
{
    values_add_word(writer, name);
    values_add_either(writer, "=", ": ");
}

const char *values_key(const struct field *field)
{
    return field->role == FIELD_RESULT ? "return" : field->name;
}
