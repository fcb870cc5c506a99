// Measures what a shim's events cost (abi/cost.h), and keeps the figures up to date in the trace's
// catalog, whose last records it maps for that. So they outlast a kill, as the events do.
//
// An event that takes the slow way is timed as it happens. The quick way has no instruction to
// spare, so it is timed on a writer that nobody reads, whenever another sample is due. Both get
// their part, by size, of the time that storing packets takes.
#pragma once

#include "shim/runtime/writer.h"

// `folder` holds this shim's catalog. If that can't be mapped, it gets no costs from this process.
void cost_map_catalog(long folder);

// As `record(writer, occurrence)`, for an event whose sample is due. The writer is held.
SELDOM bool cost_record_timed(bool (*record)(struct writer *, const struct occurrence *),
                              struct writer *writer, const struct occurrence *occurrence);
