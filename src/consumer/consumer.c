#include "consumer/consumer.h"

#include "base/clock.h"

#include <errno.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SHORTEST_NAP_NS = 20 * NS_PER_US, LONGEST_NAP_NS = NS_PER_MS };

struct error *recorder_init(struct recorder *recorder, struct sink *sink, bool uses_counter,
                            uint64_t flush_interval_ns)
{
    *recorder = (struct recorder){.flush_interval_ns = flush_interval_ns,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    packer_init(&recorder->packer, sink, uses_counter);
    recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return recorder->wake_fd < 0 ? error_os(errno, "cannot make an event descriptor") : NULL;
}

struct recorder *recorder_hold(struct recorder *recorder)
{
    __atomic_add_fetch(&recorder->waiters, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&recorder->lock);
    __atomic_sub_fetch(&recorder->waiters, 1, __ATOMIC_RELAXED);
    return recorder;
}

void recorder_release(struct recorder **recorder)
{
    pthread_mutex_unlock(&(*recorder)->lock);
}

void recorder_expect_request(struct recorder *recorder)
{
    __atomic_store_n(&recorder->is_expecting, true, __ATOMIC_RELAXED);
}

void recorder_flush(struct recorder *recorder, enum sweep sweep)
{
    struct packer *packer = &recorder->packer;
    uint64_t until_ns = clock_now_ns();
    vec_each (reader, &recorder->pools)
        pool_sweep(*reader, packer, sweep);
    vec_each (feed, &recorder->feeds)
        (*feed)->poll(*feed, sweep);
    if (!packer->sink_error)
        packer_check(packer, packer->sink->ops->flush(packer->sink, until_ns));
}

static void pass_on_requests(struct recorder *recorder, struct pool_reader *reader)
{
    uint32_t requests = __atomic_load_n(&reader->pool->requests, __ATOMIC_RELAXED);
    if (requests != reader->requests && !reader->is_damaged) {
        reader->requests = requests;
        eventfd_write(recorder->wake_fd, 1);
    }
}

// Returns how much of its spare buffers the busiest pool had used, in 64ths.
static size_t sweep_once(struct recorder *recorder, uint64_t *next_flush_ns)
{
    HOLD_RECORDER(recorder);
    size_t load = 0;
    vec_each (reader, &recorder->pools) {
        pass_on_requests(recorder, *reader);
        size_t freed = pool_sweep(*reader, &recorder->packer, SWEEP_FULL_BUFFERS);
        size_t share = freed * 64 / (*reader)->geometry.spare_buffers;
        load = share > load ? share : load;
    }
    vec_each (feed, &recorder->feeds)
        (*feed)->poll(*feed, SWEEP_FULL_BUFFERS);
    if (clock_now_ns() >= *next_flush_ns) {
        recorder_flush(recorder, SWEEP_ALL);
        *next_flush_ns = clock_now_ns() + recorder->flush_interval_ns;
    }
    return load;
}

// It aims to find about an eighth of the spare buffers full: enough for large writes, and far from
// holding the program up.
static void *run(void *argument)
{
    struct recorder *recorder = argument;
    prctl(PR_SET_TIMERSLACK, 5 * NS_PER_US);
    uint64_t next_flush_ns = clock_now_ns() + recorder->flush_interval_ns;
    uint64_t nap_ns = SHORTEST_NAP_NS;
    while (__atomic_load_n(&recorder->is_running, __ATOMIC_RELAXED)) {
        size_t load = sweep_once(recorder, &next_flush_ns);
        if (load > 16 || __atomic_exchange_n(&recorder->is_expecting, false, __ATOMIC_RELAXED))
            nap_ns = SHORTEST_NAP_NS;
        else if (load > 8)
            nap_ns = nap_ns / 2 + SHORTEST_NAP_NS / 2;
        else if (nap_ns < LONGEST_NAP_NS)
            nap_ns += nap_ns / 16;
        if (load <= 16 || __atomic_load_n(&recorder->waiters, __ATOMIC_RELAXED))
            clock_sleep_ns(nap_ns);
    }
    return NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
    recorder->is_running = true;
    int cause = pthread_create(&recorder->thread, NULL, run, recorder);
    recorder->is_running = !cause;
    return cause ? error_os(cause, "cannot start a thread") : NULL;
}

void recorder_stop(struct recorder *recorder)
{
    if (__atomic_exchange_n(&recorder->is_running, false, __ATOMIC_RELAXED))
        pthread_join(recorder->thread, NULL);
}

void recorder_fini(struct recorder *recorder)
{
    recorder_stop(recorder);
    vec_each (reader, &recorder->pools)
        pool_reader_free(*reader);
    vec_fini(&recorder->pools);
    vec_fini(&recorder->feeds);
    packer_fini(&recorder->packer);
    fd_cleanup(&recorder->wake_fd);
}
