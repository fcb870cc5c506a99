#include "consumer/clock_sync.h"

#include "arch/host.h"
#include "base/clock.h"

enum { LEAST_BASELINE_NS = 500 * NS_PER_US, SAMPLE_TRIES = 5 };
#define LONGEST_SEGMENT_TICKS (1ULL << 33)
#define COUNTER_SKEW_TICKS (1ULL << 24) // allowed between cores
#define UNIT_SCALE (1ULL << 56)

struct sample {
    uint64_t ticks, ns;
};

// The tightest of a few, since graft may be preempted between the two clocks.
static struct sample take_sample(void)
{
    struct sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t before = host_read_counter();
        uint64_t ns = clock_now_ns();
        uint64_t width = host_read_counter() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct sample){before + width / 2, ns};
        }
    }
    return best;
}

void clock_sync_init(struct clock_sync *clock_sync, bool uses_counter)
{
    struct sample first = uses_counter ? take_sample() : (struct sample){0, clock_now_ns()};
    *clock_sync =
        (struct clock_sync){uses_counter, uses_counter ? first.ticks : first.ns, first.ns, {0}};
}

void clock_sync_fini(struct clock_sync *clock_sync)
{
    vec_fini(&clock_sync->segments);
}

uint64_t clock_sync_ticks(const struct clock_sync *clock_sync)
{
    return clock_sync->uses_counter ? host_read_counter() : clock_now_ns();
}

uint64_t clock_sync_ticks_per_ms(const struct clock_sync *clock_sync)
{
    uint64_t ticks = clock_sync_ticks(clock_sync) - clock_sync->first_ticks;
    return (uint64_t)((double)ticks * NS_PER_MS /
                      (double)(clock_now_ns() - clock_sync->first_ns + 1)) +
           1;
}

static struct sample take_later_sample(const struct clock_sync *clock_sync)
{
    if (clock_now_ns() - clock_sync->first_ns < LEAST_BASELINE_NS)
        clock_sleep_ns(LEAST_BASELINE_NS);
    return take_sample();
}

uint64_t clock_sync_ns_per_tick(const struct clock_sync *clock_sync)
{
    if (!clock_sync->uses_counter)
        return 1ULL << TICK_FRACTION_BITS;
    struct sample now = take_later_sample(clock_sync);
    return (uint64_t)(((unsigned __int128)(now.ns - clock_sync->first_ns) << TICK_FRACTION_BITS) /
                      (now.ticks - clock_sync->first_ticks));
}

// The new segment reaches from the end of the last one to a little beyond the present.
static void extend(struct clock_sync *clock_sync)
{
    struct segment next = {clock_sync->first_ticks, clock_sync->first_ns, 0, 0};
    if (clock_sync->segments.count) {
        const struct segment *last = vec_last(&clock_sync->segments);
        next.ticks = last->ticks + last->length_ticks;
        next.ns = clock_sync_convert(last, next.ticks);
    }
    struct sample now = take_later_sample(clock_sync);
    uint64_t ahead = now.ticks - clock_sync->first_ticks;
    double rate = (double)(now.ns - clock_sync->first_ns) / (double)ahead;
    ahead = ahead < LONGEST_SEGMENT_TICKS ? ahead : LONGEST_SEGMENT_TICKS;
    next.length_ticks = (now.ticks > next.ticks ? now.ticks - next.ticks : 0) + ahead;
    double length_ns = (double)(int64_t)(now.ns - next.ns) + (double)ahead * rate;
    double slope = length_ns / (double)next.length_ticks;
    next.scale = (uint64_t)((slope > rate / 2 ? slope : rate / 2) * UNIT_SCALE);
    vec_push(&clock_sync->segments, next);
}

bool clock_sync_find(struct clock_sync *clock_sync, uint64_t ticks, struct segment *segment)
{
    uint64_t limit = clock_sync_ticks(clock_sync) + COUNTER_SKEW_TICKS;
    if (ticks < clock_sync->first_ticks || ticks > limit)
        return false;
    if (!clock_sync->uses_counter) {
        *segment = (struct segment){clock_sync->first_ns, clock_sync->first_ns, UNIT_SCALE,
                                    limit - clock_sync->first_ns + 1};
        return true;
    }
    while (!clock_sync->segments.count ||
           ticks >= vec_last(&clock_sync->segments)->ticks +
                        vec_last(&clock_sync->segments)->length_ticks)
        extend(clock_sync);
    size_t index = clock_sync->segments.count - 1;
    while (ticks < clock_sync->segments.items[index].ticks)
        index--;
    *segment = clock_sync->segments.items[index];
    return true;
}
