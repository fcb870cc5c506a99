#include "shim/runtime/free_record.h"

enum { RECORDS_SET_ASIDE = 1 << 17 };

static struct {
    uint64_t records[RECORDS_SET_ASIDE];
    uint32_t count, next;
    int64_t evictions_left;
} aside;

static bool is_busy(uint64_t record)
{
    return load_acquire(&((struct return_record *)record)->on_return);
}

// Swaps `busy` for the next record that was set aside: one whose call has returned, unless
// `evicts`.
static uint64_t swap_aside(uint64_t busy, uint32_t count, bool evicts)
{
    uint64_t *place = &aside.records[add_atomic(&aside.next, 1) % count];
    uint64_t other = load_relaxed(place);
    return other && (evicts || !is_busy(other)) && swap_atomic(place, other, busy) ? other : 0;
}

static SELDOM uint64_t replace_busy(const struct agent *agent, uint64_t busy)
{
    enum { TRIES_BEFORE_GROWING = 2 };
    uint32_t count = (uint32_t)runtime_min(load_relaxed(&aside.count), RECORDS_SET_ASIDE);
    uint64_t other = 0;
    if (count < RECORDS_SET_ASIDE) {
        for (int tries = 0; count && !other && tries < TRIES_BEFORE_GROWING; tries++)
            other = swap_aside(busy, count, false);
        if (other)
            return other;
        other = (uint64_t)records_take(agent);
        uint32_t number = other ? add_atomic(&aside.count, 1) : 0;
        if (number && number <= RECORDS_SET_ASIDE)
            store_relaxed(&aside.records[number - 1], busy);
        if (other || !count)
            return other;
    }
    // One search in vain pays for many evictions, or a program that throws would do nothing else.
    if (add_atomic(&aside.evictions_left, -1) < 0) {
        for (uint32_t tries = 0; !other && tries < count; tries++)
            other = swap_aside(busy, count, false);
        store_relaxed(&aside.evictions_left, other ? 0 : count / 2);
    }
    return other ? other : swap_aside(busy, count, true);
}

struct return_record *free_record_find_slowly(const struct agent *agent, uint64_t slot)
{
    struct return_record **place = records_place(agent, slot);
    if (!place)
        return NULL;
    struct return_record *record = *place;
    if (record && !is_busy((uint64_t)record))
        return record;
    *(struct return_record *volatile *)place = NULL; // a signal handler may never come back here
    return *place = record ? (struct return_record *)replace_busy(agent, (uint64_t)record)
                           : records_take(agent);
}
