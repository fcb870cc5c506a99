// The shapes whose elements the agent finds by a walk (types/known_rows.h, event/walk.h).
#include "types/known_rows.h"

#include <string.h>

enum { CONTROL_EMPTY = 128, BITS = 8, MOST_BITS = 1 << 30, MOST_MEMBERS_TRIED = 64 };

#define OP(op, a, b) expr_binary(instance->arena, EXPR_##op, a, b)
#define NUMBER(number) expr_constant(instance->arena, number)
#define WORD(use) known_word(instance, WORD_##use)
#define INDEX expr_new(instance->arena, (struct expr){.op = EXPR_WALKED, .value = WALKED_INDEX})

static const struct expr *at_most(const struct known_instance *instance, const struct expr *a,
                                  const struct expr *b)
{
    return expr_unary(instance->arena, EXPR_NOT, OP(LESS, b, a));
}

// The address of a part of the object.
static const struct expr *inside(const struct known_instance *instance, uint64_t offset)
{
    return expr_offset(instance->arena, expr_unary(instance->arena, EXPR_SELF_ADDRESS, NULL),
                       (int64_t)offset);
}

static const struct expr *word_after(const struct known_instance *instance, enum known_word_use use,
                                     uint64_t bytes)
{
    return expr_self(instance->arena, instance->offsets[use] + bytes, KNOWN_WORD);
}

static bool fits(const struct known_instance *instance, enum known_word_use use, uint64_t words)
{
    return instance->offsets[use] + words * KNOWN_WORD <= instance->body->size;
}

// The type of a tree's nodes, which is the argument of an allocator among its members.
static const struct type *find_node(const struct type *type, unsigned *tries)
{
    const struct type_body *body = type_body(type);
    const struct type *node = body->argument_count ? body->arguments[0].type : NULL;
    if (node && type_strip(node)->name && known_is_standard(type_strip(node)->name, "__tree_node<"))
        return node;
    for (size_t i = 0; i < body->member_count && *tries; i++) {
        --*tries;
        if ((node = find_node(body->members[i].type, tries)))
            return node;
    }
    return NULL;
}

// DWARF does not say that a struct is packed, but where the links of a node end unaligned, the
// node's own type shows it.
static bool place_element(const struct known_instance *instance, const struct type *element,
                          uint32_t *offset)
{
    const struct type *node = *offset % KNOWN_WORD && type_is_record(element)
                                  ? find_node(instance->type, &(unsigned){MOST_MEMBERS_TRIED})
                                  : NULL;
    struct type_member stated;
    if (node && type_find_member(node, "__value_", &stated)) {
        *offset = (uint32_t)stated.offset;
        return true;
    }
    *offset = (uint32_t)known_align(*offset, type_alignment(element));
    return *offset % KNOWN_WORD == 0 || known_is_surely_aligned(element);
}

static bool keep(const struct known_instance *instance, struct known *known, struct walk walk)
{
    if (walk.shape != WALK_INDEXED) {
        walk.node = instance->row->node;
        if (!place_element(instance, known->element, &walk.node.element))
            return false;
    }
    walk.exprs[WALK_LENGTH] = known->length;
    known->walk = arena_copy(instance->arena, &walk, 1, sizeof walk);
    known->address = NULL;
    return type_is_complete(known->element);
}

static bool describe_list(const struct known_instance *instance, struct known *known)
{
    return keep(instance, known, (struct walk){WALK_LIST, .exprs[WALK_START] = WORD(ADDRESS)});
}

static bool describe_circular_list(const struct known_instance *instance, struct known *known)
{
    const struct walk_node *node = &instance->row->node;
    struct walk walk = {WALK_LIST,
                        .exprs = {[WALK_START] = word_after(instance, WORD_ADDRESS, node->next),
                                  [WALK_END] = inside(instance, instance->offsets[WORD_ADDRESS]),
                                  [WALK_EDGE] = word_after(instance, WORD_ADDRESS, node->back)}};
    return fits(instance, WORD_ADDRESS, 2) && keep(instance, known, walk);
}

static bool describe_tree(const struct known_instance *instance, struct known *known)
{
    size_t length;
    const char *order = known_argument_text(instance->type->name, instance->row->policies, &length);
    if (order)
        known->key_order = known_is_standard(order, "less<") - known_is_standard(order, "greater<");
    struct walk walk = {WALK_TREE,
                        .exprs = {[WALK_START] = WORD(ADDRESS),
                                  [WALK_END] = inside(instance, instance->offsets[WORD_END]),
                                  [WALK_EDGE] = WORD(START)}};
    return keep(instance, known, walk);
}

static uint64_t chunk_length(const struct known_row *row, uint64_t element_size)
{
    uint64_t length = element_size ? row->chunk_bytes / element_size : 0;
    return length > row->chunk_least ? length : row->chunk_least;
}

// Slot number `skipped` + WALKED_INDEX of the chunks whose addresses are listed at `chunks`.
static const struct expr *chunk_slot(const struct known_instance *instance,
                                     const struct expr *chunks, const struct expr *skipped,
                                     uint64_t size)
{
    const struct expr *slot = OP(ADD, skipped, INDEX);
    const struct expr *length = NUMBER(chunk_length(instance->row, size));
    const struct expr *listed =
        OP(ADD, chunks, OP(MULTIPLY, OP(DIVIDE, slot, length), NUMBER(KNOWN_WORD)));
    return OP(ADD, expr_load(instance->arena, listed, KNOWN_WORD),
              OP(MULTIPLY, OP(REMAINDER, slot, length), NUMBER(size)));
}

// An iterator has its element, the start and the end of that one's chunk, and where that is listed.
struct chunk_iterator {
    const struct expr *slot, *listed, *is_sound;
};

static struct chunk_iterator read_iterator(const struct known_instance *instance,
                                           enum known_word_use use, uint64_t size)
{
    const struct expr *words[4];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = word_after(instance, use, i * KNOWN_WORD);
    const struct expr *bytes = NUMBER(chunk_length(instance->row, size) * size);
    const struct expr *offset = OP(SUBTRACT, words[0], words[1]);
    const struct expr *is_in_chunk =
        OP(BOTH, OP(LESS, offset, bytes), OP(EQUAL, OP(SUBTRACT, words[2], words[1]), bytes));
    return (struct chunk_iterator){
        OP(DIVIDE, offset, NUMBER(size)), words[3],
        OP(BOTH, is_in_chunk,
           OP(EQUAL, expr_load(instance->arena, words[3], KNOWN_WORD), words[1]))};
}

static bool describe_chunk_iterators(const struct known_instance *instance, struct known *known)
{
    uint64_t size = type_size(known->element);
    struct chunk_iterator first = read_iterator(instance, WORD_ADDRESS, size),
                          last = read_iterator(instance, WORD_END, size);
    const struct expr *chunks =
        OP(DIVIDE, OP(SUBTRACT, last.listed, first.listed), NUMBER(KNOWN_WORD));
    known->length = OP(ADD, OP(MULTIPLY, chunks, NUMBER(chunk_length(instance->row, size))),
                       OP(SUBTRACT, last.slot, first.slot));
    struct walk walk = {
        WALK_INDEXED, .exprs = {[WALK_START] = chunk_slot(instance, first.listed, first.slot, size),
                                [WALK_IS_SOUND] = OP(BOTH, first.is_sound, last.is_sound)}};
    return size && fits(instance, WORD_ADDRESS, 4) && fits(instance, WORD_END, 4) &&
           keep(instance, known, walk);
}

static bool describe_chunk_list(const struct known_instance *instance, struct known *known)
{
    uint64_t size = type_size(known->element);
    const struct expr *slots =
        OP(MULTIPLY, OP(DIVIDE, OP(SUBTRACT, WORD(END), WORD(ADDRESS)), NUMBER(KNOWN_WORD)),
           NUMBER(chunk_length(instance->row, size)));
    const struct expr *is_within = OP(BOTH, at_most(instance, WORD(START), slots),
                                      at_most(instance, OP(ADD, WORD(START), WORD(LENGTH)), slots));
    struct walk walk = {
        WALK_INDEXED,
        .exprs = {[WALK_START] = chunk_slot(instance, WORD(ADDRESS), WORD(START), size),
                  [WALK_IS_SOUND] =
                      OP(BOTH, at_most(instance, WORD(ADDRESS), WORD(END)), is_within)}};
    return size && keep(instance, known, walk);
}

static bool describe_ring(const struct known_instance *instance, struct known *known)
{
    uint64_t size = type_size(known->element);
    const struct expr *is_sound = OP(BOTH, at_most(instance, WORD(LENGTH), WORD(END)),
                                     at_most(instance, WORD(START), WORD(END)));
    if (instance->row->shape == &shape_ring_to_head)
        known->length =
            OP(REMAINDER, OP(SUBTRACT, OP(ADD, WORD(LENGTH), WORD(END)), WORD(START)), WORD(END));
    const struct expr *slot = OP(REMAINDER, OP(ADD, WORD(START), INDEX), WORD(END));
    struct walk walk = {WALK_INDEXED, .exprs = {[WALK_START] = OP(ADD, WORD(ADDRESS),
                                                                  OP(MULTIPLY, slot, NUMBER(size))),
                                                [WALK_IS_SOUND] = is_sound}};
    return size && keep(instance, known, walk);
}

static bool describe_control_table(const struct known_instance *instance, struct known *known)
{
    const struct expr *slots = OP(ADD, WORD(END), NUMBER(1));
    const struct expr *control = expr_load(instance->arena, OP(ADD, WORD(ADDRESS), INDEX), 1);
    const struct expr *below =
        OP(MULTIPLY, OP(ADD, INDEX, NUMBER(1)), NUMBER(type_size(known->element)));
    const struct expr *is_power_of_two = OP(EQUAL, OP(AND, slots, WORD(END)), NUMBER(0));
    struct walk walk = {WALK_INDEXED,
                        .exprs = {[WALK_START] = OP(SUBTRACT, WORD(ADDRESS), below),
                                  [WALK_SLOTS] = slots,
                                  [WALK_IS_USED] = OP(LESS, control, NUMBER(CONTROL_EMPTY)),
                                  [WALK_IS_SOUND] = OP(BOTH, is_power_of_two,
                                                       at_most(instance, WORD(LENGTH), slots))}};
    return keep(instance, known, walk);
}

// Bit WALKED_INDEX of all, where `bits` are the `width` around it.
static struct walk bit_walk(const struct known_instance *instance, const struct expr *bits,
                            uint64_t width)
{
    const struct expr *shifted = OP(SHIFT_RIGHT, bits, OP(AND, INDEX, NUMBER(width - 1)));
    return (struct walk){WALK_INDEXED, .exprs[WALK_START] = OP(AND, shifted, NUMBER(1)),
                         .is_computed = true};
}

static struct walk bit_walk_at(const struct known_instance *instance, const struct expr *address)
{
    const struct expr *byte = OP(ADD, address, OP(DIVIDE, INDEX, NUMBER(BITS)));
    return bit_walk(instance, expr_load(instance->arena, byte, 1), BITS);
}

static bool describe_bit_vector(const struct known_instance *instance, struct known *known)
{
    if (instance->has[WORD_END])
        known->length =
            OP(ADD, OP(MULTIPLY, OP(SUBTRACT, WORD(END), WORD(ADDRESS)), NUMBER(BITS)),
               expr_self(instance->arena, instance->offsets[WORD_LENGTH], sizeof(uint32_t)));
    return keep(instance, known, bit_walk_at(instance, WORD(ADDRESS)));
}

// 0 if it is not known.
static uint64_t count_bits(const struct type_body *body)
{
    bool is_number = body->argument_count && !body->arguments[0].type;
    return is_number && body->arguments[0].number < MOST_BITS ? body->arguments[0].number : 0;
}

static uint64_t count_words(const struct type_body *body)
{
    return known_align(count_bits(body), (uint64_t)BITS * KNOWN_WORD) / BITS / KNOWN_WORD;
}

// Up to two words are passed in registers, and have no address.
static bool describe_bit_array(const struct known_instance *instance, struct known *known)
{
    const uint64_t words = count_words(instance->body), width = (uint64_t)BITS * KNOWN_WORD;
    const struct expr *word = word_after(instance, WORD_ADDRESS, 0);
    if (words == 2)
        word = expr_select(instance->arena, OP(LESS, INDEX, NUMBER(width)), word,
                           word_after(instance, WORD_ADDRESS, KNOWN_WORD));
    known->length = NUMBER(count_bits(instance->body));
    return words && words * KNOWN_WORD == instance->body->size &&
           keep(instance, known,
                words > 2 ? bit_walk_at(instance, inside(instance, 0))
                          : bit_walk(instance, word, width));
}

static bool declare_bit_array(struct arena *arena, const struct known_row *row,
                              struct type_body *body)
{
    (void)row;
    const struct type *words = type_array_of(arena, type_builtin("size_t"), count_words(body));
    return words->count && known_hold(arena, &words, 1, body);
}

const struct known_shape shape_list = {KNOWN_WALKED, describe_list, NULL};
const struct known_shape shape_circular_list = {KNOWN_WALKED, describe_circular_list, NULL};
const struct known_shape shape_tree = {KNOWN_WALKED, describe_tree, NULL};
const struct known_shape shape_chunk_iterators = {KNOWN_WALKED, describe_chunk_iterators, NULL};
const struct known_shape shape_chunk_list = {KNOWN_WALKED, describe_chunk_list, NULL};
const struct known_shape shape_ring = {KNOWN_WALKED, describe_ring, NULL};
const struct known_shape shape_ring_to_head = {KNOWN_WALKED, describe_ring, NULL};
const struct known_shape shape_control_table = {KNOWN_WALKED, describe_control_table, NULL};
const struct known_shape shape_bit_vector = {KNOWN_WALKED, describe_bit_vector, NULL};
const struct known_shape shape_bit_array = {KNOWN_WALKED, describe_bit_array, declare_bit_array};
