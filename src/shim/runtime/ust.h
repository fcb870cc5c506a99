// The part of an LTTng shim that is ordinary C, and uses LTTng-UST's headers.
#pragma once

#include "abi/tracepoints.h"

// Generated; a row's index is its event's id.
extern const struct tracepoint_table *const graft_shim_tracepoints;

// The fork handlers must call the two that follow.
void ust_register(void (*before_fork)(void), void (*in_parent)(void), void (*in_child)(void));
void ust_before_fork(void *unused);
// Takes a bool.
void ust_after_fork(void *is_child);

// These two use general registers alone, and call nothing.
bool ust_is_own_code(const void *address);
bool ust_is_enabled(uint32_t id);

struct ust_event {
    uint32_t id;
    const uint8_t *payload;
    uint32_t size; // with the trailer
    void *caller;
};

// Takes a struct ust_event.
void ust_emit(void *opaque);
