// Works out what the probes cost the traced threads, and tells the sink (struct cost).
//
// A class that goes through the agent or reads the heap has the mean of its own samples
// (abi/cost.h). All others have the figure of consumer/probe_timer.h. That is taken again and
// again, as a shared core's speed varies, and counts for as many events as were stored since the
// last time.
#pragma once

#include "abi/cost.h"
#include "consumer/class_registry.h"
#include "consumer/clock_sync.h"
#include "event/stream.h"

// Zeroed but for the first three, it is ready.
struct costs {
    struct sink *sink;
    const struct raw_classes *raw_classes;
    const struct clock_sync *clock_sync;

    struct map classes; // by raw id
    struct cost_mean generated;
    uint64_t waited_ns;
    bool has_filters; // some events may go unrecorded, and uncounted
    uint64_t next_timing_ns, timed_events;

    // What the sink was last told.
    uint64_t told_generated_ns, told_waited_ns, told_unkept_ns;
    bool has_told_filters;
};

void costs_fini(struct costs *costs);

// `taken` is the ring's count as of the last call.
void costs_take_samples(struct costs *costs, struct cost_ring *ring, uint64_t *taken);
// For a call whose two events were recorded and then taken back.
void costs_note_dropped_call(struct costs *costs, uint32_t return_id);

// Times the probes and tells the sink, if that is due. `events` have been stored so far.
MUST_USE struct error *costs_poll(struct costs *costs, uint64_t events);
// Tells the sink of the figures that have changed by more than a few percent.
MUST_USE struct error *costs_tell(struct costs *costs);
