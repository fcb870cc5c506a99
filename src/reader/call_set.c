#include "reader/call_set.h"

#include "base/memory.h"

#include <stdlib.h>

enum { BLOCK_BITS = 4096 };

void call_set_add(struct call_set *set, uint64_t number)
{
    uint8_t *block = map_get(&set->blocks, number / BLOCK_BITS);
    if (!block) {
        block = xcalloc(BLOCK_BITS / 8, 1);
        map_put(&set->blocks, number / BLOCK_BITS, block);
    }
    block[number % BLOCK_BITS / 8] |= (uint8_t)(1 << number % 8);
}

bool call_set_has(const struct call_set *set, uint64_t number)
{
    const uint8_t *block = map_get(&set->blocks, number / BLOCK_BITS);
    return block && block[number % BLOCK_BITS / 8] >> number % 8 & 1;
}

void call_set_fini(struct call_set *set)
{
    map_each (entry, &set->blocks)
        free(entry->value);
    map_fini(&set->blocks);
}
