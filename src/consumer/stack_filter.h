// Judges the calls of one stack, a thread's or a goroutine's, from its events in order. A call is
// unwanted if it is too quick, too deep, or rejected at its return. One whose duration or
// result is unknown is kept.
#pragma once

#include "consumer/packetizer.h"

enum fate { FATE_OPEN, FATE_KEPT, FATE_DROPPED };

// Once an owner holds back this much, it keeps the oldest open call, whatever its end.
enum { STACK_FILTER_MOST_HELD_BYTES = 256 << 20 };

struct filtered_call {
    uint64_t frame; // of a span, its number
    uint64_t time_ns;
    union { // the owner's: where it holds the entry
        uint64_t held_at;
        struct held_event *held;
    };
    struct call_limits limits;
    uint8_t fate;
    bool is_tail_call;
};

struct filtered_calls {
    VEC_OF(struct filtered_call); // outermost first
};

// Zeroed but for `settle` and `totals`, it is ready.
struct stack_filter {
    // Tells of a call whose fate was open until now.
    void (*settle)(struct stack_filter *stack_filter, const struct filtered_call *call);
    struct event_totals *totals; // counts the calls that are too quick, or cannot be judged
    struct filtered_calls open;
    struct filtered_calls spans; // they count for the depth, but may overlap calls and each other
    struct map left;             // the frames of dropped calls that seem to have been unwound
};

void stack_filter_fini(struct stack_filter *stack_filter);

// Says whether the event is kept. An entry whose class has a return becomes the innermost open
// call, and may yet be taken back while that one's fate is open.
bool stack_filter_add(struct stack_filter *stack_filter, const struct raw_class *class,
                      const struct raw_event *event, uint64_t time_ns);

// The same for an event of a span that nests. Its entry becomes the last of `spans`.
bool stack_filter_add_span(struct stack_filter *stack_filter, const struct timed_event *timed);

// The calls below `frame` will never return.
void stack_filter_unwind(struct stack_filter *stack_filter, uint64_t frame);

// Whether the call is sure to be kept by `now_ns`. For UINT64_MAX every call is.
static inline bool stack_filter_is_due(const struct filtered_call *call, uint64_t now_ns)
{
    return now_ns == UINT64_MAX || (!call->limits.has_return_filter &&
                                    now_ns >= call->time_ns + call->limits.slower_than_ns);
}

// For an exception or a longjmp that lands at `frame`. The calls that it leaves are kept, and count
// in no later call's depth.
void stack_filter_abandon_below(struct stack_filter *stack_filter, uint64_t frame);
