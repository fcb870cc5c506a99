// Which calls of goroutines are kept, when their events lie in the buffers of several threads.
#include "consumer/goroutine_filter.h"

#include "random_calls.h"

// The ids that start() gives.
enum { ENTRY, RETURN, UNWIND, OUTER = 0x2000, INNER = 0x1000, THREADS = 4 };

struct process {
    struct fixture *fixture;
    struct goroutine_filter filter;
    struct goroutine_queue *threads[THREADS];
};

static void process_fini(struct process *process)
{
    goroutine_filter_fini(&process->filter);
    fixture_free(process->fixture);
}
#define scoped_process __attribute__((cleanup(process_fini))) struct process

static struct process start_empty(void)
{
    struct process process = {.fixture = fixture_new()};
    for (size_t i = 0; i < THREADS; i++)
        process.threads[i] = goroutine_filter_add_queue(&process.filter, 1);
    return process;
}

static struct process start(uint64_t slower_than_ns)
{
    struct process process = start_empty();
    fixture_add_function(process.fixture, (struct call_limits){.slower_than_ns = slower_than_ns},
                         true);
    fixture_add_event(process.fixture, EVENT_UNWIND, true);
    return process;
}

static void gather(struct process *process, size_t thread, struct test_event event)
{
    scoped_strbuf raw = {0};
    add_raw_event(&raw, event);
    const uint8_t *bytes = (const uint8_t *)raw.bytes;
    uint64_t count = 0;
    assert_true(goroutine_filter_gather(&process->filter, process->threads[thread],
                                        &process->fixture->packetizer, bytes, bytes, raw.length,
                                        &count));
    assert_int_equal(count, 1);
}

static void judge(struct process *process, uint64_t until_ns)
{
    goroutine_filter_judge(&process->filter, &process->fixture->packetizer, until_ns);
}

// Sends what has been passed of a thread's events to the sink.
static void take_passed(struct process *process, size_t thread)
{
    struct packetizer *packetizer = &process->fixture->packetizer;
    packetizer_begin(packetizer, (struct thread_ids){0}, 0);
    vec_each (run, &process->threads[thread]->passed) {
        assert_true(packetizer_add(packetizer, (const uint8_t *)strbuf_text(&run->events),
                                   run->events.length, &(uint64_t){0}));
        packetizer_add_loss(packetizer, run->loss.count);
    }
    packetizer_end(packetizer);
    go_runs_fini(&process->threads[thread]->passed);
}

#define check_passed(process, thread, wanted)                                                      \
    do {                                                                                           \
        take_passed(process, thread);                                                              \
        check_seen((process)->fixture, wanted);                                                    \
    } while (0)

// Any thread, but always the same for an event.
static size_t thread_of(const struct judged_event *judged)
{
    return map_hash(&judged->event.time_ns, sizeof judged->event.time_ns) % THREADS;
}

// Each thread must have passed just its wanted events from `from_ns` up to the filter's
// `passed_ns`.
static void check_progress(struct process *process, const struct history *history, uint64_t from_ns)
{
    for (size_t thread = 0; thread < THREADS; thread++) {
        scoped_strbuf wanted = {0};
        vec_each (judged, history)
            if (judged->is_kept && thread_of(judged) == thread &&
                judged->event.time_ns >= from_ns &&
                judged->event.time_ns < process->filter.passed_ns)
                note_event(&wanted, judged->event.time_ns);
        check_passed(process, thread, strbuf_text(&wanted));
    }
}

static void just_the_wanted_calls_are_kept(void **state)
{
    (void)state;
    for (size_t round = random_rounds(200); round--;) {
        scoped_process process = start_empty();
        scoped_vec struct history history =
            random_history(process.fixture, 1 + random_below(MOST_STACKS - 1));
        uint64_t until_ns = 0;
        vec_each (judged, &history) {
            gather(&process, thread_of(judged), judged->event);
            bool is_last = judged == vec_last(&history);
            if (!is_last && !random_one_in(16))
                continue;
            // A sweep also gathers some events that came after its start.
            until_ns += random_below(judged->event.time_ns + 1 - until_ns);
            uint64_t from_ns = process.filter.passed_ns;
            judge(&process, is_last ? judged->event.time_ns + 1 : until_ns);
            check_progress(&process, &history, from_ns);
        }
        for (size_t thread = 0; thread < THREADS; thread++)
            assert_true(goroutine_queue_is_empty(process.threads[thread]));
        assert_int_equal(process.filter.held_bytes, 0);
        assert_int_equal(process.filter.goroutines.count, 0);
    }
}

static void an_open_call_holds_back_all_threads_until_it_is_slow(void **state)
{
    (void)state;
    scoped_process process = start(100);
    gather(&process, 0, (struct test_event){10, ENTRY, OUTER, .goroutine = 1});
    gather(&process, 1, (struct test_event){20, UNWIND, .goroutine = 2});
    judge(&process, 109);
    check_passed(&process, 1, "");
    judge(&process, 110);
    check_passed(&process, 0, "10");
    check_passed(&process, 1, "20");
}

static void a_panic_keeps_only_the_calls_that_it_leaves(void **state)
{
    (void)state;
    scoped_process process = start(100);
    gather(&process, 0, (struct test_event){1, ENTRY, OUTER, .goroutine = 1});
    gather(&process, 0, (struct test_event){2, ENTRY, INNER, .goroutine = 1});
    gather(&process, 0, (struct test_event){3, UNWIND, .goroutine = 1, .number = OUTER});
    gather(&process, 0, (struct test_event){4, RETURN, OUTER, .goroutine = 1});
    gather(&process, 0, (struct test_event){5, ENTRY, OUTER, .goroutine = 2});
    gather(&process, 0, (struct test_event){6, UNWIND, .goroutine = 2, .number = UINT64_MAX});
    judge(&process, 7);
    check_passed(&process, 0, "2 3 5 6");
}

static void processes_have_goroutines_of_their_own(void **state)
{
    (void)state;
    scoped_process process = start(100);
    process.threads[1]->pid = 2;
    gather(&process, 0, (struct test_event){1, ENTRY, OUTER, .goroutine = 1});
    gather(&process, 1, (struct test_event){2, RETURN, OUTER, .goroutine = 1});
    judge(&process, UINT64_MAX);
    check_passed(&process, 0, "1");
    check_passed(&process, 1, "2");
}

static void a_loss_keeps_the_open_calls_of_every_thread(void **state)
{
    (void)state;
    scoped_process process = start(100);
    gather(&process, 0, (struct test_event){1, ENTRY, OUTER, .goroutine = 1});
    gather(&process, 1, (struct test_event){2, UNWIND, .goroutine = 2});
    goroutine_filter_gather_loss(process.threads[1], (struct loss){2, 0});
    gather(&process, 0, (struct test_event){9, RETURN, OUTER, .goroutine = 1});
    judge(&process, 10);
    check_passed(&process, 0, "1 9");
    check_passed(&process, 1, "2 x x");
}

static void a_loss_outlives_the_dropped_call_after_it(void **state)
{
    (void)state;
    scoped_process process = start(100);
    goroutine_filter_gather_loss(process.threads[0], (struct loss){1, 0});
    gather(&process, 0, (struct test_event){1, ENTRY, OUTER, .goroutine = 1});
    gather(&process, 0, (struct test_event){2, RETURN, OUTER, .goroutine = 1});
    judge(&process, 10);
    check_passed(&process, 0, "x");
    assert_int_equal(process.filter.held_bytes, 0);
}

static void a_flight_recorder_starts_where_all_threads_are_whole(void **state)
{
    (void)state;
    scoped_process process = start(0);
    gather(&process, 0, (struct test_event){1, ENTRY, OUTER, .goroutine = 1});
    goroutine_filter_gather_loss(process.threads[1],
                                 (struct loss){2, 2}); // that call's return, and an entry
    gather(&process, 1, (struct test_event){5, RETURN, OUTER, .goroutine = 1});
    gather(&process, 0, (struct test_event){6, ENTRY, OUTER, .goroutine = 1});
    judge(&process, UINT64_MAX);
    check_passed(&process, 0, "x 6");
    check_passed(&process, 1, "x x 5");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(just_the_wanted_calls_are_kept),
        cmocka_unit_test(an_open_call_holds_back_all_threads_until_it_is_slow),
        cmocka_unit_test(a_panic_keeps_only_the_calls_that_it_leaves),
        cmocka_unit_test(processes_have_goroutines_of_their_own),
        cmocka_unit_test(a_loss_keeps_the_open_calls_of_every_thread),
        cmocka_unit_test(a_loss_outlives_the_dropped_call_after_it),
        cmocka_unit_test(a_flight_recorder_starts_where_all_threads_are_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
