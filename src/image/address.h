// Arrays that are kept in the order of their items' addresses.
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct addresses {
    VEC_OF(uint64_t);
};

// Sorts, and drops repeats.
void addresses_sort(struct addresses *addresses);

// How many items of a sorted array have an `address` member of at most `wanted`.
#define ADDRESS_RANK(items, count, wanted)                                                         \
    address_rank(items, count, sizeof *(items), offsetof(__typeof__(*(items)), address), wanted)

// Sorts a vector by the `address` member of its items. Equal ones keep their order.
#define ADDRESS_SORT(vector)                                                                       \
    address_sort((vector)->items, (vector)->count, vec_item_size(vector),                          \
                 offsetof(__typeof__(*(vector)->items), address))

// Narrows the search of a large sorted array, which must not change, to a few items.
struct address_index {
    uint64_t low;
    unsigned shift; // the span of the addresses is cut into parts of this many bits
    size_t part_count;
    size_t *ranks; // for each part, and the end: how many items lie before it
};

#define ADDRESS_INDEX_INIT(index, vector)                                                          \
    address_index_init(index, (vector)->items, (vector)->count, vec_item_size(vector),             \
                       offsetof(__typeof__(*(vector)->items), address))

// The same as ADDRESS_RANK().
#define ADDRESS_INDEX_RANK(index, vector, wanted)                                                  \
    address_index_rank(index, (vector)->items, vec_item_size(vector),                              \
                       offsetof(__typeof__(*(vector)->items), address), wanted)

void address_index_init(struct address_index *index, const void *items, size_t count, size_t size,
                        size_t offset);
void address_index_fini(struct address_index *index);
size_t address_index_rank(const struct address_index *index, const void *items, size_t size,
                          size_t offset, uint64_t wanted);

size_t address_rank(const void *items, size_t count, size_t size, size_t offset, uint64_t wanted);
void address_sort(void *items, size_t count, size_t size, size_t offset);
