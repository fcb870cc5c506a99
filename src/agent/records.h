// Finds the return record for a stack slot (abi/records.h). Generated code does the same for the
// common case, and the thunk and its unwind rules for a slot that is known to have one.
#pragma once

#include "agent/runtime.h"

static inline const struct slot_page *records_first_entry(const struct agent *agent, uint64_t slot)
{
    uint32_t index = (uint32_t)(slot >> STACK_PAGE_BITS) * RECORD_HASH >> (32 - RECORD_INDEX_BITS);
    return &((const struct records *)agent->records)->pages[index];
}

// Where the records of the slot's page are, each at its slot's offset, or 0.
static inline uint64_t records_peek_page(const struct agent *agent, uint64_t slot)
{
    const struct slot_page *entry = records_first_entry(agent, slot);
    for (const struct slot_page *end = entry + RECORD_ENTRIES_TRIED; entry < end; entry++) {
        uint64_t page = load_acquire(&entry->page); // pairs with the swap in records_place()
        if (page == slot >> STACK_PAGE_BITS)
            return entry->slots;
        if (!page)
            break;
    }
    return 0;
}

// NULL if the slot has none yet.
static inline struct return_record *records_peek(const struct agent *agent, uint64_t slot)
{
    uint64_t slots = records_peek_page(agent, slot);
    return slots ? *(struct return_record **)(slots + (slot & STACK_SLOT_MASK)) : NULL;
}

static inline struct return_record **records_shortcut(const struct agent *agent, uint64_t slot)
{
    return &((struct records *)agent->records)->shortcuts[slot / sizeof slot % RECORD_SHORTCUTS];
}

// Comes before a call is opened in the record: an exit whose shortcut is empty looks no further.
static inline void records_offer_shortcut(const struct agent *agent, struct return_record *record)
{
    struct return_record **shortcut = records_shortcut(agent, record->frame);
    if (!load_relaxed(shortcut))
        store_release(shortcut, record);
}

// These return NULL if there is no memory. records_place() finds the pointer to a slot's record,
// records_take() allocates a record that belongs to no slot, and records_add() gives a slot its
// record.
struct return_record **records_place(const struct agent *agent, uint64_t slot);
struct return_record *records_take(const struct agent *agent);
struct return_record *records_add(const struct agent *agent, uint64_t slot);

// Room for `count` of a record's callers, a multiple of RECORDS_LEAST_CALLERS; or NULL.
enum { RECORDS_LEAST_CALLERS = 8 };
uint64_t *records_take_callers(const struct agent *agent, uint64_t count);

// Maps enough for a process that is about to give up the right to map more.
void records_stock_up(struct records *records);
