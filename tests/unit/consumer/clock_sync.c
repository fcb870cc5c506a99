// Ticks become nanoseconds, on a simulated machine. The linker sends the clocks' calls here.
#include "consumer/clock_sync.h"

#include "../random.h"
#include "base/clock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { READING_NS = 20 };

static struct machine {
    uint64_t ns, ticks;
    double ticks_per_ns, part_of_tick;
    unsigned readings, preempted_every; // so many readings of the clock; or 0
} machine;

static void pass(uint64_t ns)
{
    machine.ns += ns;
    double ticks = (double)ns * machine.ticks_per_ns + machine.part_of_tick;
    machine.ticks += (uint64_t)ticks;
    machine.part_of_tick = ticks - (double)(uint64_t)ticks;
}

uint64_t __wrap_host_read_counter(void);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left);

uint64_t __wrap_host_read_counter(void)
{
    pass(READING_NS);
    return machine.ticks;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    assert_int_equal(clock, CLOCK_MONOTONIC);
    pass(READING_NS);
    *now = clock_timespec(machine.ns);
    if (machine.preempted_every && ++machine.readings % machine.preempted_every == 0)
        pass(NS_PER_MS);
    return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    (void)left;
    pass((uint64_t)(duration->tv_sec * NS_PER_S + duration->tv_nsec));
    return 0;
}

#define scoped_clock_sync __attribute__((cleanup(clock_sync_fini))) struct clock_sync

static struct clock_sync start(double ticks_per_ns, bool uses_counter)
{
    machine = (struct machine){1000 * NS_PER_S, 1ULL << 50, .ticks_per_ns = ticks_per_ns};
    struct clock_sync clock_sync;
    clock_sync_init(&clock_sync, uses_counter);
    return clock_sync;
}

static uint64_t convert(struct clock_sync *clock_sync, uint64_t ticks)
{
    struct segment segment;
    assert_true(clock_sync_find(clock_sync, ticks, &segment));
    assert_in_range(ticks - segment.ticks, 0, segment.length_ticks - 1);
    return clock_sync_convert(&segment, ticks);
}

static void check_present(struct clock_sync *clock_sync, uint64_t error_ns)
{
    struct machine now = machine;
    assert_in_range(convert(clock_sync, now.ticks), now.ns - error_ns, now.ns + error_ns);
}

// The pauses grow from a microsecond to an hour.
static void times_are_right_at_any_rate_and_age(void **state)
{
    (void)state;
    static const double rates[] = {0.05, 1, 2.9, 5.7};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        scoped_clock_sync clock_sync = start(rates[i], true);
        machine.preempted_every = 3;
        for (uint64_t pause_ns = NS_PER_US; pause_ns < 3600 * NS_PER_S; pause_ns += pause_ns / 8) {
            pass(pause_ns);
            check_present(&clock_sync, 200);
        }
        double per_ms = rates[i] * NS_PER_MS;
        assert_in_range(clock_sync_ticks_per_ms(&clock_sync), per_ms * 0.99, per_ms * 1.01);
    }
}

// NTP slews the clock by up to 500 parts in a million.
static void times_follow_a_clock_that_is_slewed(void **state)
{
    (void)state;
    scoped_clock_sync clock_sync = start(3, true);
    for (int step = 0; step < 6000; step++) {
        machine.ticks_per_ns = step < 600 ? 3 : 3 * 1.0005;
        pass(100 * NS_PER_MS);
        check_present(&clock_sync, 2 * NS_PER_MS); // an unchanging line would be 270 ms out
    }
}

// Even where the counter's rate jumps about, as it might when a virtual machine is moved.
static void a_tick_keeps_its_time_and_its_order(void **state)
{
    (void)state;
    enum { COUNT = 200 };
    for (size_t round = random_rounds(50); round--;) {
        scoped_clock_sync clock_sync = start(3, true);
        uint64_t ticks[COUNT], times[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            if (random_one_in(20))
                machine.ticks_per_ns = 0.5 + random_below(8);
            pass(1ULL << random_below(10 + i / 8));
            ticks[i] = machine.ticks;
            times[i] = convert(&clock_sync, ticks[i]);
            assert_true(!i || times[i] >= times[i - 1]);
        }
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(convert(&clock_sync, ticks[i]), times[i]);
        for (size_t i = 1; i < clock_sync.segments.count; i++) {
            uint64_t joint = clock_sync.segments.items[i].ticks;
            if (joint <= machine.ticks)
                assert_in_range(convert(&clock_sync, joint) - convert(&clock_sync, joint - 1), 0,
                                100);
        }
    }
}

static void impossible_ticks_are_refused(void **state)
{
    (void)state;
    for (int uses_counter = 0; uses_counter < 2; uses_counter++) {
        scoped_clock_sync clock_sync = start(3, uses_counter);
        pass(NS_PER_S);
        uint64_t now = clock_sync_ticks(&clock_sync);
        struct segment segment;
        assert_false(clock_sync_find(&clock_sync, clock_sync.first_ticks - 1, &segment));
        assert_false(clock_sync_find(&clock_sync, now + NS_PER_S, &segment));
        assert_false(clock_sync_find(&clock_sync, UINT64_MAX, &segment));
        assert_int_equal(convert(&clock_sync, clock_sync.first_ticks), clock_sync.first_ns);
        // Another processor's counter may be a little ahead.
        assert_true(convert(&clock_sync, now + 100000) > machine.ns);
    }
}

static void without_the_counter_ticks_are_nanoseconds(void **state)
{
    (void)state;
    scoped_clock_sync clock_sync = start(3, false);
    for (uint64_t pause_ns = 1; pause_ns < 365 * 86400 * NS_PER_S; pause_ns *= 3) {
        pass(pause_ns);
        uint64_t ticks = clock_sync_ticks(&clock_sync);
        assert_int_equal(ticks, machine.ns);
        assert_int_equal(convert(&clock_sync, ticks), ticks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_right_at_any_rate_and_age),
        cmocka_unit_test(times_follow_a_clock_that_is_slewed),
        cmocka_unit_test(a_tick_keeps_its_time_and_its_order),
        cmocka_unit_test(impossible_ticks_are_refused),
        cmocka_unit_test(without_the_counter_ticks_are_nanoseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
