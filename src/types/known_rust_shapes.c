// The shapes that only Rust's library has (types/known_rows.h).
#include "types/known_rows.h"

#include "types/variant.h"

#define OP(op, a, b) expr_binary(arena, EXPR_##op, a, b)
#define NUMBER(number) expr_constant(arena, number)
#define VARIABLE(which) expr_new(arena, (struct expr){.op = EXPR_WALKED, .value = WALKED_##which})

static bool describe_terminated(const struct known_instance *instance, struct known *known)
{
    known->length = expr_offset(instance->arena, known->length, -1);
    return true;
}

static bool describe_shared(const struct known_instance *instance, struct known *known)
{
    uint64_t offset = known_align(2UL * KNOWN_WORD, type_alignment(known->element));
    known->address = expr_offset(instance->arena, known->address, (int64_t)offset);
    if (known->kind == KNOWN_POINTER)
        return instance->body->size == KNOWN_WORD;
    return type_size(known->element) > 0;
}

// Adds to `found`, which has the type to look in.
static bool step_into(struct type_member *found, const char *name)
{
    uint64_t start = found->offset;
    if (!type_find_member(found->type, name, found))
        return false;
    found->offset += start;
    return true;
}

static bool step_into_some(struct type_member *found)
{
    const struct variant *variant = type_body(found->type)->variant;
    for (size_t i = 0; variant && i < variant->count; i++) {
        if (variant->alternatives[i].type) {
            found->type = variant->alternatives[i].type;
            found->offset += variant->alternatives[i].offset;
            return true;
        }
    }
    return false;
}

// What a NonNull points to, or NULL.
static const struct type *target_of(struct type_member pointer)
{
    return step_into(&pointer, "pointer") && type_is_pointer(pointer.type)
               ? type_strip(pointer.type)->target
               : NULL;
}

struct btree_members {
    struct type_member root, height, length;                      // of the map
    struct type_member parent, place, count, keys, values, edges; // of a node
};

static bool find_btree_members(const struct known_instance *instance, struct btree_members *all)
{
    struct type_member map = {.type = instance->type};
    if (!instance->row->is_map && !step_into(&map, "map"))
        return false;
    all->root = all->length = map;
    if (!step_into(&all->length, "length") || !step_into(&all->root, "root") ||
        !step_into_some(&all->root))
        return false;
    all->height = all->root;
    if (!step_into(&all->height, "height") || !step_into(&all->root, "node"))
        return false;
    const struct type *leaf = target_of(all->root);
    if (!leaf || !type_find_member(leaf, "parent", &all->parent) || !step_into_some(&all->parent))
        return false;
    const struct type *inner = target_of(all->parent);
    return inner && type_find_member(inner, "edges", &all->edges) &&
           type_find_member(leaf, "parent_idx", &all->place) &&
           type_find_member(leaf, "len", &all->count) &&
           type_find_member(leaf, "keys", &all->keys) &&
           type_find_member(leaf, "vals", &all->values) &&
           all->root.offset + KNOWN_WORD <= instance->body->size &&
           all->height.offset + KNOWN_WORD <= instance->body->size &&
           all->length.offset + KNOWN_WORD <= instance->body->size;
}

static const struct expr *in_node(struct arena *arena, const struct type_member *member)
{
    return expr_offset(arena, VARIABLE(NODE), (int64_t)member->offset);
}

// Element `index` of an array in the node.
static const struct expr *slot_of(struct arena *arena, const struct type_member *array,
                                  const struct expr *index)
{
    uint64_t count = type_strip(array->type)->count;
    return OP(ADD, in_node(arena, array),
              OP(MULTIPLY, index, NUMBER(count ? type_size(array->type) / count : 0)));
}

static bool describe_btree(const struct known_instance *instance, struct known *known)
{
    struct arena *arena = instance->arena;
    struct btree_members all;
    if (!find_btree_members(instance, &all) || !type_is_complete(known->element) ||
        type_strip(all.keys.type)->kind != TYPE_ARRAY || !type_size(all.keys.type))
        return false;
    uint64_t capacity = type_strip(all.keys.type)->count;
    const struct expr *count = expr_load(arena, in_node(arena, &all.count), sizeof(uint16_t));
    const struct expr *slot = OP(DIVIDE, OP(SUBTRACT, VARIABLE(ELEMENT), in_node(arena, &all.keys)),
                                 NUMBER(type_size(all.keys.type) / capacity));
    known->address = NULL;
    known->length = expr_self(arena, all.length.offset, KNOWN_WORD);
    struct walk walk = {
        WALK_BTREE,
        .exprs = {
            [WALK_START] = expr_self(arena, all.root.offset, KNOWN_WORD),
            [WALK_END] = expr_self(arena, all.height.offset, KNOWN_WORD),
            [WALK_LENGTH] = known->length,
            [WALK_SLOTS] = expr_select(arena, OP(LESS, NUMBER(capacity), count), NUMBER(0), count),
            [WALK_KEY] = slot_of(arena, &all.keys, VARIABLE(INDEX)),
            [WALK_VALUE] = instance->row->is_map ? slot_of(arena, &all.values, slot) : NULL,
            [WALK_CHILD] =
                expr_load(arena, slot_of(arena, &all.edges, VARIABLE(INDEX)), KNOWN_WORD),
            [WALK_PARENT] = expr_load(arena, in_node(arena, &all.parent), KNOWN_WORD),
            [WALK_PLACE] = expr_load(arena, in_node(arena, &all.place), sizeof(uint16_t)),
        }};
    known->walk = arena_copy(arena, &walk, 1, sizeof walk);
    return true;
}

const struct known_shape shape_terminated = {KNOWN_SEQUENCE, describe_terminated, NULL};
const struct known_shape shape_shared = {KNOWN_POINTER, describe_shared, NULL};
const struct known_shape shape_shared_slice = {KNOWN_SEQUENCE, describe_shared, NULL};
const struct known_shape shape_btree = {KNOWN_WALKED, describe_btree, NULL};
