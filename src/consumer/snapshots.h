// Serves the triggers of flight recorders (abi/triggers.h): writes what was held for each, and lets
// the threads have those sub-buffers back.
#pragma once

#include "consumer/pool_reader.h"

struct snapshot_notes {
    VEC_OF(struct snapshot_note);
};

// Zeroed, it is ready.
struct snapshots {
    // Each pool keeps to the rate by itself. These make it hold for the whole session.
    struct taken_snapshot {
        uint64_t time_ns, pool_inode;
    } recent[TRIGGER_SLOTS];     // by number, modulo their count
    struct snapshot_notes notes; // for the owner to take
};

// Serves the triggers of one of `readers`, a map to each pool's reader. `is_last`: none of the
// pool's threads will run a probe again.
void snapshots_serve(struct snapshots *snapshots, struct pool_reader *reader,
                     const struct map *readers, struct packetizer *packetizer, bool is_last);
