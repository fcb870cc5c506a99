// Plans the probes of -f and --functions-from: a pair of events for each function.
#pragma once

#include "plan/job.h"
#include "plan/targets.h"

MUST_USE struct error *function_probes_add(struct job *job);

// Makes the probe of one target. Returns false, and lists it as skipped, if no rule fits it.
bool function_probes_make(struct job *job, const struct probe_target *target, struct probe *probe);
