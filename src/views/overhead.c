#include "views/overhead.h"

#include <string.h>

// A function is worth leaving out if its probes have a fair share of a cost that matters, and
// recording a call costs about as much as making it.
enum { MAX_ADVICE = 8, MANY_PLAIN_EVENTS = 20000, FAIR_SHARE = 100, TINY_TIMES_COST = 3 };

static uint64_t hit_ns(const struct profile_row *row, const struct registry *registry)
{
    return row->traced->hit_cost_ns ?: registry->event_cost_ns;
}

static uint64_t return_ns(const struct profile_row *row, const struct registry *registry)
{
    return row->traced->return_cost_ns ?: registry->event_cost_ns;
}

static uint64_t row_ns(const struct profile_row *row, const struct registry *registry)
{
    return row->calls * hit_ns(row, registry) + row->returns * return_ns(row, registry);
}

// Of one call's own probes.
static uint64_t outside_ns(const struct profile_row *row, const struct registry *registry)
{
    if (row->traced->kind == EVENT_PROBE || row->traced->subject->is_entry_only)
        return hit_ns(row, registry);
    return elapsed_ns(registry->event_cost_ns, hit_ns(row, registry) + return_ns(row, registry));
}

struct overhead overhead_estimate(const struct profile *profile, const struct registry *registry)
{
    struct overhead overhead = {0};
    if (!registry->event_cost_ns)
        return overhead;
    vec_each (item, &profile->rows) {
        const struct profile_row *row = *item;
        if (row->traced->kind != EVENT_ENTRY && row->traced->kind != EVENT_PROBE)
            continue;
        overhead.events += row->calls + row->returns;
        overhead.events_ns += row_ns(row, registry);
        overhead.inside_ns +=
            elapsed_ns(row->outermost_calls * outside_ns(row, registry), row_ns(row, registry));
        overhead.traced_ns += row->self_ns;
    }
    if (overhead.inside_ns > overhead.traced_ns)
        overhead.inside_ns = overhead.traced_ns;
    return overhead;
}

struct exclusion {
    const char *name;
    uint64_t cost_ns, total_ns;
};

static int compare_exclusions(const void *left, const void *right)
{
    const struct exclusion *a = left, *b = right;
    return a->cost_ns != b->cost_ns ? COMPARE(b->cost_ns, a->cost_ns) : strcmp(a->name, b->name);
}

// -x takes a name, so the copies of a static function, and the threads, count together.
void overhead_advise(const struct profile *profile, const struct registry *registry,
                     struct strings *names)
{
    scoped_map numbers = {0};
    scoped_vec vec(struct exclusion) candidates = {0};
    vec_each (row, &profile->rows) {
        const char *name = (*row)->traced->subject->name;
        if ((*row)->traced->kind != EVENT_ENTRY || !(*row)->returns)
            continue;
        size_t number = (uintptr_t)map_get_text(&numbers, name);
        if (!number) {
            vec_push(&candidates, (struct exclusion){.name = name});
            number = candidates.count;
            // NOLINTNEXTLINE(performance-no-int-to-ptr): a map's values are pointers
            map_put_text(&numbers, name, (void *)number);
        }
        candidates.items[number - 1].cost_ns += row_ns(*row, registry);
        candidates.items[number - 1].total_ns += (*row)->total_ns;
    }
    vec_sort(&candidates, compare_exclusions);
    uint64_t all_ns = overhead_estimate(profile, registry).events_ns;
    vec_each (candidate, &candidates)
        if (all_ns && candidate->cost_ns >= (uint64_t)MANY_PLAIN_EVENTS * registry->event_cost_ns &&
            candidate->cost_ns >= all_ns / FAIR_SHARE &&
            candidate->total_ns <= TINY_TIMES_COST * candidate->cost_ns &&
            names->count < MAX_ADVICE)
            vec_push(names, candidate->name);
}
