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

size_t address_rank(const void *items, size_t count, size_t size, size_t offset, uint64_t wanted);
void address_sort(void *items, size_t count, size_t size, size_t offset);
