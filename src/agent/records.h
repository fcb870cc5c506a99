// Finds the record for a stack slot (abi/agent.h). Generated code does the same for the common
// case.
#pragma once

#include "agent/guest.h"

static inline uint32_t records_first_index(uint64_t page)
{
    return (uint32_t)page * RECORD_HASH >> (32 - RECORD_INDEX_BITS);
}

struct record *records_find_slowly(struct agent *agent, uint64_t slot);

// Returns NULL if there is no memory for it.
static inline struct record *records_find(struct agent *agent, uint64_t slot)
{
    uint64_t page = slot >> STACK_PAGE_BITS;
    const struct slot_page *entry =
        &((struct records *)agent->records)->pages[records_first_index(page)];
    struct record *record = load_acquire(&entry->page) == page
                                ? *(struct record **)(entry->slots + (slot & STACK_SLOT_MASK))
                                : NULL;
    return __builtin_expect(record && !load_acquire(&record->on_return), 1)
               ? record
               : records_find_slowly(agent, slot);
}

// Maps enough for a process that is about to give up the right to map more.
void records_stock_up(struct records *records);
