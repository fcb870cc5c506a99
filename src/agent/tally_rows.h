// Finds, makes and adds to the calling thread's rows (abi/tally.h). A signal handler may interrupt
// any of this, and add to the same row.
#pragma once

#include "abi/tally.h"
#include "agent/runtime.h"

// Of a measure in a struct tally_reading.
enum tally_sign { SIGN_UNUSED, SIGN_UNREADABLE, SIGN_PLUS, SIGN_MINUS };

// The program may have overwritten any offset, so each is forced into the chunks.
static inline void *tally_rows_at(const struct agent *agent, uint64_t offset)
{
    return (void *)(agent->tally_chunks + (offset & (agent->settings.tally_bytes - 1) & -4ULL));
}

// The same for a row or its counts, which are never split between two lines of the cache.
static inline void *tally_rows_counts_at(const struct agent *agent, uint32_t offset)
{
    return tally_rows_at(agent, offset & ~(CACHE_LINE_BYTES - 1U));
}

struct tally_row *tally_rows_add(const struct agent *agent, struct thread_buffer *thread_buffer,
                                 uint32_t number);

// NULL if there is no room for it. Rows of keys leave a quarter of the chunks to the others.
static inline struct tally_row *
tally_rows_find(const struct agent *agent, struct thread_buffer *thread_buffer, uint32_t number)
{
    const struct tally_root *root = tally_rows_at(agent, thread_buffer->tally_root * 4ULL);
    const uint32_t *page =
        number < TALLY_PAGE_ROWS
            ? root->first_page
            : tally_rows_at(agent, root->pages[(number >> TALLY_PAGE_BITS) % TALLY_PAGES] * 4ULL);
    uint32_t offset = page[number % TALLY_PAGE_ROWS];
    return offset ? tally_rows_counts_at(agent, offset)
                  : tally_rows_add(agent, thread_buffer, number);
}

// These two return false if there is no room for a histogram.
bool tally_rows_add_duration(const struct agent *agent, struct thread_buffer *thread_buffer,
                             struct tally_row *row, uint64_t duration_ns);
bool tally_rows_add_measures(const struct agent *agent, struct thread_buffer *thread_buffer,
                             struct tally_row *row, const struct tally_reading *reading);
