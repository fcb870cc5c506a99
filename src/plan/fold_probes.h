// The probes of folded functions (plan/folds.h).
//
// Their code gets one probe for the calls that may be any of theirs, which are marked so. A call
// whose return address tells which function it is meant for is *routed* to a probe of that
// function's own, or to none if that is not traced. DWARF's call sites and kept relocations tell
// that for the calls in the same object, and the name of a slot for those from another
// (abi/callers.h).
#pragma once

#include "plan/job.h"
#include "plan/targets.h"

// Makes the probe of a target, as function_probes_make() does.
typedef bool probe_maker(struct job *job, const struct probe_target *target, struct probe *probe);

// Adds the probes of all the targets that are folded, and one note on them.
void fold_probes_add(struct job *job, struct targets *targets, probe_maker *make);

// Takes the values of a target's function or method, which may be NULL, and returns those of its
// probe. They are marked as guessed unless the types are surely those of the function that was
// called.
const struct call_values *fold_probes_settle_values(struct job *job,
                                                    const struct probe_target *target,
                                                    struct declarations *declarations,
                                                    const struct call_values *call);

// Adds the names of the other functions that have the code of `member`.
void fold_probes_list_others(const struct fold_member *member, size_t most, struct strings *names);
