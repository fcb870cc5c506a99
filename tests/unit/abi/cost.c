#include "abi/cost.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void weights_add_up_to_the_events(void **state)
{
    (void)state;
    enum { EVENTS = 4000000 };
    struct cost_countdown countdown = {0};
    uint64_t weights[2] = {0}, samples = 0;
    for (uint64_t event = 0; event < EVENTS; event++) {
        if (--countdown.untimed >= 0)
            continue;
        uint32_t weight = cost_countdown_restart(&countdown, event * 37);
        assert_in_range(weight, 1, COST_MOST_WEIGHT);
        weights[event % 2] += weight; // as entries and returns take turns
        samples++;
    }
    for (int i = 0; i < 2; i++)
        assert_in_range(weights[i], EVENTS / 2 * 9 / 10, EVENTS / 2 * 11 / 10);
    assert_in_range(samples, 1, EVENTS / 400);
}

static void cold_start_and_preemption_hardly_count(void **state)
{
    (void)state;
    struct cost_mean mean = {0};
    cost_mean_add(&mean, 9000, 512);
    for (int i = 0; i < 1000; i++)
        cost_mean_add(&mean, i == 500 ? 4000000 : 100, 512);
    assert_in_range(cost_mean_ns(&mean), 100, 115);
}

static void events_that_are_truly_slow_count(void **state)
{
    (void)state;
    struct cost_mean seldom = {0}, always = {0};
    for (int i = 0; i < 1000; i++) {
        cost_mean_add(&seldom, i % 10 == 9 ? 5000 : 50, 512);
        cost_mean_add(&always, 300000, 512);
    }
    assert_in_range(cost_mean_ns(&seldom), 540, 550);
    assert_in_range(cost_mean_ns(&always), 295000, 300000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_to_the_events),
        cmocka_unit_test(cold_start_and_preemption_hardly_count),
        cmocka_unit_test(events_that_are_truly_slow_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
