// Takes back the unwanted calls of goroutines, whose entries and returns may lie in any thread
// buffers of a pool. A sweep first gathers what all thread buffers have. Their events are then
// judged in order of time, up to the start of that sweep: a goroutine does not move while it is
// inside a probe, so none of its earlier events can be missing by then.
//
// An entry whose fate is open holds back all that follows it in the pool, so that a live reader
// gets each goroutine's events in order. That takes at most STACK_FILTER_MOST_HELD_BYTES.
#pragma once

#include "base/strbuf.h"
#include "consumer/stack_filter.h"

struct loss {
    uint64_t count, overwritten; // the second is a part of the first
};

// Events of a thread buffer, and then a loss.
struct go_run {
    struct strbuf events;
    struct loss loss;
};

struct go_runs {
    VEC_OF(struct go_run);
};

// What one thread buffer has in the filter.
struct goroutine_queue {
    int32_t pid;
    struct go_runs gathered;
    size_t judged_runs, judged_bytes; // of those, and of the next one
    size_t held_count;
    struct go_runs passed;   // for the thread buffer's reader to take
    struct loss cut;         // events that are missing after the last one held
    uint64_t overwritten_ns; // the time of its first event after any that were overwritten
    bool is_after_overwriting;
};

// A zeroed one is empty.
struct goroutine_filter {
    vec(struct goroutine_queue *) thread_buffers;
    struct map goroutines; // those that have open calls
    struct goroutine_calls *spare;
    struct held_event *oldest, *newest;
    size_t held_bytes;
    uint64_t passed_ns; // all that is earlier has been passed
    struct segment segment;
};

void goroutine_filter_fini(struct goroutine_filter *call_filter);

// The filter owns its queues. One can be removed once it is empty.
struct goroutine_queue *goroutine_filter_add_queue(struct goroutine_filter *call_filter,
                                                   int32_t pid);
void goroutine_filter_remove_queue(struct goroutine_filter *call_filter,
                                   struct goroutine_queue *thread_buffer);

static inline bool goroutine_queue_is_empty(const struct goroutine_queue *thread_buffer)
{
    return !thread_buffer->gathered.count && !thread_buffer->held_count &&
           !thread_buffer->passed.count;
}

// As call_filter_add().
bool goroutine_filter_gather(struct goroutine_filter *call_filter,
                             struct goroutine_queue *thread_buffer, struct packetizer *packetizer,
                             const uint8_t *oldest, const uint8_t *raw, size_t size,
                             uint64_t *count);
void goroutine_filter_gather_loss(struct goroutine_queue *thread_buffer, struct loss loss);

// All events before `until_ns` have been gathered. For UINT64_MAX it keeps all open calls.
void goroutine_filter_judge(struct goroutine_filter *call_filter, struct packetizer *packetizer,
                            uint64_t until_ns);

void go_runs_fini(struct go_runs *runs);
