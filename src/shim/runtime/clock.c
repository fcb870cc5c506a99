#include "shim/runtime/clock.h"

#include "shim/runtime/loader.h"

#include <linux/time_types.h>

enum { REAL_CLOCK = 0, MONOTONIC_CLOCK = 1, NS_PER_S = 1000000000 };
enum { LONGEST_TICKS = 1 << 22, WIDEST_READING_TICKS = 400 };

static int (*read_clock)(int which, struct __kernel_timespec *time);
static bool is_checked, has_counter;

void clock_start(void)
{
    read_clock = (int (*)(int, struct __kernel_timespec *))loader_find_in_libc(CPU_CLOCK_FUNCTION);
}

// The kernel withdraws the counter from its list of clocks if it finds it unsteady.
void clock_check_counter(void)
{
    char names[128];
    if (load_acquire(&is_checked))
        return;
    system_read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", names,
                     sizeof names);
    for (const char *at = names; *at; at++)
        has_counter |= text_after(at, CPU_COUNTER_NAME " ") != NULL;
    store_release(&is_checked, true);
}

bool clock_has_counter(void)
{
    return has_counter;
}

static uint64_t read_ns(int which)
{
    struct __kernel_timespec now = {0};
    if (read_clock)
        read_clock(which, &now);
    else
        system_call(clock_gettime, which, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic_ns(void)
{
    return read_ns(MONOTONIC_CLOCK);
}

uint64_t clock_real_ns(void)
{
    return read_ns(REAL_CLOCK);
}

uint64_t clock_now_ns(struct clock *clock)
{
    uint64_t ns;
    if (!has_counter)
        return clock_monotonic_ns();
    if (clock_estimate(clock, &ns))
        return ns;

    store_relaxed(&clock->length_ticks, 0);
    uint64_t before = cpu_ticks();
    ns = clock_monotonic_ns();
    uint64_t width = cpu_ticks() - before;
    if (width > WIDEST_READING_TICKS) // the thread was interrupted
        return ns;
    uint64_t ticks = before + width / 2;
    uint64_t span_ticks = ticks - clock->ticks, span_ns = ns - clock->ns;
    *clock = (struct clock){ticks, ns, 0, 0};
    if (span_ticks && span_ticks <= UINT32_MAX && span_ns <= UINT32_MAX) {
        clock->scale = (span_ns << CLOCK_SCALE_BITS) / span_ticks;
        store_release(&clock->length_ticks, runtime_min(2 * span_ticks, LONGEST_TICKS));
    }
    return ns;
}
