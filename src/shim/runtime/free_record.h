// Finds a return record for a call through a shim, which keeps the return address and a register in
// it.
//
// A call may find its slot's record still busy. Mostly that call was left by an exception or a
// longjmp, but it may belong to a coroutine whose stack was copied away, and that will return. So
// the slot gets another record, and the busy one is reused only when 131,072 such are waiting.
#pragma once

#include "agent/records.h"

struct return_record *free_record_find_slowly(const struct agent *agent, uint64_t slot);

// Returns NULL if there is no memory for it.
static inline struct return_record *free_record_find(const struct agent *agent, uint64_t slot)
{
    struct return_record *record = records_peek(agent, slot);
    return __builtin_expect(record && !load_acquire(&record->on_return), 1)
               ? record
               : free_record_find_slowly(agent, slot);
}
