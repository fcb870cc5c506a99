// The objects that a process has loaded, and the steps that bring its probes in line with the plan.
#pragma once

#include "inject/patches.h"
#include "session/session.h"

struct loaded {
    struct object *object;
    uint64_t bias;
    bool is_prepared; // `batch` is ready to be planted
    size_t batch;
    struct units units;
};

// A zeroed one is empty.
struct loadout {
    VEC_OF(struct loaded);
    vec(const struct code_file *) unreadable;
    bool is_go;
};

void loadout_fini(struct loadout *loadout);
#define scoped_loadout __attribute__((cleanup(loadout_fini))) struct loadout

// Plans each object in the target's maps. An error is the user's to mend; the loadout is whole
// anyway.
MUST_USE struct error *loadout_survey(struct session *session, const struct target *target,
                                      struct loadout *loadout);

// Notes the batches whose objects are gone.
MUST_USE struct error *loadout_forget_unloaded(struct target *target,
                                               const struct loadout *loadout);

// Whether any object lacks the present plan's probes.
bool loadout_has_work(const struct target *target, const struct loadout *loadout);
// Prepares the objects that have no probes in them, and with `replaces` those that have an earlier
// plan's. An object that fails is reported as untraced. The only error is that a thread did not
// stop, which is worth another try.
MUST_USE struct error *loadout_prepare(struct session *session, struct target *target,
                                       const struct pool_reader *pool, struct loadout *loadout,
                                       struct mapper *mapper, bool replaces);
// Plants those, and clears `is_prepared` where that fails. `pause` is NULL if none of them can be
// running yet.
void loadout_plant(struct session *session, struct target *target, struct loadout *loadout,
                   struct pause *pause);

// The address of its struct r_debug, or 0.
uint64_t loadout_find_loader_record(const struct loadout *loadout);
// Tells the agent where the loader's state is. Call it before the loader's hook is planted.
MUST_USE struct error *loadout_watch_loader(struct target *target, const struct loadout *loadout);
// Tells the agent what the relocated objects show. If `are_permanent`, none can ever be unloaded.
MUST_USE struct error *loadout_describe(struct session *session, struct target *target,
                                        const struct loadout *loadout, bool are_permanent);
