// --libcalls: the calls that one object, the *caller*, makes into libraries.
//
// A call is recorded where the caller jumps or calls through a slot that the loader has bound. Only
// there are the imported name and a tail call known. The library's exported functions have probes
// too: their exits end those calls, and their entries record the calls that came another way, as
// through a pointer (plan/callers.h).
//
// The caller is planned before its libraries are loaded, so their types come from copies, which are
// found as the loader would find them. An import that no copy defines is left to the library.
#pragma once

#include "plan/job.h"

// Adds the probes at the imports, if the job's object is a caller.
void libcalls_add_imports(struct plan *plan, struct job *job);

// See plan_is_dependency().
bool libcalls_is_dependency(const struct plan *plan, const struct image *program,
                            const struct image *library);

void libcalls_fini(struct plan *plan);
