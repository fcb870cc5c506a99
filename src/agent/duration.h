// The duration of a call, for ACTION_TIME.
#pragma once

#include "agent/runtime.h"

// How long the call has been open, or DURATION_UNKNOWN if its entry was not timed.
static inline uint64_t duration_so_far(const struct agent *agent,
                                       const struct return_record *record, uint64_t now_ticks)
{
    if (record->entry_ticks <= RECORD_TIMED)
        return record->entry_ticks ? record->duration_ns : DURATION_UNKNOWN;
    // The clock may lag on another processor, or have been given up for the heartbeat.
    uint64_t ticks = now_ticks > record->entry_ticks ? now_ticks - record->entry_ticks : 0;
    return (uint64_t)((unsigned __int128)ticks * agent->settings.ns_per_tick >> TICK_FRACTION_BITS);
}
