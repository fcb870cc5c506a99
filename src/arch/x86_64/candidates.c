// DWARF leaves out things that decide the classes of an object's eightbytes: unnamed bit-fields,
// packing, default arguments of constructors, and all of a class that it only declares. Each
// candidate is a made-up type that has one choice of those.
#include "arch/candidates.h"

#include "base/vec.h"

enum { WORD = 8, MAX_WORDS = 2, MAX_BYTES = MAX_WORDS * WORD, MAX_LEAVES = 64 };

// A small record as its scalars. Each mask has a bit for each byte.
struct flat_record {
    vec(struct type_member) leaves;
    uint64_t covered, integers;
    uint64_t unexplained; // padding that no alignment calls for
    uint64_t unknown;     // may belong to a member that is only declared
    uint64_t overlaid;    // in a union
    bool has_misaligned_integer, has_flexible_array;
};

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void add_leaf(struct flat_record *flat, struct type_member leaf)
{
    const struct type *type = type_strip(leaf.type);
    uint64_t size = leaf.bit_count ? (leaf.bit_offset + leaf.bit_count + 7U) / 8 : type_size(type);
    uint64_t bytes = value_byte_mask(leaf.offset, size);
    flat->covered |= bytes;
    if (type->kind != TYPE_FLOAT && type->kind != TYPE_VECTOR && type->kind != TYPE_COMPLEX)
        flat->integers |= bytes;
    flat->has_misaligned_integer |=
        type->kind == TYPE_INTEGER && !leaf.bit_count && leaf.offset % type_alignment(type);
    if (flat->leaves.count < MAX_LEAVES)
        vec_push(&flat->leaves, leaf);
}

static void flatten(struct flat_record *flat, struct type_member part);

static void flatten_members(struct flat_record *flat, const struct type *type, uint64_t start)
{
    const struct type_body *body = type_body(type);
    uint64_t end = 0;
    for (size_t i = 0; i < body->member_count; i++) {
        struct type_member member = body->members[i];
        uint64_t expected = member.bit_count ? end : round_up(end, type_alignment(member.type));
        if (member.offset > expected)
            flat->unexplained |= value_byte_mask(start + end, member.offset - end);
        uint64_t own_end = member.offset + type_size(member.type);
        end = own_end > end ? own_end : end;
        member.offset += start;
        flatten(flat, member);
    }
    if (body->size > round_up(end ? end : 1, type_alignment(type)))
        flat->unexplained |= value_byte_mask(start + end, body->size - end);
    if (!body->member_count && body->size == 1)
        flat->covered |= value_byte_mask(start, 1);
    if (type->kind == TYPE_UNION)
        flat->overlaid |= value_byte_mask(start, body->size);
}

static void flatten(struct flat_record *flat, struct type_member part)
{
    const struct type *type = type_strip(part.type);
    if (part.offset > MAX_BYTES || flat->leaves.count == MAX_LEAVES)
        return;
    if (type->kind == TYPE_ARRAY) {
        // gcc gives an array without elements the eightbyte in which it starts.
        flat->has_flexible_array |= !type->count;
        if (!type->count && part.offset % WORD)
            flat->unexplained |= value_byte_mask(part.offset, 1);
        uint64_t stride = type_size(type->target);
        for (uint64_t i = 0; i < type->count && i < MAX_BYTES && (stride || !i); i++)
            flatten(flat,
                    (struct type_member){.type = type->target, .offset = part.offset + i * stride});
    } else if (!type_is_record(type)) {
        add_leaf(flat, part);
    } else if (type_body(type)->is_complete) {
        flatten_members(flat, type, part.offset);
    } else {
        flat->unknown |= value_byte_mask(part.offset, MAX_BYTES);
    }
}

static void add(struct candidates *list, const struct type *type, bool is_remote)
{
    if (list->count < MAX_CANDIDATES)
        list->items[list->count++] =
            (struct type_candidate){type, is_remote, .has_unknown_size = false};
}

static const struct type *record_of(struct arena *arena, struct type_body body)
{
    body.is_complete = true;
    body.members = arena_copy(arena, body.members, body.member_count, sizeof *body.members);
    return type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                         .body = arena_copy(arena, &body, 1, sizeof body)});
}

// A misaligned member sends an object to memory, whatever its size.
static const struct type *in_memory(struct arena *arena, uint64_t size, uint32_t alignment)
{
    struct type_member member = {.type = type_builtin("short"), .offset = 1};
    return record_of(
        arena, (struct type_body){
                   .size = size, .alignment = alignment, .members = &member, .member_count = 1});
}

enum filler { FILL_NOTHING, FILL_INTEGER, FILL_FLOAT, FILLERS };

static const struct type *filled(struct arena *arena, struct flat_record *flat,
                                 struct type_body body, const enum filler fillers[MAX_WORDS])
{
    size_t count = flat->leaves.count;
    for (unsigned i = 0; i < MAX_WORDS; i++)
        if (fillers[i])
            vec_push(&flat->leaves,
                     (struct type_member){
                         .type = type_builtin(fillers[i] == FILL_INTEGER ? "char" : "float"),
                         .offset = (uint64_t)i * WORD});
    body.passing = PASS_BY_VALUE;
    body.members = flat->leaves.items;
    body.member_count = flat->leaves.count;
    flat->leaves.count = count;
    return record_of(arena, body);
}

enum chance { CHANCE_NONE, CHANCE_REMOTE, CHANCE_FAIR };

static enum chance chance_of(const struct flat_record *flat, struct dialect dialect, uint64_t size,
                             unsigned word, enum filler filler)
{
    uint64_t bytes = value_byte_mask((uint64_t)word * WORD, WORD) & value_byte_mask(0, size);
    uint64_t holes = bytes & ~flat->covered;
    if (filler == FILL_NOTHING)
        return CHANCE_FAIR;
    if (bytes & flat->integers || (filler == FILL_FLOAT && holes != bytes))
        return CHANCE_NONE;
    if (holes & flat->unknown)
        return CHANCE_FAIR;
    // Only gcc counts an unnamed bit-field as an integer.
    if (filler == FILL_FLOAT || dialect.compiler != COMPILER_GCC)
        return CHANCE_NONE;
    if (value_byte_mask((uint64_t)word * WORD, WORD) & flat->unexplained)
        return CHANCE_FAIR;
    return holes || bytes & flat->overlaid ? CHANCE_REMOTE : CHANCE_NONE;
}

static void add_by_value(struct arena *arena, struct dialect dialect, const struct type *type,
                         bool is_remote, struct candidates *list)
{
    struct type_body body = *type_body(type);
    struct flat_record flat = {0};
    if (body.size <= MAX_BYTES)
        flatten(&flat, (struct type_member){.type = type});
    bool is_as_described = body.passing == PASS_BY_VALUE;
    body.passing = PASS_BY_VALUE;
    if (!flat.unknown)
        add(list, is_as_described ? type : record_of(arena, body), is_remote);
    for (unsigned i = !flat.unknown; body.size <= MAX_BYTES && i < FILLERS * FILLERS; i++) {
        enum filler fillers[MAX_WORDS] = {i % FILLERS, i / FILLERS};
        enum chance low = chance_of(&flat, dialect, body.size, 0, fillers[0]);
        enum chance high = chance_of(&flat, dialect, body.size, 1, fillers[1]);
        if (low && high)
            add(list, filled(arena, &flat, body, fillers),
                is_remote || low == CHANCE_REMOTE || high == CHANCE_REMOTE);
    }
    if (flat.unknown || (flat.has_flexible_array && dialect.compiler == COMPILER_CLANG))
        add(list, in_memory(arena, body.size, body.alignment), is_remote || flat.unknown);
    // Some versions of clang describe a bit-field that is as wide as its type as a plain member.
    if (flat.has_misaligned_integer && dialect.compiler == COMPILER_CLANG) {
        vec_each (leaf, &flat.leaves)
            if (type_strip(leaf->type)->kind == TYPE_INTEGER && !leaf->bit_count)
                leaf->bit_count = (uint8_t)(8 * type_size(leaf->type));
        add(list, filled(arena, &flat, body, (enum filler[MAX_WORDS]){FILL_NOTHING}), true);
    }
    // Packing that misaligns nothing still changes where an object starts on the stack.
    if (body.alignment > WORD && !flat.unknown) {
        body.alignment = 1;
        add(list, record_of(arena, body), true);
    }
    vec_fini(&flat.leaves);
}

static void add_any_shape(struct arena *arena, struct candidates *list)
{
    struct flat_record flat = {0};
    for (unsigned i = 0; i < FILLERS * FILLERS; i++) {
        enum filler fillers[MAX_WORDS] = {i % FILLERS, i / FILLERS};
        struct type_body body = {.size = fillers[1] ? MAX_BYTES : WORD, .alignment = WORD};
        if (fillers[0] || !fillers[1])
            add(list, filled(arena, &flat, body, fillers), false);
    }
    add(list, in_memory(arena, MAX_BYTES, WORD), false);
    for (size_t i = 1; i < list->count; i++)
        list->items[i].has_unknown_size = true;
    vec_fini(&flat.leaves);
}

static const struct type *by_reference(struct arena *arena, const struct type *type)
{
    struct type_body body = *type_body(type);
    body.passing = PASS_BY_REFERENCE;
    return record_of(arena, body);
}

void candidates_list(struct arena *arena, struct dialect dialect, const struct type *type,
                     struct candidates *list)
{
    type = type_strip(type);
    list->count = 0;
    const struct type_body *body = type_body(type);
    if (type_size(type) > MAX_BYTES && convention_is_lone_vector(type)) {
        add(list, in_memory(arena, type_size(type), type_alignment(type)), false);
        add(list, type, false);
    } else if (!type_is_record(type)) {
        add(list, type, false);
    } else if (body->passing == PASS_BY_VALUE) {
        add_by_value(arena, dialect, type, false, list);
        if (body->passing_doubt)
            add(list, by_reference(arena, type), body->passing_doubt == DOUBT_REMOTE);
    } else {
        bool is_open = body->passing == PASS_UNKNOWN;
        add(list, is_open ? by_reference(arena, type) : type, false);
        if (is_open && !body->size)
            add_any_shape(arena, list);
        else if (is_open || body->passing_doubt)
            add_by_value(arena, dialect, type, !is_open && body->passing_doubt == DOUBT_REMOTE,
                         list);
    }
}
