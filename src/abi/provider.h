// How events reach LTTng-UST. The provider (ust_provider/) is a library that the program's own
// loader loads, at the agent's request. The tracer offers it tables of events, and the agent passes
// it each payload.
#pragma once

#include "abi/tracepoints.h"

// Both change with any layout here, as the library outlives a session.
#define PROVIDER_SONAME "libgraft-lttng.so.1"
#define PROVIDER_SYMBOL "graft_provider"
// A struct spare_stacks. A library that an earlier release left in the process has none.
#define PROVIDER_STACKS_SYMBOL "graft_spare_stacks"

// The events of one object. The runtime address of each row's probe follows, then the table.
struct provider_offer {
    uint64_t previous; // or 0
    uint64_t table;
    uint64_t addresses[];
};

enum { PROVIDER_FAILURE_BYTES = 256, PROVIDER_DESCRIPTORS = 1 << 14 };

// A part of struct agent.
struct provider_link {
    // The agent writes these.
    uint64_t provider; // once it is loaded
    uint64_t taken_offer;
    uint32_t is_loading;
    uint32_t is_exiting;
    uint32_t runs; // how many threads of provider_spawn() have finished

    // The tracer writes these.
    uint64_t newest_offer;
    uint64_t image, image_bytes; // the library's file
    uint64_t home;               // "LTTNG_HOME=...", or 0
    // The program has yet to reach libc's first constructor, where the agent clears this.
    uint32_t is_starting;
    uint32_t program_tells_forks; // the program calls LTTng-UST's fork hooks itself
    struct {
        uint64_t dlopen, dlsym, dlerror, pthread_create, pthread_detach;
        uint64_t environ_slot; // holds the address of `environ`
        uint64_t start;        // its first constructor
    } libc;

    char failure[PROVIDER_FAILURE_BYTES]; // from the agent; empty if all is well
};
_Static_assert(sizeof(struct provider_link) == 384, "shared layout");

struct provider_event {
    const int *is_enabled; // NULL for an id that has not been offered
    const void *shape;
    uint64_t address;
};

struct provider_events {
    uint64_t count;
    struct provider_event by_id[];
};

enum { SPARE_STACKS = 4096, SPARE_STACK_TAKEN = 1 << 30 };

// See agent/spare_stack.h. Each has a cache line of its own.
struct spare_stack {
    _Alignas(64) uint64_t owner; // vpid << 32 | SPARE_STACK_TAKEN | vtid; 0 if it is free
    uint64_t start, bytes;
};
_Static_assert(sizeof(struct spare_stack) == 64, "shared layout");

struct spare_stacks {
    uint32_t limit; // none from here on has ever been taken
    struct spare_stack all[SPARE_STACKS];
};

// A thread's guard is 0, or where on its stack it called the provider, or this while it does so
// with signals blocked.
enum { PROVIDER_GUARD_ALL = 1 };

// What the library exports.
struct provider {
    // From the thread pointer.
    int64_t guard_offset, errno_offset, is_greeted_offset, start_routine_offset;
    uint64_t ust_code, ust_code_bytes; // a thread that started there is LTTng-UST's own
    const struct provider_events *events;

    void (*emit)(const void *shape, const uint8_t *payload, uint32_t size, void *ip);
    void (*greet_thread)(void); // before its first event
    // Registers the offers that are new. Returns a complaint, or NULL.
    const char *(*take_offers)(struct provider_link *link);

    bool is_confined; // from the agent: LTTng-UST must make no more system calls
    uint64_t descriptors[PROVIDER_DESCRIPTORS / 64]; // LTTng-UST's
};
