// The table of the reasons why a run has recorded nothing, or less than was evidently meant. Each
// row names a likely cause and what mends it. Its first stands for plan/miss_causes.h, which has
// those that a pattern shows before anything runs.
#pragma once

#include "consumer/totals.h"
#include "session/state.h"

// For a session that is over: adds a sentence, which lasts as long as the session, for each cause
// that applies. A run that has recorded what was asked gets none.
void causes_list(struct session *session, const struct event_totals *totals,
                 struct strings *sentences);
