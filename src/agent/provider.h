// The agent's side of abi/provider.h. Only here does the agent call the program's libraries. It
// keeps errno and the vector registers, and what they call in turn is not recorded.
#pragma once

#include "agent/emitted.h"
#include "agent/runtime.h"

static inline const struct provider *provider_get(const struct agent *agent)
{
    return (const struct provider *)load_acquire(&agent->link.provider);
}

// Whether LTTng-UST has started the calling thread.
static inline bool provider_owns_thread(const struct provider *provider)
{
    return cpu_thread_load(provider->start_routine_offset) - provider->ust_code <
           provider->ust_code_bytes;
}

// Whether the running code was called by graft or LTTng-UST, and not by the program. A signal
// handler may have interrupted the provider, and its calls are the program's.
static inline bool provider_is_caller(const struct agent *agent)
{
    const struct provider *provider = provider_get(agent);
    if (!provider)
        return agent->link.is_loading;
    uint64_t guard = cpu_thread_load(provider->guard_offset);
    return provider_owns_thread(provider) || guard == PROVIDER_GUARD_ALL ||
           (guard && cpu_has_mark());
}

// There must be room for a struct tracepoint_trailer after the payload. Fails if it is lost.
bool provider_emit(struct agent *agent, struct thread_buffer *thread_buffer, const struct hit *hit,
                   uint64_t frame, uint8_t *payload, uint32_t size);

enum { PROVIDER_REGISTERS_BYTES = 256 }; // with the trailer

// Whether the event is only a few registers. A string would make its size vary.
static inline bool provider_takes_registers(const struct program *program)
{
    return __builtin_expect(program->copies != 0, 1) && __builtin_expect(!program->filter, 1) &&
           __builtin_expect(program->least == program->most && !program->copied, 1) &&
           program->most <= PROVIDER_REGISTERS_BYTES - sizeof(struct tracepoint_trailer);
}

// For such an event. Its payload takes none of the thread's stack.
enum emitted provider_emit_registers(struct agent *agent, struct thread_buffer *thread_buffer,
                                     const struct program *program, const struct hit *hit,
                                     uint64_t frame);

// At the start of libc's first constructor: loads the provider.
void provider_start(struct agent *agent, const struct hit *hit);
// Registers new offers, if the provider is loaded.
void provider_update(struct agent *agent);
// The tracer runs this by a remote call. It starts a thread that loads the provider or, if that is
// loaded, registers the new offers. Returns 0 or an errno.
long provider_spawn(struct agent *const *agent);

// Before a seccomp filter that may forbid what LTTng-UST does.
void provider_note_seccomp(const struct agent *agent);

// Before the process ends: lets the other threads finish the events that they are writing. One that
// is left half-written would hold up LTTng's ring buffer, which other processes share.
void provider_drain(struct agent *agent);

// Before the program sends a signal to thread `vtid`. That is how a runtime stops another thread to
// look at its stack, from the handler's frame up, so from now on no handler runs on a spare stack.
void provider_before_signal(struct agent *agent, int32_t vtid, int number);

// Before a system call: keeps the program from closing or replacing LTTng-UST's descriptors.
void provider_guard_descriptors(const struct agent *agent, struct hit *hit);
