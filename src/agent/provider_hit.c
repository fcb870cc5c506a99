#include "agent/provider_hit.h"

#include "agent/detour.h"
#include "agent/hit.h"
#include "agent/open_calls.h"
#include "agent/provider_call.h"
#include "agent/thread.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// NULL unless the slot has a record with nothing in it to take over or displace.
static inline struct return_record *find_free_record(const struct agent *agent, uint64_t slot)
{
    struct return_record *record = load_acquire(records_shortcut(agent, slot));
    // A slot at the start of a page may not be readable: see is_stack_empty().
    return UNLIKELY(!record || record->frame != slot || !(slot % CPU_PAGE_BYTES) ||
                    record->return_address | record->tail_address | (uint64_t)record->displaced)
               ? NULL
               : record;
}

// NULL unless LTTng wants the event, and the calling thread is ready to give it.
static inline const struct provider_event *find_event(const struct agent *agent,
                                                      const struct provider *provider, uint32_t id)
{
    const struct provider_events *events = load_acquire(&provider->events);
    if (UNLIKELY(!events || id >= events->count || load_relaxed(&agent->settings.is_ended) ||
                 agent->settings.denied_calls & CALLS_ALL ||
                 cpu_thread_load(provider->guard_offset) || provider_owns_thread(provider) ||
                 !cpu_thread_word(provider->is_greeted_offset)))
        return NULL;
    const int *is_enabled = load_acquire(&events->by_id[id].is_enabled);
    return UNLIKELY(!is_enabled || !load_relaxed(is_enabled)) ? NULL : &events->by_id[id];
}

static inline struct thread_buffer *find_enabled_thread_buffer(const struct agent *agent)
{
    int64_t tid_offset = load_relaxed(&agent->tid_offset);
    if (UNLIKELY(!tid_offset))
        return NULL;
    uint32_t vtid = (uint32_t)cpu_thread_word(tid_offset);
    struct thread_buffer *thread_buffer =
        &runtime_pool(agent)->thread_buffers[vtid % POOL_THREAD_BUFFERS];
    COMPUTED_ONCE(thread_buffer);
    return UNLIKELY(thread_buffer->key != agent->key_base + vtid ||
                    thread_buffer->state != THREAD_ENABLED || thread_buffer->sharing)
               ? NULL
               : thread_buffer;
}

// Each role gets a copy of this, with no test of the others.
static inline __attribute__((always_inline)) bool pass_on(struct agent *agent,
                                                          const struct program *program,
                                                          const struct hit *hit,
                                                          enum probe_role role)
{
    const struct provider *provider = provider_get(agent);
    if (UNLIKELY(!provider || program->actions != ACTION_RECORD ||
                 !provider_takes_registers(program)))
        return false;
    const struct provider_event *event = find_event(agent, provider, hit->id & RAW_ID_MASK);
    if (!event)
        return false;
    struct thread_buffer *thread_buffer = find_enabled_thread_buffer(agent);
    if (!thread_buffer)
        return false;
    struct return_record *record = role == ROLE_ENTRY ? find_free_record(agent, hit->frame)
                                                      : (struct return_record *)hit->record;
    if (role != ROLE_EVENT && !record)
        return false;
    struct spare_stack *stack = detour_begin_quickly(agent, thread_buffer, hit->frame);
    if (UNLIKELY(!stack))
        return false;

    if (role == ROLE_ENTRY)
        record->call = ++thread_buffer->call_count;
    uint8_t *payload = provider_call_put_registers(stack, program, hit);
    *(struct tracepoint_trailer *)(payload + program->most) = tracepoint_trailer(
        role == ROLE_RETURN ? record->frame : hit->frame,
        role == ROLE_RETURN && hit->id & RAW_DOUBTFUL, role == ROLE_EVENT ? 0 : record->call,
        thread_buffer->vpid, thread_buffer_vtid(thread_buffer));
    provider_call(
        agent, provider, thread_buffer,
        (struct provider_call){event, payload, program->most, hit->frame, 0, (uint64_t)payload});
    detour_end_quickly(stack, thread_buffer);
    if (role == ROLE_ENTRY)
        open_calls_open(record, program, hit);
    return true;
}

#define APART static __attribute__((noinline)) struct return_record *

APART pass_entry_on(struct agent *agent, const struct program *program, struct hit *hit)
{
    return pass_on(agent, program, hit, ROLE_ENTRY) ? NULL : agent_hit(agent, program, hit);
}

APART pass_return_on(struct agent *agent, const struct program *program, struct hit *hit)
{
    return pass_on(agent, program, hit, ROLE_RETURN) ? NULL : agent_hit(agent, program, hit);
}

APART pass_probe_on(struct agent *agent, const struct program *program, struct hit *hit)
{
    return pass_on(agent, program, hit, ROLE_EVENT) ? NULL : agent_hit(agent, program, hit);
}

struct return_record *provider_hit(struct agent *agent, const struct program *program,
                                   struct hit *hit)
{
    if (program->role == ROLE_ENTRY)
        return pass_entry_on(agent, program, hit);
    if (program->role == ROLE_RETURN)
        return pass_return_on(agent, program, hit);
    return program->role == ROLE_EVENT ? pass_probe_on(agent, program, hit)
                                       : agent_hit(agent, program, hit);
}
