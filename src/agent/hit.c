#include "agent/hit.h"

#include "agent/buffer.h"
#include "agent/cost.h"
#include "agent/goroutine.h"
#include "agent/hooks.h"
#include "agent/leaving.h"
#include "agent/open_calls.h"
#include "agent/provider.h"
#include "agent/restart.h"
#include "agent/spans.h"
#include "agent/thread.h"
#include "agent/thunk.h"
#include "agent/unwinding.h"

// NULL if the thread records nothing; `events` are then lost, unless it is muted.
static inline struct thread_buffer *find_thread_buffer(struct agent *agent, const struct hit *hit,
                                                       uint64_t events)
{
    struct thread_buffer *thread_buffer = thread_find_buffer(agent);
    if (!thread_buffer) {
        add_atomic(&runtime_pool(agent)->lost, events);
        return NULL;
    }
    if (!thread_buffer->restarts && agent->settings.rseq_offset)
        restart_check(agent, thread_buffer);
    if (hit->interrupted)
        buffer_unpin(thread_buffer, hit->interrupted);
    // A call that was recorded as it began is recorded as it ends.
    return thread_buffer->state != THREAD_DISABLED || (hit->record && !agent->is_child)
               ? thread_buffer
               : NULL;
}

// A thread that was waiting for room as the session ended has lost nothing of it.
static SELDOM void count_lost(const struct agent *agent, struct thread_buffer *thread_buffer,
                              uint64_t events)
{
    if (!load_relaxed(&agent->settings.is_ended))
        add_atomic(&thread_buffer->lost, events);
}

// These return NULL, so that agent_hit() can jump to them and take none of the thread's stack.
#define LAST_STEP static __attribute__((noinline)) struct return_record *

// For any event but the entry of a call whose return is seen.
LAST_STEP note(struct agent *agent, const struct program *program, struct hit *hit)
{
    struct thread_buffer *thread_buffer = find_thread_buffer(agent, hit, 1);
    uint64_t frame = open_calls_place(agent, program, hit).frame;
    if (hit->record)
        frame = ((const struct return_record *)hit->record)->frame;
    if (thread_buffer && cost_emit(agent, thread_buffer, program, hit, frame, NULL) == LOST)
        count_lost(agent, thread_buffer, 1);
    return NULL;
}

// For an entry that is not recorded. `record` is NULL if the slot has none, or for a tail call.
static struct return_record *pass_over(const struct agent *agent, struct return_record *record,
                                       const struct hit *hit)
{
    if (record && record->displaced)
        open_calls_pass_over(agent, record, hit);
    return NULL;
}

// It comes before the entry is timed, so that its page faults are not the call's.
static inline void prepare_record(struct agent *agent, struct thread_buffer *thread_buffer,
                                  const struct program *program, struct hit *hit,
                                  struct call_place place, struct return_record *record)
{
    record->frame = place.frame;
    if (place.key == place.frame)
        records_offer_shortcut(agent, record);
    if (program->flags & (PROGRAM_DIVERTS | PROGRAM_JUMP_DIVERTS))
        thunk_prepare(agent, hit, record);
    if (agent->settings.feeds_lttng) {
        record->call = ++thread_buffer->call_count;
        hit->record = (uint64_t)record;
    }
}

LAST_STEP enter(struct agent *agent, const struct program *program, struct hit *hit)
{
    struct call_place place = open_calls_place(agent, program, hit);
    struct return_record *record = records_peek(agent, place.key);
    if (record && !(hit->id & RAW_TAIL_CALL) && open_calls_take_over(agent, program, record, hit))
        hit->id |= RAW_TAIL_CALL;
    bool opens = !(hit->id & RAW_TAIL_CALL);
    struct thread_buffer *thread_buffer =
        program->role == ROLE_ENTRY ? find_thread_buffer(agent, hit, 1U + opens) : NULL;
    if (!thread_buffer)
        return pass_over(agent, opens ? record : NULL, hit);
    if (!opens && program->actions & ACTION_TALLY)
        hit->record = (uint64_t)record;
    record = !opens ? NULL : record ? record : records_add(agent, place.key);
    if (record)
        prepare_record(agent, thread_buffer, program, hit, place, record);
    enum emitted result = cost_emit(agent, thread_buffer, program, hit, place.frame, record);
    if (result == REJECTED)
        return pass_over(agent, record, hit);
    // A goroutine's return may come on another thread, where nothing would tell of this loss.
    if (result == LOST && place.key != hit->frame)
        record = NULL;
    uint64_t lost = (uint64_t)(result == LOST) + (opens && !record);
    if (lost)
        count_lost(agent, thread_buffer, lost);
    if (!record)
        return NULL;
    if (result == LOST && program->saved[0])
        open_calls_forget_values(record);
    open_calls_open(record, program, hit);
    return NULL;
}

// Records that the call has ended in a jump, if there is one.
static void note_jump(struct agent *agent, const struct program *program, struct hit *hit,
                      struct return_record *record)
{
    if (!record)
        return;
    open_calls_close(record);
    if (return_record_is_silent(record))
        return;
    hit->id |= record->id & RAW_DOUBTFUL;
    hit->record = (uint64_t)record;
    note(agent, program, hit);
}

// A jump may lead onto a new stack that has nothing on it yet, and no page above it.
static SELDOM bool is_stack_empty(struct agent *agent, const struct program *program,
                                  const struct hit *hit)
{
    uint64_t word;
    return program->role >= ROLE_ENTRY && program->role <= ROLE_DIVERT &&
           program->role != ROLE_RETURN && program->role != ROLE_EXIT && !program->go.id_offset &&
           !runtime_read(agent, thread_identify(agent).vtid, &word, hit->frame, sizeof word);
}

struct return_record *agent_hit(struct agent *agent, const struct program *program, struct hit *hit)
{
    if (program->role == ROLE_ON_FIND_OBJECT)
        return unwinding_find_object(agent, cpu_call_argument(hit, 0), cpu_call_argument(hit, 1))
                   ? (struct return_record *)hit
                   : NULL;
    struct return_record *undone =
        program->role == ROLE_ON_CALLER_CHECK ? thunk_undo(agent, hit) : NULL;
    if (load_relaxed(&agent->settings.is_ended)) {
        hooks_run_idle(agent, program->role);
        return NULL;
    }
    if (agent->settings.feeds_lttng && provider_is_caller(agent))
        return NULL;
    if (hit->frame % CPU_PAGE_BYTES == 0 && is_stack_empty(agent, program, hit))
        return program->role == ROLE_ENTRY ? note(agent, program, hit) : NULL;
    switch (program->role) {
    case ROLE_EVENT:
    case ROLE_RETURN:
        return note(agent, program, hit);
    case ROLE_ENTRY:
    case ROLE_SILENT_ENTRY:
        return enter(agent, program, hit);
    case ROLE_EXIT:
        return open_calls_find(agent, program, hit);
    case ROLE_HAND_OVER:
    case ROLE_JUMP:
    case ROLE_DIVERT:
        note_jump(agent, program, hit, leaving_by_jump(agent, program, hit));
        break;
    case ROLE_SPAN_START:
    case ROLE_SPAN_END:
        return spans_hit(agent, program, hit);
    case ROLE_ON_CALLER_CHECK:
        note_jump(agent, program, hit, undone);
        break;
    case ROLE_ON_EXCEPTION:
        if (leaving_by_exception(agent, program, hit))
            note(agent, program, hit);
        break;
    case ROLE_ON_LONGJMP:
        if (leaving_by_longjmp(agent, program, hit))
            note(agent, program, hit);
        break;
    case ROLE_ON_PANIC:
        goroutine_note_panic(agent, program, hit);
        break;
    case ROLE_ON_DEFER_RETURN:
    case ROLE_ON_GOEXIT:
        if (goroutine_unwind(agent, program, hit))
            note(agent, program, hit);
        break;
    default:
        hooks_run(agent, program->role, hit);
    }
    return NULL;
}
