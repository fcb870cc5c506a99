// Tells a consumer that is blocked in its sink from one that is only slow, by its processor time.
// All of this runs on the session's thread.
#include "base/clock.h"
#include "base/lock.h"
#include "consumer/consumer.h"
#include "consumer/loop.h"

static void read_processor_time(struct consumer *consumer)
{
    // All of graft may have been stopped for the rest of a longer gap.
    const uint64_t longest_gap_ns = 200 * NS_PER_MS;
    struct timespec used = {0};
    clock_gettime(consumer->processor_clock, &used);
    uint64_t used_ns = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    uint64_t now_ns = clock_now_ns(), gap_ns = now_ns - consumer->read_ns;
    consumer->idle_ns += gap_ns < longest_gap_ns ? gap_ns : longest_gap_ns;
    if (used_ns != consumer->processor_ns)
        consumer->idle_ns = 0;
    consumer->processor_ns = used_ns;
    consumer->read_ns = now_ns;
}

// A consumer with nothing to do still polls, and one whose output is only slow is woken for each
// piece that its reader takes.
bool consumer_is_blocked(struct consumer *consumer)
{
    if (!consumer->is_running)
        return false;
    read_processor_time(consumer);
    return consumer->idle_ns > CONSUMER_BLOCKED_S * (uint64_t)NS_PER_S;
}

bool consumer_is_polling(struct consumer *consumer)
{
    enum { LONG_TURN_NS = 10 * NS_PER_MS };
    HOLD_LOCK(&consumer->lock);
    return clock_now_ns() - consumer->turn_ns < LONG_TURN_NS;
}

bool consumer_is_busy(struct consumer *consumer)
{
    read_processor_time(consumer);
    bool has_run = consumer->processor_ns != consumer->busy_processor_ns;
    consumer->busy_processor_ns = consumer->processor_ns;
    return has_run && !consumer_is_polling(consumer);
}
