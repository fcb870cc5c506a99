// Mends the streams and the catalog of a trace in place, so that it works on a full disk. Whatever
// graft's reader could read is kept; the events that it could not are counted as lost.
#pragma once

#include "reader/catalog.h"

struct repair {
    size_t files_changed;
    uint64_t events_dropped; // those of packets whose headers could be read
    uint64_t bytes_dropped;
};

// `catalog` has been read from `folder`. Adds what it does to `repair`.
MUST_USE struct error *repair_trace(const char *folder, const struct catalog *catalog,
                                    struct repair *repair);
