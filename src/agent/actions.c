#include "agent/actions.h"

#include "agent/capture.h"
#include "agent/duration.h"
#include "agent/goroutine.h"
#include "agent/open_calls.h"
#include "agent/scope.h"
#include "agent/scratch.h"
#include "agent/tally.h"
#include "agent/trigger.h"

__attribute__((noinline)) struct outcome actions_evaluate(struct agent *agent,
                                                          struct thread_buffer *thread_buffer,
                                                          const struct program *program,
                                                          const struct hit *hit, program_ref expr)
{
    struct evaluation evaluation = {
        .program = program,
        .hit = hit,
        .fetch = {.agent = agent, .thread_buffer = thread_buffer, .stack_pointer = hit->frame}};
    goroutine_find_stack(&evaluation);
    if (!program->copied)
        return capture_evaluate(&evaluation, expr);
    struct scratch_space scratch = scratch_open(&evaluation);
    if (!scratch.cursor)
        return (struct outcome){0, VALUE_PENDING};
    struct outcome outcome = capture_evaluate(&evaluation, expr);
    buffer_commit(thread_buffer, scratch.cursor, 0);
    return outcome;
}

static enum emitted filter(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit)
{
    if (!program->filter)
        return RECORDED;
    struct outcome outcome = actions_evaluate(agent, thread_buffer, program, hit, program->filter);
    return outcome.state == VALUE_PENDING ? LOST : outcome.value ? RECORDED : REJECTED;
}

static __attribute__((noinline)) enum emitted
record_and_trigger(struct agent *agent, struct thread_buffer *thread_buffer,
                   const struct program *program, const struct hit *hit, uint64_t frame,
                   struct return_record *record)
{
    if (program->role != ROLE_RETURN)
        return trigger_enter(agent, thread_buffer, program, hit, frame, record);
    struct return_record *ending = (struct return_record *)hit->record;
    uint64_t ticks = runtime_ticks(agent);
    ending->duration_ns = duration_so_far(agent, ending, ticks);
    struct outcome met = actions_evaluate(agent, thread_buffer, program, hit, program->condition);
    return trigger_leave(agent, thread_buffer, program, hit, frame, ticks,
                         met.state == VALUE_OK && met.value);
}

static enum emitted run_unscoped(struct agent *agent, struct thread_buffer *thread_buffer,
                                 const struct program *program, const struct hit *hit,
                                 uint64_t frame, struct return_record *record)
{
    if (program->actions & ACTION_SNAPSHOT)
        return record_and_trigger(agent, thread_buffer, program, hit, frame, record);
    struct return_record *ending = program->role == ROLE_RETURN ? (void *)hit->record : NULL;
    if (ending && program->actions & ACTION_TIME)
        ending->duration_ns = duration_so_far(agent, ending, runtime_ticks(agent));
    // An event is written, and a key is read, in one step with the filter.
    enum emitted result = program->actions & ACTION_RECORD
                              ? emit_event(agent, thread_buffer, program, hit, frame, record)
                          : program->actions & ACTION_TALLY
                              ? tally_hit(agent, thread_buffer, program, hit, record)
                              : filter(agent, thread_buffer, program, hit);
    if (record)
        record->entry_ticks = program->actions & ACTION_TIME ? runtime_ticks(agent) : 0;
    return result;
}

// A call that has no events cannot lend its return to a tail call, which takes its place instead.
static enum emitted replace_silent_call(struct agent *agent, struct thread_buffer *thread_buffer,
                                        const struct program *program, struct hit *hit,
                                        struct return_record *record)
{
    hit->id &= ~(uint32_t)RAW_TAIL_CALL;
    enum emitted result = run_unscoped(agent, thread_buffer, program, hit, record->frame, record);
    if (result == REJECTED)
        return result;
    if (result == LOST)
        open_calls_forget_values(record);
    record->id = hit->id + 1;
    record->scopes &= ~SCOPE_SILENT;
    record->scope_owner = record->on_return = (uint64_t)program + (uint64_t)program->on_return;
    return result;
}

// At an entry or an instruction. A call that passes the filter opens its scopes, even where the
// other actions are not taken.
static enum emitted run_in_scope(struct agent *agent, struct thread_buffer *thread_buffer,
                                 const struct program *program, struct hit *hit, uint64_t frame,
                                 struct return_record *record)
{
    uint32_t around = scope_find(agent, thread_buffer, hit->frame), opens = program->scope.opens;
    bool is_admitted = scope_rule_admits(program->scope, around | opens);
    bool adds_scopes = opens && !scope_is_held(thread_buffer, frame, opens);
    struct return_record *taken = hit->id & RAW_TAIL_CALL ? records_peek(agent, frame) : NULL;
    enum emitted result = REJECTED;
    if (is_admitted && taken && return_record_is_silent(taken))
        result = replace_silent_call(agent, thread_buffer, program, hit, taken);
    else if (is_admitted)
        result = run_unscoped(agent, thread_buffer, program, hit, frame, record);
    else if (adds_scopes)
        result = filter(agent, thread_buffer, program, hit);
    struct return_record *call = record ? record : taken;
    if (result == REJECTED || !opens || !call)
        return result;

    if (record) {
        open_calls_open(record, program, hit); // it must be open before it holds a scope
        record->scopes = is_admitted ? 0 : SCOPE_SILENT;
    } else { // what the thread is not inside of is left over from an earlier call
        taken->scopes &= taken->scope_owner == taken->on_return ? around | SCOPE_SILENT : 0;
    }
    call->scope_owner = call->on_return;
    if (adds_scopes && !scope_open(agent, thread_buffer, call, opens, around))
        add_atomic(&thread_buffer->lost, 1);
    return result;
}

enum emitted actions_run_several(struct agent *agent, struct thread_buffer *thread_buffer,
                                 const struct program *program, const struct hit *hit,
                                 uint64_t frame, struct return_record *record)
{
    if (program->actions & ACTION_TEST_SCOPE)
        return run_in_scope(agent, thread_buffer, program, (struct hit *)hit, frame, record);
    if (!(program->actions & ACTION_OPEN_SCOPE))
        return run_unscoped(agent, thread_buffer, program, hit, frame, record);
    const struct return_record *ending = (const struct return_record *)hit->record;
    enum emitted result = return_record_is_silent(ending)
                              ? REJECTED
                              : run_unscoped(agent, thread_buffer, program, hit, frame, record);
    scope_close(agent, thread_buffer, ending);
    return result;
}
