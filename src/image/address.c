#include "image/address.h"

#include <stdbool.h>
#include <string.h>

enum { MAX_INSERTED = 96, MAX_HELD_BYTES = 64 };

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

// An item has an address, so its size is nearly always whole words; a call of memcpy() costs more.
static inline void copy_item(char *to, const char *from, size_t size)
{
    size_t at = 0;
    for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        memcpy(to + at, from + at, sizeof(uint64_t));
    if (at < size)
        memcpy(to + at, from + at, size - at);
}

// A radix sort: these arrays are sorted at each start, and qsort() took a third of that time.
void address_sort(void *items, size_t count, size_t size, size_t offset)
{
    enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };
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

    scoped_free char *spare = xrealloc(NULL, count, size);
    char *from = items, *to = spare;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(address_of(from, i, size, offset) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++) {
            size_t place = places[(address_of(from, i, size, offset) >> shift) % DIGITS]++;
            copy_item(to + place * size, from + i * size, size);
        }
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
