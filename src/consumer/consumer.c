#include "consumer/consumer.h"

#include "base/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SHORTEST_SLEEP_NS = 20 * NS_PER_US, LONGEST_SLEEP_NS = NS_PER_MS };

struct error *consumer_init(struct consumer *consumer, struct sink *sink, bool uses_counter,
                            uint64_t flush_interval_ns)
{
    *consumer = (struct consumer){.flush_interval_ns = flush_interval_ns,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    packetizer_init(&consumer->packetizer, sink, uses_counter);
    consumer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return consumer->wake_fd < 0 ? error_os(errno, "cannot make an event descriptor") : NULL;
}

struct consumer *consumer_hold(struct consumer *consumer)
{
    __atomic_add_fetch(&consumer->waiters, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&consumer->lock);
    __atomic_sub_fetch(&consumer->waiters, 1, __ATOMIC_RELAXED);
    return consumer;
}

void consumer_release(struct consumer **consumer)
{
    pthread_mutex_unlock(&(*consumer)->lock);
}

void consumer_expect_request(struct consumer *consumer)
{
    __atomic_store_n(&consumer->is_expecting, true, __ATOMIC_RELAXED);
}

void consumer_flush(struct consumer *consumer, enum sweep sweep)
{
    struct packetizer *packetizer = &consumer->packetizer;
    uint64_t until_ns = clock_now_ns();
    vec_each (reader, &consumer->pools)
        pool_sweep(*reader, packetizer, sweep);
    vec_each (feed, &consumer->feeds)
        (*feed)->poll(*feed, sweep);
    if (!packetizer->sink_error)
        packetizer_check(packetizer, packetizer->sink->ops->flush(packetizer->sink, until_ns));
}

static void pass_on_requests(struct consumer *consumer, struct pool_reader *reader)
{
    uint32_t requests = __atomic_load_n(&reader->pool->requests, __ATOMIC_RELAXED);
    if (requests != reader->requests && !reader->is_damaged) {
        reader->requests = requests;
        eventfd_write(consumer->wake_fd, 1);
    }
}

// Returns how much of its spare buffers the busiest pool had used, in 64ths.
static size_t sweep_once(struct consumer *consumer, uint64_t *next_flush_ns)
{
    HOLD_CONSUMER(consumer);
    size_t load = 0;
    vec_each (reader, &consumer->pools) {
        pass_on_requests(consumer, *reader);
        size_t freed = pool_sweep(*reader, &consumer->packetizer, SWEEP_FULL_BUFFERS);
        size_t share = freed * 64 / (*reader)->geometry.spare_buffers;
        load = share > load ? share : load;
    }
    vec_each (feed, &consumer->feeds)
        (*feed)->poll(*feed, SWEEP_FULL_BUFFERS);
    if (clock_now_ns() >= *next_flush_ns) {
        consumer_flush(consumer, SWEEP_ALL);
        *next_flush_ns = clock_now_ns() + consumer->flush_interval_ns;
    }
    return load;
}

// It aims to find about an eighth of the spare buffers full: enough for large writes, and far from
// holding the program up.
static void *run(void *argument)
{
    struct consumer *consumer = argument;
    prctl(PR_SET_TIMERSLACK, 5 * NS_PER_US);
    uint64_t next_flush_ns = clock_now_ns() + consumer->flush_interval_ns;
    uint64_t sleep_ns = SHORTEST_SLEEP_NS;
    while (__atomic_load_n(&consumer->is_running, __ATOMIC_RELAXED)) {
        size_t load = sweep_once(consumer, &next_flush_ns);
        if (load > 16 || __atomic_exchange_n(&consumer->is_expecting, false, __ATOMIC_RELAXED))
            sleep_ns = SHORTEST_SLEEP_NS;
        else if (load > 8)
            sleep_ns = sleep_ns / 2 + SHORTEST_SLEEP_NS / 2;
        else if (sleep_ns < LONGEST_SLEEP_NS)
            sleep_ns += sleep_ns / 16;
        if (load <= 16 || __atomic_load_n(&consumer->waiters, __ATOMIC_RELAXED))
            clock_sleep_ns(sleep_ns);
    }
    return NULL;
}

struct error *consumer_start(struct consumer *consumer)
{
    consumer->is_running = true;
    int cause = pthread_create(&consumer->thread, NULL, run, consumer);
    consumer->is_running = !cause;
    return cause ? error_os(cause, "cannot start a thread") : NULL;
}

void consumer_stop(struct consumer *consumer)
{
    if (__atomic_exchange_n(&consumer->is_running, false, __ATOMIC_RELAXED))
        pthread_join(consumer->thread, NULL);
}

void consumer_fini(struct consumer *consumer)
{
    consumer_stop(consumer);
    vec_each (reader, &consumer->pools)
        pool_reader_free(*reader);
    vec_fini(&consumer->pools);
    vec_fini(&consumer->feeds);
    packetizer_fini(&consumer->packetizer);
    fd_cleanup(&consumer->wake_fd);
}
