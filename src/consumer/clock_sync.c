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

void timebase_init(struct timebase *timebase, bool uses_counter)
{
    struct sample first = uses_counter ? take_sample() : (struct sample){0, clock_now_ns()};
    *timebase =
        (struct timebase){uses_counter, uses_counter ? first.ticks : first.ns, first.ns, {0}};
}

void timebase_fini(struct timebase *timebase)
{
    vec_fini(&timebase->segments);
}

uint64_t timebase_ticks(const struct timebase *timebase)
{
    return timebase->uses_counter ? host_read_counter() : clock_now_ns();
}

uint64_t timebase_ticks_per_ms(const struct timebase *timebase)
{
    uint64_t ticks = timebase_ticks(timebase) - timebase->first_ticks;
    return (uint64_t)((double)ticks * NS_PER_MS /
                      (double)(clock_now_ns() - timebase->first_ns + 1)) +
           1;
}

// The new segment reaches from the end of the last one to a little beyond the present.
static void extend(struct timebase *timebase)
{
    if (clock_now_ns() - timebase->first_ns < LEAST_BASELINE_NS)
        clock_sleep_ns(LEAST_BASELINE_NS);
    struct segment next = {timebase->first_ticks, timebase->first_ns, 0, 0};
    if (timebase->segments.count) {
        const struct segment *last = vec_last(&timebase->segments);
        next.ticks = last->ticks + last->length_ticks;
        next.ns = timebase_convert(last, next.ticks);
    }
    struct sample now = take_sample();
    uint64_t ahead = now.ticks - timebase->first_ticks;
    double rate = (double)(now.ns - timebase->first_ns) / (double)ahead;
    ahead = ahead < LONGEST_SEGMENT_TICKS ? ahead : LONGEST_SEGMENT_TICKS;
    next.length_ticks = (now.ticks > next.ticks ? now.ticks - next.ticks : 0) + ahead;
    double length_ns = (double)(int64_t)(now.ns - next.ns) + (double)ahead * rate;
    double slope = length_ns / (double)next.length_ticks;
    next.scale = (uint64_t)((slope > rate / 2 ? slope : rate / 2) * UNIT_SCALE);
    vec_push(&timebase->segments, next);
}

bool timebase_find(struct timebase *timebase, uint64_t ticks, struct segment *segment)
{
    uint64_t limit = timebase_ticks(timebase) + COUNTER_SKEW_TICKS;
    if (ticks < timebase->first_ticks || ticks > limit)
        return false;
    if (!timebase->uses_counter) {
        *segment = (struct segment){timebase->first_ns, timebase->first_ns, UNIT_SCALE,
                                    limit - timebase->first_ns + 1};
        return true;
    }
    while (!timebase->segments.count || ticks >= vec_last(&timebase->segments)->ticks +
                                                     vec_last(&timebase->segments)->length_ticks)
        extend(timebase);
    size_t index = timebase->segments.count - 1;
    while (ticks < timebase->segments.items[index].ticks)
        index--;
    *segment = timebase->segments.items[index];
    return true;
}
