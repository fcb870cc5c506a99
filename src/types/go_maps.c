// The entries of Go's maps. DWARF describes the runtime's structs anew for each type of map, and
// both kinds of them keep entries in groups of eight slots. A probe looks through the slots until
// it has as many entries as the header counts.
#include "event/walk.h"
#include "types/dwarf_go.h"

enum { WORD = 8, SLOT_BITS = 3, SLOTS = 1 << SLOT_BITS };

struct map_draft {
    struct arena *arena;
    const struct type *header_type;
    const struct expr *header, *index, *slot;
    struct walk walk;
    const struct type *entry;
    bool has_failed; // the structs are not as expected
};

static struct type_member find(struct map_draft *draft, const struct type *type, const char *name)
{
    struct type_member member;
    if (type_is_record(type) && type_find_member(type, name, &member))
        return member;
    draft->has_failed = true;
    return (struct type_member){.type = type_builtin("long")};
}

static const struct type *target_of(struct map_draft *draft, const struct type *type)
{
    draft->has_failed |= !type->target;
    return type->target ? type->target : type;
}

static const struct expr *with(const struct map_draft *draft, enum expr_op op, const struct expr *a,
                               uint64_t b)
{
    return expr_binary(draft->arena, op, a, expr_constant(draft->arena, b));
}

// The address of element `index`, of those that start `offset` bytes after `base`.
static const struct expr *element(const struct map_draft *draft, const struct expr *base,
                                  uint64_t offset, const struct expr *index, uint64_t stride)
{
    return expr_binary(draft->arena, EXPR_ADD, expr_offset(draft->arena, base, (int64_t)offset),
                       with(draft, EXPR_MULTIPLY, index, stride));
}

static const struct expr *load(struct map_draft *draft, const struct expr *object,
                               struct type_member member)
{
    uint64_t size = type_size(member.type);
    draft->has_failed |= size != 1 && size != WORD;
    return expr_load(draft->arena, expr_offset(draft->arena, object, (int64_t)member.offset),
                     (uint32_t)size);
}

static const struct expr *in_header(struct map_draft *draft, const char *name)
{
    return load(draft, draft->header, find(draft, draft->header_type, name));
}

static const struct expr *unless_zero(const struct map_draft *draft, const struct expr *condition,
                                      const struct expr *a)
{
    return expr_select(draft->arena, condition, a, expr_constant(draft->arena, 0));
}

static void set_entry(struct map_draft *draft, const struct type *key, const struct type *value,
                      uint64_t value_at)
{
    struct type_member members[] = {{"key", key, .offset = 0},
                                    {"value", value, .offset = value_at}};
    draft->entry = go_new_struct(draft->arena, "entry", value_at + type_size(value), members,
                                 COUNT_OF(members), NULL);
}

// Before Go 1.24. A bucket may chain further ones, and a map that is growing has some entries in
// its old buckets. The slots are numbered in layers: the first bucket of each chain, new and then
// old, then the second, and so on.
static void describe_buckets(struct map_draft *draft)
{
    enum { IS_WRITTEN = 4, KEEPS_SIZE = 8, LEAST_USED_HASH = 5, CHAIN = 3 };
    struct arena *arena = draft->arena;
    const struct type *type = target_of(draft, find(draft, draft->header_type, "buckets").type);
    struct type_member keys = find(draft, type, "keys"), values = find(draft, type, "values");
    const struct type *key = target_of(draft, keys.type), *value = target_of(draft, values.type);
    const struct expr *bits = in_header(draft, "B"), *flags = in_header(draft, "flags");
    const struct expr *count = expr_binary(arena, EXPR_SHIFT_LEFT, expr_constant(arena, 1), bits);
    const struct expr *group = with(draft, EXPR_SHIFT_RIGHT, draft->index, SLOT_BITS);
    const struct expr *number = expr_binary(arena, EXPR_AND, group, expr_offset(arena, count, -1));
    const struct expr *layer = expr_binary(arena, EXPR_SHIFT_RIGHT, group, bits);

    const struct expr *old = in_header(draft, "oldbuckets");
    const struct expr *is_in_old =
        expr_binary(arena, EXPR_EITHER, with(draft, EXPR_AND, flags, KEEPS_SIZE),
                    expr_binary(arena, EXPR_LESS, with(draft, EXPR_SHIFT_LEFT, number, 1), count));
    const struct expr *is_old = with(draft, EXPR_AND, layer, 1);
    const struct expr *exists = expr_select(
        arena, is_old, expr_binary(arena, EXPR_BOTH, old, is_in_old), expr_constant(arena, 1));
    const struct expr *bucket =
        element(draft, expr_select(arena, is_old, old, in_header(draft, "buckets")), 0, number,
                type_size(type));
    const struct expr *chained = bucket;
    for (unsigned link = 1; link < CHAIN; link++) {
        chained = link == 1 ? load(draft, chained, find(draft, type, "overflow"))
                            : unless_zero(draft, chained,
                                          load(draft, chained, find(draft, type, "overflow")));
        bucket = expr_select(arena, with(draft, EXPR_LESS, layer, 2UL * link), bucket, chained);
    }
    const struct expr *hash = expr_load(
        arena, element(draft, bucket, find(draft, type, "tophash").offset, draft->slot, 1), 1);
    const struct expr **exprs = draft->walk.exprs;
    exprs[WALK_LENGTH] = in_header(draft, "count");
    exprs[WALK_IS_SOUND] = with(draft, EXPR_AND, flags, IS_WRITTEN);
    exprs[WALK_SLOTS] = with(draft, EXPR_MULTIPLY, count, 2UL * CHAIN * SLOTS);
    exprs[WALK_IS_USED] =
        unless_zero(draft, unless_zero(draft, exists, bucket),
                    expr_unary(arena, EXPR_NOT, with(draft, EXPR_LESS, hash, LEAST_USED_HASH)));
    exprs[WALK_START] = element(draft, bucket, keys.offset, draft->slot, type_size(key));
    exprs[WALK_VALUE] = element(draft, bucket, values.offset, draft->slot, type_size(value));
    set_entry(draft, key, value, type_size(key));
}

// From Go 1.24. A small map is one group. Any other has a directory of tables, in which one table
// may fill several places in a row.
static void describe_tables(struct map_draft *draft)
{
    enum { TABLE_SLOT_BITS = 10, IS_FREE = 0x80 };
    struct arena *arena = draft->arena;
    const struct type *table_type =
        target_of(draft, target_of(draft, find(draft, draft->header_type, "dirPtr").type));
    struct type_member groups = find(draft, table_type, "groups");
    struct type_member data = find(draft, groups.type, "data");
    const struct type *group_type = target_of(draft, data.type);
    struct type_member slots = find(draft, group_type, "slots");
    const struct type *slot_type = target_of(draft, slots.type);
    struct type_member key = find(draft, slot_type, "key"), value = find(draft, slot_type, "elem");

    const struct expr *directory = in_header(draft, "dirPtr"), *length = in_header(draft, "dirLen");
    const struct expr *place = with(draft, EXPR_SHIFT_RIGHT, draft->index, TABLE_SLOT_BITS);
    const struct expr *table = expr_load(arena, element(draft, directory, 0, place, WORD), WORD);
    const struct expr *all = expr_offset(arena, table, (int64_t)groups.offset);
    const struct expr *number =
        with(draft, EXPR_SHIFT_RIGHT,
             with(draft, EXPR_AND, draft->index, (1 << TABLE_SLOT_BITS) - 1), SLOT_BITS);
    const struct expr *is_in_table = unless_zero(
        draft,
        expr_binary(arena, EXPR_EQUAL, place, load(draft, table, find(draft, table_type, "index"))),
        expr_unary(arena, EXPR_NOT,
                   expr_binary(arena, EXPR_LESS,
                               load(draft, all, find(draft, groups.type, "lengthMask")), number)));
    const struct expr *group = expr_select(
        arena, length, element(draft, load(draft, all, data), 0, number, type_size(group_type)),
        directory);
    const struct expr *control = expr_load(
        arena, element(draft, group, find(draft, group_type, "ctrl").offset, draft->slot, 1), 1);
    const struct expr **exprs = draft->walk.exprs;
    exprs[WALK_LENGTH] = in_header(draft, "used");
    exprs[WALK_IS_SOUND] = in_header(draft, "writing");
    exprs[WALK_SLOTS] =
        expr_select(arena, length, with(draft, EXPR_SHIFT_LEFT, length, TABLE_SLOT_BITS),
                    expr_constant(arena, SLOTS));
    exprs[WALK_IS_USED] =
        unless_zero(draft, expr_select(arena, length, is_in_table, expr_constant(arena, 1)),
                    with(draft, EXPR_LESS, control, IS_FREE));
    exprs[WALK_START] = element(draft, group, slots.offset, draft->slot, type_size(slot_type));
    draft->has_failed |= key.offset != 0;
    set_entry(draft, key.type, value.type, value.offset);
}

const struct known *go_maps_describe(struct arena *arena, const struct type *pointer)
{
    const struct expr *index =
        expr_new(arena, (struct expr){.op = EXPR_WALKED, .value = WALKED_INDEX});
    struct map_draft draft = {arena, .header = expr_self(arena, 0, WORD), index,
                              .walk.shape = WALK_INDEXED};
    draft.header_type = target_of(&draft, pointer);
    draft.slot = with(&draft, EXPR_AND, index, SLOTS - 1);
    if (type_find_member(draft.header_type, "buckets", &(struct type_member){0}))
        describe_buckets(&draft);
    else
        describe_tables(&draft);

    struct known *known = arena_new(arena, struct known);
    if (draft.has_failed) { // every version's header starts with the length
        struct type_member members[] = {{"len", type_builtin("long"), .offset = 0}, go_left_out()};
        *known = (struct known){KNOWN_POINTER, go_new_struct(arena, "map", WORD, members, 2, NULL),
                                .address = draft.header};
        return known;
    }
    // A nil map has no header. So far WALK_IS_SOUND says whether the map is being written.
    const struct expr **exprs = draft.walk.exprs;
    exprs[WALK_LENGTH] = unless_zero(&draft, draft.header, exprs[WALK_LENGTH]);
    exprs[WALK_SLOTS] = unless_zero(&draft, draft.header, exprs[WALK_SLOTS]);
    exprs[WALK_IS_SOUND] =
        expr_unary(arena, EXPR_NOT, unless_zero(&draft, draft.header, exprs[WALK_IS_SOUND]));
    *known = (struct known){KNOWN_WALKED, draft.entry, .length = exprs[WALK_LENGTH],
                            .walk = arena_copy(arena, &draft.walk, 1, sizeof draft.walk),
                            .is_map = true};
    return known;
}
