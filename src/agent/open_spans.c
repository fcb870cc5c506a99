#include "agent/open_spans.h"

#include "agent/buffer.h"
#include "agent/cost.h"
#include "agent/records.h"
#include "agent/tally.h"

static const struct program *program_at(const struct program *site, program_ref reference)
{
    return (const struct program *)((const uint8_t *)site + reference);
}

static void count_lost(const struct span_hit *at, uint64_t events)
{
    if (!load_relaxed(&at->agent->settings.is_ended))
        add_atomic(&at->thread_buffer->lost, events);
}

struct return_record *open_spans_find_record(const struct agent *agent, uint64_t record_key)
{
    struct return_record *record = records_peek(agent, record_key);
    if (record)
        return record;
    struct return_record **place = records_place(agent, record_key);
    if (!place)
        return NULL;
    swap_atomic(place, NULL, records_take(agent)); // another thread may have been quicker
    return load_acquire(place);
}

void open_spans_lose(const struct span_hit *at)
{
    if (at->thread_buffer->state != THREAD_DISABLED)
        count_lost(at, 2);
}

uint64_t open_spans_open(const struct span_hit *at, struct return_record *record, uint64_t number)
{
    const struct program_span *span = span_of(at->site);
    struct hit *hit = at->hit;
    record->span_site = at->site;
    record->span_kind = span->kind;
    record->id = (hit->id + 1) | RECORD_SPAN;
    record->frame = hit->frame;
    hit->span = number;
    enum emitted result =
        at->thread_buffer->state == THREAD_DISABLED
            ? REJECTED
            : cost_emit(at->agent, at->thread_buffer, program_at(at->site, span->on_start), hit,
                        hit->frame, record);
    if (result == LOST)
        count_lost(at, 2);
    return number << SPAN_NUMBER_SHIFT | (result == RECORDED ? SPAN_SHOWN : 0);
}

// A span that has a key is alone on a stack of its own, so both its events have one frame.
static uint64_t frame_of_end(const struct span_hit *at, const struct return_record *record)
{
    return record->span_site->flags & PROGRAM_CROSSES_THREADS ? record->frame : at->hit->frame;
}

void open_spans_close(const struct span_hit *at, struct return_record *record, uint64_t state,
                      bool is_doubtful)
{
    if (!(state & SPAN_SHOWN))
        return;
    const struct program *start = record->span_site;
    struct hit *hit = at->hit;
    record->id |= is_doubtful ? RAW_DOUBTFUL : 0;
    hit->id = (uint32_t)record->id;
    hit->record = (uint64_t)record;
    hit->span = span_number(state);
    if (cost_emit(at->agent, at->thread_buffer, program_at(start, span_of(start)->on_end), hit,
                  frame_of_end(at, record), NULL) == LOST)
        count_lost(at, 1);
}

SELDOM void open_spans_abandon(const struct span_hit *at, struct return_record *record,
                               uint64_t state, uint64_t landing)
{
    if (!(state & SPAN_SHOWN))
        return;
    const struct program *start = record->span_site;
    const struct program_span *span = span_of(start);
    uint32_t actions = program_at(start, span->on_end)->actions;
    if (actions & ACTION_SNAPSHOT)
        buffer_drop_entry(at->agent, &record->trigger);
    if (actions & ACTION_TALLY)
        tally_note_abandoned(at->agent, at->thread_buffer, record, landing != 0);
    if (!(actions & ACTION_RECORD))
        return;
    // The real hit's registers are still needed.
    uint64_t words[sizeof(struct hit) / sizeof(uint64_t) + 2];
    struct hit *hit = (struct hit *)words;
    *hit =
        (struct hit){.frame = at->hit->frame, .span = span_number(state), .id = span->abandon_id};
    cpu_set_hook_values(hit, landing, 0);
    if (emit_event(at->agent, at->thread_buffer, program_at(start, span->on_abandon), hit,
                   frame_of_end(at, record), NULL) == LOST)
        count_lost(at, 1);
}
