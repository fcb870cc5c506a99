// Go's types from their DIEs. Each has its whole name, and an attribute that says its kind.
#include "types/dwarf_go.h"

#include <string.h>

enum { WORD = 8, MAX_TYPE_DEPTH = 200 };

struct go_type {
    struct type type;
    struct debug_info *info;
    Dwarf_Die die;
    bool is_being_read;
};

static const struct {
    const char *type, *style;
} styles[] = {
    {"syscall.Errno", "errno"},
    {"syscall.Signal", "signal"},
    {"time.Duration", "duration_ns"},
};

struct type *go_new_struct(struct arena *arena, const char *name, uint64_t size,
                           const struct type_member *members, size_t count, struct type_body **body)
{
    struct type_body *own = arena_new(arena, struct type_body);
    *own = (struct type_body){.is_complete = true,
                              .size = size,
                              .alignment = WORD,
                              .members = arena_copy(arena, members, count, sizeof *members),
                              .member_count = count};
    if (body)
        *body = own;
    struct type *type = arena_new(arena, struct type);
    *type = (struct type){.kind = TYPE_STRUCT, .name = name, .go_kind = GO_STRUCT, .body = own};
    return type;
}

struct type_member go_left_out(void)
{
    static const struct type byte = {.kind = TYPE_INTEGER, .name = "uint8", .size = 1};
    static const struct type flexible = {.kind = TYPE_ARRAY, .target = &byte};
    return (struct type_member){.name = "...", .type = &flexible};
}

static const struct known *describe_run(struct arena *arena, const struct type *element,
                                        const struct expr *address, const struct expr *length)
{
    bool is_text = type_strip(element)->go_kind == GO_UINT8 || type_strip(element)->is_char;
    struct known known = {.kind = is_text ? KNOWN_TEXT : KNOWN_SEQUENCE,
                          .element = element,
                          .address = address,
                          .length = length};
    return arena_copy(arena, &known, 1, sizeof known);
}

const struct type *go_types_text(struct arena *arena, uint64_t size, const struct expr *address,
                                 const struct expr *length)
{
    struct type_body *body;
    struct type_member cut = go_left_out();
    const struct type *type = go_new_struct(arena, "string", size, &cut, 1, &body);
    body->known = describe_run(arena, type_builtin("char"), address, length);
    return type;
}

static const struct type *target_of(struct go_type *read)
{
    return types_of(read->info, &read->die, LANGUAGE_GO);
}

// It is incomplete unless each member lies within it.
static struct type_body *read_members(struct go_type *read)
{
    struct arena *arena = &read->info->arena;
    struct type_body *body = arena_new(arena, struct type_body);
    *body = (struct type_body){.alignment = 1};
    body->is_complete = die_number(&read->die, DW_AT_byte_size, &body->size);
    scoped_vec vec(struct type_member) all = {0};
    die_each_child (child, &read->die) {
        struct type_member member = {.name = die_text(child, DW_AT_name),
                                     .type = types_of(read->info, child, LANGUAGE_GO)};
        body->is_complete &= member.name && type_is_complete(member.type) &&
                             die_number(child, DW_AT_data_member_location, &member.offset) &&
                             member.offset <= body->size &&
                             type_size(member.type) <= body->size - member.offset;
        member.is_artificial = member.name && strcmp(member.name, "_") == 0;
        if (type_alignment(member.type) > body->alignment)
            body->alignment = type_alignment(member.type);
        vec_push(&all, member);
    }
    if (!body->is_complete || body->size > UINT32_MAX)
        return NULL;
    body->members = arena_copy(arena, all.items, all.count, sizeof *all.items);
    body->member_count = all.count;
    return body;
}

// Both start with the address of their elements, and then have their length.
static struct type_body *read_run(struct go_type *read)
{
    struct arena *arena = &read->info->arena;
    struct type_body *body = read_members(read);
    if (!body || body->member_count < 2 || body->size < 2UL * WORD ||
        !type_is_pointer(body->members[0].type))
        return NULL;
    body->known = describe_run(arena, type_strip(body->members[0].type)->target,
                               expr_self(arena, 0, WORD), expr_self(arena, WORD, WORD));
    return body;
}

// The words have no use but in the calling convention.
static struct type_body *new_words(struct arena *arena, size_t count)
{
    const struct type *word = type_pointer_to(arena, type_builtin("void"));
    struct type_member members[] = {{.type = word, .is_artificial = true},
                                    {.type = word, .offset = WORD, .is_artificial = true},
                                    go_left_out()};
    members[count] = go_left_out();
    struct type_body *body;
    go_new_struct(arena, NULL, count * WORD, members, count + 1, &body);
    return body;
}

// A function is a pointer to its closure, which starts with the address of its code.
static const struct variant *describe_function(struct arena *arena)
{
    const struct expr *closure = expr_self(arena, 0, WORD);
    struct variant_alternative alternatives[] = {
        {"nil", .showing = ALTERNATIVE_NULL},
        {"code", type_pointer_to(arena, type_builtin("void")), .address = closure,
         .is_default = true},
    };
    struct variant variant = {.selector = closure,
                              .alternatives =
                                  arena_copy(arena, alternatives, 2, sizeof *alternatives),
                              .count = 2};
    return arena_copy(arena, &variant, 1, sizeof variant);
}

static struct type_body *read_words(struct go_type *read)
{
    struct type *type = &read->type;
    struct type_body *body = new_words(&read->info->arena, 1 + (type->go_kind == GO_INTERFACE));
    type->body = body; // what it may hold may have a member of this type
    if (type->go_kind == GO_FUNCTION) {
        body->variant = describe_function(&read->info->arena);
        return body;
    }
    const struct type *words = type_strip(target_of(read));
    if (type->go_kind == GO_INTERFACE && words->name)
        body->variant = go_interfaces_describe(read->info, &read->die, type->name,
                                               strcmp(words->name, "runtime.eface") != 0);
    return body;
}

static const struct type_body *read_body(const struct type *type)
{
    struct go_type *read = (struct go_type *)type;
    if (read->is_being_read || read->info->type_depth > MAX_TYPE_DEPTH)
        return NULL;
    read->is_being_read = true;
    read->info->type_depth++;
    read->type.body = type->go_kind == GO_STRUCT                                ? read_members(read)
                      : type->go_kind == GO_STRING || type->go_kind == GO_SLICE ? read_run(read)
                                                                                : read_words(read);
    read->info->type_depth--;
    return type->body;
}

static void read_number(struct arena *arena, struct type *type)
{
    unsigned kind = type->go_kind;
    bool is_complex = kind >= GO_COMPLEX64;
    uint64_t size = type->size >> is_complex;
    if (!size || size > WORD || size & (size - 1))
        return;
    type->kind = kind == GO_BOOL     ? TYPE_BOOL
                 : kind < GO_FLOAT32 ? TYPE_INTEGER
                 : is_complex        ? TYPE_COMPLEX
                                     : TYPE_FLOAT;
    type->is_signed = kind >= GO_INT && kind <= GO_INT64;
    if (is_complex) {
        type->target = type_new(arena, (struct type){.kind = TYPE_FLOAT,
                                                     .name = size == WORD ? "float64" : "float32",
                                                     .size = size,
                                                     .go_kind = GO_FLOAT64 - (size != WORD)});
        type->count = 2;
    }
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strcmp(type->name, styles[i].type) == 0)
            type->style = styles[i].style;
}

static void read_array(struct go_type *read)
{
    struct type *type = &read->type;
    Dwarf_Die range;
    if (dwarf_child(&read->die, &range) != 0 || !die_number(&range, DW_AT_count, &type->count) ||
        type->count > UINT32_MAX)
        return;
    type->kind = TYPE_ARRAY;
    type->target = target_of(read);
    if (type->count)
        return;
    // In C an array of no elements is a flexible one.
    struct type_body *body;
    go_new_struct(&read->info->arena, NULL, 0, NULL, 0, &body);
    body->alignment = type_alignment(type->target);
    *type = (struct type){.kind = TYPE_STRUCT,
                          .name = type->name,
                          .go_kind = GO_ARRAY,
                          .style = "tuple",
                          .body = body};
}

static const struct type *channel_state(struct arena *arena)
{
    const struct type *count = type_builtin("size_t");
    struct type_member members[] = {{"len", count, .offset = 0}, {"cap", count, .offset = WORD}};
    return go_new_struct(arena, "runtime.hchan", 2UL * WORD, members, COUNT_OF(members), NULL);
}

const struct type *go_types_read(struct debug_info *info, Dwarf_Die *die)
{
    uint64_t kind = 0;
    die_number(die, GO_AT_KIND, &kind);
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_typedef && !kind) // it only repeats a name, or stands for a type parameter
        return types_of(info, die, LANGUAGE_GO);
    kind = tag == DW_TAG_pointer_type              ? GO_POINTER
           : tag == DW_TAG_array_type              ? GO_ARRAY
           : tag == DW_TAG_structure_type && !kind ? GO_STRUCT
           : tag == DW_TAG_base_type && !kind      ? GO_UINTPTR
                                                   : kind;
    struct go_type *read = arena_new(&info->arena, struct go_type);
    *read = (struct go_type){.info = info, .die = *die};
    struct type *type = &read->type;
    type->kind = TYPE_UNKNOWN;
    type->name = die_text(die, DW_AT_name) ?: "?";
    if (!kind || kind >= GO_UNSAFE_POINTER)
        return type;
    type->go_kind = (uint8_t)kind;
    die_number(die, DW_AT_byte_size, &type->size);
    if (kind <= GO_COMPLEX128) {
        read_number(&info->arena, type);
    } else if (kind == GO_ARRAY) {
        read_array(read);
    } else if (kind == GO_POINTER || kind == GO_CHANNEL) {
        type->kind = TYPE_POINTER;
        type->size = WORD;
        type->style = "nil";
        type->target = kind == GO_CHANNEL ? channel_state(&info->arena) : target_of(read);
    } else {
        type->kind = TYPE_STRUCT;
        type->read_body = read_body;
    }
    return type;
}

// A map's values may be of the very struct that has the map, so they are read only now.
bool go_known_describe(const struct type *type, struct known *known)
{
    struct type_body *body = (struct type_body *)type_body(type);
    if (type->go_kind == GO_MAP && body->is_complete && !body->known) {
        struct go_type *read = (struct go_type *)type;
        body->known = go_maps_describe(&read->info->arena, target_of(read));
    }
    if (body->known)
        *known = *body->known;
    return body->known;
}

bool go_nil_word(struct arena *arena, const struct value *value, struct value *word)
{
    unsigned kind = type_strip(value->type)->go_kind;
    if (kind != GO_INTERFACE && kind != GO_SLICE && kind != GO_MAP && kind != GO_FUNCTION)
        return false;
    *word = value_part(arena, value, 0, type_builtin("uintptr_t"));
    return true;
}
