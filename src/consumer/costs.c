#include "consumer/costs.h"

#include "base/clock.h"
#include "consumer/probe_timer.h"

// The rest between two timings grows with the session's age.
enum { SHORTEST_REST_NS = 5 * NS_PER_MS, LONGEST_REST_NS = NS_PER_S, AGE_PER_REST = 16 };
enum { NOTABLE_CHANGE_DIVISOR = 16 };

struct class_cost {
    struct cost_mean recorded, rejected;
    uint64_t dropped_calls; // of a return
    uint64_t told_ns;
};

void costs_fini(struct costs *costs)
{
    map_each (entry, &costs->classes)
        free(entry->value);
    map_fini(&costs->classes);
}

static struct class_cost *find_class(struct costs *costs, uint32_t raw_id)
{
    struct class_cost *class = map_get(&costs->classes, raw_id);
    if (!class) {
        class = xcalloc(1, sizeof *class);
        map_put(&costs->classes, raw_id, class);
    }
    return class;
}

static uint64_t ticks_to_ns(const struct clock_sync *clock_sync, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * NS_PER_MS / clock_sync_ticks_per_ms(clock_sync));
}

void costs_take_samples(struct costs *costs, struct cost_ring *ring, uint64_t *taken)
{
    if (__atomic_load_n(&ring->waited_ticks, __ATOMIC_RELAXED))
        costs->waited_ns += ticks_to_ns(
            costs->clock_sync, __atomic_exchange_n(&ring->waited_ticks, 0, __ATOMIC_RELAXED));
    uint64_t count = __atomic_load_n(&ring->count, __ATOMIC_RELAXED), fresh = count - *taken;
    *taken = count;
    if (!fresh)
        return;
    // Those that are left stand for the overwritten ones too.
    uint64_t laps = fresh > COST_SAMPLES ? (fresh + COST_SAMPLES / 2) / COST_SAMPLES : 1;
    uint64_t million_ticks_ns = ticks_to_ns(costs->clock_sync, 1000000);
    for (uint64_t i = 0; i < fresh && i < COST_SAMPLES; i++) {
        uint64_t *place = &ring->samples[(count - i) % COST_SAMPLES];
        union cost_sample sample = {__atomic_exchange_n(place, 0, __ATOMIC_RELAXED)};
        if (!sample.weight || sample.id >= costs->raw_classes->count)
            continue;
        struct class_cost *class = find_class(costs, sample.id);
        cost_mean_add(sample.is_rejected ? &class->rejected : &class->recorded,
                      sample.ticks * million_ticks_ns / 1000000, sample.weight * laps);
    }
}

void costs_note_dropped_call(struct costs *costs, uint32_t return_id)
{
    find_class(costs, return_id)->dropped_calls++;
}

static uint64_t event_ns(const struct costs *costs, uint64_t raw_id)
{
    const struct class_cost *class = map_get(&costs->classes, raw_id);
    return cost_mean_ns(class && class->recorded.weight ? &class->recorded : &costs->generated);
}

static struct error *tell_change(struct costs *costs, struct cost cost, uint64_t *told_ns)
{
    uint64_t change_ns = cost.ns > *told_ns ? cost.ns - *told_ns : *told_ns - cost.ns;
    if (change_ns <= 1 + *told_ns / NOTABLE_CHANGE_DIVISOR)
        return NULL;
    *told_ns = cost.ns;
    return costs->sink->ops->note_cost(costs->sink, &cost);
}

static struct error *tell_unkept(struct costs *costs)
{
    struct cost cost = {.kind = COST_OF_UNKEPT};
    if (!costs->has_filters)
        return NULL;
    if (!costs->has_told_filters)
        TRY(costs->sink->ops->note_cost(costs->sink, &cost));
    costs->has_told_filters = true;
    map_each (entry, &costs->classes) {
        const struct class_cost *class = entry->value;
        cost.ns += class->rejected.sum_ns;
        if (class->dropped_calls)
            cost.ns += class->dropped_calls *
                       (event_ns(costs, entry->number - 1) + event_ns(costs, entry->number));
    }
    return tell_change(costs, cost, &costs->told_unkept_ns);
}

struct error *costs_tell(struct costs *costs)
{
    if (!costs->sink->ops->note_cost)
        return NULL;
    map_each (entry, &costs->classes) {
        struct class_cost *class = entry->value;
        struct cost cost = {COST_OF_CLASS, costs->raw_classes->items[entry->number].stored_id,
                            cost_mean_ns(&class->recorded)};
        if (cost.id != UINT32_MAX)
            TRY(tell_change(costs, cost, &class->told_ns));
    }
    TRY(tell_change(costs, (struct cost){COST_OF_EVENT, .ns = cost_mean_ns(&costs->generated)},
                    &costs->told_generated_ns));
    TRY(tell_change(costs, (struct cost){COST_OF_WAITS, .ns = costs->waited_ns},
                    &costs->told_waited_ns));
    return tell_unkept(costs);
}

struct error *costs_poll(struct costs *costs, uint64_t events)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns < costs->next_timing_ns || !costs->sink->ops->note_cost)
        return NULL;
    uint64_t rest_ns = SHORTEST_REST_NS + (now_ns - costs->clock_sync->first_ns) / AGE_PER_REST;
    costs->next_timing_ns = now_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
    cost_mean_add(&costs->generated, probe_timer_measure_ns(costs->clock_sync->uses_counter),
                  1 + events - costs->timed_events);
    costs->timed_events = events;
    return costs_tell(costs);
}
