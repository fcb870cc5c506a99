// Opens, closes and abandons a span in its return record (abi/spans.h), however that was found.
#pragma once

#include "abi/spans.h"
#include "agent/runtime.h"

// A thread's visit to a start or an end, or to a hook, which has no `site`.
struct span_hit {
    struct agent *agent;
    struct thread_buffer *thread_buffer;
    const struct program *site;
    struct hit *hit;
};

static inline const struct program_span *span_of(const struct program *site)
{
    return (const struct program_span *)((const uint8_t *)site + site->operand);
}

static inline uint64_t span_number(uint64_t state)
{
    return state >> SPAN_NUMBER_SHIFT;
}

// The record for a key that is no stack slot's, made if need be; NULL if there is no memory.
struct return_record *open_spans_find_record(const struct agent *agent, uint64_t record_key);

// For a start that finds no room: counts its two events as lost.
void open_spans_lose(const struct span_hit *at);

// Runs the start as an entry. Returns the record's state, which the caller publishes.
uint64_t open_spans_open(const struct span_hit *at, struct return_record *record, uint64_t number);

// In these two, `state` is what the record had. They leave the record's own to the caller.
void open_spans_close(const struct span_hit *at, struct return_record *record, uint64_t state,
                      bool is_doubtful);
// Every span that is known never to end comes here. `landing` is where an exception or a longjmp
// that is leaving it now will land, or 0.
void open_spans_abandon(const struct span_hit *at, struct return_record *record, uint64_t state,
                        uint64_t landing);
