#include "tracer/sieve.h"

#include <string.h>

enum fate { FATE_OPEN, FATE_KEPT, FATE_DROPPED };

// Beyond this the oldest open call is kept, whatever its end.
enum { MOST_HELD_BYTES = 256 << 20 };
// A frame this far from the one before it is on another stack.
#define OTHER_STACK_BYTES (16 << 20)

void sieve_fini(struct sieve *sieve)
{
    vec_fini(&sieve->open);
    map_fini(&sieve->left);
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
    vec_each (call, &sieve->open) {
        if (call->fate == FATE_OPEN && held_end(sieve) - call->held_at > MOST_HELD_BYTES) {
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

// The call must be the innermost, so that no other entry's place changes.
static void take_back(struct sieve *sieve, const struct sifted_call *call)
{
    size_t offset = call->held_at - sieve->released;
    size_t end = offset + size_at(sieve, offset);
    memmove(sieve->held.bytes + offset, sieve->held.bytes + end, sieve->held.length - end);
    strbuf_truncate(&sieve->held, sieve->held.length - (end - offset));
}

// The innermost call will not be seen to return here, unless it is a coroutine's.
static void abandon(struct sieve *sieve)
{
    const struct sifted_call *call = &sieve->open.items[--sieve->open.count];
    if (call->fate == FATE_DROPPED && !call->is_tail_call)
        map_put(&sieve->left, call->frame, sieve);
}

static void abandon_below(struct sieve *sieve, uint64_t frame)
{
    while (sieve->open.count && frame - vec_last(&sieve->open)->frame - 1 < OTHER_STACK_BYTES)
        abandon(sieve);
}

static bool sift_entry(struct sieve *sieve, const struct raw_class *class, struct sifted_call call)
{
    enum { MOST_TAIL_CALLS = 64 };
    abandon_below(sieve, call.frame + !call.is_tail_call);
    map_remove(&sieve->left, call.frame);
    size_t depth = sieve->open.count;
    if (depth >= MOST_TAIL_CALLS && sieve->open.items[depth - MOST_TAIL_CALLS].frame == call.frame)
        abandon(sieve); // they may have no end
    if (call.mesh.max_depth && depth >= call.mesh.max_depth)
        call.fate = FATE_DROPPED;
    else if (!class->has_return || (!call.mesh.slower_than_ns && !call.mesh.has_return_filter))
        call.fate = FATE_KEPT;
    if (class->has_return)
        vec_push(&sieve->open, call);
    return call.fate != FATE_DROPPED;
}

static bool sift_return(struct sieve *sieve, uint64_t frame, uint64_t time_ns, bool is_rejected)
{
    size_t first = sieve->open.count;
    while (first && sieve->open.items[first - 1].frame != frame)
        first--;
    if (!first)
        return !map_remove(&sieve->left, frame) && !is_rejected;
    while (sieve->open.count > first)
        abandon(sieve);

    // Tail calls end with the call whose frame they took.
    for (;;) {
        struct sifted_call *call = &sieve->open.items[--sieve->open.count];
        if (call->fate == FATE_OPEN &&
            (is_rejected || time_ns - call->time_ns < call->mesh.slower_than_ns)) {
            take_back(sieve, call);
            call->fate = FATE_DROPPED;
        }
        if (!call->is_tail_call || !sieve->open.count || vec_last(&sieve->open)->frame != frame)
            return call->fate != FATE_DROPPED && !is_rejected;
    }
}

// A filter fails for want of a value.
static bool needs_result(const struct sieve *sieve, uint64_t frame)
{
    for (size_t i = sieve->open.count; i--;)
        if (sieve->open.items[i].frame == frame && !sieve->open.items[i].is_tail_call)
            return sieve->open.items[i].mesh.has_return_filter;
    return false;
}

bool sieve_add(struct sieve *sieve, struct packer *packer, const uint8_t *raw, size_t size,
               uint64_t *count)
{
    uint32_t event_size;
    for (const uint8_t *end = raw + size; raw < end; raw += event_size, ++*count) {
        struct raw_event event;
        const struct raw_class *class =
            packer_peek(packer, raw, (size_t)(end - raw), &event, &event_size);
        bool is_rejected = class && (event.id & RAW_REJECTED);
        if (!class || (!is_rejected && event_size - class->least > class->spread) ||
            (event.ticks - sieve->segment.ticks >= sieve->segment.length_ticks &&
             !timebase_find(&packer->timebase, event.ticks, &sieve->segment)))
            return false;
        uint64_t frame = event.frame_and_size;
        uint64_t time_ns = timebase_convert(&sieve->segment, event.ticks);
        bool is_kept = !is_rejected;
        if (class->is_entry)
            is_kept = sift_entry(sieve, class,
                                 (struct sifted_call){frame, time_ns, held_end(sieve), class->mesh,
                                                      FATE_OPEN, event.id & RAW_TAIL_CALL});
        else if (class->class->kind == EVENT_RETURN)
            is_kept = sift_return(sieve, frame, time_ns, is_rejected);
        else if (class->class->kind == EVENT_JUMP)
            is_kept = sift_return(sieve, frame, time_ns, needs_result(sieve, frame));
        if (is_kept) {
            event.frame_and_size |= (uint64_t)event_size << RAW_FRAME_BITS;
            strbuf_add_bytes(&sieve->held, &event, sizeof event);
            strbuf_add_bytes(&sieve->held, raw + sizeof event, event_size - sizeof event);
        }
    }
    release(sieve, packer);
    return true;
}

void sieve_expire(struct sieve *sieve, struct packer *packer, uint64_t now_ns)
{
    vec_each (call, &sieve->open)
        if (call->fate == FATE_OPEN &&
            (now_ns == UINT64_MAX || (!call->mesh.has_return_filter &&
                                      now_ns >= call->time_ns + call->mesh.slower_than_ns)))
            call->fate = FATE_KEPT;
    release(sieve, packer);
}
