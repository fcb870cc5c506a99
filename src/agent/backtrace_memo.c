#include "agent/backtrace_memo.h"

#include "agent/backtrace.h"

// What a memo must agree in, to stand for the backtrace in hand.
struct memo_query {
    uint32_t owner, sequence;
    uint32_t event_offset; // all before it in its sub-buffer is committed
    uint32_t offset, most;
    uint64_t pc, stack_pointer, frame_pointer, epoch;
    uint64_t stack_bytes;
};

static uint8_t *put_head(uint8_t *at, unsigned state, uint32_t number)
{
    *at = (uint8_t)state;
    __builtin_memcpy(at + 1, &number, sizeof number);
    return at + BACKTRACE_HEAD_BYTES;
}

static uint8_t *store_walked(struct evaluation *evaluation, uint64_t pc, uint8_t *at,
                             uint32_t *count, struct walk_inputs *inputs)
{
    enum value_state state =
        backtrace_walk(evaluation, pc, at + BACKTRACE_HEAD_BYTES, count, inputs);
    return put_head(at, state, *count) + *count * sizeof(uint64_t);
}

// Another thread may be rewriting `inputs`, so each offset is checked as it is used.
static bool has_same_words(const struct walk_inputs *inputs, const struct memo_query *query)
{
    const uint64_t last = query->stack_bytes - sizeof(uint64_t), stack = query->stack_pointer;
    uint32_t count = load_relaxed(&inputs->count);
    if (count > MEMO_MAX_WORDS ||
        (inputs->uses_frame_pointer && inputs->frame_pointer != query->frame_pointer))
        return false;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < count; i++) {
        uint64_t offset = load_relaxed(&inputs->offsets[i]), word;
        if (offset > last)
            return false;
        __builtin_memcpy(&word, (const void *)(stack + offset), sizeof word);
        if (word != inputs->words[i])
            return false;
    }
    return true;
}

static bool is_of_sub_buffer(const struct backtrace_memo *memo, const struct memo_query *query)
{
    return memo->owner == query->owner && memo->sequence == query->sequence;
}

// Returns the offset of the backtrace that the memo vouches for, or 0.
static uint32_t recall(const struct backtrace_memo *memo, const struct memo_query *query,
                       uint32_t *count)
{
    uint32_t version = load_acquire(&memo->version); // pairs with the release in store_and_note()
    if (version % 2 || !is_of_sub_buffer(memo, query) || memo->pc != query->pc ||
        memo->stack_pointer != query->stack_pointer || memo->epoch != query->epoch ||
        memo->most != query->most || !has_same_words(&memo->inputs, query))
        return 0;
    uint32_t offset = memo->offset, places = memo->count;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (load_relaxed(&memo->version) != version)
        return 0;
    *count = places;
    return offset;
}

static bool lock(struct backtrace_memo *memo)
{
    uint32_t version = load_relaxed(&memo->version);
    return version % 2 == 0 && swap_atomic(&memo->version, version, version + 1);
}

// A payload may be made several times before it is committed (agent/fetch.h), and each time
// overwrites the backtrace of the last.
static void forget_uncommitted(struct backtrace_memo *set, const struct memo_query *query)
{
    for (struct backtrace_memo *memo = set; memo < set + MEMO_WAYS; memo++)
        if (is_of_sub_buffer(memo, query) && memo->offset >= query->event_offset)
            swap_atomic(&memo->owner, query->owner, 0);
}

// One that is of no use to this thread if there is any, else the oldest.
static struct backtrace_memo *lock_spare(struct backtrace_memo *set, const struct memo_query *query)
{
    struct backtrace_memo *spare = NULL;
    uint32_t least = UINT32_MAX;
    for (struct backtrace_memo *memo = set; memo < set + MEMO_WAYS; memo++) {
        uint32_t worth = is_of_sub_buffer(memo, query)                ? memo->offset
                         : memo->owner && memo->owner != query->owner ? 1
                                                                      : 0;
        if (load_relaxed(&memo->version) % 2 == 0 && worth < least) {
            spare = memo;
            least = worth;
        }
    }
    return spare && lock(spare) ? spare : NULL;
}

static uint8_t *store_and_note(struct evaluation *evaluation, struct backtrace_memo *set,
                               const struct memo_query *query, uint8_t *at, uint32_t *count)
{
    struct backtrace_memo *memo = lock_spare(set, query);
    uint8_t *end = store_walked(evaluation, query->pc, at, count, memo ? &memo->inputs : NULL);
    if (!memo)
        return end;
    memo->owner = query->owner;
    memo->sequence = query->sequence;
    memo->offset = query->offset;
    memo->pc = query->pc;
    memo->stack_pointer = query->stack_pointer;
    memo->epoch = query->epoch;
    memo->most = (uint16_t)query->most;
    memo->count = (uint16_t)*count;
    store_release(&memo->version, memo->version + 1);
    return end;
}

// The return address is left out: it need not be readable, and a set has room for several.
static struct backtrace_memo *find_set(struct backtrace_memory *memory, uint64_t pc,
                                       uint64_t stack_pointer)
{
    return memory
        ->memos[(pc * HASH_MULTIPLIER + stack_pointer) * HASH_MULTIPLIER >> (64 - MEMO_SET_BITS)];
}

// Returns the set to look in, or NULL if no memo can serve.
static inline struct backtrace_memo *prepare_query(const struct fetch *fetch,
                                                   const struct program *program,
                                                   const struct hit *hit, const uint8_t *at,
                                                   struct memo_query *query)
{
    const struct agent *agent = fetch->agent;
    struct backtrace_memory *memory = (void *)load_acquire(&agent->backtrace_memory);
    if (!memory || !(program->flags & PROGRAM_REPEATS_BACKTRACE))
        return NULL;

    // If a signal handler has moved the cursor, this event is not committed and none follows it in
    // its sub-buffer.
    struct thread_buffer *thread_buffer = fetch->thread_buffer;
    query->offset = (uint32_t)((uint64_t)at - agent->buffers);
    uint32_t start = query->offset & -agent->settings.buffer_bytes;
    if (!thread_buffer->memo_owner)
        thread_buffer->memo_owner = add_atomic(&memory->last_owner, 1);
    query->owner = thread_buffer->memo_owner;
    query->sequence = ((const struct buffer_header *)(agent->buffers + start))->sequence;
    query->event_offset = (uint32_t)load_relaxed(&thread_buffer->cursor);
    query->stack_pointer = fetch->stack_pointer;
    query->frame_pointer = cpu_hit_register(hit, CPU_FRAME_REGISTER);
    query->epoch = load_acquire(&memory->cache.last_key) + load_acquire(&agent->direct.cuts);
    query->stack_bytes = backtrace_stack_bytes(fetch);
    struct backtrace_memo *set = find_set(memory, query->pc, query->stack_pointer);
    forget_uncommitted(set, query);
    return query->owner && query->stack_bytes >= sizeof(uint64_t) ? set : NULL;
}

static uint8_t *store_repeat(const struct backtrace_memo *set, const struct memo_query *query,
                             uint8_t *at, uint32_t *count)
{
    for (const struct backtrace_memo *memo = set; memo < set + MEMO_WAYS; memo++) {
        uint32_t earlier = recall(memo, query, count);
        if (earlier)
            return put_head(at, BACKTRACE_REPEATED, query->offset - earlier);
    }
    return NULL;
}

uint8_t *backtrace_memo_repeat(const struct fetch *fetch, const struct program *program,
                               const struct hit *hit, uint64_t pc, uint8_t *at, uint32_t most)
{
    struct memo_query query = {.pc = pc, .most = most};
    const struct backtrace_memo *set = prepare_query(fetch, program, hit, at, &query);
    return set ? store_repeat(set, &query, at, &most) : NULL;
}

uint8_t *backtrace_memo_store(struct evaluation *evaluation, uint64_t pc, uint8_t *at,
                              uint32_t *count)
{
    struct memo_query query = {.pc = pc, .most = *count};
    struct backtrace_memo *set =
        prepare_query(&evaluation->fetch, evaluation->program, evaluation->hit, at, &query);
    if (!set)
        return store_walked(evaluation, pc, at, count, NULL);
    return store_repeat(set, &query, at, count)
               ?: store_and_note(evaluation, set, &query, at, count);
}
