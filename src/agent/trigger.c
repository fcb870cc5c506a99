#include "agent/trigger.h"

#include "agent/buffer.h"
#include "agent/records.h"
#include "agent/thread.h"

static bool is_too_soon(const struct agent *agent, const struct triggers *triggers, uint32_t epoch)
{
    uint32_t most = load_relaxed(&triggers->most);
    if (epoch < most)
        return false;
    const struct trigger *earlier = &triggers->slots[(epoch - most) % TRIGGER_SLOTS];
    if (load_acquire(&earlier->number) != epoch - most + 1)
        return true; // it is firing now
    uint64_t now = runtime_ticks(agent), then = earlier->ticks;
    unsigned __int128 ticks = now > then ? now - then : 0;
    return ticks * agent->settings.ns_per_tick >> TICK_FRACTION_BITS < triggers->period_ns;
}

static void fire(const struct agent *agent, const struct thread_buffer *thread_buffer,
                 const struct return_record *record)
{
    struct triggers *triggers = &runtime_pool(agent)->triggers;
    uint32_t epoch;
    do {
        uint32_t saved = load_acquire(&triggers->saved);
        epoch = load_acquire(&triggers->fired);
        if (epoch - saved >= TRIGGER_SLOTS || is_too_soon(agent, triggers, epoch)) {
            add_atomic(&triggers->suppressed, 1);
            return;
        }
    } while (!swap_atomic(&triggers->fired, epoch, epoch + 1));

    // Only now is the clock read, so that nothing which is held is later than the trigger.
    struct trigger *trigger = &triggers->slots[epoch % TRIGGER_SLOTS];
    trigger->ticks = runtime_ticks(agent);
    trigger->duration_ns = record->duration_ns;
    trigger->vpid = thread_buffer->vpid;
    trigger->vtid = thread_buffer_vtid(thread_buffer);
    trigger->pid = thread_buffer->pid ?: trigger->vpid;
    trigger->tid = thread_buffer->tid ?: trigger->vtid;
    trigger->id = (uint32_t)record->id & RAW_ID_MASK;
    store_release(&trigger->number, epoch + 1); // pairs with the acquire in consumer/snapshots.c
}

static void note_duration(struct triggers *triggers, uint64_t duration_ns)
{
    for (uint64_t longest; duration_ns > (longest = load_relaxed(&triggers->longest_ns));)
        if (duration_ns == DURATION_UNKNOWN ||
            swap_atomic(&triggers->longest_ns, longest, duration_ns))
            return;
}

enum emitted trigger_leave(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit, uint64_t frame,
                           uint64_t ticks, bool is_met)
{
    struct return_record *record = (struct return_record *)hit->record;
    record->trigger.is_kept = is_met || record->trigger.is_tail_call;
    enum emitted result = emit_timed_event(agent, thread_buffer, program, hit, frame, NULL, &ticks);
    if (is_met)
        fire(agent, thread_buffer, record);
    buffer_drop_entry(agent, &record->trigger);
    note_duration(&runtime_pool(agent)->triggers, record->duration_ns);
    return result;
}

static void begin_call(const struct agent *agent, const struct thread_buffer *thread_buffer,
                       const struct hit *hit, enum emitted result, struct trigger_call *call)
{
    buffer_drop_entry(agent, call); // of an earlier call in that slot, which never returned
    call->id = (hit->id & RAW_ID_MASK) + 1;
    call->is_tail_call = (hit->id & RAW_TAIL_CALL) != 0;
    if (result == RECORDED)
        buffer_keep_entry(agent, thread_buffer, call);
}

// A tail call has no return of its own to test. So it takes over the record of the call that it
// replaces, unless that may trigger too. Both then end with its return event.
static enum emitted enter_as_tail_call(struct agent *agent, struct thread_buffer *thread_buffer,
                                       const struct program *program, const struct hit *hit,
                                       uint64_t frame)
{
    struct return_record *record = program->go.id_offset ? NULL : records_peek(agent, frame);
    if (record && record->trigger.id == (record->id & RAW_ID_MASK))
        record = NULL;
    uint64_t ticks = 0;
    enum emitted result =
        emit_timed_event(agent, thread_buffer, program, hit, frame, record, &ticks);
    if (!record || result != RECORDED)
        return result;
    begin_call(agent, thread_buffer, hit, result, &record->trigger);
    uint64_t on_return = (uint64_t)program + (uint64_t)program->on_return;
    if (record->scope_owner == record->on_return)
        record->scope_owner = on_return;
    record->on_return = on_return;
    record->id = (record->id & ~(uint64_t)RAW_ID_MASK) | record->trigger.id;
    record->entry_ticks = ticks;
    return result;
}

enum emitted trigger_enter(struct agent *agent, struct thread_buffer *thread_buffer,
                           const struct program *program, const struct hit *hit, uint64_t frame,
                           struct return_record *record)
{
    if (program->role == ROLE_ENTRY && hit->id & RAW_TAIL_CALL)
        return enter_as_tail_call(agent, thread_buffer, program, hit, frame);
    uint64_t ticks = 0;
    enum emitted result =
        emit_timed_event(agent, thread_buffer, program, hit, frame, record, &ticks);
    if (record)
        record->entry_ticks = ticks ?: runtime_ticks(agent);
    if (record && result != REJECTED)
        begin_call(agent, thread_buffer, hit, result, &record->trigger);
    return result;
}
