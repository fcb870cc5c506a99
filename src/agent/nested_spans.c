// A signal handler may start and end spans at any instruction here. It does so above the stack's
// depth and leaves that as it was, so a record is taken before it is filled, and freed last.
#include "agent/nested_spans.h"

#include "agent/open_calls.h"
#include "agent/usual_ends.h"

// Frames further apart than this may be on two stacks.
enum { SAME_STACK_BYTES = 1 << 20, MOST_UNWOUND_BYTES = 16 << 20 };

#define signal_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)

// Records are found through a page of pointers for each page of keys. Few stacks are deep, so they
// share pages for their first levels.
static uint64_t key_at(const struct span_hit *at, const union span_stack *stack, uint32_t level)
{
    enum { SHARED_LEVELS = 4 };
    const struct thread_buffer *thread_buffer = at->thread_buffer;
    uint64_t thread = (uint64_t)(thread_buffer - runtime_pool(at->agent)->thread_buffers);
    uint64_t number = thread * THREAD_SPAN_STACKS + (uint64_t)(stack - thread_buffer->span_stacks);
    uint64_t slot = level < SHARED_LEVELS
                        ? number * SHARED_LEVELS + level
                        : (number + POOL_THREAD_BUFFERS) * SPAN_MOST_DEPTH + level;
    return RECORD_KEYS_OF_NESTED_SPANS + slot * sizeof slot;
}

// NULL where there was no memory for it.
static struct return_record *record_at(const struct span_hit *at, const union span_stack *stack,
                                       uint32_t level)
{
    return level < SPAN_MOST_DEPTH ? records_peek(at->agent, key_at(at, stack, level)) : NULL;
}

static struct return_record *top_of(const struct span_hit *at, const union span_stack *stack)
{
    return stack->depth ? record_at(at, stack, stack->depth - 1U) : NULL;
}

static union span_stack *find_stack(const struct span_hit *at, uint16_t kind)
{
    union span_stack *stacks = at->thread_buffer->span_stacks;
    for (union span_stack *stack = stacks; stack < stacks + THREAD_SPAN_STACKS; stack++)
        if (stack->kind == kind && stack->depth)
            return stack;
    return NULL;
}

static union span_stack *find_empty_stack(const struct span_hit *at)
{
    union span_stack *stacks = at->thread_buffer->span_stacks;
    for (union span_stack *stack = stacks; stack < stacks + THREAD_SPAN_STACKS; stack++)
        if (!stack->depth)
            return stack;
    return NULL;
}

static void set_depth(union span_stack *stack, uint16_t kind, uint32_t depth)
{
    signal_fence();
    store_relaxed(&stack->word, ((union span_stack){.kind = kind, .depth = (uint16_t)depth}).word);
    signal_fence();
}

// Returns the state that the record had.
static uint64_t claim(struct return_record *record)
{
    uint64_t state = record->span_state;
    store_relaxed(&record->span_state, SPAN_CLAIMED);
    signal_fence();
    return state;
}

static void pop(union span_stack *stack, struct return_record *top)
{
    if (top)
        top->span_state = 0;
    if (stack->depth)
        set_depth(stack, stack->kind, stack->depth - 1U);
}

static SELDOM void abandon_above(const struct span_hit *at, union span_stack *stack, uint32_t depth)
{
    while (stack->depth > depth) {
        struct return_record *top = top_of(at, stack);
        if (top)
            open_spans_abandon(at, top, claim(top), 0);
        pop(stack, top);
    }
}

static bool is_local(const struct return_record *record)
{
    return span_number(record->span_state) && span_of(record->span_site)->is_local;
}

// Whether a start at `cfa` shows that the span is over.
static bool is_superseded(const struct return_record *record, uint64_t cfa)
{
    return record->span_state & SPAN_STALE ||
           (cfa - record->span_cfa < SAME_STACK_BYTES &&
            (record->span_state & (SPAN_CAUGHT | SPAN_LEFT) || is_local(record)));
}

void nested_spans_start(const struct span_hit *at, uint64_t cfa)
{
    uint16_t kind = span_of(at->site)->kind;
    union span_stack *stack = find_stack(at, kind) ?: find_empty_stack(at);
    if (!stack) {
        open_spans_lose(at);
        return;
    }
    for (struct return_record *top; (top = top_of(at, stack)) && is_superseded(top, cfa);)
        abandon_above(at, stack, stack->depth - 1U);
    // Giving up only the outermost would cost a reader the whole depth at every further start.
    if (stack->depth >= SPAN_MOST_DEPTH)
        abandon_above(at, stack, 0);

    uint32_t place =
        span_of(at->site)->is_local ? 0 : usual_ends_place_start(at, cfa, top_of(at, stack));
    uint32_t level = stack->depth;
    struct return_record *record = open_spans_find_record(at->agent, key_at(at, stack, level));
    if (record)
        record->span_state = 0; // an earlier thread may have left it open
    set_depth(stack, kind, level + 1);
    if (!record) {
        open_spans_lose(at);
        return;
    }
    record->span_cfa = cfa;
    record->span_place = place;
    store_release(&record->span_state,
                  open_spans_open(at, record, ++at->thread_buffer->span_count + 1ULL));
}

// Which span an end closes: the innermost of the first `depth`, or none for 0.
struct closed_span {
    uint32_t depth;
    bool is_doubtful;
};

// The depth of the innermost span that started at `cfa`, or 0.
static uint32_t find_started_at(const struct span_hit *at, const union span_stack *stack,
                                uint64_t cfa)
{
    for (uint32_t depth = stack->depth; depth; depth--) {
        const struct return_record *record = record_at(at, stack, depth - 1);
        if (!record || record->span_cfa >= cfa)
            return record && record->span_cfa == cfa ? depth : 0;
    }
    return 0;
}

static uint32_t depth_without_left(const struct span_hit *at, const union span_stack *stack)
{
    uint32_t depth = stack->depth;
    for (const struct return_record *record;
         depth && (record = record_at(at, stack, depth - 1)) && record->span_state & SPAN_LEFT;)
        depth--;
    return depth;
}

static void learn(uint64_t *kinds, uint64_t kind_bit)
{
    if (!(load_relaxed(kinds) & kind_bit))
        __atomic_fetch_or(kinds, kind_bit, __ATOMIC_RELAXED);
}

// The end is not at the frame address of the innermost start. If it is at an outer start's, the
// inner span has either missed its end, or outlived its frame. Earlier ends tell which is likelier.
static struct closed_span choose(const struct span_hit *at, const union span_stack *stack,
                                 const struct return_record *top, uint64_t cfa, uint64_t kind_bit)
{
    struct span_history *history = &at->agent->spans;
    bool is_suspect = top->span_state & (SPAN_CAUGHT | SPAN_LEFT);
    bool has_matched = load_relaxed(&history->matched_kinds) & kind_bit;
    bool has_outlived = load_relaxed(&history->outliving_kinds) & kind_bit;
    if (!is_local(top) && !is_suspect && has_outlived && !has_matched)
        return (struct closed_span){stack->depth, false};
    uint32_t outer = find_started_at(at, stack, cfa);
    if (is_local(top) || (outer && is_suspect))
        return (struct closed_span){outer, false};
    if (is_suspect)
        return (struct closed_span){depth_without_left(at, stack) ?: stack->depth,
                                    stack->depth > 1};
    if (outer && has_matched && !has_outlived)
        return (struct closed_span){outer, true};
    if (top->span_cfa < cfa)
        learn(&history->outliving_kinds, kind_bit);
    return (struct closed_span){stack->depth, outer != 0};
}

// After a leap into a function that has two spans open, its next end may be that of either.
static SELDOM struct closed_span choose_after_landing(const struct span_hit *at,
                                                      const union span_stack *stack,
                                                      const struct return_record *top)
{
    const struct return_record *outer =
        stack->depth > 1 ? record_at(at, stack, stack->depth - 2U) : NULL;
    if (!outer || outer->span_cfa != top->span_cfa)
        return (struct closed_span){stack->depth, false};
    return (struct closed_span){stack->depth - (top->span_state & SPAN_JUMPED ? 1U : 0U), true};
}

void nested_spans_end(const struct span_hit *at, uint64_t cfa)
{
    union span_stack *stack = find_stack(at, span_of(at->site)->kind);
    if (!stack)
        return;
    struct return_record *top = top_of(at, stack);
    uint64_t kind_bit = 1ULL << stack->kind % 64;
    struct closed_span choice = {stack->depth, false};
    if (top && top->span_cfa == cfa && top->span_state & SPAN_CAUGHT)
        choice = choose_after_landing(at, stack, top);
    else if (top && top->span_cfa == cfa)
        learn(&at->agent->spans.matched_kinds, kind_bit);
    else if (top)
        choice = choose(at, stack, top, cfa, kind_bit);
    if (!choice.depth)
        return;
    if (choice.depth < stack->depth) {
        abandon_above(at, stack, choice.depth);
        top = top_of(at, stack);
    }
    if (top && top->span_state & SPAN_STALE) { // and so are all beneath it
        abandon_above(at, stack, 0);
        return;
    }
    if (top && !is_local(top) && usual_ends_is_suspect(at, cfa, top))
        choice.is_doubtful |= stack->depth > 1;
    if (top)
        open_spans_close(at, top, claim(top), choice.is_doubtful);
    pop(stack, top);
}

// One whose start was in a helper of the function that goes on has the frame address `landing`.
static bool is_landed_on(const struct return_record *record, uint64_t landing)
{
    return record && span_number(record->span_state) &&
           (record->span_cfa == landing || record->frame == landing);
}

// The leap lands in the function that started the span at `depth`. Nothing tells how many of that
// function's spans it cuts short, so the ends of all between the innermost and the outermost are
// in doubt.
static void land(const struct span_hit *at, const union span_stack *stack, uint32_t depth,
                 uint64_t landing, bool is_longjmp)
{
    record_at(at, stack, depth - 1)->span_state |= SPAN_CAUGHT | (is_longjmp ? SPAN_JUMPED : 0);
    for (; depth > 2 && is_landed_on(record_at(at, stack, depth - 3), landing); depth--) {
        struct return_record *between = record_at(at, stack, depth - 2);
        if (!between || between->id & RAW_DOUBTFUL)
            return;
        between->id |= RAW_DOUBTFUL;
    }
}

// Unless it is local, a span whose frame is left keeps its place, since its end may fire yet.
static void unwind_stack(const struct span_hit *at, union span_stack *stack, uint64_t landing,
                         bool is_longjmp)
{
    uint64_t low = at->hit->frame;
    for (uint32_t depth = stack->depth; depth; depth--) {
        struct return_record *record = record_at(at, stack, depth - 1);
        if (!record || !span_number(record->span_state)) {
            if (depth == stack->depth && record && landing - record->frame - 1 < SAME_STACK_BYTES)
                pop(stack, record); // a signal handler leaps out of its start or its end
            continue;
        }
        uint64_t first_outside = record->span_cfa + !is_local(record);
        if (landing - first_outside >= MOST_UNWOUND_BYTES) {
            if (is_landed_on(record, landing))
                land(at, stack, depth, landing, is_longjmp);
            return;
        }
        // For self times, the calls inside the span must be counted before it.
        uint64_t high = is_local(record) ? record->frame : record->span_cfa;
        if (at->agent->settings.tally_bytes && high > low) {
            open_calls_unwind(at->agent, low, high);
            low = high;
        }
        bool is_over = is_local(record) && depth == stack->depth;
        uint64_t state = claim(record);
        open_spans_abandon(at, record, state, landing);
        store_release(&record->span_state, (state & ~(uint64_t)SPAN_SHOWN) | SPAN_LEFT);
        if (is_over)
            pop(stack, record);
    }
}

void nested_spans_unwind(const struct span_hit *at, uint64_t landing, bool is_longjmp)
{
    union span_stack *stacks = at->thread_buffer->span_stacks;
    for (union span_stack *stack = stacks; stack < stacks + THREAD_SPAN_STACKS; stack++)
        unwind_stack(at, stack, landing, is_longjmp);
}
