// A thread claims a record by swapping its state. No state ever comes back, since it holds the
// span's number, so what the thread read of the record before a swap that succeeds is still true.
#include "agent/keyed_spans.h"

#include "agent/records.h"

static uint64_t bucket_of(const struct span_hit *at, uint64_t key)
{
    const uint64_t scatter = 0x9e3779b97f4a7c15;
    uint64_t hash = (key + span_of(at->site)->kind) * scatter;
    hash = (hash ^ hash >> 32) * scatter;
    return RECORD_KEYS_OF_KEYED_SPANS +
           (hash >> 32) % SPAN_BUCKETS * SPAN_BUCKET_SLOTS * sizeof(struct return_record *);
}

// The child of a fork has copies of its parent's spans, which are free records to it.
static bool is_open(const struct span_hit *at, const struct return_record *record, uint64_t state)
{
    return span_number(state) && record->span_owner == at->agent->key_base;
}

// Claims the record of the span that has the key, and gives its state; NULL if there is none.
static struct return_record *claim_open(const struct span_hit *at, uint64_t key, uint64_t *state)
{
    uint64_t bucket = bucket_of(at, key), page = records_peek_page(at->agent, bucket);
    struct return_record **slots = (struct return_record **)(page + (bucket & STACK_SLOT_MASK));
    for (uint32_t i = 0; page && i < SPAN_BUCKET_SLOTS; i++) {
        struct return_record *record = load_acquire(&slots[i]);
        if (!record)
            break;
        *state = load_acquire(&record->span_state); // pairs with the release at a start
        if (is_open(at, record, *state) && record->span_key == key &&
            record->span_kind == span_of(at->site)->kind &&
            swap_atomic(&record->span_state, *state, SPAN_CLAIMED))
            return record;
    }
    return NULL;
}

// NULL if there is no memory, or other threads keep taking what this one finds.
static struct return_record *claim_free(const struct span_hit *at, uint64_t key)
{
    enum { ATTEMPTS = 4 };
    uint64_t bucket = bucket_of(at, key);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct return_record *oldest = NULL;
        uint64_t oldest_state = UINT64_MAX;
        for (uint32_t i = 0; i < SPAN_BUCKET_SLOTS; i++) {
            struct return_record *record =
                open_spans_find_record(at->agent, bucket + i * sizeof key);
            if (!record)
                break;
            uint64_t state = load_acquire(&record->span_state);
            if (!is_open(at, record, state)) {
                if (state != SPAN_CLAIMED && swap_atomic(&record->span_state, state, SPAN_CLAIMED))
                    return record;
            } else if (state < oldest_state) {
                oldest = record;
                oldest_state = state;
            }
        }
        if (oldest && swap_atomic(&oldest->span_state, oldest_state, SPAN_CLAIMED)) {
            open_spans_abandon(at, oldest, oldest_state, 0);
            return oldest;
        }
    }
    return NULL;
}

static uint64_t open_in(const struct span_hit *at, struct return_record *record)
{
    return open_spans_open(at, record, add_atomic(&at->agent->spans.keyed_count, 1));
}

void keyed_spans_start(const struct span_hit *at, uint64_t key)
{
    uint64_t state;
    struct return_record *record = claim_open(at, key, &state);
    if (record)
        open_spans_abandon(at, record, state, 0);
    else
        record = claim_free(at, key);
    if (!record) {
        open_spans_lose(at);
        return;
    }
    record->span_key = key;
    record->span_owner = at->agent->key_base;
    state = open_in(at, record);
    store_release(&record->span_state, state & SPAN_SHOWN ? state : 0);
}

void keyed_spans_end(const struct span_hit *at, uint64_t key)
{
    uint64_t state;
    struct return_record *record = claim_open(at, key, &state);
    if (!record)
        return;
    if (state & SPAN_STALE)
        open_spans_abandon(at, record, state, 0);
    else
        open_spans_close(at, record, state, false);
    store_release(&record->span_state, 0);
}

SELDOM void keyed_spans_start_keyless(const struct span_hit *at)
{
    struct return_record *record = claim_free(at, 0);
    if (!record) {
        open_spans_lose(at);
        return;
    }
    open_spans_abandon(at, record, open_in(at, record), 0);
    store_release(&record->span_state, 0);
}
