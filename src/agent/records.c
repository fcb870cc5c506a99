#include "agent/records.h"

enum {
    ENTRIES_TRIED = 256,
    USUAL_SUPPLY_BYTES = 256 << 10,
    LARGE_SUPPLY_COUNT = (1 << 17) - 1,
    LARGE_SUPPLY_PAGES = 4096
};
#define UNFINISHED (1ULL << 63)
#define ONE_ITEM (1ULL << SUPPLY_COUNT_SHIFT)

static bool resupply(struct records *records, uint64_t *supply, uint64_t count, uint64_t item_bytes)
{
    uint64_t number = supply == &records->record_supply ? add_atomic(&records->chunks.count, 1) : 0;
    uint64_t chunk = number <= RECORDS_MAX_CHUNKS ? guest_map_data(count * item_bytes) : 0;
    if (!chunk)
        return false;
    if (number)
        records->chunks.supplies[number - 1] = chunk + count * ONE_ITEM;
    store_relaxed(supply, chunk + count * ONE_ITEM);
    return true;
}

void records_stock_up(struct records *records)
{
    resupply(records, &records->record_supply, LARGE_SUPPLY_COUNT, sizeof(struct record));
    resupply(records, &records->page_supply, LARGE_SUPPLY_PAGES, 1 << STACK_PAGE_BITS);
}

static SELDOM uint64_t take_item(const struct agent *agent, uint64_t *supply, uint64_t item_bytes)
{
    for (;;) {
        uint64_t left = load_relaxed(supply);
        if (left < ONE_ITEM) {
            if (!guest_may(agent, CALL_MAP_DATA) ||
                !resupply((struct records *)agent->records, supply, USUAL_SUPPLY_BYTES / item_bytes,
                          item_bytes))
                return 0;
        } else if (swap_atomic(supply, left, left + item_bytes - ONE_ITEM)) {
            return left % ONE_ITEM;
        }
    }
}

static uint64_t *find_slot(const struct agent *agent, struct records *records, uint64_t slot)
{
    uint64_t page = slot >> STACK_PAGE_BITS;
    uint32_t first = records_first_index(page);
    uint64_t fresh = 0;
    for (uint32_t step = 0; step < ENTRIES_TRIED; step++) {
        struct slot_page *entry = &records->pages[(first + step) % (1 << RECORD_INDEX_BITS)];
        if (!load_relaxed(&entry->page)) {
            if (!fresh && !(fresh = take_item(agent, &records->page_supply, 1 << STACK_PAGE_BITS)))
                return NULL;
            // Whoever meets an unfinished entry makes another for the page, which does no harm.
            if (swap_atomic(&entry->page, 0, page | UNFINISHED)) {
                entry->slots = fresh;
                store_release(&entry->page, page); // pairs with the acquire below
            }
        }
        if (load_acquire(&entry->page) == page)
            return (uint64_t *)(entry->slots + (slot & STACK_SLOT_MASK));
    }
    return NULL;
}

static bool is_busy(uint64_t record)
{
    return load_acquire(&((struct record *)record)->on_return);
}

// Swaps `busy` for the next record that was set aside: one whose call has returned, unless
// `evicts`.
static uint64_t swap_aside(struct records *records, uint64_t busy, uint32_t count, bool evicts)
{
    uint64_t *place = &records->set_aside[add_atomic(&records->next_aside, 1) % count];
    uint64_t other = load_relaxed(place);
    return other && (evicts || !is_busy(other)) && swap_atomic(place, other, busy) ? other : 0;
}

static SELDOM uint64_t replace_busy(const struct agent *agent, struct records *records,
                                    uint64_t busy)
{
    enum { TRIES_BEFORE_GROWING = 2 };
    uint32_t count =
        (uint32_t)guest_min(load_relaxed(&records->set_aside_count), RECORDS_SET_ASIDE);
    uint64_t other = 0;
    if (count < RECORDS_SET_ASIDE) {
        for (int tries = 0; count && !other && tries < TRIES_BEFORE_GROWING; tries++)
            other = swap_aside(records, busy, count, false);
        if (other)
            return other;
        other = take_item(agent, &records->record_supply, sizeof(struct record));
        uint32_t number = other ? add_atomic(&records->set_aside_count, 1) : 0;
        if (number && number <= RECORDS_SET_ASIDE)
            store_relaxed(&records->set_aside[number - 1], busy);
        if (other || !count)
            return other;
    }
    // One search in vain pays for many evictions, or a program that throws would do nothing else.
    if (add_atomic(&records->evictions_left, -1) < 0) {
        for (uint32_t tries = 0; !other && tries < count; tries++)
            other = swap_aside(records, busy, count, false);
        store_relaxed(&records->evictions_left, other ? 0 : count / 2);
    }
    return other ? other : swap_aside(records, busy, count, true);
}

struct record *records_find_slowly(struct agent *agent, uint64_t slot)
{
    struct records *records = (struct records *)agent->records;
    uint64_t *place = find_slot(agent, records, slot);
    if (!place)
        return NULL;
    uint64_t record = *place;
    if (record && !is_busy(record))
        return (struct record *)record;
    *(volatile uint64_t *)place = 0; // a signal handler may never come back here
    *place = record ? replace_busy(agent, records, record)
                    : take_item(agent, &records->record_supply, sizeof(struct record));
    return (struct record *)*place;
}
