// What ACTION_TALLY keeps in place of events: counters, in an area that follows the pool's
// sub-buffers. They are in shared memory, so they outlive a crash.
//
// Each thread has *rows* of its own, and adds to them with plain instructions. Counters only grow,
// and the tracer takes the differences. A row has a number:
//
//   2 * id              all calls of the class `id`, which is an entry or a probe
//   2 * id + 1          those of them whose key found no room
//   TALLY_FIRST_KEY + n those with key number n
//
// A *key* is the payload of a class whose fields are the keys of `--by`. All threads and forks
// share the keys, and none is ever removed, so a call needs only a number to end on any thread.
//
// A thread takes zeroed *chunks* for its rows, and the tracer frees them once it is dead. Offsets
// count from the first chunk. That one stays zeroed, so a search through offsets that are still 0
// finds 0.
#pragma once

#include "abi/histogram.h"

#include <stdint.h>

enum {
    TALLY_CHUNK_BYTES = 16 << 10,
    TALLY_MAX_CHUNKS = 16384,
    TALLY_MAX_KEYS = 1 << 16,
    TALLY_CHUNK_BYTES_PER_KEY_BYTE = 8,

    TALLY_PAGE_BITS = 10,
    TALLY_PAGE_ROWS = 1 << TALLY_PAGE_BITS,
    TALLY_PAGES = 2048,
    TALLY_FIRST_KEY = TALLY_PAGES * TALLY_PAGE_ROWS - TALLY_MAX_KEYS,
    TALLY_MAX_IDS = TALLY_FIRST_KEY / 2,

    TALLY_SHIFTS = 46, // longer durations than 2^52 ns share the last bucket
    TALLY_MAX_TAIL_CALLS = 64,
};

// Finds a thread's rows by number. A page is TALLY_PAGE_ROWS offsets of rows, and its own place is
// given in words of four bytes, as is the root's.
struct tally_root {
    uint32_t first_page[TALLY_PAGE_ROWS];
    uint32_t pages[TALLY_PAGES];
};

struct tally_counts {
    uint64_t calls, returns; // one of these changes after any of the others, bar `unwound`
    uint64_t total_ns, self_ns;
    uint64_t recursive_ns; // what `total_ns` leaves out, so that recursion counts once
    uint64_t unwound, left_by_jump, guessed;
    // Signed, and the second counts 2^32 times. A value has the same sign in both, so a reader that
    // comes between the two additions sees a part of it.
    uint64_t sum_low, sum_high;
    uint64_t unmeasured; // calls whose value for the sum or the histogram could not be read
};

struct tally_row {
    uint64_t min_ns, max_ns; // since the tracer last reset them; so both sides use a bus lock
    struct tally_counts counts;
    uint32_t number;
    uint32_t previous; // the thread's row before this one
    uint32_t values;   // VALUE_BUCKETS counts, or 0
    // For each histogram_shift(), counts by the rest of the duration, or 0. Only those from
    // HISTOGRAM_STEPS on exist, except for the first shift.
    uint32_t durations[TALLY_SHIFTS];
    uint32_t unused[5];
};
_Static_assert(sizeof(struct tally_row) == 320, "shared layout");

struct tally_key {
    uint32_t hash;
    // The row of all calls of its class or, for a return's payload, that of its entry's key.
    uint32_t parent;
    uint16_t size;
    uint8_t is_at_return;
    uint8_t is_unavailable; // the call ended where its result could not be read
    uint8_t payload[];
};
_Static_assert(sizeof(struct tally_key) == 12, "shared layout");

// After it come the keys, the chunks, and one chunk more for an offset that was overwritten.
struct tally_area {
    uint32_t key_count, key_bytes; // they may pass their limits
    uint32_t first_free;           // no earlier chunk is worth trying
    uint8_t to_page[4096 - 12];
    uint16_t owners[TALLY_MAX_CHUNKS];      // the index of a thread buffer, plus one
    uint32_t key_offsets[TALLY_MAX_KEYS];   // by number
    uint32_t key_table[2 * TALLY_MAX_KEYS]; // by hash: a number, plus one
    uint8_t keys[];
};
_Static_assert(sizeof(struct tally_area) % 4096 == 0, "the chunks start on a page");

// `chunk_bytes` is the size of all chunks: a power of two, or 0 if the pool has no such area.
static inline uint32_t tally_key_room(uint32_t chunk_bytes)
{
    return chunk_bytes / TALLY_CHUNK_BYTES_PER_KEY_BYTE;
}

static inline uint64_t tally_area_bytes(uint32_t chunk_bytes)
{
    return chunk_bytes ? sizeof(struct tally_area) + tally_key_room(chunk_bytes) + chunk_bytes +
                             TALLY_CHUNK_BYTES
                       : 0;
}

static inline uint8_t *tally_chunks(struct tally_area *area, uint32_t chunk_bytes)
{
    return area->keys + tally_key_room(chunk_bytes);
}
