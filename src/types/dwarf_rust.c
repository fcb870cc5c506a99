// The bodies of Rust's structs, unions and enums. DWARF gives an enum as a struct with a variant
// part: a tag, and for each variant a struct as large as the whole enum. The tag may be a niche,
// which is a field of one variant with values that the field can't have. That variant has no key.
#include "types/dwarf.h"
#include "types/rust.h"
#include "types/variant.h"

#include <ctype.h>
#include <string.h>

enum { WORD = 8 };

struct rust_record {
    struct debug_info *info;
    const struct type *type;
    struct type_body body;
    vec(struct type_member) members;
    vec(struct type_argument) arguments;
    vec(struct variant_alternative) alternatives;
    bool has_unknown_variant;
};

// A function's own type has no size, but is described just as a pointer to it is.
static bool is_function_item(Dwarf_Die *member, const struct type *type)
{
    uint64_t alignment;
    return rust_is_function_pointer(type) && die_number(member, DW_AT_alignment, &alignment) &&
           alignment == 1;
}

// False for what lies outside the record, as the last member of one of no fixed size does.
static bool read_member(struct rust_record *record, Dwarf_Die *die, struct type_member *member)
{
    *member = (struct type_member){.name = die_text(die, DW_AT_name),
                                   .type = types_of(record->info, die, LANGUAGE_RUST)};
    die_number(die, DW_AT_data_member_location, &member->offset);
    if (is_function_item(die, member->type))
        member->type = rust_unit(&record->info->arena, member->type->name);
    const struct type *element = type_strip(member->type);
    while (element->kind == TYPE_ARRAY)
        element = type_strip(element->target);
    // It is still being read if it holds itself, which only damaged DWARF can say.
    bool is_read = !type_is_record(element) || type_body(element) == element->body;
    bool fits = is_read && member->offset <= record->body.size &&
                type_size(member->type) <= record->body.size - member->offset;
    record->body.is_complete &= fits;
    return fits;
}

static bool read_key(Dwarf_Attribute *attribute, uint64_t tag_size, uint64_t *key)
{
    Dwarf_Block block;
    uint64_t words[2] = {0};
    if (dwarf_formblock(attribute, &block) == 0 && block.length <= sizeof words)
        memcpy(words, block.data, block.length);
    else if (dwarf_formudata(attribute, words) != 0)
        return false;
    *key = tag_size < WORD ? words[0] & ((1ULL << 8 * tag_size) - 1) : words[0];
    return tag_size <= WORD || (!words[1] && words[0] != UINT64_MAX);
}

static struct variant_alternative describe_variant(const struct rust_record *record,
                                                   const struct type_member *variant)
{
    const struct type_body *body = type_body(variant->type);
    const char *type_name = variant->type->name ? strrchr(variant->type->name, ':') : NULL;
    // The states of an async function go by numbers.
    bool is_state = isdigit((unsigned char)variant->name[0]) && type_name;
    bool is_option = rust_is_named(record->type, RUST_OPTION);
    struct variant_alternative alternative = {.name = is_state ? type_name + 1 : variant->name};
    if (!body->member_count && body->is_complete) {
        alternative.showing = is_option ? ALTERNATIVE_NULL : ALTERNATIVE_NAME;
    } else if (body->member_count == 1 && rust_is_tuple(variant->type)) {
        alternative.type = body->members[0].type;
        alternative.offset = variant->offset + body->members[0].offset;
        alternative.showing = is_option ? ALTERNATIVE_PRESENT : ALTERNATIVE_WRAPPED;
    } else {
        alternative.type = variant->type;
        alternative.offset = variant->offset;
        alternative.showing = rust_is_tuple(variant->type) ? ALTERNATIVE_TUPLE : ALTERNATIVE_RECORD;
    }
    return alternative;
}

static void read_variant(struct rust_record *record, Dwarf_Die *die, uint64_t tag_size)
{
    Dwarf_Die child;
    Dwarf_Attribute key;
    struct type_member variant;
    if (dwarf_child(die, &child) != 0 || !read_member(record, &child, &variant) || !variant.name ||
        !type_is_record(variant.type)) {
        record->body.is_complete = false;
        return;
    }
    struct variant_alternative alternative = describe_variant(record, &variant);
    alternative.is_default = !tag_size || !dwarf_attr(die, DW_AT_discr_value, &key);
    // The key of a variant that can't exist may be a valid value of another.
    bool exists = !rust_is_uninhabited(variant.type);
    if (exists && (alternative.is_default || read_key(&key, tag_size, &alternative.key)))
        vec_push(&record->alternatives, alternative);
    else
        record->has_unknown_variant |= exists;
    variant.name = alternative.is_default ? RUST_UNTAGGED_VARIANT : RUST_VARIANT;
    variant.is_artificial = true;
    if (exists || !alternative.is_default)
        vec_push(&record->members, variant);
}

static void read_variant_part(struct rust_record *record, Dwarf_Die *part)
{
    struct arena *arena = &record->info->arena;
    Dwarf_Die die;
    struct type_member tag = {0};
    uint64_t tag_size = 0;
    if (die_reference(part, DW_AT_discr, &die)) {
        tag_size = read_member(record, &die, &tag) ? type_size(tag.type) : 0;
        record->body.is_complete &= tag_size && type_strip(tag.type)->kind == TYPE_INTEGER;
        if (!record->body.is_complete)
            return;
        tag.name = RUST_TAG;
        tag.is_artificial = true;
        vec_push(&record->members, tag);
    }
    die_each_child (child, part)
        if (dwarf_tag(child) == DW_TAG_variant)
            read_variant(record, child, tag_size);

    size_t count = record->alternatives.count, defaults = 0;
    vec_each (alternative, &record->alternatives)
        defaults += alternative->is_default;
    record->body.is_complete &= defaults + record->has_unknown_variant <= 1;
    record->body.is_uninhabited = !count && !record->has_unknown_variant;
    if (!count || !record->body.is_complete)
        return;
    struct variant variant = {
        tag_size ? variant_tag(arena, tag.offset, (uint32_t)tag_size) : expr_constant(arena, 0),
        arena_copy(arena, record->alternatives.items, count, sizeof(struct variant_alternative)),
        .count = count};
    record->body.variant = arena_copy(arena, &variant, 1, sizeof variant);
}

static void read_child(struct rust_record *record, Dwarf_Die *child)
{
    struct type_member member;
    int tag = dwarf_tag(child);
    if (tag == DW_TAG_member && read_member(record, child, &member) && member.name) {
        record->body.is_uninhabited |=
            record->type->kind == TYPE_STRUCT && rust_is_uninhabited(member.type);
        vec_push(&record->members, member);
    } else if (tag == DW_TAG_template_type_parameter) {
        vec_push(&record->arguments,
                 (struct type_argument){.type = types_of(record->info, child, LANGUAGE_RUST)});
    } else if (tag == DW_TAG_variant_part && !record->members.count) {
        read_variant_part(record, child);
    }
}

const struct type_body *rust_records_read(struct debug_info *info, const struct type *type,
                                          Dwarf_Die *die)
{
    if (dwarf_hasattr(die, DW_AT_declaration) || type->size > UINT32_MAX)
        return type_body(type_builtin("void"));
    struct rust_record record = {info, type, .body = {.is_complete = true, .size = type->size}};
    struct type_body *body = &record.body;
    uint64_t alignment = 1;
    die_number(die, DW_AT_alignment, &alignment);
    body->alignment = alignment <= UINT16_MAX ? (uint32_t)alignment : 1;
    die_each_child (child, die)
        read_child(&record, child);

    struct arena *arena = &info->arena;
    body->member_count = record.members.count;
    body->members =
        arena_copy(arena, record.members.items, body->member_count, sizeof *body->members);
    body->argument_count = record.arguments.count;
    body->arguments =
        arena_copy(arena, record.arguments.items, body->argument_count, sizeof *body->arguments);
    vec_fini(&record.members);
    vec_fini(&record.arguments);
    vec_fini(&record.alternatives);
    return arena_copy(arena, body, 1, sizeof *body);
}
