// The objects that a process has loaded, and the steps that bring its probes in line with the plan.
#pragma once

#include "inject/patches.h"
#include "session/session.h"

struct module {
    struct object *object;
    uint64_t bias;
    bool is_prepared; // `batch` is ready to be installed
    size_t batch;
    struct units units;
};

// A zeroed one is empty.
struct modules {
    VEC_OF(struct module);
    vec(const struct code_file *) unreadable;
    bool is_go;
};

void modules_fini(struct modules *modules);
#define scoped_modules __attribute__((cleanup(modules_fini))) struct modules

// Plans each object in the target's maps. An error is the user's to mend; the list of modules is
// whole anyway.
MUST_USE struct error *modules_plan(struct session *session, const struct target *target,
                                    struct modules *modules);

// Notes the batches whose objects are gone.
MUST_USE struct error *modules_forget_unloaded(struct target *target,
                                               const struct modules *modules);

// Whether any object lacks the present plan's probes.
bool modules_has_work(const struct target *target, const struct modules *modules);
// Prepares the objects that have no probes in them, and with `replaces` those that have an earlier
// plan's. An object that fails is reported as untraced. The only error is that a thread did not
// stop, which is worth another try.
MUST_USE struct error *modules_prepare(struct session *session, struct target *target,
                                       const struct pool_reader *pool, struct modules *modules,
                                       struct mapper *mapper, bool replaces);
// Installs those, and clears `is_prepared` where that fails. `stopped` is NULL if none of them can
// be running yet.
void modules_install(struct session *session, struct target *target, struct modules *modules,
                     struct stop_all *stopped);

// The address of its struct r_debug, or 0.
uint64_t modules_find_loader_record(const struct modules *modules);
// Tells the agent where the loader's state is. Call it before the loader's hook is installed.
MUST_USE struct error *modules_watch_loader(struct target *target, const struct modules *modules);
// Tells the agent what the relocated objects show. If `are_permanent`, none can ever be unloaded.
MUST_USE struct error *modules_describe(struct session *session, struct target *target,
                                        const struct modules *modules, bool are_permanent);
