// One file under one plan: its sites and their patches. Every process that loads the file in the
// same role shares it.
#pragma once

#include "arch/patch.h"
#include "arch/stubs.h"
#include "inject/resume_hook.h"
#include "plan/plan.h"
#include "plan/returns.h"

// A site that can be patched: one of the user's probes, an exit, or one of the agent's hooks.
struct probe_site {
    size_t number; // in the patch set
    struct stub_request stub;
    uint32_t id;
    bool is_probe; // the user's
    uint64_t semaphore_address;
};

static inline bool probe_site_records(const struct probe_site *site)
{
    return site->stub.on_hit && site->stub.role < ROLE_ON_SYSCALL;
}

// How a process has loaded an object, as far as that changes its plan.
struct role {
    bool is_main, is_loader;
    bool is_dependency; // see plan_is_dependency()
};

struct object {
    uint64_t key; // unique in the session, whatever the plan
    struct image *image;
    struct role role;
    struct patch_set *patches;
    vec(struct probe_site) sites;
    struct resume_hook resume_hook;
    size_t function_count, site_count; // of the user's probes among them
    const struct object_plan *plan;
    struct error *plan_failure; // why that has none of the user's probes, or NULL
    vec(struct skipped) skipped;
    struct strings notes; // what the user should know, each a sentence
    bool is_reported;     // those two have been
    bool is_counted;      // in the session's totals
    bool has_loader_hook;
    struct returns returns;
    struct import_calls import_calls; // once inject/callers.c has wanted them
    bool has_import_calls;
    bool may_divert;  // some of its calls to the thunk
    bool lacks_hook;  // on a system call or the loader
    bool lacks_guard; // for a function that must not see the thunk
};
