// Turns an object's plan into the sites to patch: the user's probes, the exits of those functions,
// and the agent's hooks.
#pragma once

#include "inject/injector.h"

// Gives the object its patches and sites, and lists there what it has to skip. `previous` is as for
// patch_set_new_after(), or NULL.
void sites_plan(struct injector *injector, const struct plan *plan, struct object *object,
                const struct patch_set *previous);
