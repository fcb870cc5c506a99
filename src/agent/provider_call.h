// The last steps of an event for LTTng, which provider.c and provider_hit.c share. They happen
// during a detour (agent/detour.h).
#pragma once

#include "agent/provider.h"
#include "agent/spare_stack.h"

// Makes the payload of a program that provider_takes_registers(), at the top of a spare stack.
static inline uint8_t *provider_call_put_registers(const struct spare_stack *stack,
                                                   const struct program *program,
                                                   const struct hit *hit)
{
    uint8_t *payload = (uint8_t *)stack->start + stack->bytes - PROVIDER_REGISTERS_BYTES;
    const struct program_copy *copy = (const void *)((const char *)program + program->copies);
    for (uint8_t *at = payload; copy->size; at += copy++->size)
        __builtin_memcpy(at, hit->registers + copy->offset, sizeof(uint64_t));
    return payload;
}

struct provider_call {
    const struct provider_event *event;
    const uint8_t *payload; // and its trailer, which `size` does not count
    uint32_t size;
    uint64_t frame;       // the program's stack pointer
    uint64_t outer_guard; // what the thread's guard is afterwards
    uint64_t stack_top;
};

// Hands an event to LTTng-UST.
static inline __attribute__((always_inline)) void provider_call(const struct agent *agent,
                                                                const struct provider *provider,
                                                                struct thread_buffer *thread_buffer,
                                                                struct provider_call call)
{
    int32_t error_number = cpu_thread_word(provider->errno_offset);
    cpu_thread_store(provider->guard_offset, call.frame);
    store_relaxed(&thread_buffer->is_emitting, true);
    // A fence for the processor would be slow, so provider_drain() sleeps until the store is seen.
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    int unmarked = cpu_set_mark();
    if (__builtin_expect(!load_relaxed(&agent->link.is_exiting), 1))
        cpu_call_outside((uint64_t)call.event->shape, (uint64_t)call.payload,
                         call.size + sizeof(struct tracepoint_trailer), call.event->address,
                         (uint64_t)provider->emit, agent->settings.vectors, call.stack_top);
    cpu_restore_mark(unmarked);
    store_relaxed(&thread_buffer->is_emitting, call.outer_guard != 0);
    cpu_thread_store(provider->guard_offset, call.outer_guard);
    cpu_thread_store_word(provider->errno_offset, error_number);
}
