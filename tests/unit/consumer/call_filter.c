// Which calls of a thread are kept, and when they are passed on. This covers stack_filter.c too.
#include "consumer/call_filter.h"

#include "random_calls.h"

// The ids that start() gives. Frames are addresses, so an inner call has a lower one.
enum { ENTRY, RETURN, JUMP, OUTER = 0x3000, MIDDLE = 0x2000, INNER = 0x1000 };

static const struct call_limits slow = {.slower_than_ns = 100};

#define scoped_filter __attribute__((cleanup(call_filter_fini))) struct call_filter

static struct fixture *start(struct call_limits limits)
{
    struct fixture *fixture = fixture_new();
    fixture_add_function(fixture, limits, false);
    fixture_add_event(fixture, EVENT_JUMP, false);
    return fixture;
}

static bool add_raw(struct fixture *fixture, struct call_filter *filter, const struct strbuf *raw,
                    uint64_t *count)
{
    packetizer_begin(&fixture->packetizer, (struct thread_ids){0}, 0);
    const uint8_t *bytes = (const uint8_t *)strbuf_text(raw);
    bool is_sound = call_filter_add(filter, &fixture->packetizer, bytes, bytes, raw->length, count);
    packetizer_end(&fixture->packetizer);
    return is_sound;
}

static void add(struct fixture *fixture, struct call_filter *filter, uint64_t time_ns, uint32_t id,
                uint64_t frame)
{
    scoped_strbuf raw = {0};
    add_raw_event(&raw, (struct test_event){time_ns, id, .frame = frame});
    assert_true(add_raw(fixture, filter, &raw, &(uint64_t){0}));
}

static void expire(struct fixture *fixture, struct call_filter *filter, uint64_t now_ns)
{
    packetizer_begin(&fixture->packetizer, (struct thread_ids){0}, 0);
    call_filter_expire(filter, &fixture->packetizer, now_ns);
    packetizer_end(&fixture->packetizer);
}

// However the events are split into batches, and whenever the filter is told the time.
static void just_the_wanted_calls_are_kept(void **state)
{
    (void)state;
    for (size_t round = random_rounds(300); round--;) {
        scoped(fixture) fixture = fixture_new();
        scoped_filter filter = {0};
        scoped_vec struct history history = random_history(fixture, 0);
        scoped_strbuf wanted = {0};
        scoped_strbuf raw = {0};
        uint64_t count = 0;
        vec_each (judged, &history) {
            add_raw_event(&raw, judged->event);
            if (judged->is_kept)
                note_event(&wanted, judged->event.time_ns);
            if (judged != vec_last(&history) && !random_one_in(8))
                continue;
            assert_true(add_raw(fixture, &filter, &raw, &count));
            strbuf_truncate(&raw, 0);
            if (random_one_in(2))
                expire(fixture, &filter, judged->event.time_ns);
        }
        check_seen(fixture, strbuf_text(&wanted));
        assert_int_equal(count, history.count);
    }
}

static void an_open_call_holds_back_what_follows_until_it_is_slow(void **state)
{
    (void)state;
    scoped(fixture) fixture = start(slow);
    scoped_filter filter = {0};
    add(fixture, &filter, 10, ENTRY, OUTER);
    add(fixture, &filter, 20, ENTRY, INNER);
    expire(fixture, &filter, 109);
    check_seen(fixture, "");
    expire(fixture, &filter, 110);
    check_seen(fixture, "10");
    expire(fixture, &filter, UINT64_MAX);
    check_seen(fixture, "20");
    add(fixture, &filter, 115, RETURN, INNER); // quick, but its entry has gone out
    check_seen(fixture, "115");
}

static void no_time_decides_a_filter_on_the_result(void **state)
{
    (void)state;
    scoped(fixture) fixture = start((struct call_limits){.has_return_filter = true});
    scoped_filter filter = {0};
    add(fixture, &filter, 10, ENTRY, OUTER);
    expire(fixture, &filter, UINT64_MAX - 1);
    add(fixture, &filter, 20, RETURN | RAW_REJECTED, OUTER);
    expire(fixture, &filter, UINT64_MAX);
    check_seen(fixture, "");
}

static void calls_that_do_not_simply_return(void **state)
{
    (void)state;
    const struct call_limits shallow = {.max_depth = 1};
    const struct {
        struct call_limits limits;
        uint32_t events[5][3]; // time, id and frame
        const char *kept;
    } rows[] = {
        // With no known duration, a call is kept: unwound, left by a jump, or in doubt.
        {slow, {{1, ENTRY, OUTER}, {2, ENTRY, INNER}, {3, RETURN, OUTER}}, "2"},
        {slow, {{1, ENTRY, INNER}, {2, ENTRY, OUTER}, {3, RETURN, OUTER}}, "1"},
        {slow, {{1, ENTRY, OUTER}, {2, ENTRY, OUTER}, {3, RETURN, OUTER}}, "1"},
        {slow, {{1, ENTRY, OUTER}, {2, JUMP, OUTER}}, "1 2"},
        {slow, {{1, ENTRY, OUTER}, {2, RETURN | RAW_DOUBTFUL, OUTER}}, "1 2"},
        // The entry was lost, or came before the attach.
        {slow, {{1, RETURN, OUTER}, {2, RETURN | RAW_REJECTED, OUTER}}, "1"},
        // A tail call ends with its caller, and is judged by its own time.
        {slow, {{1, ENTRY, OUTER}, {2, ENTRY | RAW_TAIL_CALL, OUTER}, {3, RETURN, OUTER}}, ""},
        {slow,
         {{1, ENTRY, OUTER}, {50, ENTRY | RAW_TAIL_CALL, OUTER}, {120, RETURN, OUTER}},
         "1 120"},
        {slow,
         {{1, ENTRY, OUTER}, {2, ENTRY | RAW_TAIL_CALL, OUTER}, {120, RETURN, OUTER}},
         "1 2 120"},
        // A handler on a signal stack far above does not end the call that it interrupts.
        {slow,
         {{1, ENTRY, OUTER}, {2, ENTRY, 1 << 30}, {3, RETURN, 1 << 30}, {4, RETURN, OUTER}},
         ""},
        // An unwound call adds nothing to the depth of the next.
        {shallow,
         {{1, ENTRY, MIDDLE}, {2, ENTRY, INNER}, {3, ENTRY, MIDDLE}, {4, RETURN, MIDDLE}},
         "1 3 4"},
        // A dropped call that seemed to be unwound was a coroutine's. Its return is dropped too.
        {shallow,
         {{1, ENTRY, OUTER}, {2, ENTRY, INNER}, {3, RETURN, OUTER}, {4, RETURN, INNER}},
         "1 3"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        scoped(fixture) fixture = start(rows[i].limits);
        scoped_filter filter = {0};
        for (size_t k = 0; rows[i].events[k][0]; k++)
            add(fixture, &filter, rows[i].events[k][0], rows[i].events[k][1], rows[i].events[k][2]);
        check_seen(fixture, rows[i].kept);
    }
}

static void endless_tail_calls_do_not_pile_up(void **state)
{
    (void)state;
    scoped(fixture) fixture = start((struct call_limits){.max_depth = 1000});
    scoped_filter filter = {0};
    for (uint64_t time_ns = 1; time_ns < 500; time_ns++)
        add(fixture, &filter, time_ns, ENTRY | RAW_TAIL_CALL, OUTER);
    assert_in_range(filter.calls.open.count, 1, 100);
}

static void an_event_that_makes_no_sense_is_refused(void **state)
{
    (void)state;
    const struct test_event damaged[] = {
        {20, .id = JUMP + 1},        // no such class
        {UINT64_MAX, .id = ENTRY},   // in the future
        {20, ENTRY, .goroutine = 1}, // too long
    };
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        scoped(fixture) fixture = start(slow);
        scoped_filter filter = {0};
        scoped_strbuf raw = {0};
        add_raw_event(&raw, (struct test_event){10, ENTRY, .frame = OUTER});
        add_raw_event(&raw, damaged[i]);
        uint64_t count = 0;
        assert_false(add_raw(fixture, &filter, &raw, &count));
        assert_int_equal(count, 1);
        expire(fixture, &filter, UINT64_MAX);
        check_seen(fixture, "10");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(just_the_wanted_calls_are_kept),
        cmocka_unit_test(an_open_call_holds_back_what_follows_until_it_is_slow),
        cmocka_unit_test(no_time_decides_a_filter_on_the_result),
        cmocka_unit_test(calls_that_do_not_simply_return),
        cmocka_unit_test(endless_tail_calls_do_not_pile_up),
        cmocka_unit_test(an_event_that_makes_no_sense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
