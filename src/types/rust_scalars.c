#include "types/rust_scalars.h"

#include "types/rust.h"
#include "types/variant.h"

#include <string.h>

enum { WORD = 8, LARGEST_PAIR = 32, MAX_STEPS = 4096 };
// Variants may hold integers and pointers of one size, where before they needed one type.
enum { MAYBE_MIXING_VERSION = 76, MIXING_VERSION = 79 };
enum { WIDE_ALIGNMENT_VERSION = 77, PACKED_PAIR_VERSION = 96 };

bool rust_reading_ask(struct rust_reading *reading, const void *subject, enum rust_odds odds)
{
    unsigned number = 0;
    while (number < reading->count && reading->subjects[number] != subject)
        number++;
    if (number == MAX_RUST_QUESTIONS) {
        reading->is_overasked |= odds == ODDS_FAIR;
        return false;
    }
    if (number == reading->count)
        reading->subjects[reading->count++] = subject;
    bool is_unusual = reading->unusual >> number & 1;
    reading->is_remote |= is_unusual && odds == ODDS_REMOTE;
    return is_unusual;
}

bool rust_reading_is_since(struct rust_reading *reading, unsigned unsure_from, unsigned version)
{
    static const char subjects[UINT8_MAX + 1];
    if (reading->version < unsure_from || reading->version >= version)
        return reading->version >= version;
    return !rust_reading_ask(reading, &subjects[version & UINT8_MAX], ODDS_FAIR);
}

struct scalar_search {
    struct rust_reading *reading;
    unsigned steps;
};

struct scalar_form {
    unsigned count;
    struct rust_scalar scalars[2];
    // With #[repr(C)] on this, or on a type in it, the one scalar would be memory.
    const struct type *wrapper;
};

static const struct scalar_form memory;

static struct scalar_form form_of(struct scalar_search *search, const struct type *type);

static struct scalar_form of_primitive(const struct type *type)
{
    struct rust_scalar scalar = {.size = type->size, .is_bit = type->kind == TYPE_BOOL};
    scalar.kind = type->kind == TYPE_FLOAT ? SCALAR_FLOAT
                  : type_is_pointer(type)  ? SCALAR_POINTER
                  : type->is_signed        ? SCALAR_SIGNED
                                           : SCALAR_UNSIGNED;
    if (type->kind == TYPE_ENUM && type->size == 1 && type->count == 2)
        scalar.is_bit = (type->enumerators[0].value | type->enumerators[1].value) == 1;
    return (struct scalar_form){1, .scalars = {scalar}};
}

static bool is_wrapped_for_c(struct scalar_search *search, const struct scalar_form *form)
{
    return form->wrapper && rust_reading_ask(search->reading, form->wrapper, ODDS_FAIR);
}

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static uint64_t scalar_alignment(const struct scalar_search *search, uint64_t size)
{
    return size > WORD && search->reading->version < WIDE_ALIGNMENT_VERSION ? WORD : size;
}

static bool is_aligned_as(const struct scalar_search *search, const struct type *whole,
                          const struct type *part)
{
    return type_alignment(whole) == (type_is_record(part)
                                         ? type_alignment(part)
                                         : scalar_alignment(search, type_alignment(part)));
}

// They are a pair only if `type` has just the layout that those two alone would have.
static struct scalar_form pair_in(const struct scalar_search *search, const struct type *type,
                                  struct rust_scalar a, struct rust_scalar b)
{
    if (b.offset < a.offset)
        return pair_in(search, type, b, a);
    uint64_t alignment = type_alignment(type);
    uint64_t first = scalar_alignment(search, a.size), second = scalar_alignment(search, b.size);
    bool is_pair = a.offset == 0 && b.offset == round_up(a.size, second) &&
                   alignment == (first > second ? first : second) &&
                   type_size(type) == round_up(b.offset + b.size, alignment);
    return is_pair ? (struct scalar_form){2, .scalars = {a, b}} : memory;
}

// Returns how many members have a size, of which it keeps the first two.
static size_t find_sized(const struct type *type, const struct type_member *sized[2])
{
    const struct type_body *body = type_body(type);
    size_t count = 0;
    for (size_t i = 0; i < body->member_count; i++)
        if (type_size(body->members[i].type) && count++ < 2)
            sized[count - 1] = &body->members[i];
    return count;
}

static bool find_lone_scalar(struct scalar_search *search, const struct type_member *member,
                             struct scalar_form *form)
{
    *form = form_of(search, member->type);
    form->scalars[0].offset = member->offset;
    return form->count == 1;
}

// `fields` is `type` itself, or its only variant that has data.
static struct scalar_form of_fields(struct scalar_search *search, const struct type *type,
                                    const struct type *fields)
{
    const struct type_member *sized[2];
    size_t count = find_sized(fields, sized);
    if (count == 1 && type_size(sized[0]->type) == type_size(type) &&
        is_aligned_as(search, type, sized[0]->type))
        return form_of(search, sized[0]->type);
    struct scalar_form a, b;
    if (count != 2 || !find_lone_scalar(search, sized[0], &a) ||
        !find_lone_scalar(search, sized[1], &b))
        return memory;
    struct scalar_form pair = pair_in(search, type, a.scalars[0], b.scalars[0]);
    return !pair.count || is_wrapped_for_c(search, &a) || is_wrapped_for_c(search, &b) ? memory
                                                                                       : pair;
}

static struct scalar_form of_struct(struct scalar_search *search, const struct type *type)
{
    struct scalar_form form = of_fields(search, type, type);
    // DWARF does not show #[repr(packed)], which kept two bytes from being a pair.
    const struct type_member *sized[2];
    if (form.count == 2 && type_size(type) == 2 && !rust_is_built_in(type) &&
        find_sized(type, sized) == 2 && search->reading->version < PACKED_PAIR_VERSION &&
        rust_reading_ask(search->reading, type, ODDS_FAIR))
        return memory;
    if (form.count != 1)
        return form;
    if (rust_is_named(type, "core::sync::atomic::"))
        return memory;
    // Only its innermost wrapper is asked about, since the answers for all have the same effect.
    if (!rust_is_built_in(type) && !form.wrapper)
        form.wrapper = type;
    return form;
}

static bool is_same_scalar(struct rust_scalar a, struct rust_scalar b)
{
    return a.offset == b.offset && a.size == b.size && a.kind == b.kind;
}

static struct scalar_form of_union(struct scalar_search *search, const struct type *type)
{
    const struct type_body *body = type_body(type);
    struct scalar_form common = memory;
    for (const struct type_member *member = body->members;
         member < body->members + body->member_count; member++) {
        if (!type_size(member->type))
            continue;
        struct scalar_form form = form_of(search, member->type);
        if (!form.count || !is_aligned_as(search, type, member->type) ||
            (common.count &&
             (form.count != common.count || !is_same_scalar(form.scalars[0], common.scalars[0]) ||
              !is_same_scalar(form.scalars[1], common.scalars[1]))))
            return memory;
        common = form;
        common.scalars[0].is_bit = common.scalars[1].is_bit = false;
    }
    if (rust_is_built_in(type) || !common.count)
        return common;
    common.wrapper = type;
    return common.count == 2 && is_wrapped_for_c(search, &common) ? memory : common;
}

static bool can_share(struct scalar_search *search, struct rust_scalar a, struct rust_scalar b)
{
    return is_same_scalar(a, b) ||
           (a.offset == b.offset && a.size == b.size && a.kind != SCALAR_FLOAT &&
            b.kind != SCALAR_FLOAT &&
            rust_reading_is_since(search->reading, MAYBE_MIXING_VERSION, MIXING_VERSION));
}

static bool has_keys_of_one_bit(const struct variant *variant)
{
    return variant->count == 2 &&
           (variant->alternatives[0].key | variant->alternatives[1].key) == 1;
}

// With a tag of its own, an enum is a pair if its variants hold the same scalar or nothing.
static struct scalar_form of_tagged(struct scalar_search *search, const struct type *type)
{
    const struct type_body *body = type_body(type);
    struct scalar_form tag, common = memory, held;
    if (!find_lone_scalar(search, &body->members[0], &tag))
        return memory;
    tag.scalars[0].is_bit = tag.scalars[0].size == 1 && has_keys_of_one_bit(body->variant);
    if (tag.scalars[0].size == body->size)
        return tag;
    bool is_bit = true;
    for (size_t i = 1; i < body->member_count; i++) {
        const struct type_member *sized[2];
        size_t count = find_sized(body->members[i].type, sized);
        if (!count)
            continue;
        if (count > 1 || !find_lone_scalar(search, sized[0], &held) ||
            (common.count && !can_share(search, common.scalars[0], held.scalars[0])) ||
            is_wrapped_for_c(search, &held))
            return memory;
        is_bit &= held.scalars[0].is_bit;
        common = held;
    }
    common.scalars[0].is_bit = is_bit;
    return common.count ? pair_in(search, type, tag.scalars[0], common.scalars[0]) : memory;
}

static struct scalar_form of_enum(struct scalar_search *search, const struct type *type)
{
    const struct type_body *body = type_body(type);
    const struct type_member *tag = NULL, *untagged = NULL, *sized[2];
    bool has_other_data = false;
    for (const struct type_member *member = body->members;
         member < body->members + body->member_count; member++) {
        if (strcmp(member->name, RUST_TAG) == 0)
            tag = member;
        else if (strcmp(member->name, RUST_UNTAGGED_VARIANT) == 0)
            untagged = member;
        else
            has_other_data |= find_sized(member->type, sized) > 0;
    }
    bool is_async = type->name && type->name[strcspn(type->name, "<{")] == '{';
    if (is_async || (untagged && has_other_data))
        return memory;
    if (!untagged)
        return tag ? of_tagged(search, type) : memory;
    struct scalar_form form = of_fields(search, type, untagged->type);
    for (unsigned i = 0; tag && i < form.count; i++)
        form.scalars[i].is_bit &= form.scalars[i].offset != tag->offset;
    return form;
}

static struct scalar_form form_of(struct scalar_search *search, const struct type *type)
{
    type = type_strip(type);
    uint64_t size = type_size(type);
    if (!size || size > LARGEST_PAIR || search->steps++ > MAX_STEPS)
        return memory;
    search->reading->is_overasked |= !type_is_complete(type);
    switch (type->kind) {
    case TYPE_STRUCT:
        return type_body(type)->variant ? of_enum(search, type) : of_struct(search, type);
    case TYPE_UNION:
        return of_union(search, type);
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_FLOAT:
    case TYPE_ENUM:
    case TYPE_POINTER:
        return of_primitive(type);
    default:
        return memory;
    }
}

unsigned rust_scalars_find(struct rust_reading *reading, const struct type *type,
                           struct rust_scalar scalars[2])
{
    struct scalar_search search = {.reading = reading};
    struct scalar_form form = form_of(&search, type);
    reading->is_overasked |= search.steps > MAX_STEPS;
    memcpy(scalars, form.scalars, sizeof form.scalars);
    // Memory of up to a word is passed just as an integer is.
    bool would_differ = scalars[0].kind == SCALAR_FLOAT || scalars[0].size > WORD;
    return form.count == 1 && would_differ && is_wrapped_for_c(&search, &form) ? 0 : form.count;
}
