// Whatever the order of frames: opens and closes balance, each entry and return is told once, and
// no call returns twice.
#include "abi/packet.h"
#include "reader/live.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { THREADS = 3, FRAMES = 96, EVENTS = 3000, SEEDS = 100 };

static const struct subject function = {.name = "f"};
static const struct event_class classes[] = {
    {.kind = EVENT_ENTRY, .name = "f_entry", .subject = &function},
    {.kind = EVENT_RETURN, .name = "f_return", .subject = &function},
};

struct checker {
    struct observer observer;
    size_t open[THREADS];
    uint64_t entries, real_returns;
    bool has_returned[EVENTS + 1];
};

static void check_open(struct observer *observer, struct thread *thread, struct call *call,
                       const struct event *entry)
{
    struct checker *checker = (struct checker *)observer;
    assert_int_equal(checker->open[thread->index]++, call_depth(thread, call));
    checker->entries += entry != NULL;
}

static void check_close(struct observer *observer, struct thread *thread, struct call *call,
                        const struct ending *ending)
{
    struct checker *checker = (struct checker *)observer;
    assert_int_equal(--checker->open[thread->index], call_depth(thread, call));
    assert_true(call->opened_ns <= ending->until_ns && ending->until_ns <= ending->time_ns);
    assert_true(call->child_ns <= call_slice_ns(call, ending));
    if (ending->event && call->origin == ORIGIN_ENTERED) {
        assert_false(checker->has_returned[call->number]);
        checker->has_returned[call->number] = true;
    }
    checker->real_returns += ending->event && !ending->event->lender;
}

static void keep(struct observer *observer)
{
    (void)observer;
}

// Some frames are neighbours, some a little apart, and some on stacks of their own.
static uint64_t random_frame(unsigned *seed)
{
    static const uint64_t strides[] = {64, 40 << 10, 4 << 20};
    uint64_t index = (uint64_t)rand_r(seed) % FRAMES;
    return (UINT64_C(1) << 40) - index / 3 * strides[index % 3];
}

static void put(struct sink *sink, int32_t tid, const struct packet_event *event, uint64_t lost)
{
    uint8_t bytes[sizeof(struct packet_extended_header)];
    packet_put_header(bytes, &(struct packet_event){0}, event);
    assert_null(sink->ops->write(sink, &(struct packet){.thread = {1, tid, 1, tid},
                                                        .begin_ns = event->time_ns,
                                                        .end_ns = event->time_ns,
                                                        .lost = lost,
                                                        .bytes = bytes,
                                                        .size = sizeof bytes}));
}

static void run_random_events(unsigned seed)
{
    static const struct observer_ops ops = {.open = check_open, .close = check_close, .free = keep};
    struct checker checker = {.observer = {.ops = &ops, .wants_arguments = true}};
    scoped(sink) sink = live_sink_new(&checker.observer);
    for (uint32_t id = 0; id < COUNT_OF(classes); id++)
        assert_null(sink->ops->declare(sink, id, &classes[id]));

    uint64_t returns = 0;
    struct packet_event event = {0};
    for (event.time_ns = 1; event.time_ns <= EVENTS; event.time_ns++) {
        bool is_in_chain = event.time_ns % 1000 > 900;
        event.id = !is_in_chain && rand_r(&seed) % 3 == 0;
        event.is_tail_call = !event.id && (is_in_chain || rand_r(&seed) % 4 == 0);
        if (!is_in_chain && rand_r(&seed) % 4)
            event.frame = random_frame(&seed);
        returns += event.id;
        put(sink, 1 + rand_r(&seed) % THREADS, &event, rand_r(&seed) % 500 == 0);
    }
    assert_null(sink->ops->finish(sink, 0));
    assert_int_equal(checker.real_returns, returns);
    assert_int_equal(checker.entries, EVENTS - returns);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(checker.open[i], 0);
}

static void random_events_stay_nested(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < SEEDS; seed++)
        run_random_events(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_events_stay_nested)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
