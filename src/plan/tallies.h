// Turns probes that would record into ones that count (abi/tally.h). Of their fields only the keys
// stay, each cut down to the member that it names.
#pragma once

#include "plan/job.h"

// Does nothing unless the request has a `tally`.
void tallies_convert(struct plan *plan, struct job *job);

// Refuses a key or a measure that no probe has, as plan_check() does.
MUST_USE struct error *tallies_check(const struct plan *plan);
