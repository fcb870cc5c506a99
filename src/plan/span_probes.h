// The probes of --until: the starts and the ends of spans (abi/spans.h).
#pragma once

#include "plan/job.h"

// As job_add_instruction(), for a rule that has a span.
void span_probes_add(struct job *job, struct rule *rule, const struct scope *scope,
                     const struct symbol *symbol, uint64_t semaphore_address);

// Comes when the object has all its probes.
void span_probes_finish(struct job *job);
