// Sets up the consumer's parts for a test. No other test file builds a packetizer or a pool reader.
//
// Events are known by their times, which are small numbers. The sink writes down each one that it
// gets, and an `x` for each that was lost: "10 20 x x 50".
#pragma once

#include "consumer/thread_buffer.h"

#include <inttypes.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct fixture {
    struct sink sink;
    struct packetizer packetizer;
    struct arena arena;
    vec(const struct event_class *) declared;
    struct strbuf seen;
};

static inline void note_event(struct strbuf *text, uint64_t time_ns)
{
    strbuf_format(text, "%s%" PRIu64, text->length ? " " : "", time_ns);
}

static inline void note_losses(struct strbuf *text, uint64_t count)
{
    if (count > 1000)
        strbuf_add(text, text->length ? " many" : "many");
    for (uint64_t i = 0; count <= 1000 && i < count; i++)
        strbuf_add(text, text->length ? " x" : "x");
}

static inline struct error *fixture_declare(struct sink *sink, uint32_t id,
                                            const struct event_class *class)
{
    struct fixture *fixture = (struct fixture *)sink;
    assert_int_equal(id, fixture->declared.count);
    vec_push(&fixture->declared, class);
    return NULL;
}

static inline struct error *fixture_write(struct sink *sink, const struct packet *packet)
{
    struct fixture *fixture = (struct fixture *)sink;
    note_losses(&fixture->seen, packet->lost);
    const uint8_t *at = packet->bytes, *end = at + packet->size;
    struct packet_event event = {0};
    for (uint64_t i = 0; i < packet->event_count; i++) {
        at = packet_get_header(at, end, &event);
        assert_non_null(at);
        assert_in_range(event.id, 0, fixture->declared.count - 1);
        at += event_class_extent(fixture->declared.items[event.id]).least;
        note_event(&fixture->seen, event.time_ns);
    }
    assert_ptr_equal(at, end);
    return NULL;
}

static inline struct fixture *fixture_new(void)
{
    static const struct sink_ops ops = {.declare = fixture_declare, .write = fixture_write};
    struct fixture *fixture = xcalloc(1, sizeof *fixture);
    fixture->sink.ops = &ops;
    packetizer_init(&fixture->packetizer, &fixture->sink, false);
    fixture->packetizer.clock_sync = (struct clock_sync){0}; // as if graft had started at time 0
    return fixture;
}

static inline void fixture_free(struct fixture *fixture)
{
    packetizer_fini(&fixture->packetizer);
    arena_fini(&fixture->arena);
    vec_fini(&fixture->declared);
    strbuf_fini(&fixture->seen);
    free(fixture);
}
DEFINE_SCOPED(fixture)

// Checks what the sink has got since the last check.
#define check_seen(fixture, wanted)                                                                \
    do {                                                                                           \
        assert_string_equal(strbuf_text(&(fixture)->seen), wanted);                                \
        strbuf_truncate(&(fixture)->seen, 0);                                                      \
    } while (0)

// Its fields are the goroutine, in Go, and a number.
static inline struct event_class *fixture_class(struct fixture *fixture, enum event_kind kind,
                                                bool is_go)
{
    static const struct layout number = {LAYOUT_INTEGER, .size = sizeof(uint64_t)};
    const struct field fields[] = {goroutine_field(), {"number", .layout = &number}};
    struct event_class *class = arena_new(&fixture->arena, struct event_class);
    *class = (struct event_class){kind, .field_count = is_go ? 2 : 1};
    class->fields =
        arena_copy(&fixture->arena, &fields[!is_go], class->field_count, sizeof *fields);
    return class;
}

// Returns the id of an event that has no return.
static inline uint32_t fixture_add_event(struct fixture *fixture, enum event_kind kind, bool is_go)
{
    return packetizer_register(&fixture->packetizer,
                               &(struct probe){.on_hit = fixture_class(fixture, kind, is_go)});
}

// Returns the id of its entry. Its return has the next.
static inline uint32_t fixture_add_function(struct fixture *fixture, struct call_limits limits,
                                            bool is_go)
{
    struct event_class *on_return = fixture_class(fixture, EVENT_RETURN, is_go);
    on_return->filter = limits.has_return_filter ? expr_constant(&fixture->arena, 1) : NULL;
    return packetizer_register(&fixture->packetizer,
                               &(struct probe){.on_hit = fixture_class(fixture, EVENT_ENTRY, is_go),
                                               .on_return = on_return,
                                               .slower_than_ns = limits.slower_than_ns,
                                               .max_depth = limits.max_depth});
}

struct test_event {
    uint64_t time_ns;
    uint32_t id; // with RAW_ flags
    uint64_t frame;
    uint64_t goroutine; // 0 outside Go
    uint64_t number;
};

// Appends the event as the agent would write it.
static inline void add_raw_event(struct strbuf *raw, struct test_event event)
{
    const uint64_t payload[] = {event.goroutine, event.number};
    size_t first = !event.goroutine, end = event.id & RAW_REJECTED ? 1 : 2;
    size_t size = (end - first) * sizeof *payload;
    struct raw_event header = {event.time_ns,
                               event.frame | (sizeof header + size) << RAW_FRAME_BITS, event.id};
    strbuf_add_bytes(raw, &header, sizeof header);
    strbuf_add_bytes(raw, payload + first, size);
}

// A pool in this process's own memory. The reader is that of its first thread buffer.
struct test_pool {
    struct pool_reader reader;
    struct thread_buffer_reader thread;
};

static inline void test_pool_init(struct test_pool *test, struct pool_geometry geometry)
{
    struct pool *pool = xcalloc(1, pool_bytes(&geometry));
    pool->buffer_limit = geometry.buffer_count;
    pool->thread_buffers[0].cursor = CURSOR_NONE;
    *test = (struct test_pool){{.pool = pool, .geometry = geometry},
                               {.thread_buffer = pool->thread_buffers, .is_known = true}};
}

static inline void test_pool_fini(struct test_pool *test)
{
    thread_buffer_reader_fini(&test->thread);
    free(test->reader.pool);
}
