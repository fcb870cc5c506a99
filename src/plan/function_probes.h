// Plans the probes of -f and --functions-from: a pair of events for each function.
#pragma once

#include "plan/job.h"

MUST_USE struct error *function_probes_add(struct job *job);
