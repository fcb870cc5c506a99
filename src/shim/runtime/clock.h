// CLOCK_MONOTONIC from the processor's counter, with no tracer to convert it afterwards.
//
// A thread reads the real clock now and then, and extends the line through its last two readings
// for twice the time between them, up to about a millisecond. So the error stays within a few times
// that of a reading, and there is no calibration to wait for.
#pragma once

#include "shim/runtime/process.h"

enum { CLOCK_SCALE_BITS = 32 };

// A thread's line from ticks to nanoseconds. A zeroed one is due for a reading.
struct clock {
    uint64_t ticks, ns;
    uint64_t scale;        // nanoseconds per 2^CLOCK_SCALE_BITS ticks
    uint64_t length_ticks; // for which the line holds
};

void clock_start(void);
// Comes before the first use of a struct clock.
void clock_check_counter(void);
bool clock_has_counter(void);

uint64_t clock_monotonic_ns(void);
uint64_t clock_real_ns(void);

// Says whether the line still holds.
static inline bool clock_estimate(const struct clock *clock, uint64_t *ns)
{
    uint64_t passed = cpu_ticks() - clock->ticks;
    *ns = clock->ns + (passed * clock->scale >> CLOCK_SCALE_BITS);
    return passed < clock->length_ticks;
}

uint64_t clock_now_ns(struct clock *clock);
