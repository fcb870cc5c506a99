#include "agent/actions.h"

#include "agent/capture.h"
#include "agent/scratch.h"

__attribute__((noinline)) struct outcome actions_evaluate(struct agent *agent,
                                                          struct thread_buffer *thread_buffer,
                                                          const struct program *program,
                                                          const struct hit *hit, program_ref expr)
{
    struct evaluation evaluation = {
        .program = program,
        .hit = hit,
        .fetch = {.agent = agent, .thread_buffer = thread_buffer, .stack_pointer = hit->frame}};
    if (!program->copied)
        return capture_evaluate(&evaluation, expr);
    struct scratch_space scratch = scratch_open(&evaluation);
    if (!scratch.cursor)
        return (struct outcome){0, VALUE_PENDING};
    struct outcome outcome = capture_evaluate(&evaluation, expr);
    buffer_commit(thread_buffer, scratch.cursor, 0);
    return outcome;
}

static uint64_t duration_of(const struct agent *agent, const struct return_record *record)
{
    if (!record->entry_ticks || record->id & RAW_DOUBTFUL)
        return DURATION_UNKNOWN;
    // The clock may lag on another processor, or have been given up for the heartbeat.
    uint64_t now = runtime_ticks(agent);
    uint64_t ticks = now > record->entry_ticks ? now - record->entry_ticks : 0;
    return (uint64_t)((unsigned __int128)ticks * agent->settings.ns_per_tick >> TICK_FRACTION_BITS);
}

static enum emitted filter(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit)
{
    if (!program->filter)
        return RECORDED;
    struct outcome outcome = actions_evaluate(agent, thread_buffer, program, hit, program->filter);
    return outcome.state == VALUE_PENDING ? LOST : outcome.value ? RECORDED : REJECTED;
}

enum emitted actions_run_several(struct agent *agent, struct thread_buffer *thread_buffer,
                                 const struct program *program, const struct hit *hit,
                                 uint64_t frame, struct return_record *record)
{
    struct return_record *ending = program->role == ROLE_RETURN ? (void *)hit->record : NULL;
    if (ending && program->actions & ACTION_TIME)
        ending->duration_ns = duration_of(agent, ending);
    // An event is written in one step with its filter.
    enum emitted result = program->actions & ACTION_RECORD
                              ? emit_event(agent, thread_buffer, program, hit, frame, record)
                              : filter(agent, thread_buffer, program, hit);
    if (record && program->actions & ACTION_TIME)
        record->entry_ticks = runtime_ticks(agent);
    return result;
}
