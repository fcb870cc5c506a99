#include "agent/records.h"

enum {
    CALLERS_BYTES = RECORDS_LEAST_CALLERS * sizeof(uint64_t),
    USUAL_SUPPLY_BYTES = 384 << 10,
    LARGE_SUPPLY_COUNT = (1 << 17) - 1,
    LARGE_SUPPLY_PAGES = 4096
};
#define ONE_ITEM (1ULL << SUPPLY_COUNT_SHIFT)

static bool resupply(struct records *records, uint64_t *supply, uint64_t count, uint64_t item_bytes)
{
    uint64_t number = supply == &records->record_supply ? add_atomic(&records->chunks.count, 1) : 0;
    uint64_t chunk = number <= RECORDS_MAX_CHUNKS ? runtime_map_data(count * item_bytes) : 0;
    if (!chunk)
        return false;
    if (number)
        records->chunks.supplies[number - 1] = chunk + count * ONE_ITEM;
    store_relaxed(supply, chunk + count * ONE_ITEM);
    return true;
}

void records_stock_up(struct records *records)
{
    resupply(records, &records->record_supply, LARGE_SUPPLY_COUNT, sizeof(struct return_record));
    resupply(records, &records->page_supply, LARGE_SUPPLY_PAGES, 1 << STACK_PAGE_BITS);
    resupply(records, &records->caller_supply, LARGE_SUPPLY_COUNT, CALLERS_BYTES);
}

static SELDOM uint64_t take_items(const struct agent *agent, uint64_t *supply, uint64_t count,
                                  uint64_t item_bytes)
{
    for (;;) {
        uint64_t left = load_relaxed(supply);
        if (left < count * ONE_ITEM) {
            if (!runtime_may(agent, CALL_MAP_DATA) ||
                !resupply((struct records *)agent->records, supply, USUAL_SUPPLY_BYTES / item_bytes,
                          item_bytes))
                return 0;
        } else if (swap_atomic(supply, left, left + count * (item_bytes - ONE_ITEM))) {
            return left % ONE_ITEM;
        }
    }
}

struct return_record **records_place(const struct agent *agent, uint64_t slot)
{
    struct records *records = (struct records *)agent->records;
    uint64_t page = slot >> STACK_PAGE_BITS;
    struct slot_page *entry = (struct slot_page *)records_first_entry(agent, slot);
    for (const struct slot_page *end = entry + RECORD_ENTRIES_TRIED; entry < end; entry++) {
        // The slots come first, and serve whichever page then gets the entry.
        if (!load_relaxed(&entry->slots))
            swap_atomic(&entry->slots, 0,
                        take_items(agent, &records->page_supply, 1, 1 << STACK_PAGE_BITS));
        if (!load_relaxed(&entry->slots))
            return NULL;
        if (!load_relaxed(&entry->page))
            swap_atomic(&entry->page, 0, page);
        if (load_acquire(&entry->page) == page)
            return (struct return_record **)(entry->slots + (slot & STACK_SLOT_MASK));
    }
    return NULL;
}

struct return_record *records_take(const struct agent *agent)
{
    uint64_t *supply = &((struct records *)agent->records)->record_supply;
    return (struct return_record *)take_items(agent, supply, 1, sizeof(struct return_record));
}

struct return_record *records_add(const struct agent *agent, uint64_t slot)
{
    struct return_record **place = records_place(agent, slot);
    struct return_record *record = place ? records_take(agent) : NULL;
    if (record) {
        record->frame = slot;
        store_release(place, record);
    }
    return record;
}

uint64_t *records_take_callers(const struct agent *agent, uint64_t count)
{
    uint64_t *supply = &((struct records *)agent->records)->caller_supply;
    return (uint64_t *)take_items(agent, supply, count / RECORDS_LEAST_CALLERS, CALLERS_BYTES);
}
