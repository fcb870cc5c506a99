#include "consumer/call_filter.h"

#include <string.h>

void sieve_fini(struct sieve *sieve)
{
    sifting_fini(&sieve->calls);
    strbuf_fini(&sieve->held);
}

static uint64_t held_end(const struct sieve *sieve)
{
    return sieve->released + sieve->held.length;
}

static size_t size_at(const struct sieve *sieve, size_t offset)
{
    struct raw_event event;
    memcpy(&event, sieve->held.bytes + offset, sizeof event);
    return event.frame_and_size >> RAW_FRAME_BITS;
}

// Passes on all that lies before the first open call.
static void release(struct sieve *sieve, struct packer *packer)
{
    size_t size = sieve->held.length;
    vec_each (call, &sieve->calls.open) {
        if (call->fate == FATE_OPEN && held_end(sieve) - call->held_at > SIFTING_MOST_HELD_BYTES) {
            call->fate = FATE_KEPT;
            packer->tally.kept_unsifted++;
        }
        if (call->fate == FATE_OPEN) {
            size = call->held_at - sieve->released;
            break;
        }
    }
    if (!size)
        return;
    packer_add(packer, (const uint8_t *)sieve->held.bytes, size, &(uint64_t){0});
    memmove(sieve->held.bytes, sieve->held.bytes + size, sieve->held.length - size);
    strbuf_truncate(&sieve->held, sieve->held.length - size);
    sieve->released += size;
}

// The call is the innermost, so no other entry's place changes.
static void take_back(struct sifting *calls, const struct sifted_call *call)
{
    struct sieve *sieve = (struct sieve *)calls;
    if (call->fate != FATE_DROPPED)
        return;
    size_t offset = call->held_at - sieve->released;
    size_t end = offset + size_at(sieve, offset);
    memmove(sieve->held.bytes + offset, sieve->held.bytes + end, sieve->held.length - end);
    strbuf_truncate(&sieve->held, sieve->held.length - (end - offset));
}

bool sieve_add(struct sieve *sieve, struct packer *packer, const uint8_t *raw, size_t size,
               uint64_t *count)
{
    sieve->calls.settle = take_back;
    struct timed_event timed;
    for (const uint8_t *end = raw + size; raw < end; raw += timed.size, ++*count) {
        if (!packer_read(packer, &sieve->segment, raw, (size_t)(end - raw), &timed))
            return false;
        if (!timed.goroutine &&
            !sifting_add(&sieve->calls, timed.class, &timed.event, timed.time_ns))
            continue;
        if (!timed.goroutine && timed.class->has_return)
            vec_last(&sieve->calls.open)->held_at = held_end(sieve);
        timed.event.frame_and_size |= (uint64_t)timed.size << RAW_FRAME_BITS;
        strbuf_add_bytes(&sieve->held, &timed.event, sizeof timed.event);
        strbuf_add_bytes(&sieve->held, raw + sizeof timed.event, timed.size - sizeof timed.event);
    }
    release(sieve, packer);
    return true;
}

void sieve_expire(struct sieve *sieve, struct packer *packer, uint64_t now_ns)
{
    vec_each (call, &sieve->calls.open)
        if (call->fate == FATE_OPEN && sifting_is_due(call, now_ns))
            call->fate = FATE_KEPT;
    release(sieve, packer);
}
