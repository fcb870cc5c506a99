// Reads the program's memory through pointers that may be wild, and never faults.
//
// Only the thread's own stack and the read-only parts of objects that stay loaded are read
// directly, and only until the program withdraws them (agent/withdrawal.h). Pages of the heap are
// copied with no system call once they are cached (agent/heap.h).
//
// All else is copied by the kernel, in batches: a read that can't be served is noted and reported
// as pending; the caller carries on, calls fetch_settle(), and runs again from the start.
//
// That would take a round for each link of a chain. So before a walk, or when the batch is full, a
// fetch turns *eager* for the rest of its event: each read is then served at once.
#pragma once

#include "agent/runtime.h"

#include <linux/uio.h>

enum { FETCH_MAX_READS = 48, FETCH_NOTE_BYTES = 128, VALUE_PENDING = 0xff };

struct fetch_read {
    uint64_t address;
    uint16_t offset; // of its copy
    uint16_t size, copied;
    bool ends_at_nul; // so what was not copied may yet be readable
    bool is_repeat;   // made by fetch_again()
};

// The batch of reads and their copies. It lies in the sub-buffer with the event, as the stack may
// be small.
struct fetch_scratch {
    struct fetch_read reads[FETCH_MAX_READS];
    struct iovec pages[FETCH_MAX_READS];
    uint8_t copies[];
};

struct fetch {
    struct agent *agent;
    struct thread_buffer *thread_buffer;
    uint64_t stack_pointer;
    struct range own;              // the caller's memory, which is safe to read
    struct fetch_scratch *scratch; // NULL if nothing is read through a pointer
    uint32_t capacity, used;       // of `copies`; less than 64 KiB
    uint32_t read_count, settled_count;
    uint16_t kept; // once it is eager: the copies that are never released
    bool is_eager, has_cache;
};

static inline void fetch_reset(struct fetch *fetch)
{
    fetch->used = fetch->read_count = fetch->settled_count = 0;
    fetch->is_eager = false;
}

struct fetched {
    const uint8_t *bytes;
    uint32_t size;  // how many are readable
    uint32_t state; // VALUE_OK, VALUE_UNREADABLE, VALUE_UNAVAILABLE or VALUE_PENDING
};

// Gets as many as it can of `size` bytes. Text may stop short after a NUL.
struct fetched fetch_some(struct fetch *fetch, uint64_t address, uint32_t size, bool is_text);
struct fetched fetch_all(struct fetch *fetch, uint64_t address, uint32_t size);

// As fetch_all(), but with a copy of its own, which is no older than any that was asked for before.
struct fetched fetch_again(struct fetch *fetch, uint64_t address, uint32_t size);

// Where the directly readable memory at `address` ends, or 0 if there is none. It stays readable
// while the thread's cursor is open.
uint64_t fetch_safe_end(const struct fetch *fetch, uint64_t address);

// Whether the memory can be read with no help.
bool fetch_is_direct(const struct fetch *fetch, uint64_t address, uint32_t size);

static inline bool fetch_is_pending(const struct fetch *fetch)
{
    return fetch->settled_count < fetch->read_count;
}

void fetch_settle(struct fetch *fetch);

// Fails while a read is pending, as all will be run again. If there is room, an eager fetch caches
// a few blocks of what the kernel has copied, since nodes and slots mostly lie side by side.
bool fetch_go_eager(struct fetch *fetch);
// Empties that cache, so that the next reads are new.
void fetch_forget(struct fetch *fetch);

// Bytes beside the cache for the caller's own use, which are zeroed with it; or NULL.
void *fetch_notes(const struct fetch *fetch);

// An eager fetch gives up the copies that it has made since `used` was `mark`.
static inline void fetch_release(struct fetch *fetch, uint32_t mark)
{
    if (fetch->is_eager)
        fetch->used = mark > fetch->kept ? mark : fetch->kept;
}

// Its lowest set bit is in the word's first zero byte.
static inline uint64_t fetch_zero_bytes(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    return (word - ones) & ~word & ones << 7;
}

// The length of the text in `bytes`, or `size` if it has no NUL there.
uint32_t fetch_text_length(const uint8_t *bytes, uint32_t size);

// Returns the length. Each byte is read once, since another thread may be changing the text, and a
// NUL inside the copy would derail a reader.
static inline uint32_t fetch_copy_text(uint8_t *to, const uint8_t *from, uint32_t size)
{
    uint32_t length = 0;
    for (uint64_t word; length + sizeof word <= size; length += sizeof word) {
        __builtin_memcpy(&word, from + length, sizeof word);
        __builtin_memcpy(to + length, &word, sizeof word);
        if (fetch_zero_bytes(word))
            return length + (uint32_t)__builtin_ctzll(fetch_zero_bytes(word)) / 8;
    }
    while (length < size && (to[length] = from[length]))
        length++;
    return length;
}
