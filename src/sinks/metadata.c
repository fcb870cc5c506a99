// A value becomes one or more sibling fields: `s_state` and `s` for a string, say. The plain name
// goes to the part that a person wants to see.
#include "sinks/metadata.h"

#include "abi/trace.h"
#include "base/utf8.h"
#include "event/style.h"
#include "sinks/field_names.h"

#include <inttypes.h>
#include <string.h>

static const char types[] =
    "/* CTF 1.8 */\n"
    "\n"
    "typealias integer { size = 8; align = 8; signed = false; } := u8;\n"
    "typealias integer { size = 16; align = 8; signed = false; } := u16;\n"
    "typealias integer { size = 32; align = 8; signed = false; } := u32;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := u64;\n"
    "typealias integer { size = 8; align = 8; signed = true; } := s8;\n"
    "typealias integer { size = 16; align = 8; signed = true; } := s16;\n"
    "typealias integer { size = 32; align = 8; signed = true; } := s32;\n"
    "typealias integer { size = 64; align = 8; signed = true; } := s64;\n"
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := x64;\n"
    "typealias integer { size = 8; align = 8; signed = false; encoding = UTF8; } := utf8;\n"
    "typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := f32;\n"
    "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := f64;\n"
    "typealias enum : u8 { ok = 0, cut = 1, null = 2, unreadable = 3, unavailable = 4 } := state;\n"
    "\n"
    "trace {\n"
    "\tmajor = 1;\n"
    "\tminor = 8;\n"
    "\tbyte_order = le;\n"
    "\tpacket.header := struct { u32 magic; u32 stream_id; };\n"
    "};\n"
    "\n";

// Babeltrace 2 warns of every header field that means nothing to it. So a packet's flags and event
// count lie in the padding before its context, and `frame` is mapped to the clock: being signed, it
// is never taken for a time.
static const char stream[] =
    "typealias integer { size = 32; align = 8; map = clock.monotonic.value; } := time32;\n"
    "typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := time64;\n"
    "typealias integer { size = 16; align = 8; signed = true; map = clock.monotonic.value; } "
    ":= frame16;\n"
    "typealias integer { size = 64; align = 8; signed = true; map = clock.monotonic.value; } "
    ":= frame64;\n"
    "\n"
    "stream {\n"
    "\tid = 0;\n"
    "\tpacket.context := struct {\n"
    "\t\ttime64 timestamp_begin;\n"
    "\t\ttime64 timestamp_end;\n"
    "\t\tu64 content_size;\n"
    "\t\tu64 packet_size;\n"
    "\t\tu64 events_discarded;\n"
    "\t\ts32 _pid;\n"
    "\t\ts32 _tid;\n"
    "\t\ts32 _vpid;\n"
    "\t\ts32 _vtid;\n"
    "\t} align(128);\n"
    "\tevent.header := struct {\n"
    "\t\tenum : u16 { compact = 0 ... 65534, extended = 65535 } id;\n"
    "\t\tvariant <id> {\n"
    "\t\t\tstruct { time32 timestamp; frame16 frame; } compact;\n"
    "\t\t\tstruct { u32 id; time64 timestamp; frame64 frame; } extended;\n"
    "\t\t} v;\n"
    "\t};\n"
    "};\n";

size_t metadata_add_head(struct strbuf *text, uint64_t clock_offset_ns)
{
    strbuf_add(text, types);
    strbuf_format(text,
                  "env {\n"
                  "\tdomain = \"ust\";\n"
                  "\ttracer_name = \"graft\";\n"
                  "\tgraft_version = \"" GRAFT_VERSION "\";\n"
                  "\tgraft_format = %d;\n"
                  "};\n"
                  "\n"
                  "clock {\n"
                  "\tname = \"monotonic\";\n"
                  "\tfreq = 1000000000;\n"
                  "\tabsolute = true;\n"
                  "\toffset = 0x",
                  TRACE_VERSION);
    size_t digits_at = text->length;
    strbuf_format(text, "%016" PRIx64 ";\n};\n\n%s", clock_offset_ns, stream);
    return digits_at;
}

static void add_literal_body(struct strbuf *text, const char *literal)
{
    for (size_t left = strlen(literal), size; left; literal += size, left -= size) {
        uint32_t code;
        size = utf8_decode(literal, left, &code);
        if (!size || utf8_is_control(code)) {
            strbuf_add_char(text, '?');
            size += !size;
            continue;
        }
        if (code == '"' || code == '\\')
            strbuf_add_char(text, '\\');
        strbuf_add_bytes(text, literal, size);
    }
}

// The fields of one struct.
struct field_scope {
    struct field_names names;
    struct strbuf *text;
};

static void scope_fini(struct field_scope *scope)
{
    field_names_fini(&scope->names);
}

#define scoped_scope __attribute__((cleanup(scope_fini))) struct field_scope

static const char *add_part(struct field_scope *scope, const char *type, const char *name,
                            const char *suffix)
{
    const char *part = field_names_claim(&scope->names, name, suffix);
    strbuf_format(scope->text, "%s _%s; ", type, part);
    return part;
}

static bool is_one_field(const struct layout *layout)
{
    switch (layout->kind) {
    case LAYOUT_INTEGER:
    case LAYOUT_BOOL:
    case LAYOUT_ENUM:
        return layout->size <= sizeof(uint64_t);
    case LAYOUT_STRUCT:
        return !style_find_annotation(layout);
    case LAYOUT_ADDRESS:
    case LAYOUT_FLOAT:
    case LAYOUT_UNAVAILABLE:
        return true;
    default:
        return false;
    }
}

static void add_value(struct field_scope *scope, const struct layout *layout, const char *name);

static void add_integer_type(struct strbuf *text, const struct layout *layout)
{
    strbuf_format(text, "%c%u", layout->is_signed ? 's' : 'u', layout->size * 8);
}

// An integer, if it has no enumerator to list.
static void add_enum_type(struct strbuf *text, const struct layout *layout)
{
    scoped_strbuf list = {0};
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct enumerator *enumerator = &layout->enumerators[i];
        if (!metadata_can_name(layout, enumerator))
            continue;
        strbuf_add(&list, list.length ? ", \"" : "\"");
        add_literal_body(&list, enumerator->name);
        strbuf_format(&list, layout->is_signed ? "\" = %" PRId64 : "\" = %" PRIu64,
                      enumerator->value);
    }
    strbuf_add(text, list.length ? "enum : " : "");
    add_integer_type(text, layout);
    if (list.length)
        strbuf_format(text, " { %s }", list.bytes);
}

static void add_struct_type(struct strbuf *text, const struct layout *layout)
{
    scoped_scope scope = {.text = text};
    const char **names = arena_alloc(&scope.names.arena, layout->count, sizeof *names);
    for (uint32_t i = 0; i < layout->count; i++)
        names[i] = field_names_claim(&scope.names, layout->members[i].name, "");
    strbuf_add(text, "struct { ");
    for (uint32_t i = 0; i < layout->count; i++)
        add_value(&scope, layout->members[i].layout, names[i]);
    strbuf_add(text, "}");
}

// One type for the whole of a value: a struct, if it has several parts.
static void add_type(struct strbuf *text, const struct layout *layout)
{
    if (!is_one_field(layout)) {
        struct member only = {.name = "value", .layout = layout};
        add_struct_type(text, &(struct layout){.count = 1, .members = &only});
    } else if (layout->kind == LAYOUT_STRUCT) {
        add_struct_type(text, layout);
    } else if (layout->kind == LAYOUT_ENUM) {
        add_enum_type(text, layout);
    } else if (layout->kind == LAYOUT_FLOAT) {
        strbuf_format(text, "f%u", layout->size * 8);
    } else if (layout->kind == LAYOUT_ADDRESS) {
        strbuf_add(text, "x64");
    } else if (layout->kind == LAYOUT_UNAVAILABLE) {
        strbuf_add(text, "state");
    } else {
        add_integer_type(text, layout);
    }
}

static void add_if_ok(struct field_scope *scope, const struct layout *layout, const char *name,
                      const char *state)
{
    strbuf_format(scope->text, "variant <_%s> { ", state);
    add_type(scope->text, layout);
    strbuf_format(scope->text,
                  " ok; struct {} cut; struct {} null; struct {} unreadable; "
                  "struct {} unavailable; } _%s; ",
                  name);
}

static void add_sequence(struct field_scope *scope, const struct layout *layout, const char *name)
{
    add_part(scope, "state", name, "_state");
    const char *length = add_part(scope, "u32", name, "_length");
    if (layout->kind == LAYOUT_SEQUENCE)
        add_type(scope->text, layout->element);
    else
        strbuf_add(scope->text, layout->kind != LAYOUT_TEXT ? "x64"
                                : layout->style             ? "u8"
                                                            : "utf8");
    strbuf_format(scope->text, " _%s[_%s]; ", name, length);
}

static void add_variant(struct field_scope *scope, const struct layout *layout, const char *name)
{
    add_part(scope, "state", name, "_state");
    scoped_scope options = {0};
    scoped_strbuf labels = {0}, bodies = {0};
    const char *none = field_names_claim(&options.names, "none", "");
    for (uint32_t i = 0; i < layout->count; i++) {
        const char *option = field_names_claim(&options.names, layout->members[i].name, "");
        strbuf_format(&labels, "\"_%s\" = %u, ", option, i);
        add_type(&bodies, layout->members[i].layout);
        strbuf_format(&bodies, " _%s; ", option);
    }
    strbuf_format(scope->text, "enum : u8 { %s\"_%s\" = %d }", strbuf_text(&labels), none,
                  NO_ALTERNATIVE);
    const char *index = add_part(scope, "", name, "_index");
    strbuf_format(scope->text, "variant <_%s> { %sstruct {} _%s; } _%s; ", index,
                  strbuf_text(&bodies), none, name);
}

// `name` has been claimed.
static void add_value(struct field_scope *scope, const struct layout *layout, const char *name)
{
    struct strbuf *text = scope->text;
    if (is_one_field(layout)) {
        add_type(text, layout);
        strbuf_format(text, " _%s; ", name);
        return;
    }
    switch (layout->kind) {
    case LAYOUT_STRUCT: // annotated
        for (uint32_t i = 0; i < layout->count; i++)
            add_value(scope, layout->members[i].layout,
                      i ? field_names_claim(&scope->names, name, "_object") : name);
        break;
    case LAYOUT_EXTENDED:
        strbuf_format(text, "f64 _%s; ", name);
        add_part(scope, "x64", name, "_significand");
        add_part(scope, "u16", name, "_exponent");
        break;
    case LAYOUT_CHARS:
        strbuf_format(text, "utf8 _%s[%u]; ", name, layout->count);
        break;
    case LAYOUT_ARRAY:
        add_type(text, layout->element);
        strbuf_format(text, " _%s[%u]; ", name, layout->count);
        break;
    case LAYOUT_STRING:
    case LAYOUT_PROCNAME:
        add_part(scope, "state", name, "_state");
        strbuf_format(text, "string _%s; ", name);
        break;
    case LAYOUT_TEXT:
    case LAYOUT_SEQUENCE:
    case LAYOUT_BACKTRACE:
        add_sequence(scope, layout, name);
        break;
    case LAYOUT_POINTER:
    case LAYOUT_OPTIONAL: {
        const char *state = add_part(scope, "state", name, "_state");
        if (layout->kind == LAYOUT_POINTER)
            add_part(scope, "x64", name, "_address");
        add_if_ok(scope, layout->element, name, state);
        break;
    }
    case LAYOUT_VARIANT:
        add_variant(scope, layout, name);
        break;
    default: // 128 bits
        add_part(scope, "u64", name, "_low");
        add_part(scope, layout->is_signed ? "s64" : "u64", name, "_high");
    }
}

void metadata_add_class(struct strbuf *text, uint32_t id, const struct event_class *class)
{
    strbuf_add(text, "\nevent {\n\tname = \"graft:");
    add_literal_body(text, class->name);
    strbuf_format(text, "\";\n\tid = %u;\n\tstream_id = 0;\n\tfields := struct {", id);

    scoped_scope scope = {.text = text};
    const char **names = arena_alloc(&scope.names.arena, class->field_count, sizeof *names);
    for (uint32_t i = 0; i < class->field_count; i++)
        names[i] = field_names_claim(&scope.names, class->fields[i].name, "");
    for (uint32_t i = 0; i < class->field_count; i++) {
        const struct field *field = &class->fields[i];
        strbuf_add(text, "\n\t\t");
        if (field->is_checked)
            add_if_ok(&scope, field->layout, names[i],
                      add_part(&scope, "state", names[i], "_state"));
        else
            add_value(&scope, field->layout, names[i]);
        strbuf_truncate(text, text->length - 1); // the space after the last part
    }
    strbuf_add(text, "\n\t};\n};\n");
}
