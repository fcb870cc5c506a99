// The consumer reads what the agent's own code has written to a thread buffer.
#include "consumer/thread_buffer.h"

#include "../random.h"
#include "agent/buffer.h"
#include "fixture.h"

enum { SUB_BUFFER_BYTES = 128, SUB_BUFFERS = 4, EVENTS_IN_EACH = 3 };
enum { EVENT_BYTES = sizeof(struct raw_event) + sizeof(uint64_t) };

struct channel {
    struct fixture *fixture;
    struct test_pool pool;
    struct agent *agent;
    struct thread_buffer *shared;
    uint64_t now_ns;
    struct strbuf written; // in the sink's notation
};

static void channel_fini(struct channel *channel)
{
    test_pool_fini(&channel->pool);
    fixture_free(channel->fixture);
    free(channel->agent);
    strbuf_fini(&channel->written);
}
#define scoped_channel __attribute__((cleanup(channel_fini))) struct channel

static struct channel start(enum on_full on_full)
{
    struct channel channel = {.fixture = fixture_new(), .agent = xcalloc(1, sizeof(struct agent))};
    fixture_add_event(channel.fixture, EVENT_PROBE, false);
    test_pool_init(&channel.pool, (struct pool_geometry){.buffer_bytes = SUB_BUFFER_BYTES,
                                                         .buffer_count = SUB_BUFFERS,
                                                         .on_full = on_full});
    channel.shared = channel.pool.thread.thread_buffer;
    channel.agent->pool = (uintptr_t)channel.pool.reader.pool;
    channel.agent->buffers = (uintptr_t)channel.pool.reader.pool->buffers;
    channel.agent->settings = (struct agent_settings){.buffer_bytes = SUB_BUFFER_BYTES,
                                                      .buffer_count = SUB_BUFFERS,
                                                      .kept_buffers = 2,
                                                      .on_full = (uint8_t)on_full};
    return channel;
}

static uint8_t *bytes_of(const struct channel *channel)
{
    return channel->pool.reader.pool->buffers;
}

static bool finish_event(struct channel *channel, uint32_t at)
{
    scoped_strbuf raw = {0};
    add_raw_event(&raw, (struct test_event){.time_ns = channel->now_ns + 1});
    memcpy(bytes_of(channel) + at, raw.bytes, raw.length);
    if (!buffer_commit(channel->shared, at, EVENT_BYTES))
        return false;
    note_event(&channel->written, ++channel->now_ns);
    return true;
}

static void write_events(struct channel *channel, uint32_t count)
{
    while (count--) {
        uint32_t at = buffer_open(channel->agent, channel->shared, EVENT_BYTES);
        if (at)
            assert_true(finish_event(channel, at));
        channel->shared->lost += !at;
        note_losses(&channel->written, !at);
    }
}

static size_t drain(struct channel *channel, enum sweep sweep)
{
    return thread_buffer_drain(&channel->pool.reader, &channel->pool.thread,
                               &channel->fixture->packetizer, sweep);
}

static int count_used(const struct channel *channel)
{
    return __builtin_popcountll(channel->pool.reader.pool->buffers_used[0]);
}

static void check_all_are_freed(struct channel *channel)
{
    channel->pool.thread.is_dead = true;
    thread_buffer_free_chain(&channel->pool.reader, &channel->pool.thread);
    assert_int_equal(count_used(channel), 0);
    assert_false(channel->pool.reader.is_damaged);
}

static void each_event_and_each_loss_arrives_once_and_in_its_place(void **state)
{
    (void)state;
    for (size_t round = random_rounds(30); round--;) {
        scoped_channel channel = start(ON_FULL_DROP);
        for (int step = 0; step < 200; step++) {
            channel.now_ns++; // a packet that only reports a loss takes a nanosecond
            write_events(&channel, random_below(random_one_in(4) ? 20 : 4));
            drain(&channel, random_one_in(2) ? SWEEP_ALL : SWEEP_FULL_BUFFERS);
        }
        drain(&channel, SWEEP_LAST);
        assert_true(channel.shared->lost > 0);
        check_seen(channel.fixture, strbuf_text(&channel.written));
        check_all_are_freed(&channel);
    }
}

static void a_quick_sweep_takes_only_full_sub_buffers(void **state)
{
    (void)state;
    scoped_channel channel = start(ON_FULL_DROP);
    assert_false(thread_buffer_has_full(&channel.pool.reader, &channel.pool.thread));
    write_events(&channel, 2 * EVENTS_IN_EACH + 1);
    assert_true(thread_buffer_has_full(&channel.pool.reader, &channel.pool.thread));
    assert_int_equal(drain(&channel, SWEEP_FULL_BUFFERS), 2);
    check_seen(channel.fixture, "1 2 3 4 5 6");
    assert_false(thread_buffer_has_full(&channel.pool.reader, &channel.pool.thread));
    assert_int_equal(count_used(&channel), 1);
    assert_int_equal(drain(&channel, SWEEP_ALL), 0);
    check_seen(channel.fixture, "7");
}

static void an_event_is_not_read_before_its_commit(void **state)
{
    (void)state;
    scoped_channel channel = start(ON_FULL_DROP);
    write_events(&channel, 1);
    uint32_t at = buffer_open(channel.agent, channel.shared, EVENT_BYTES);
    drain(&channel, SWEEP_ALL);
    check_seen(channel.fixture, "1");
    assert_true(finish_event(&channel, at));
    drain(&channel, SWEEP_ALL);
    check_seen(channel.fixture, "2");
}

static void a_sub_buffer_stays_while_an_interrupted_writer_may_resume(void **state)
{
    (void)state;
    for (int resumes = 0; resumes < 2; resumes++) {
        scoped_channel channel = start(ON_FULL_DROP);
        write_events(&channel, 1);
        uint32_t at = buffer_open(channel.agent, channel.shared, EVENT_BYTES);
        write_events(&channel, 1); // in a signal handler
        drain(&channel, SWEEP_ALL);
        check_seen(channel.fixture, "1 2");
        assert_int_equal(count_used(&channel), 2);
        if (resumes) {
            assert_false(finish_event(&channel, at));
            drain(&channel, SWEEP_FULL_BUFFERS);
            check_seen(channel.fixture, "");
            assert_int_equal(count_used(&channel), 1);
        }
        check_all_are_freed(&channel);
    }
}

static void a_snapshot_has_the_newest_events_and_counts_the_rest(void **state)
{
    (void)state;
    scoped_channel channel = start(ON_FULL_OVERWRITE);
    write_events(&channel, 10);
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "x x x x x x 7 8 9 10");
    write_events(&channel, 1);
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "11");
    write_events(&channel, 8);
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "x x x x 16 17 18 19");
    check_all_are_freed(&channel);
}

static void a_trigger_holds_sub_buffers_until_they_are_saved(void **state)
{
    (void)state;
    scoped_channel channel = start(ON_FULL_OVERWRITE);
    struct triggers *triggers = &channel.pool.reader.pool->triggers;
    write_events(&channel, 9);
    triggers->fired++;
    write_events(&channel, 12); // these overwrite each other
    triggers->fired++;
    write_events(&channel, 2); // with all sub-buffers held, these are lost
    assert_int_equal(channel.shared->lost, 2);

    channel.pool.reader.until_ticks = 8;
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "x x x 4 5 6 7 8");
    channel.pool.reader.until_ticks = 21;
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "9 x x x x x x 16 17 18 19 20 21");

    triggers->saved = triggers->fired;
    write_events(&channel, 6);
    assert_int_equal(count_used(&channel), 2);
    channel.pool.reader.until_ticks = 0;
    drain(&channel, SWEEP_SNAPSHOT);
    check_seen(channel.fixture, "x x 22 23 24 25 26 27");
    assert_int_equal(channel.fixture->packetizer.totals.overwritten, 9);
    assert_int_equal(channel.fixture->packetizer.totals.lost, 9 + 2);
    check_all_are_freed(&channel);
}

static void a_thread_that_is_forgotten_has_its_unread_events_counted(void **state)
{
    (void)state;
    scoped_channel channel = start(ON_FULL_OVERWRITE);
    write_events(&channel, 2);
    drain(&channel, SWEEP_SNAPSHOT);
    write_events(&channel, 6);
    channel.pool.thread.is_dead = true;
    thread_buffer_discard(&channel.pool.reader, &channel.pool.thread, &channel.fixture->packetizer);
    check_seen(channel.fixture, "1 2 x x x x x x");
    check_all_are_freed(&channel);
}

static void damage_is_noticed(void **state)
{
    (void)state;
    enum { BEYOND, IN_HEADER, BACKWARDS, LOOP, CUT, SEQUENCE, EVENT_SIZE, LOST, KINDS };
    for (int kind = 0; kind < KINDS; kind++) {
        scoped_channel channel = start(ON_FULL_DROP);
        write_events(&channel, 2);
        drain(&channel, SWEEP_ALL);
        write_events(&channel, EVENTS_IN_EACH);
        struct buffer_header *second = (void *)(bytes_of(&channel) + SUB_BUFFER_BYTES);
        if (kind == BEYOND)
            channel.shared->cursor += SUB_BUFFERS * SUB_BUFFER_BYTES;
        else if (kind == IN_HEADER)
            channel.shared->cursor = SUB_BUFFER_BYTES + 1;
        else if (kind == BACKWARDS)
            channel.shared->cursor = sizeof *second + EVENT_BYTES;
        else if (kind == LOOP)
            second->previous_end = (uint32_t)channel.shared->cursor;
        else if (kind == CUT)
            second->previous_end = CURSOR_NONE;
        else if (kind == SEQUENCE)
            second->sequence++;
        else if (kind == EVENT_SIZE)
            ((struct raw_event *)(second + 1))->frame_and_size = 0;
        else
            channel.shared->lost = UINT64_MAX / 2;
        drain(&channel, SWEEP_ALL);
        if (!channel.pool.reader.is_damaged)
            fail_msg("damage of kind %d went unnoticed", kind);
        if (kind < EVENT_SIZE) // nothing is read from a broken chain
            check_seen(channel.fixture, "1 2");
    }
}

// The sanitizers watch the reads, and the sink checks the packets.
static void wild_writes_never_lead_outside_the_pool(void **state)
{
    (void)state;
    size_t damaged = 0, rounds = random_rounds(300);
    for (size_t round = 0; round < rounds; round++) {
        scoped_channel channel = start(random_one_in(2) ? ON_FULL_DROP : ON_FULL_OVERWRITE);
        write_events(&channel, 1 + random_below(4));
        drain(&channel, SWEEP_SNAPSHOT);
        write_events(&channel, random_below(12));
        for (int i = 0; i < 8; i++)
            bytes_of(&channel)[random_below(SUB_BUFFERS * SUB_BUFFER_BYTES)] =
                (uint8_t)random_number();
        if (random_one_in(4))
            channel.shared->cursor = random_below(2 * SUB_BUFFERS * SUB_BUFFER_BYTES);
        drain(&channel, SWEEP_LAST);
        damaged += channel.pool.reader.is_damaged;
    }
    assert_in_range(damaged, rounds / 10, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_and_each_loss_arrives_once_and_in_its_place),
        cmocka_unit_test(a_quick_sweep_takes_only_full_sub_buffers),
        cmocka_unit_test(an_event_is_not_read_before_its_commit),
        cmocka_unit_test(a_sub_buffer_stays_while_an_interrupted_writer_may_resume),
        cmocka_unit_test(a_snapshot_has_the_newest_events_and_counts_the_rest),
        cmocka_unit_test(a_trigger_holds_sub_buffers_until_they_are_saved),
        cmocka_unit_test(a_thread_that_is_forgotten_has_its_unread_events_counted),
        cmocka_unit_test(damage_is_noticed),
        cmocka_unit_test(wild_writes_never_lead_outside_the_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
