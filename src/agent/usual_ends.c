#include "agent/usual_ends.h"

#include "agent/fetch.h"

// A majority vote. Threads and signal handlers may undo each other's votes, which does no harm.
union usual_end {
    struct {
        uint32_t start;
        uint16_t end, votes;
    };
    uint64_t word;
};

// Once an end has these, it is confirmed without a write.
enum { MOST_VOTES = 8 };

static uint32_t mix(uint64_t a, uint64_t b)
{
    const uint64_t scatter = 0x9e3779b97f4a7c15;
    return (uint32_t)((a * scatter ^ b) * scatter >> 32);
}

static uint32_t find_place(const struct span_hit *at, uint64_t cfa)
{
    enum { LARGEST_FRAME_BYTES = 64 << 10 };
    uint64_t slot = cfa - sizeof slot, return_address = 0;
    struct fetch fetch = {
        .agent = at->agent, .thread_buffer = at->thread_buffer, .stack_pointer = at->hit->frame};
    if (slot == at->hit->frame ||
        (slot - at->hit->frame < LARGEST_FRAME_BYTES && fetch_is_direct(&fetch, slot, sizeof slot)))
        __builtin_memcpy(&return_address, (const void *)slot, sizeof return_address);
    return mix((uint64_t)at->site, return_address) & ~(uint32_t)PLACE_SHARES_FRAME;
}

uint32_t usual_ends_place_start(const struct span_hit *at, uint64_t cfa,
                                const struct return_record *outer)
{
    uint32_t place = find_place(at, cfa);
    bool shares_frame = outer && outer->span_cfa == cfa && outer->span_place != place;
    return place | (shares_frame ? PLACE_SHARES_FRAME : 0);
}

// Returns whether the end is the usual one, or the first.
static bool vote(struct span_history *history, uint32_t start, uint32_t end)
{
    uint64_t *word = &history->usual_ends[(start >> 1) % SPAN_USUAL_ENDS];
    union usual_end usual = {.word = load_relaxed(word)};
    union usual_end fresh = {{.start = start, .end = (uint16_t)end, .votes = 1}};
    bool is_other_start = usual.start != start, agrees = !is_other_start && usual.end == fresh.end;
    if (agrees && usual.votes >= MOST_VOTES)
        return true;
    if (agrees)
        usual.votes++;
    else if (is_other_start || !usual.votes)
        usual = fresh;
    else
        usual.votes--;
    store_relaxed(word, usual.word);
    return agrees || is_other_start;
}

// An interpreter starts all its calls at one place, and ends them at several in the same frame.
bool usual_ends_is_suspect(const struct span_hit *at, uint64_t cfa,
                           const struct return_record *record)
{
    if (record->span_cfa == cfa && !(record->span_place & PLACE_SHARES_FRAME))
        return false;
    return !vote(&at->agent->spans, record->span_place & ~(uint32_t)PLACE_SHARES_FRAME,
                 mix(find_place(at, cfa), cfa - record->span_cfa));
}
