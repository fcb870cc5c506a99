// Merges the packets of all threads into one order of time, and feeds their events to the pairing.
// A packet is read in one go for as long as no other has an earlier event, so a lone thread pays
// nothing for the merge.
#pragma once

#include "reader/pairing.h"

// Where packets come from: one trace, or a live session.
struct origin {
    uint32_t index;
    const struct class_table *classes;
    uint64_t shift_ns; // added to its times, modulo 2^64, to bring them to the common clock
};

// Zeroed but for the settings of `pairing`, it is ready.
struct merge {
    struct pairing pairing;
    vec(struct pending_packet *) heap;
    uint64_t packet_count;
    uint64_t now_ns;
    size_t held_bytes;
    struct error *damage; // about the first malformed packet; reading goes on with the others
};

// Takes the packet's bytes, which came from malloc(). With `is_cut`, its end is known to be
// missing.
void merge_add(struct merge *merge, const struct origin *origin, const struct packet *packet,
               bool is_cut);

// Feeds the events before `until_ns`, but stops once at most `keep_bytes` of packets are held.
void merge_advance(struct merge *merge, uint64_t until_ns, size_t keep_bytes);

// Feeds the rest, closes the open calls, and has the observer finish.
MUST_USE struct error *merge_finish(struct merge *merge);

void merge_fini(struct merge *merge);
