#include "consumer/event_copy.h"

#include "abi/backtrace.h"
#include "event/stored.h"

#include <string.h>

// NULL if the payload makes no sense, which is left for the reader to refuse.
static const uint8_t *find_backtrace(const struct raw_class *class, const uint8_t *payload,
                                     const uint8_t *end)
{
    if (class->backtrace_at != BACKTRACE_AT_VARIES)
        return payload + class->backtrace_at;
    struct event_class before = *class->class;
    before.field_count = event_class_find_walk(class->class);
    return payload_skip(&before, payload, end);
}

static uint32_t number_of(const uint8_t *backtrace)
{
    uint32_t number;
    memcpy(&number, backtrace + 1, sizeof number);
    return number;
}

static uint8_t *add_header(struct strbuf *events, struct raw_event event, size_t size)
{
    event.frame_and_size |= (uint64_t)size << RAW_FRAME_BITS;
    return mempcpy(strbuf_extend(events, size), &event, sizeof event);
}

bool event_copy_add(struct strbuf *events, const struct timed_event *timed, const uint8_t *raw,
                    const uint8_t *oldest)
{
    const uint8_t *payload = raw + sizeof timed->event, *end = raw + timed->size;
    const uint8_t *repeat =
        timed->class->has_backtrace ? find_backtrace(timed->class, payload, end) : NULL;
    if (!repeat || end - repeat < BACKTRACE_HEAD_BYTES || *repeat != BACKTRACE_REPEATED) {
        memcpy(add_header(events, timed->event, timed->size), payload, (size_t)(end - payload));
        return true;
    }
    size_t distance = number_of(repeat);
    if (distance < BACKTRACE_HEAD_BYTES || distance > (size_t)(repeat - oldest))
        return false;
    const uint8_t *earlier = repeat - distance, *rest = repeat + BACKTRACE_HEAD_BYTES;
    size_t place_bytes = number_of(earlier) * sizeof(uint64_t), size = timed->size + place_bytes;
    if (*earlier > VALUE_UNAVAILABLE || BACKTRACE_HEAD_BYTES + place_bytes > distance ||
        size >= LARGEST_EVENT_BYTES || size - timed->class->least > timed->class->spread)
        return false;
    uint8_t *at = add_header(events, timed->event, size);
    at = mempcpy(at, payload, (size_t)(repeat - payload));
    at = mempcpy(at, earlier, BACKTRACE_HEAD_BYTES + place_bytes);
    memcpy(at, rest, (size_t)(end - rest));
    return true;
}
