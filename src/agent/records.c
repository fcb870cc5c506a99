#include "agent/records.h"

enum { ENTRIES_TRIED = 256, COUNT_MASK = 4095 };
#define UNFINISHED (1ULL << 63)

bool records_reserve(struct records *records, uint64_t blocks)
{
    uint64_t spare = load_relaxed(&records->spare);
    if ((spare & COUNT_MASK) > blocks / 2)
        return true;
    uint64_t chunk = guest_map_data(blocks * RECORD_BLOCK_BYTES);
    if (chunk)
        store_relaxed(&records->spare, chunk + blocks);
    return chunk;
}

static SELDOM uint64_t take_block(const struct agent *agent, struct records *records)
{
    for (;;) {
        uint64_t spare = load_relaxed(&records->spare);
        if (spare & COUNT_MASK) {
            if (swap_atomic(&records->spare, spare, spare + RECORD_BLOCK_BYTES - 1))
                return spare & ~(uint64_t)COUNT_MASK;
        } else if (!guest_may(agent, CALL_MAP_DATA) ||
                   !records_reserve(records, RECORDS_FEW_BLOCKS)) {
            return 0;
        }
    }
}

struct record *records_find(struct agent *agent, uint64_t slot)
{
    struct records *records = (struct records *)agent->records;
    uint64_t page = slot >> STACK_PAGE_BITS;
    uint32_t first = (uint32_t)page * RECORD_HASH >> (32 - RECORD_INDEX_BITS);
    uint64_t fresh = 0;
    for (uint32_t step = 0; step < ENTRIES_TRIED; step++) {
        struct record_block *block = &records->blocks[(first + step) % (1 << RECORD_INDEX_BITS)];
        if (!load_relaxed(&block->page)) {
            if (!fresh && !(fresh = take_block(agent, records)))
                return NULL;
            // Whoever meets an unfinished entry makes another for the page, which does no harm.
            if (swap_atomic(&block->page, 0, page | UNFINISHED)) {
                block->records = fresh;
                store_release(&block->page, page); // pairs with the acquire below
            }
        }
        if (load_acquire(&block->page) == page)
            return (struct record *)block->records + (slot & STACK_SLOT_MASK) / 8;
    }
    return NULL;
}
