// Works out what the probes cost the traced threads, and tells the sink (struct cost).
//
// A class that goes through the agent has the mean of its own samples (abi/cost.h). All others have
// the figure of consumer/probe_timer.h. That is taken again and again, as a shared core's speed
// varies, and counts for as many events as were stored since the last time.
#pragma once

#include "abi/cost.h"
#include "base/map.h"

#include <stdbool.h>

struct packetizer;
struct pool_reader;

// Zeroed, it is ready.
struct costs {
    struct map classes; // by raw id
    struct cost_mean generated;
    uint64_t waited_ns;
    bool has_filters; // some events may go unrecorded, and uncounted
    uint64_t next_timing_ns, timed_events;

    // What the sink was last told.
    uint64_t told_generated_ns, told_waited_ns, told_unkept_ns;
    bool has_told_unkept;
};

void costs_fini(struct costs *costs);

// Takes the new samples. `checks_threads` also looks for a thread that records nothing.
void costs_read_pool(struct packetizer *packetizer, struct pool_reader *reader,
                     bool checks_threads);
// For a call whose two events were recorded and then taken back.
void costs_note_dropped_call(struct costs *costs, uint32_t return_id);

// Times the probes and tells the sink, if that is due.
void costs_poll(struct packetizer *packetizer);
// Tells the sink of the figures that have changed by more than a few percent.
void costs_tell(struct packetizer *packetizer);
