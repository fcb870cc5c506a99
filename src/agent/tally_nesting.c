#include "agent/tally_nesting.h"

#include "abi/spans.h"
#include "agent/goroutine.h"
#include "agent/tally_reading.h"

// A frame this far above another is on another stack.
enum { OTHER_STACK_BYTES = 16 << 20 };

// Each thread's top record has a key from here on, which is no slot's and no goroutine's.
#define THREAD_KEYS (1ULL << 60)

static uint64_t top_key(const struct thread_buffer *thread_buffer)
{
    return THREAD_KEYS + (uint32_t)thread_buffer->key * sizeof(uint64_t);
}

// Records are reused, so a link counts only if it leads outwards.
static struct return_record *caller_of(const struct return_record *record)
{
    const struct tallied_call *call = &record->tally;
    return call->owner & TALLIED_IN_DETAIL && call->caller &&
                   call->caller->tally.depth < call->depth
               ? call->caller
               : NULL;
}

// `frame` is that of a new call, plus one unless that is a tail call or a span.
static bool has_ended(const struct return_record *record, uint64_t frame)
{
    if (record->id & RECORD_SPAN)
        return !(record->span_state & SPAN_SHOWN);
    return !record->return_address || record->id & RECORD_UNWOUND ||
           frame - record->frame - 1 < OTHER_STACK_BYTES;
}

struct nesting tally_nesting_find(const struct agent *agent,
                                  const struct thread_buffer *thread_buffer,
                                  const struct program *program, const struct hit *hit)
{
    struct nesting nesting = {.thread_buffer = thread_buffer, .depth = 1};
    if (!(tally_of(program)->flags & TALLY_FINDS_CALLER) ||
        program->flags & PROGRAM_CROSSES_THREADS)
        return nesting;
    struct call_place place = open_calls_place(agent, program, (struct hit *)hit);
    uint64_t key = hit->goroutine && program->go.id_offset ? goroutine_top_key(agent, program, hit)
                                                           : top_key(thread_buffer);
    nesting.top = records_peek(agent, key) ?: records_add(agent, key);
    nesting.caller = nesting.top ? nesting.top->tally.caller : NULL;
    bool takes_frame = !(hit->id & RAW_TAIL_CALL) && !program->is_of_span;
    while (nesting.caller && has_ended(nesting.caller, place.frame + takes_frame))
        nesting.caller = caller_of(nesting.caller);
    if (nesting.top) // the records of ended calls are about to be reused
        nesting.top->tally.caller = nesting.caller;
    nesting.depth = nesting.caller ? nesting.caller->tally.depth + 1 : 1;
    nesting.is_goroutine = place.key != place.frame;
    return nesting;
}

void tally_nesting_enter(const struct nesting *nesting, struct return_record *record, uint32_t id,
                         const struct tally_row *row)
{
    struct tallied_call *call = &record->tally;
    call->covered_ns = nesting->is_goroutine ? 0 : nesting->thread_buffer->covered_ns;
    call->total_ns = row->counts.total_ns;
    call->covered = &nesting->thread_buffer->covered_ns;
    call->row = row;
    if (!nesting->top)
        return;
    call->caller = nesting->caller;
    call->depth = nesting->depth;
    call->is_goroutine = nesting->is_goroutine;
    nesting->top->tally.caller = record;
    const struct return_record *outer = nesting->is_goroutine ? nesting->caller : NULL;
    while (outer && ((uint32_t)outer->id & RAW_ID_MASK) != id + 1)
        outer = caller_of(outer);
    call->is_recursive = outer != NULL;
}

void tally_nesting_unlink(const struct agent *agent, const struct thread_buffer *thread_buffer,
                          const struct return_record *record)
{
    struct return_record *top = record->tally.is_goroutine || record->id & RECORD_SPAN
                                    ? NULL
                                    : records_peek(agent, top_key(thread_buffer));
    const struct return_record *inner = top ? top->tally.caller : NULL;
    // A span may outlast the call in which it began.
    while (inner && inner->tally.depth > record->tally.depth &&
           !(inner->id & RECORD_SPAN && !has_ended(inner, 0)))
        inner = caller_of(inner);
    if (inner == record)
        top->tally.caller = caller_of(record);
}

uint64_t tally_nesting_leave(struct thread_buffer *thread_buffer, struct return_record *record,
                             struct tally_row *row)
{
    const struct tallied_call *call = &record->tally;
    uint64_t duration_ns = record->duration_ns, callees_ns = 0, recursive_ns = 0;
    bool has_key = record->id & RECORD_SPAN && record->span_site->flags & PROGRAM_CROSSES_THREADS;
    bool has_stayed = !has_key && (call->owner & ~TALLIED_IN_DETAIL) == thread_buffer->key;
    if (call->is_goroutine) {
        callees_ns = call->covered_ns;
        recursive_ns = call->is_recursive ? duration_ns : 0;
        if (caller_of(record))
            call->caller->tally.covered_ns += duration_ns;
    } else if (has_stayed) {
        callees_ns = thread_buffer->covered_ns - call->covered_ns;
        recursive_ns = runtime_min(row->counts.total_ns - call->total_ns, duration_ns);
    }
    uint64_t self_ns = duration_ns - runtime_min(callees_ns, duration_ns);
    if (has_stayed && !call->is_goroutine)
        cpu_add_local(&thread_buffer->covered_ns, self_ns);
    cpu_add_local(&row->counts.self_ns, self_ns);
    cpu_add_local(&row->counts.total_ns, duration_ns - recursive_ns);
    if (recursive_ns)
        cpu_add_local(&row->counts.recursive_ns, recursive_ns);
    return self_ns;
}
