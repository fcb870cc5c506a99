// Events as they are stored: the body of a CTF packet is a run of headers, each followed by the
// payload of its class (abi/value.h). These layouts are part of the trace format.
//
// `frame` tells calls apart. It is the address of the stack slot that holds the call's return
// address, the same at its entry and its return; at an instruction it is the stack pointer.
// An entry marked as a tail call took over the frame of the call before it. It gets no return
// event of its own, and ends when that call does. On a return or a jump the same mark means
// doubtful: another call was left open at that frame, and the event may be that one's.
//
// A goroutine's stack moves, so there `frame` is no address. It is 2^47 + 2^31 * (the low 16 bits
// of the goroutine's id) + 2^31 - (the slot's distance from the top of the stack).
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PACKET_EXTENDED_ID = 0xffff };

struct __attribute__((packed)) packet_compact_header {
    uint16_t id;      // below PACKET_EXTENDED_ID
    uint32_t time_ns; // the low bits; less than 2^32 ns have passed since the event before
    int16_t frame;    // 2 * (the change in `frame` since the event before / 8), + 1 for a tail call
};
_Static_assert(sizeof(struct packet_compact_header) == 8, "stored format");

// The first event of a packet has this header, so a packet can be read alone.
struct __attribute__((packed)) packet_extended_header {
    uint16_t escape; // PACKET_EXTENDED_ID
    uint32_t id;
    uint64_t time_ns;
    uint64_t frame; // 2 * `frame`, + 1 for a tail call
};
_Static_assert(sizeof(struct packet_extended_header) == 22, "stored format");

// What a header says. Writers and readers keep the last one, zeroed at the start of a packet.
struct packet_event {
    uint64_t time_ns;
    uint64_t frame;
    uint32_t id;
    bool is_tail_call;
};

// Says whether the event fits a compact header; if not, it writes nothing.
static inline bool packet_put_compact_header(uint8_t *at, const struct packet_event *last,
                                             const struct packet_event *event)
{
    int64_t moved = (int64_t)(event->frame - last->frame);
    int64_t frame = (moved >> 2) + event->is_tail_call;
    if (event->id >= PACKET_EXTENDED_ID || (moved & 7) || (event->time_ns - last->time_ns) >> 32 ||
        frame != (int16_t)frame)
        return false;
    *(struct packet_compact_header *)at = (struct packet_compact_header){
        (uint16_t)event->id, (uint32_t)event->time_ns, (int16_t)frame};
    return true;
}

// Writes the header of `event`, which must not be earlier than `last`. Returns its end.
static inline uint8_t *packet_put_header(uint8_t *at, const struct packet_event *last,
                                         const struct packet_event *event)
{
    if (__builtin_expect(last->time_ns && packet_put_compact_header(at, last, event), 1))
        return at + sizeof(struct packet_compact_header);
    *(struct packet_extended_header *)at = (struct packet_extended_header){
        PACKET_EXTENDED_ID, event->id, event->time_ns, event->frame * 2 + event->is_tail_call};
    return at + sizeof(struct packet_extended_header);
}

// Updates `event` from the next header. Returns the header's end, or NULL if it passes `end`.
static inline const uint8_t *packet_get_header(const uint8_t *at, const uint8_t *end,
                                               struct packet_event *event)
{
    const struct packet_compact_header *compact = (const void *)at;
    const struct packet_extended_header *extended = (const void *)at;
    if (end - at < (long)sizeof *compact)
        return 0;
    if (__builtin_expect(compact->id != PACKET_EXTENDED_ID, 1)) {
        event->id = compact->id;
        event->time_ns += (uint32_t)(compact->time_ns - (uint32_t)event->time_ns);
        event->frame += (uint64_t)((int64_t)(compact->frame >> 1) * 8);
        event->is_tail_call = compact->frame & 1;
        return at + sizeof *compact;
    }
    if (end - at < (long)sizeof *extended)
        return 0;
    *event = (struct packet_event){extended->time_ns, extended->frame >> 1, extended->id,
                                   extended->frame & 1};
    return at + sizeof *extended;
}
