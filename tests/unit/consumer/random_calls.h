// Random, properly nested calls, each event marked with whether the call filters must keep it.
#pragma once

#include "../random.h"
#include "fixture.h"

enum { FUNCTIONS = 4, DEEPEST = 12, MOST_STACKS = 6, TOP_FRAME = 0x100000 };

struct judged_event {
    struct test_event event;
    bool is_kept;
};

struct history {
    VEC_OF(struct judged_event); // in order of time
};

struct function_under_test {
    uint32_t id;
    struct call_limits limits;
};

struct call_stack {
    uint32_t depth;
    size_t entries[DEEPEST]; // places in the history
    const struct function_under_test *functions[DEEPEST];
};

static inline void end_call(struct history *history, struct call_stack *stack, uint64_t now_ns)
{
    struct call_limits limits = stack->functions[--stack->depth]->limits;
    struct judged_event *entry = &history->items[stack->entries[stack->depth]];
    bool is_rejected = limits.has_return_filter && random_one_in(2);
    entry->is_kept = !is_rejected && now_ns - entry->event.time_ns >= limits.slower_than_ns &&
                     (!limits.max_depth || stack->depth < limits.max_depth);
    struct judged_event back = *entry;
    back.event.time_ns = now_ns;
    back.event.id = (entry->event.id + 1) | (is_rejected ? RAW_REJECTED : 0);
    vec_push(history, back);
}

// The calls are on one thread's stack, or on those of `goroutines` if that is not 0.
static inline struct history random_history(struct fixture *fixture, uint32_t goroutines)
{
    struct function_under_test functions[FUNCTIONS];
    for (size_t i = 0; i < FUNCTIONS; i++) {
        struct call_limits limits = {random_one_in(3) ? 0 : random_below(40),
                                     random_one_in(3) ? random_below(6) : 0, random_one_in(3)};
        functions[i] =
            (struct function_under_test){fixture_add_function(fixture, limits, goroutines), limits};
    }
    uint32_t probe = fixture_add_event(fixture, EVENT_PROBE, goroutines);

    struct history history = {0};
    struct call_stack stacks[MOST_STACKS] = {0};
    uint64_t now_ns = 1;
    for (int step = 0; step < 300; step++) {
        uint32_t goroutine = goroutines ? 1 + random_below(goroutines) : 0;
        struct call_stack *stack = &stacks[goroutine];
        now_ns += 1 + random_below(4);
        struct test_event event = {now_ns, probe, TOP_FRAME - 64 * stack->depth, goroutine, 0};
        if (random_one_in(8)) {
            vec_push(&history, (struct judged_event){event, true});
        } else if (stack->depth == DEEPEST || (stack->depth && random_one_in(2))) {
            end_call(&history, stack, now_ns);
        } else {
            stack->functions[stack->depth] = &functions[random_below(FUNCTIONS)];
            event.id = stack->functions[stack->depth]->id;
            stack->entries[stack->depth++] = history.count;
            vec_push(&history, (struct judged_event){event, false});
        }
    }
    for (size_t i = 0; i < MOST_STACKS; i++)
        while (stacks[i].depth)
            end_call(&history, &stacks[i], ++now_ns);
    return history;
}
