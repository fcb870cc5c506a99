// A repeated backtrace is written out, and a reference that the program has spoilt is refused.
#include "consumer/event_copy.h"

#include "abi/backtrace.h"
#include "fixture.h"

struct __attribute__((packed)) stored_backtrace {
    uint8_t state;
    uint32_t number;
};

// An event with a backtrace, and one that repeats it. Each has a word after its backtrace.
struct __attribute__((packed)) two_events {
    struct raw_event first;
    struct stored_backtrace walked;
    uint64_t places[2], first_word;
    struct raw_event second;
    struct stored_backtrace repeated;
    uint64_t second_word;
};

enum {
    FIRST_BYTES = offsetof(struct two_events, second),
    SECOND_BYTES = sizeof(struct two_events) - FIRST_BYTES,
};

static const struct two_events sound = {
    .first = {10, (uint64_t)FIRST_BYTES << RAW_FRAME_BITS, 0},
    .walked = {VALUE_CUT, 2},
    .places = {0x1111, 0x2222},
    .first_word = 7,
    .second = {10, (uint64_t)SECOND_BYTES << RAW_FRAME_BITS, 0},
    .repeated = {BACKTRACE_REPEATED, FIRST_BYTES},
    .second_word = 7,
};

static bool copy_second(const struct two_events *events, uint32_t most_frames, struct strbuf *copy)
{
    static const struct layout word = {LAYOUT_INTEGER, .size = sizeof(uint64_t)};
    const struct layout backtrace = {LAYOUT_BACKTRACE, .count = most_frames};
    const struct field fields[] = {{"backtrace", .layout = &backtrace}, {"word", .layout = &word}};
    const struct event_class class = {EVENT_ENTRY, .fields = fields, .field_count = 2};
    scoped(fixture) fixture = fixture_new();
    packetizer_register(&fixture->packetizer, &(struct probe){.on_hit = &class});
    const uint8_t *oldest = (const uint8_t *)events, *raw = oldest + FIRST_BYTES;
    struct timed_event timed;
    return packetizer_read(&fixture->packetizer, &(struct segment){0}, raw, SECOND_BYTES, &timed) &&
           event_copy_add(copy, &timed, raw, oldest);
}

static void a_repeat_becomes_what_it_repeats(void **state)
{
    (void)state;
    scoped_strbuf copy = {0};
    assert_true(copy_second(&sound, 2, &copy));
    assert_int_equal(copy.length, FIRST_BYTES);
    assert_memory_equal(copy.bytes, &sound, FIRST_BYTES);
}

static void a_reference_to_anything_else_is_refused(void **state)
{
    (void)state;
    static const struct {
        struct stored_backtrace walked;
        uint32_t distance, most_frames;
    } cases[] = {
        {{VALUE_OK, 2}, 0, 2},                     // to itself
        {{VALUE_OK, 2}, UINT32_MAX, 2},            // to before the sub-buffer
        {{BACKTRACE_REPEATED, 2}, FIRST_BYTES, 2}, // to another reference
        {{VALUE_OK, 3}, FIRST_BYTES, 2},           // to more frames than the class has
        {{VALUE_OK, 60}, FIRST_BYTES, 64},         // to one that would overlap it
        {{VALUE_OK, UINT32_MAX}, FIRST_BYTES, 64},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct two_events events = sound;
        events.walked = cases[i].walked;
        events.repeated.number = cases[i].distance;
        scoped_strbuf copy = {0};
        assert_false(copy_second(&events, cases[i].most_frames, &copy));
        assert_int_equal(copy.length, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeat_becomes_what_it_repeats),
        cmocka_unit_test(a_reference_to_anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
