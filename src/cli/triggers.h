// What graft says of the snapshots that --snapshot-on takes.
#pragma once

#include "session/options.h"

void triggers_announce(const struct snapshot_note *note);
void triggers_summarize(const struct pool_geometry *geometry, const struct event_totals *totals);
