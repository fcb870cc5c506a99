#include "image/address.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_INSERTED = 32, MAX_HELD_BYTES = 64 };

static uint64_t address_of(const void *items, size_t index, size_t size, size_t offset)
{
    uint64_t address;
    memcpy(&address, (const char *)items + index * size + offset, sizeof address);
    return address;
}

size_t address_rank(const void *items, size_t count, size_t size, size_t offset, uint64_t wanted)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address_of(items, middle, size, offset) <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void address_index_init(struct address_index *index, const void *items, size_t count, size_t size,
                        size_t offset)
{
    *index = (struct address_index){0};
    if (!count)
        return;
    index->low = address_of(items, 0, size, offset);
    uint64_t span = address_of(items, count - 1, size, offset) - index->low;
    while (span >> index->shift > count)
        index->shift++;
    index->part_count = (span >> index->shift) + 1;
    index->ranks = xcalloc(index->part_count + 1, sizeof *index->ranks);
    for (size_t i = 0; i < count; i++)
        index->ranks[((address_of(items, i, size, offset) - index->low) >> index->shift) + 1]++;
    for (size_t part = 0; part < index->part_count; part++)
        index->ranks[part + 1] += index->ranks[part];
}

void address_index_fini(struct address_index *index)
{
    free(index->ranks);
    *index = (struct address_index){0};
}

size_t address_index_rank(const struct address_index *index, const void *items, size_t size,
                          size_t offset, uint64_t wanted)
{
    if (!index->ranks || wanted < index->low)
        return 0;
    uint64_t part = (wanted - index->low) >> index->shift;
    if (part >= index->part_count)
        return index->ranks[index->part_count];
    size_t first = index->ranks[part];
    return first + address_rank((const char *)items + first * size, index->ranks[part + 1] - first,
                                size, offset, wanted);
}

static void sort_by_insertion(char *items, size_t count, size_t size, size_t offset)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t address = address_of(items, i, size, offset);
        size_t place = i;
        while (place && address_of(items, place - 1, size, offset) > address)
            place--;
        if (place == i)
            continue;
        char held[MAX_HELD_BYTES];
        memcpy(held, items + i * size, size);
        memmove(items + (place + 1) * size, items + place * size, (i - place) * size);
        memcpy(items + place * size, held, size);
    }
}

enum { MAX_DIGIT_BITS = 12 };

// One pass of the sort. With a constant `size`, copying an item takes no call.
static inline __attribute__((always_inline)) void distribute(char *to, const char *from,
                                                             size_t count, size_t size,
                                                             size_t offset, unsigned shift,
                                                             unsigned bits)
{
    uint64_t mask = (1U << bits) - 1;
    size_t places[1 << MAX_DIGIT_BITS];
    memset(places, 0, sizeof *places << bits);
    for (size_t i = 0; i < count; i++)
        places[address_of(from, i, size, offset) >> shift & mask]++;
    for (size_t digit = 0, before = 0; digit <= mask; digit++) {
        size_t own = places[digit];
        places[digit] = before;
        before += own;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(to + places[address_of(from, i, size, offset) >> shift & mask]++ * size,
               from + i * size, size);
}

// A radix sort: these arrays are sorted at each start, and qsort() took a third of that time.
void address_sort(void *items, size_t count, size_t size, size_t offset)
{
    if (count <= MAX_INSERTED && size <= MAX_HELD_BYTES) {
        sort_by_insertion(items, count, size, offset);
        return;
    }
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = address_of(items, i - 1, size, offset);
        uint64_t address = address_of(items, i, size, offset);
        varying |= before ^ address;
        is_sorted &= before <= address;
    }
    if (is_sorted)
        return;

    // As few passes as the bits that vary allow, and a small table of digits for a few items.
    unsigned low = (unsigned)__builtin_ctzll(varying),
             high = 64 - (unsigned)__builtin_clzll(varying);
    unsigned most_bits = count < 1 << 10 ? 8 : MAX_DIGIT_BITS;
    unsigned passes = (high - low + most_bits - 1) / most_bits;
    unsigned bits = (high - low + passes - 1) / passes;
    scoped_free char *spare = xrealloc(NULL, count, size);
    char *from = items, *to = spare;
    for (unsigned shift = low; shift < high; shift += bits) {
        if (size == 8)
            distribute(to, from, count, 8, offset, shift, bits);
        else if (size == 16)
            distribute(to, from, count, 16, offset, shift, bits);
        else if (size == 24)
            distribute(to, from, count, 24, offset, shift, bits);
        else
            distribute(to, from, count, size, offset, shift, bits);
        char *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, count * size);
}

void addresses_sort(struct addresses *addresses)
{
    address_sort(addresses->items, addresses->count, sizeof(uint64_t), 0);
    size_t kept = 0;
    vec_each (address, addresses)
        if (!kept || addresses->items[kept - 1] != *address)
            addresses->items[kept++] = *address;
    addresses->count = kept;
}
