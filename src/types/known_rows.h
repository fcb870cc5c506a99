// The tables of known types (types/known.h), one for each library.
//
// A row names a type, picks one of the *shapes* below, and says where the words are that this shape
// reads. A shape is a way of keeping elements, which many types share. Where a library has
// changed a type, the rows of that name are tried in turn.
#pragma once

#include "types/known.h"

enum { KNOWN_WORD = 8, KNOWN_ALL_ARGUMENTS = 64 };

// Where an object keeps a pointer or a number.
struct known_word {
    uint8_t at; // in the usual layout, which is that of the row's `size`
    // In any other: the member, with dots between steps. Each step is looked for at any depth,
    // nearest first, and may list several names with `|` between them.
    const char *path;
    uint8_t within; // that member
};

#define AT(usual, member)                                                                          \
    {                                                                                              \
        .at = (usual), .path = (member)                                                            \
    }

enum known_word_use { WORD_ADDRESS, WORD_LENGTH, WORD_START, WORD_END, WORD_USE_COUNT };

// An instance of a row, as a shape gets it.
struct known_instance {
    struct arena *arena;
    const struct known_row *row;
    const struct type *type;
    const struct type_body *body;
    uint64_t offsets[WORD_USE_COUNT];
    bool has[WORD_USE_COUNT];
};

struct known_shape {
    enum known_kind kind;
    // Completes `known`, which has its element, and its address and length as the words give them.
    bool (*describe)(const struct known_instance *instance, struct known *known);
    // Completes the body of a mere declaration, where the arguments decide the size.
    bool (*declare)(struct arena *arena, const struct known_row *row, struct type_body *body);
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): rows list the first members in order
struct known_row {
    const char *name; // after the table's scope; it ends in `<` or `[` if arguments follow
    const struct known_shape *shape;
    uint8_t size; // of the usual layout; 0 if there is none, or the arguments decide
    struct known_word address, length, start, end;
    enum passing passing;
    // The layout is the usual one if the arguments from this one on are the library's own
    // allocators, comparators and the like, which hold nothing. 0 if there are none.
    uint8_t policies;
    uint8_t arguments; // how many say what it holds, if that is more than 2
    bool is_text, is_map;
    bool is_common;        // so much so that no definition is looked for
    const char *element;   // a built-in type, in place of the first argument
    const char *entry_of;  // of a map: the member whose first argument has the key and the value
    struct walk_node node; // its `element` is the end of the links; graft adds the padding
    uint16_t chunk_bytes, chunk_least; // a chunk has as many elements as fit, or else this many
};

struct known_table {
    const char *scopes[2]; // what comes before a row's name
    const struct known_row *rows;
    size_t count;
};

extern const struct known_table known_libstdcxx, known_libcxx, known_rust;

// known_flat.c: elements in a row at `address`, and how many they are.
extern const struct known_shape shape_counted;       // `length`
extern const struct known_shape shape_bounded;       // `length` points past the last
extern const struct known_shape shape_prefixed;      // the word three before the elements
extern const struct known_shape shape_short_or_long; // as counted if its lowest bit is set
extern const struct known_shape shape_span;          // the second argument, or else `length`
extern const struct known_shape shape_array;         // the second argument; they lie in the object

// known_parts.c: what holds a fixed number of things.
extern const struct known_shape shape_optional; // the element, and then a flag
extern const struct known_shape shape_pointer;  // `address`
// The same, while the count in the block that `length` points to says that it has owners.
extern const struct known_shape shape_weak_from_one, shape_weak_from_zero;
extern const struct known_shape shape_atomic, shape_duration, shape_time_point;
extern const struct known_shape shape_adaptor; // the second argument, and then any policy
extern const struct known_shape shape_pair, shape_tuple, shape_reversed_tuple;

// std_function.c: its row only gives a declaration its size, as it is shown as a variant.
extern const struct known_shape shape_function;

// known_walks.c. Where a row has no `length`, its elements are not counted.
extern const struct known_shape shape_list; // from the node in `address` to a null link
// The same, but around to the node that the object holds at `address`.
extern const struct known_shape shape_circular_list;
// The root in `address` has the node that the object holds at `end` as its parent. `start` has the
// first node.
extern const struct known_shape shape_tree;
// Chunks between two iterators of four words, which lie at `address` and `end`.
extern const struct known_shape shape_chunk_iterators;
// `length` elements from number `start` on, in the chunks that are listed from `address` to `end`.
extern const struct known_shape shape_chunk_list;
// A ring of `end` slots at `address`, used from slot `start` on: for `length` slots, or up to it.
extern const struct known_shape shape_ring, shape_ring_to_head;
// A hash table of `length` elements in `end` + 1 slots. Their control bytes begin at `address`, and
// are below 128 where a slot is used; the slots run downwards from there.
extern const struct known_shape shape_control_table;
// Bits from `address` on: `length` of them, or up to bit `length` of the word that `end` points to.
extern const struct known_shape shape_bit_vector;
extern const struct known_shape shape_bit_array; // as many as the first argument, in the object

// known_rust_shapes.c
extern const struct known_shape shape_terminated; // as counted, with a NUL that `length` includes
// What follows the two counts at `address`: one thing, or `length` of them.
extern const struct known_shape shape_shared, shape_shared_slice;
extern const struct known_shape shape_btree; // it finds its words itself

// For the shapes.

// NULL if the row has no such word.
const struct expr *known_word(const struct known_instance *instance, enum known_word_use use);
// Whether a type's name starts with `name` of the standard library, whichever library that is.
bool known_is_standard(const char *text, const char *name);
// Gives a declaration these types as unnamed members, one after another. They only serve the
// calling convention. False if one is incomplete.
bool known_hold(struct arena *arena, const struct type *const *types, size_t count,
                struct type_body *body);
// False if a part that is only declared may need more alignment than the type seems to.
bool known_is_surely_aligned(const struct type *type);
// A struct of these types, laid out as C would; NULL if one is incomplete. `names` may be NULL.
const struct type *known_struct(struct arena *arena, const struct type *const *types,
                                const char *const *names, size_t count);

static inline uint64_t known_align(uint64_t offset, uint64_t alignment)
{
    return alignment ? (offset + alignment - 1) / alignment * alignment : offset;
}
