#include "agent/cost.h"

// A signal handler may have taken the clock away meanwhile, for one that lags.
static uint64_t ticks_since(const struct agent *agent, uint64_t start_ticks)
{
    uint64_t ticks = runtime_ticks(agent);
    return ticks > start_ticks ? ticks - start_ticks : 0;
}

enum emitted cost_emit_timed(struct agent *agent, struct thread_buffer *thread_buffer,
                             const struct program *program, const struct hit *hit, uint64_t frame,
                             struct return_record *record)
{
    // Generated code passes on only its unusual events, which tell nothing of the others. The
    // sample then stays due.
    bool can_time = !agent->settings.feeds_lttng && agent->settings.clock != AGENT_CLOCK_HEARTBEAT;
    if (!can_time || program->flags & PROGRAM_GENERATED) {
        thread_buffer->cost_countdown.untimed = can_time ? 0 : INT16_MAX;
        return actions_run(agent, thread_buffer, program, hit, frame, record);
    }
    uint64_t start_ticks = runtime_ticks(agent);
    enum emitted result = actions_run(agent, thread_buffer, program, hit, frame, record);
    uint64_t ticks = runtime_min(ticks_since(agent, start_ticks), COST_MOST_TICKS);
    uint32_t weight = cost_countdown_restart(&thread_buffer->cost_countdown, start_ticks);
    union cost_sample sample = {
        .ticks = ticks & COST_MOST_TICKS,
        .id = hit->id & RAW_ID_MASK,
        .weight = weight & COST_MOST_WEIGHT,
        .is_rejected = result == REJECTED && program->role != ROLE_RETURN,
    };
    struct cost_ring *ring = &runtime_pool(agent)->costs;
    if (result != LOST)
        store_relaxed(&ring->samples[add_atomic(&ring->count, 1) % COST_SAMPLES], sample.word);
    return result;
}

void cost_note_wait(const struct agent *agent, uint64_t start_ticks)
{
    add_atomic(&runtime_pool(agent)->costs.waited_ticks, ticks_since(agent, start_ticks));
}
