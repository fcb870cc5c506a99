// Has a call return through the thunk (arch/resident.h), where no probe would see its exit.
#pragma once

#include "agent/records.h"

// Whether `address` is in code that is known to be ordinary (arch/evidence.h).
bool thunk_trusts(const struct agent *agent, uint64_t address);

// At an entry, before it is timed: takes the page faults that thunk_divert() would take inside the
// call.
void thunk_prepare(const struct agent *agent, const struct hit *hit, struct return_record *record);

// Diverts the return of the call that is open in `record`, at its entry or at a jump. Says whether
// that was safe, and could be done.
bool thunk_divert(const struct agent *agent, const struct program *program, const struct hit *hit,
                  struct return_record *record);

static inline bool thunk_is_landing(const struct agent *agent, uint64_t address)
{
    return address - agent->settings.resident.start < agent->settings.thunk_landings;
}

// The return address for which the word at `slot` stands: itself, unless it is the thunk's.
static inline uint64_t thunk_find_caller(const struct agent *agent, uint64_t slot, uint64_t word)
{
    const struct return_record *record =
        thunk_is_landing(agent, word) ? records_peek(agent, slot) : NULL;
    uint64_t landing = word - agent->settings.resident.start;
    return record && record->callers && landing - 1 < record->callers[0] ? record->callers[landing]
                                                                         : word;
}

// At an entry: gives the call its own return address back. Returns its record if it had another.
struct return_record *thunk_undo(const struct agent *agent, const struct hit *hit);

// Stops using the thunk, in a process that is about to lose its vDSO. The returns of calls that are
// already diverted are not recorded.
void thunk_withdraw(struct agent *agent);
