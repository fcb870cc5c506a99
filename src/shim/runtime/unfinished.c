#include "shim/runtime/unfinished.h"

enum {
    BUCKET_BITS = 6,
    BUCKET_SPANS = 64,
    // The last spans of a bucket cover all memory, and so stand for those that find it full.
    EXACT_SPANS = 56,
    ONCE_IS_DONE = 2, // in a pthread_once_t, of glibc and of musl
    MOST_STACK_BYTES = 1 << 30,
};

struct span {
    uint64_t serial; // odd while it is open; whoever makes it even frees the span
    uint64_t frame, return_address, thread_pointer;
    struct range bytes;
};

// A frame chooses the bucket, so threads seldom share one and a deep recursion stays cheap.
static struct bucket {
    _Alignas(64) uint64_t taken; // a bit for each span
} buckets[1 << BUCKET_BITS];
static struct span spans[1 << BUCKET_BITS][BUCKET_SPANS];
static int32_t statics;

static unsigned bucket_of(uint64_t frame)
{
    return (unsigned)(frame * HASH_MULTIPLIER >> (64 - BUCKET_BITS));
}

typedef bool span_test(const struct span *span, void *context);

// Shows `is_over` a steady copy of each open span, and closes those for which it holds.
static void close_if(unsigned bucket, span_test *is_over, void *context)
{
    for (uint64_t left = load_relaxed(&buckets[bucket].taken); left; left &= left - 1) {
        struct span *span = &spans[bucket][__builtin_ctzll(left)];
        uint64_t serial = load_acquire(&span->serial); // pairs with unfinished_open()
        struct span copy = *span;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (serial % 2 && load_relaxed(&span->serial) == serial && is_over(&copy, context) &&
            swap_atomic(&span->serial, serial, serial + 1))
            __atomic_fetch_and(&buckets[bucket].taken, ~(left & -left), __ATOMIC_RELEASE);
    }
}

static void close_everywhere_if(span_test *is_over, void *context)
{
    for (unsigned bucket = 0; bucket < 1 << BUCKET_BITS; bucket++)
        close_if(bucket, is_over, context);
}

static bool has_frame(const struct span *span, void *frame)
{
    return span->frame == *(uint64_t *)frame;
}

void unfinished_close(uint64_t frame)
{
    close_if(bucket_of(frame), has_frame, &frame);
}

bool unfinished_is_made_by(const struct shim_function *function, const struct hit *hit)
{
    if (function->span_bytes != SHIM_SPAN_ONCE)
        return function->span_bytes;
    return load_relaxed((const int32_t *)cpu_function_argument(hit, 0)) != ONCE_IS_DONE;
}

void unfinished_open(const struct shim_function *function, const struct hit *hit, bool is_tail_call)
{
    if (!is_tail_call)
        unfinished_close(hit->frame);
    unsigned bucket = bucket_of(hit->frame), index;
    uint64_t taken;
    do {
        taken = load_relaxed(&buckets[bucket].taken);
        if (!~taken)
            return;
        index = (unsigned)__builtin_ctzll(~taken);
    } while (!swap_atomic(&buckets[bucket].taken, taken, taken | 1ULL << index));

    struct span *span = &spans[bucket][index];
    uint64_t object = cpu_function_argument(hit, 0);
    span->frame = hit->frame;
    span->return_address = *(const uint64_t *)hit->frame;
    span->thread_pointer = cpu_own_thread_pointer();
    span->bytes = index < EXACT_SPANS && function->span_bytes != SHIM_SPAN_ONCE
                      ? (struct range){object, object + function->span_bytes}
                      : (struct range){0, UINT64_MAX};
    store_release(&span->serial, span->serial + 1);
}

// Frames can be compared only within one stack, and a coroutine's has no known bounds.
static bool is_unwound(const struct span *span, void *catcher)
{
    uint64_t frame = *(uint64_t *)catcher;
    if (span->thread_pointer != cpu_own_thread_pointer() || span->frame > frame)
        return false;
    struct range stack = process.agent.settings.main_stack;
    if (frame < stack.start || frame >= stack.end)
        cpu_find_thread_stack(MOST_STACK_BYTES, &stack.start, &stack.end);
    return span->frame >= stack.start && frame < stack.end;
}

void unfinished_close_below(uint64_t frame)
{
    close_everywhere_if(is_unwound, &frame);
}

void unfinished_count_static(int32_t change)
{
    __atomic_fetch_add(&statics, change, __ATOMIC_SEQ_CST);
}

struct question {
    struct range bytes;
    int32_t vtid;
    bool is_unfinished;
};

static bool has_thread_ended(const struct span *span, int32_t vtid)
{
    int64_t offset = cpu_tid_offset(cpu_own_thread_pointer(), false);
    int32_t tid;
    return span->thread_pointer != cpu_own_thread_pointer() &&
           runtime_read(&process.agent, vtid, &tid, span->thread_pointer + (uint64_t)offset,
                        sizeof tid) &&
           tid <= 0;
}

// The slot leads into a thunk while the call runs, and back to the caller as it begins and ends.
static bool is_abandoned(const struct span *span, int32_t vtid)
{
    uint64_t slot;
    if (!runtime_read(&process.agent, vtid, &slot, span->frame, sizeof slot))
        // The stack is gone, unless nothing at all can be read.
        return runtime_read(&process.agent, vtid, &slot, (uint64_t)span, sizeof slot);
    return (slot != span->return_address && !cpu_is_in_thunk(slot)) || has_thread_ended(span, vtid);
}

static bool answer(const struct span *span, void *opaque)
{
    struct question *question = opaque;
    if (question->is_unfinished || span->bytes.start >= question->bytes.end ||
        span->bytes.end <= question->bytes.start)
        return false;
    question->is_unfinished = !is_abandoned(span, question->vtid);
    return !question->is_unfinished;
}

// What a formatter needs can't be known. A static that this thread is initialising would abort the
// program, and one of another thread may be waiting for this one.
bool unfinished_allows(uint64_t address, uint32_t size, int32_t vtid)
{
    struct question question = {{address, address + size}, vtid, load_relaxed(&statics) > 0};
    close_everywhere_if(answer, &question);
    return !question.is_unfinished;
}
