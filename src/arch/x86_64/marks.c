#include "arch/x86_64/marks.h"

#include "base/memory.h"

#include <stdlib.h>

void marks_fini(struct marks *marks)
{
    free(take(marks->bits));
}

// The bits of byte `index` that stand for the offsets from `start` to before `end`.
static unsigned bits_between(uint64_t index, uint64_t start, uint64_t end)
{
    unsigned bits = index == start / 8 ? 0xffU << start % 8 : 0xffU;
    return index == end / 8 ? bits & ~(0xffU << end % 8) : bits;
}

bool marks_has_any(const struct marks *marks, uint64_t start, uint64_t end)
{
    start = start > marks->low ? start - marks->low : 0;
    end = end > marks->low ? end - marks->low : 0;
    end = end < marks->size ? end : marks->size;
    for (uint64_t i = start / 8; start < end && i <= (end - 1) / 8; i++)
        if (marks->bits[i] & bits_between(i, start, end))
            return true;
    return false;
}

bool marks_include(const struct marks *whole, const struct marks *part, uint64_t start,
                   uint64_t end)
{
    start -= whole->low;
    end -= whole->low;
    for (uint64_t i = start / 8; i <= end / 8; i++)
        if (part->bits[i] & ~whole->bits[i] & (int)bits_between(i, start, end))
            return false;
    return true;
}

void marks_add(struct marks *to, const struct marks *from, uint64_t start, uint64_t end)
{
    start -= to->low;
    end -= to->low;
    for (uint64_t i = start / 8; i <= end / 8; i++)
        to->bits[i] |= (uint8_t)(from->bits[i] & bits_between(i, start, end));
}

void marks_clear(struct marks *marks, uint64_t start, uint64_t end)
{
    start -= marks->low;
    end -= marks->low;
    for (uint64_t i = start / 8; i <= end / 8; i++)
        marks->bits[i] &= (uint8_t)~bits_between(i, start, end);
}
