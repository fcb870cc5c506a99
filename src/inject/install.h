// Puts the agent into a process, through one stopped thread. No probe is installed yet.
#pragma once

#include "consumer/pool.h"
#include "inject/patches.h"

// Maps through remote calls of a stopped thread.
struct remote_mapper {
    struct mapper mapper;
    struct target *target;
    struct tracee *tracee;
};

struct remote_mapper install_mapper(struct target *target, struct tracee *tracee);

// Has the stopped thread make a system call. A failure of the call is an error.
MUST_USE struct error *install_syscall(const struct target *target, struct tracee *tracee,
                                       long number, const uint64_t arguments[static 6]);

// `settings` holds what the session decides; the rest is filled in here. The pool is the caller's.
MUST_USE struct error *install_agent(struct target *target, struct tracee *tracee,
                                     struct agent_settings settings, struct pool_geometry geometry,
                                     struct shared_pool **pool);

// Has the stopped thread run the agent's provider_spawn(), which gives `cause`.
MUST_USE struct error *install_spawn_provider(const struct target *target, struct tracee *tracee,
                                              long *cause);

// For the stubs of any object in the process.
struct stub_target install_stub_target(const struct target *target, const struct shared_pool *pool,
                                       bool feeds_lttng);

// The address of the agent's struct heap_cache.
uint64_t install_heap_cache(const struct target *target);
