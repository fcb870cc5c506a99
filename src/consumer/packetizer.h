// Turns raw events (abi/pool.h) into packets (abi/packet.h) for the sink. Raw events are input from
// the traced program, and are checked as such.
//
// A class gets its stored id, and is declared to the sink, when it first fires.
#pragma once

#include "abi/packet.h"
#include "consumer/class_registry.h"
#include "consumer/clock_sync.h"
#include "consumer/costs.h"
#include "consumer/symbolizer.h"
#include "consumer/totals.h"
#include "event/goroutine.h"
#include "event/span.h"

struct packetizer {
    struct sink *sink;
    struct error *sink_error; // from then on events are only counted
    struct clock_sync clock_sync;
    struct class_registry registry; // the one member that other threads may use
    struct raw_classes classes;     // by raw id
    uint32_t stored_count;
    bool has_call_limits, has_goroutines;
    bool has_scans; // some class that has fired has addresses to name
    struct symbolizer symbolizer;
    struct event_totals totals;
    struct costs costs;

    // The packet in the making.
    struct packet packet;
    struct packet_event last;
    uint64_t floor_ns;
    size_t packet_bytes; // it is sent once it has that many
    uint8_t *bytes;
    struct segment segment;
};

void packetizer_init(struct packetizer *packetizer, struct sink *sink, bool uses_counter);
void packetizer_fini(struct packetizer *packetizer);

// Takes in what is new in the registry. That may change how events must be filtered.
void packetizer_update(struct packetizer *packetizer);
// class_registry_add(), and an update.
uint32_t packetizer_register(struct packetizer *packetizer, const struct probe *probe);

// Keeps the sink's first error.
void packetizer_check(struct packetizer *packetizer, struct error *error);

// A thread's events go between a begin and an end. `last_ns` is the time of its latest so far.
void packetizer_begin(struct packetizer *packetizer, struct thread_ids thread, uint64_t last_ns);
// Fails at the first event that makes no sense. Adds the number of the others to `count`.
bool packetizer_add(struct packetizer *packetizer, const uint8_t *raw, size_t size,
                    uint64_t *count);
// For a packet of kernel events, which come with their time.
void packetizer_add_kernel(struct packetizer *packetizer, const struct event_class *class,
                           uint64_t time_ns, const uint8_t *payload, size_t size);
void packetizer_add_loss(struct packetizer *packetizer, uint64_t count);
// The same, for events that a flight recorder has overwritten.
void packetizer_add_overwritten(struct packetizer *packetizer, uint64_t count);
// Returns the new `last_ns`.
uint64_t packetizer_end(struct packetizer *packetizer);

// For the counters of ACTION_TALLY, which go to the sink outside packets. It returns the class's
// stored id.
uint32_t packetizer_declare(struct packetizer *packetizer, uint32_t raw_id);
void packetizer_add_tally(struct packetizer *packetizer, const struct tally *tally,
                          uint32_t raw_id);

// Tells the sink the names of the pointers and the places in a payload that reaches it outside a
// packet, and so has no time. The class must have been declared. The process may have ended, as
// long as its pool has one of its thread buffers, or few processes have ended since.
void packetizer_name_values(struct packetizer *packetizer, int32_t pid,
                            const struct raw_class *class, const uint8_t *payload, size_t size);

// The time of `ticks`, or of graft's start if they have none.
uint64_t packetizer_time_ns(struct packetizer *packetizer, uint64_t ticks);
// Call it after each change to the symbolizer's address spaces.
void packetizer_tell_unloads(struct packetizer *packetizer);

// Tells the sink that a call of that thread has just triggered a snapshot.
void packetizer_mark_snapshot(struct packetizer *packetizer, struct thread_ids thread,
                              uint64_t time_ns);

// Reads the header of the event at `raw`. Returns its class, or NULL if it makes no sense.
static inline const struct raw_class *packetizer_peek(const struct packetizer *packetizer,
                                                      const uint8_t *raw, size_t left,
                                                      struct raw_event *event, uint32_t *size)
{
    if (left < sizeof *event)
        return NULL;
    const volatile struct raw_event *shared = (const volatile struct raw_event *)raw;
    *event = (struct raw_event){shared->ticks, shared->frame_and_size, shared->id};
    *size = (uint32_t)(event->frame_and_size >> RAW_FRAME_BITS);
    event->frame_and_size &= (1ULL << RAW_FRAME_BITS) - 1;
    uint32_t id = event->id & RAW_ID_MASK;
    return id < packetizer->classes.count && *size <= left && *size >= sizeof *event
               ? &packetizer->classes.items[id]
               : NULL;
}

struct timed_event {
    struct raw_event event; // as from packetizer_peek()
    const struct raw_class *class;
    uint32_t size;
    uint64_t time_ns;
    uint64_t goroutine; // 0 if it is on none
    uint64_t span;      // the number of one that nests, or 0
};

// Checks the event at `raw` in full, and says whether it makes sense. `segment` is the caller's
// cache.
static inline bool packetizer_read(struct packetizer *packetizer, struct segment *segment,
                                   const uint8_t *raw, size_t left, struct timed_event *timed)
{
    const struct raw_event *event = &timed->event;
    const struct raw_class *class =
        packetizer_peek(packetizer, raw, left, &timed->event, &timed->size);
    if (!class)
        return false;
    // A rejected return has no payload but its goroutine or its span.
    bool is_bare = event->id & RAW_REJECTED && !class->has_goroutine && !class->is_nested_span;
    uint32_t least =
        event->id & RAW_REJECTED ? sizeof *event + sizeof timed->goroutine : class->least;
    if ((!is_bare && timed->size - least > class->spread) ||
        (event->ticks - segment->ticks >= segment->length_ticks &&
         !clock_sync_find(&packetizer->clock_sync, event->ticks, segment)))
        return false;
    timed->class = class;
    timed->time_ns = clock_sync_convert(segment, event->ticks);
    timed->goroutine = class->has_goroutine ? goroutine_read(raw + sizeof *event) : 0;
    timed->goroutine |= class->is_keyed_span ? SPAN_AS_GOROUTINE : 0;
    timed->span = class->is_nested_span ? span_read(raw + sizeof *event) : 0;
    return true;
}
