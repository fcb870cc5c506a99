// In a shim that writes CTF, each thread has a writer, which puts events into its stream's packet
// in their final form; the packet's `content_bits` commits each.
//
// A signal handler that finds the writer held leaves its events in a queue, which the interrupted
// code empties. That code may also never resume, after a longjmp: ctf_output.c finds that out.
#pragma once

#include "abi/packet.h"
#include "shim/runtime/clock.h"
#include "shim/runtime/payload.h"
#include "shim/runtime/stream.h"

enum {
    WRITER_PLAIN_BYTES = sizeof(struct packet_extended_header) + SHIM_MAX_COPIES * sizeof(uint64_t),
    WRITER_QUEUE_BYTES = 128 << 10,
    WRITER_ROOM_BYTES = 32 << 10,
    WRITER_SERIAL_BITS = 30, // of `packet_serial`
};

struct writer {
    const struct hit *holder; // of the event that is being written, or NULL
    uint64_t generation;
    uint8_t *at, *end;
    struct packet_event last;
    struct clock clock;
    uint64_t records; // the agent's
    uint32_t queued_bytes;
    uint32_t packet_serial; // no other packet of the process has it
    struct stream stream;

    int32_t owner; // the thread whose end frees it; 0 if that can't be told
    struct writer *next;
    struct thread_buffer thread_buffer;
    struct scratch scratch, handler_scratch;
    _Alignas(uint64_t) uint8_t queue[WRITER_QUEUE_BYTES];
};

extern PER_THREAD struct writer *writer_of_thread;
// The time that writer_make_room() takes for each WRITER_ROOM_BYTES.
extern struct cost_mean writer_room_cost;

#define against_handlers() __atomic_signal_fence(__ATOMIC_SEQ_CST)

// `size` is that of the payload, here and below. Signals must be held for these three.
bool writer_can_queue(const struct writer *writer, uint32_t size);
void writer_queue(struct writer *writer, struct packet_event event, const void *payload,
                  uint32_t size);
// Puts the events that are queued in `from` into the packet of `to`.
void writer_move_queue(struct writer *from, struct writer *to);

// Weak, as a shim for LTTng has no writer.c, and no thread of it has a writer.
__attribute__((weak)) void writer_empty_queue(struct writer *writer);
// Takes the writer from a holder that will never resume.
void writer_settle(struct writer *writer);
// Stores the first `used` bytes of the packet, and begins another. Signals must be held.
void writer_restart(struct writer *writer, uint32_t used);

// Grows the packet, or begins another.
SELDOM bool writer_make_room(struct writer *writer, uint32_t size);

static inline uint32_t writer_used_bytes(const struct writer *writer)
{
    return (uint32_t)(writer->at - (uint8_t *)writer->stream.packet);
}

// Gives the next event an extended header. shim.S goes by the frame alone, and none is near this.
static inline void writer_forget_last(struct writer *writer)
{
    writer->last = (struct packet_event){.frame = 1ULL << 63};
}

static inline bool writer_has_room(const struct writer *writer, uint32_t size)
{
    return writer->end - writer->at >= (long)size + WRITER_PLAIN_BYTES;
}

static inline void writer_hold(struct writer *writer, const struct hit *hit)
{
    writer->holder = hit;
    against_handlers();
}

static inline void writer_release(struct writer *writer)
{
    against_handlers();
    writer->holder = NULL;
    against_handlers();
    if (__builtin_expect(writer->queued_bytes, 0))
        writer_empty_queue(writer);
}

// Takes the page faults of the next event before it is timed, or they would count as its call's.
// There must be room.
static inline void writer_touch(struct writer *writer, uint32_t size)
{
    struct trace_packet_header *packet = writer->stream.packet;
    store_relaxed(&packet->event_count, load_relaxed(&packet->event_count));
    uint8_t *last = writer->at + size + WRITER_PLAIN_BYTES - 1;
    for (uint8_t *at = writer->at; at < last; at += CPU_PAGE_BYTES)
        store_relaxed(at, 0);
    store_relaxed(last, 0);
    against_handlers();
}

// There must be room. Returns where the payload goes.
static inline uint8_t *writer_begin(struct writer *writer, struct packet_event event)
{
    uint64_t floor_ns = writer->stream.packet->end_ns;
    event.time_ns = event.time_ns > floor_ns ? event.time_ns : floor_ns;
    uint8_t *payload = packet_put_header(writer->at, &writer->last, &event);
    writer->last.time_ns = writer->stream.packet->end_ns = event.time_ns;
    writer->last.frame = event.frame;
    return payload;
}

static inline void writer_commit(struct writer *writer, uint8_t *end)
{
    struct trace_packet_header *packet = writer->stream.packet;
    packet->event_count++;
    store_release(&packet->content_bits, (uint64_t)(end - (uint8_t *)packet) * 8);
    writer->at = end;
}

// Counts the event as discarded if there is no room to be had.
static inline bool writer_reserve(struct writer *writer, uint32_t size)
{
    if (writer_has_room(writer, size) || writer_make_room(writer, size))
        return true;
    writer->stream.packet->discarded++;
    return false;
}

static inline void writer_put(struct writer *writer, struct packet_event event, const void *payload,
                              uint32_t size)
{
    uint8_t *at = writer_begin(writer, event);
    runtime_copy(at, payload, size);
    writer_commit(writer, at + size);
}

// The common case. Fails, having done nothing, at any obstacle.
static inline __attribute__((always_inline)) bool writer_put_plain(struct writer *writer,
                                                                   const struct shim_event *event,
                                                                   const struct hit *hit,
                                                                   bool is_entry)
{
    if (__builtin_expect(writer->holder || writer->generation != process.own.generation, 0))
        return false;
    writer_hold(writer, hit);
    bool has_room = writer_has_room(writer, 0);
    if (has_room && is_entry)
        writer_touch(writer, 0);
    uint64_t time_ns;
    if (__builtin_expect(!has_room || !clock_estimate(&writer->clock, &time_ns), 0)) {
        writer->holder = NULL;
        return false;
    }
    uint8_t *at =
        writer_begin(writer, (struct packet_event){time_ns, hit->frame, event->id, false});
    for (const struct shim_copy *copy = event->copies; copy->size; at += copy++->size)
        __builtin_memcpy(at, hit->registers + copy->offset, sizeof(uint64_t));
    writer_commit(writer, at);
    writer_release(writer);
    return true;
}
