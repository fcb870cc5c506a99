// A typed, growing array. A zeroed one is empty; a push may move the items.
//
//     scoped_vec vec(int) numbers = {0};
//     vec_push(&numbers, 7);
//     vec_each (number, &numbers)
//         sum += *number;
//
// To pass one around, name its type: `struct numbers { VEC_OF(int); };`.
#pragma once

#include "base/memory.h"

#include <stdlib.h>

#define VEC_OF(type)                                                                               \
    type *items;                                                                                   \
    size_t count, capacity

#define vec(type)                                                                                  \
    struct {                                                                                       \
        VEC_OF(type);                                                                              \
    }

// `items` comes first, so freeing the variable's first pointer frees the vector.
#define scoped_vec scoped_free

#define vec_item_size(vector) sizeof(__typeof__(*(vector)->items))

#define vec_reserve(vector, wanted)                                                                \
    do {                                                                                           \
        size_t wanted_ = (wanted);                                                                 \
        if (!(vector)->items || wanted_ > (vector)->capacity) {                                    \
            (vector)->capacity = wanted_ + (vector)->capacity + 4;                                 \
            (vector)->items =                                                                      \
                xrealloc((vector)->items, (vector)->capacity, vec_item_size(vector));              \
        }                                                                                          \
    } while (0)

#define vec_push(vector, ...)                                                                      \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                        \
        vec_reserve(vector, (vector)->count + 1);                                                  \
        (vector)->items[(vector)->count++] = pushed_;                                              \
    } while (0)

#define vec_last(vector) (&(vector)->items[(vector)->count - 1])

// Removes the item at `index` by moving the last one into its place.
#define vec_swap_remove(vector, index) ((vector)->items[index] = (vector)->items[--(vector)->count])

#define vec_each(item, vector)                                                                     \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

#define vec_sort(vector, compare)                                                                  \
    do {                                                                                           \
        if ((vector)->count > 1)                                                                   \
            qsort((vector)->items, (vector)->count, vec_item_size(vector), compare);               \
    } while (0)

#define vec_fini(vector)                                                                           \
    do {                                                                                           \
        free((vector)->items);                                                                     \
        (vector)->items = NULL;                                                                    \
        (vector)->count = (vector)->capacity = 0;                                                  \
    } while (0)

// -1, 0 or 1, for the comparison functions that sorting takes.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct strings {
    VEC_OF(const char *);
};
