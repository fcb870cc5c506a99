// Puts the agent into a process, through one stopped thread. No probe is planted yet.
#pragma once

#include "inject/patches.h"

// Maps through errands of a stopped thread.
struct errand_mapper {
    struct mapper mapper;
    struct target *target;
    struct tracee *tracee;
};

struct errand_mapper enter_mapper(struct target *target, struct tracee *tracee);

// Has the stopped thread make a system call. A failure of the call is an error.
MUST_USE struct error *enter_syscall(const struct target *target, struct tracee *tracee,
                                     long number, const uint64_t arguments[static 6]);

// `settings` holds what the session decides; the rest is filled in here. The pool is the caller's.
MUST_USE struct error *enter_process(struct target *target, struct tracee *tracee,
                                     struct agent_settings settings, struct pool_geometry geometry,
                                     struct pool_reader **pool);

// Has the stopped thread run the agent's provider_spawn(), which gives `cause`.
MUST_USE struct error *enter_spawn_provider(const struct target *target, struct tracee *tracee,
                                            long *cause);

// For the stubs of any object in the process.
struct stub_target enter_stub_target(const struct target *target, const struct pool_reader *pool);
