// A perf buffer for each processor, into which the events of all watched threads go.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
};

// A zeroed one has none.
struct rings {
    VEC_OF(struct ring);
    vec(int) event_fds;
};

MUST_USE struct error *rings_init(struct rings *rings);
void rings_fini(struct rings *rings);

// What every event here starts from: each record has the thread, and CLOCK_MONOTONIC.
struct perf_event_attr rings_attributes(uint32_t type, uint64_t config);

// Opens the event for `tid` on every processor. `filter` may be NULL.
MUST_USE struct error *rings_add(struct rings *rings, struct perf_event_attr attributes, pid_t tid,
                                 const char *filter);

// A record is borrowed for the call.
void rings_read(struct rings *rings,
                void (*receive)(void *context, const struct perf_event_header *record),
                void *context);
