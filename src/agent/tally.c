#include "agent/tally.h"

#include "agent/duration.h"
#include "agent/records.h"
#include "agent/rejections.h"
#include "agent/tally_nesting.h"
#include "agent/tally_reading.h"
#include "agent/thread.h"

enum ending { RETURNED, LEFT_BY_JUMP, UNWOUND };

// The rows that one call adds to.
struct tallier {
    struct agent *agent;
    struct thread_buffer *thread_buffer;
    uint32_t id; // of the entry
    bool has_lost;
};

static struct tally_row *find_row(struct tallier *tallier, uint32_t number)
{
    struct tally_row *row = tallier->id < TALLY_MAX_IDS
                                ? tally_rows_find(tallier->agent, tallier->thread_buffer, number)
                                : NULL;
    tallier->has_lost |= !row;
    return row;
}

static struct tally_row *find_key_row(struct tallier *tallier, const struct tally_reading *reading)
{
    struct tally_row *row =
        reading->is_keyless ? NULL
                            : tally_rows_find(tallier->agent, tallier->thread_buffer, reading->key);
    return row ? row : find_row(tallier, 2 * tallier->id + 1);
}

static void add_measures(struct tallier *tallier, struct tally_row *row,
                         const struct tally_reading *reading)
{
    if (row && (reading->signs[MEASURE_SUM] || reading->signs[MEASURE_HISTOGRAM]))
        tallier->has_lost |=
            !tally_rows_add_measures(tallier->agent, tallier->thread_buffer, row, reading);
}

// Adds the measures that have been read, and the call to the row of its key. They are then taken.
static void count_by_key(struct tallier *tallier, struct tally_row *row, struct tally_row *key_row,
                         struct tally_reading *reading, bool is_new)
{
    add_measures(tallier, row, reading);
    add_measures(tallier, key_row, reading);
    reading->signs[MEASURE_SUM] = reading->signs[MEASURE_HISTOGRAM] = SIGN_UNUSED;
    if (key_row && is_new)
        cpu_add_local(&key_row->counts.calls, 1);
}

static uint32_t flags_of(const struct tallied_call *call)
{
    return call->owner & TALLIED_IN_DETAIL && call->program ? tally_of(call->program)->flags : 0;
}

static void add_details(struct tallied_call *call, const struct program *program,
                        struct tally_reading reading)
{
    call->program = program;
    call->reading = reading;
    call->caller = NULL;
    call->tail_count = call->is_goroutine = call->is_recursive = call->was_unwound = 0;
    call->owner |= TALLIED_IN_DETAIL;
}

static bool is_of_this_process(const struct agent *agent, const struct tallied_call *call)
{
    return (call->owner & ~TALLIED_IN_DETAIL) >> 32 == agent->key_base >> 32;
}

// The record of the tail call that has `index` others before it.
static struct return_record *tail_at(struct return_record *record, uint32_t index)
{
    do
        record = record->tally.tail;
    while (index--);
    return record;
}

// Gives a tail call a record, in the list of its frame's. NULL if there is none to be had.
static struct return_record *find_tail(const struct agent *agent, struct return_record *first)
{
    if (!first || !is_of_this_process(agent, &first->tally))
        return NULL;
    if (!(first->tally.owner & TALLIED_IN_DETAIL))
        add_details(&first->tally, NULL, (struct tally_reading){0});
    uint32_t count = first->tally.tail_count;
    if (count == TALLY_MAX_TAIL_CALLS)
        return NULL;
    struct return_record *last = count ? tail_at(first, count - 1) : first;
    if (!last->tally.tail)
        last->tally.tail = records_take(agent);
    if (last->tally.tail)
        last->tally.tail->frame = first->frame;
    return last->tally.tail;
}

static enum emitted begin(struct tallier *tallier, const struct program *program,
                          const struct hit *hit, struct return_record *record)
{
    struct agent *agent = tallier->agent;
    const struct program_tally *tally = tally_of(program);
    struct return_record *first = hit->id & RAW_TAIL_CALL ? (void *)hit->record : NULL;
    record = first ? find_tail(agent, first) : record;
    // The way to the caller may lead through this record's earlier call.
    struct nesting nesting = tally_nesting_find(agent, tallier->thread_buffer, program, hit);
    if (record)
        record->tally.owner = 0;
    if (tally->max_depth && nesting.depth > tally->max_depth)
        return REJECTED;
    struct tally_reading reading = {.key = 2 * tallier->id};
    enum emitted result = tally_read(agent, tallier->thread_buffer, program, hit, record, &reading);
    struct tally_row *row = result == RECORDED ? find_row(tallier, 2 * tallier->id) : NULL;
    if (!row)
        return rejections_count(agent, tallier->thread_buffer, result);

    // With no record, nothing more will be learnt of the call.
    uint32_t late = tally->flags & (TALLY_KEYS_LATE | (record ? TALLY_COUNTS_LATE : 0));
    if (!late)
        count_by_key(tallier, row,
                     tally->flags & TALLY_HAS_KEYS ? find_key_row(tallier, &reading) : NULL,
                     &reading, true);
    if (!(late & TALLY_COUNTS_LATE))
        cpu_add_local(&row->counts.calls, 1);
    if (!record)
        return RECORDED;

    record->tally.owner = tallier->thread_buffer->key;
    if (tally->flags || first)
        add_details(&record->tally, program, reading);
    tally_nesting_enter(&nesting, record, tallier->id, row);
    if (first) {
        record->id = tallier->id + 1;
        record->return_address = first->return_address;
        record->entry_ticks = program->actions & ACTION_TIME ? runtime_ticks(agent) : 0;
        first->tally.tail_count++;
    }
    return RECORDED;
}

// Says whether the call is to be counted, and adds to what its entry has read.
static bool read_return(struct tallier *tallier, struct return_record *record,
                        const struct program *program, const struct hit *hit)
{
    struct tally_reading *reading = &record->tally.reading;
    if (!hit) {
        tally_read_nothing(tallier->agent, program, reading);
        return true;
    }
    if (record->duration_ns < tally_of(program)->slower_than_ns && !(record->id & RAW_DOUBTFUL)) {
        rejections_count_quick(tallier->agent, tallier->thread_buffer, record->duration_ns);
        return false;
    }
    // The return of a tail call has the same registers, and saved values of its own.
    uint64_t own_record = hit->record;
    ((struct hit *)hit)->record = (uint64_t)record;
    enum emitted result =
        tally_read(tallier->agent, tallier->thread_buffer, program, hit, NULL, reading);
    ((struct hit *)hit)->record = own_record;
    tallier->has_lost |= result == LOST;
    return rejections_count(tallier->agent, tallier->thread_buffer, result) == RECORDED;
}

static void count_ending(struct tallier *tallier, struct tally_row *row,
                         const struct return_record *record, enum ending ending, bool was_unwound)
{
    struct tally_counts *counts = &row->counts;
    if (ending == UNWOUND) {
        cpu_add_local(&counts->unwound, 1);
        return;
    }
    if (was_unwound) // the longjmp was a switch to another coroutine
        cpu_add_local(&counts->unwound, UINT64_MAX);
    if (ending == LEFT_BY_JUMP)
        cpu_add_local(&counts->left_by_jump, 1);
    if (record->id & RAW_DOUBTFUL)
        cpu_add_local(&counts->guessed, 1);
    if (record->duration_ns != DURATION_UNKNOWN)
        tallier->has_lost |= !tally_rows_add_duration(tallier->agent, tallier->thread_buffer, row,
                                                      record->duration_ns);
    cpu_add_local(&counts->returns, 1);
}

// `on_return` is NULL if the return has nothing to read, and `hit` if its registers do not serve.
static bool end_call(struct tallier *tallier, struct return_record *record, enum ending ending,
                     const struct program *on_return, const struct hit *hit)
{
    struct tallied_call *call = &record->tally;
    tallier->id = ((uint32_t)record->id & RAW_ID_MASK) - 1;
    if (!(call->owner & TALLIED_IN_DETAIL))
        add_details(call, NULL, (struct tally_reading){0});
    if (flags_of(call) & TALLY_FINDS_CALLER)
        tally_nesting_unlink(tallier->agent, tallier->thread_buffer, record);
    if (ending != UNWOUND && on_return && !read_return(tallier, record, on_return, hit))
        return false;
    struct tally_row *row = find_row(tallier, 2 * tallier->id);
    if (!row)
        return true;

    uint32_t flags = flags_of(call);
    bool lacks_key = ending == UNWOUND && flags & TALLY_KEYS_LATE;
    bool was_grouped = call->was_unwound && !(flags & TALLY_KEYS_LATE);
    struct tally_row *key_row =
        flags & TALLY_HAS_KEYS && !lacks_key ? find_key_row(tallier, &call->reading) : NULL;
    if (!lacks_key)
        count_by_key(tallier, row, key_row, &call->reading,
                     flags & (TALLY_KEYS_LATE | TALLY_COUNTS_LATE) && !was_grouped);
    if (flags & TALLY_COUNTS_LATE && !call->was_unwound)
        cpu_add_local(&row->counts.calls, 1);
    if (record->duration_ns != DURATION_UNKNOWN) {
        uint64_t self_ns = tally_nesting_leave(tallier->thread_buffer, record, row);
        if (key_row && ending != UNWOUND) {
            cpu_add_local(&key_row->counts.total_ns, record->duration_ns);
            cpu_add_local(&key_row->counts.self_ns, self_ns);
        }
    }
    if (key_row)
        count_ending(tallier, key_row, record, ending, was_grouped);
    count_ending(tallier, row, record, ending, call->was_unwound);
    call->was_unwound = ending == UNWOUND;
    return true;
}

static const struct program *return_of(const struct tallied_call *call)
{
    if (!(call->owner & TALLIED_IN_DETAIL) || !call->program)
        return NULL;
    return (const void *)((const uint8_t *)call->program + tally_of(call->program)->on_return);
}

// Tail calls end with the call whose frame they took, and at the same time.
static void end_tail_calls(struct tallier *tallier, struct return_record *first, enum ending ending,
                           const struct hit *hit)
{
    uint32_t count = first->tally.owner & TALLIED_IN_DETAIL ? first->tally.tail_count : 0;
    uint64_t now = count ? runtime_ticks(tallier->agent) : 0;
    while (count--) {
        struct return_record *record = tail_at(first, count);
        const struct program *on_return = return_of(&record->tally);
        record->duration_ns =
            runtime_min(duration_so_far(tallier->agent, record, now), first->duration_ns);
        bool is_readable = on_return && !(tally_of(on_return)->flags & TALLY_READS_VECTORS);
        end_call(tallier, record, ending, on_return, is_readable ? hit : NULL);
        record->return_address = 0;
    }
}

// Only the return is known of a call that a fork has inherited, or that was displaced.
static enum emitted end_stray(struct tallier *tallier, const struct program *program,
                              struct return_record *record, enum ending ending)
{
    if (program->tally && tally_of(program)->flags & TALLY_COUNTS_LATE)
        return REJECTED;
    tallier->id = ((uint32_t)record->id & RAW_ID_MASK) - 1;
    record->duration_ns = DURATION_UNKNOWN;
    struct tally_row *row = find_row(tallier, 2 * tallier->id);
    if (row)
        count_ending(tallier, row, record, ending, false);
    return RECORDED;
}

static enum emitted end(struct tallier *tallier, const struct program *program,
                        const struct hit *hit)
{
    struct return_record *record = (struct return_record *)hit->record;
    enum ending ending = program->role == ROLE_RETURN ? RETURNED : LEFT_BY_JUMP;
    if (!is_of_this_process(tallier->agent, &record->tally))
        return end_stray(tallier, program, record, ending);
    if (ending == LEFT_BY_JUMP || !(program->actions & ACTION_TIME))
        record->duration_ns = record->entry_ticks ? duration_so_far(tallier->agent, record,
                                                                    runtime_ticks(tallier->agent))
                                                  : DURATION_UNKNOWN;
    hit = ending == RETURNED ? hit : NULL;
    end_tail_calls(tallier, record, ending, hit);
    return end_call(tallier, record, ending, hit ? program : return_of(&record->tally), hit)
               ? RECORDED
               : REJECTED;
}

enum emitted tally_hit(struct agent *agent, struct thread_buffer *thread_buffer,
                       const struct program *program, const struct hit *hit,
                       struct return_record *record)
{
    struct tallier tallier = {agent, thread_buffer, hit->id & RAW_ID_MASK, false};
    enum emitted result = RECORDED; // the calls that an unwinding leaves have been counted
    if (program->role == ROLE_EVENT || program->role == ROLE_ENTRY)
        result = begin(&tallier, program, hit, record);
    else if (hit->record)
        result = end(&tallier, program, hit);
    return tallier.has_lost ? LOST : result;
}

SELDOM void tally_note_unwound_slowly(struct agent *agent, struct return_record *record)
{
    struct tallier tallier = {.agent = agent, .thread_buffer = thread_find_buffer(agent)};
    if (!tallier.thread_buffer || !is_of_this_process(agent, &record->tally))
        return;
    record->duration_ns = duration_so_far(agent, record, runtime_ticks(agent));
    end_tail_calls(&tallier, record, UNWOUND, NULL);
    end_call(&tallier, record, UNWOUND, NULL, NULL);
    if (tallier.has_lost)
        add_atomic(&tallier.thread_buffer->lost, 1);
}

void tally_note_abandoned(struct agent *agent, struct thread_buffer *thread_buffer,
                          struct return_record *record, bool is_timed)
{
    struct tallier tallier = {.agent = agent, .thread_buffer = thread_buffer};
    record->duration_ns =
        is_timed ? duration_so_far(agent, record, runtime_ticks(agent)) : DURATION_UNKNOWN;
    end_call(&tallier, record, UNWOUND, NULL, NULL);
    if (tallier.has_lost)
        add_atomic(&thread_buffer->lost, 1);
}
