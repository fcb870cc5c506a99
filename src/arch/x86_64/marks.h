// A set of addresses within the code of an image, one bit for each.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct marks {
    uint8_t *bits;
    uint64_t low, size;
};

void marks_fini(struct marks *marks);
bool marks_has_any(const struct marks *marks, uint64_t start, uint64_t end);
// Whether `whole` has each mark of `part` from `start` to before `end`. Both span the same code.
bool marks_include(const struct marks *whole, const struct marks *part, uint64_t start,
                   uint64_t end);
// From `start` to before `end`, adds the marks of `from`.
void marks_add(struct marks *to, const struct marks *from, uint64_t start, uint64_t end);
void marks_clear(struct marks *marks, uint64_t start, uint64_t end);

static inline bool marks_has(const struct marks *marks, uint64_t address)
{
    uint64_t index = address - marks->low;
    return index < marks->size && marks->bits[index / 8] >> index % 8 & 1;
}

// An address outside the code is ignored.
static inline void marks_put(struct marks *marks, uint64_t address, bool is_marked)
{
    uint64_t index = address - marks->low;
    if (index < marks->size)
        marks->bits[index / 8] = (uint8_t)((marks->bits[index / 8] & ~(1U << index % 8)) |
                                           (unsigned)is_marked << index % 8);
}
