#include "base/snapshot_state.h"

atomic_int snapshot_run_total;

void snapshot_recount(struct snapshot *snapshot)
{
    int run_count = 0;
    snapshot->copied_count = 0;
    for (size_t i = 0; i < snapshot->block_count; i++) {
        snapshot->copied_count += snapshot->blocks[i] == BLOCK_COPIED;
        run_count += snapshot->blocks[i] && !(i && snapshot->blocks[i - 1]);
    }
    snapshot_run_total += run_count - snapshot->run_count;
    snapshot->run_count = run_count;
}
