// Keeps the address spaces (consumer/address_spaces.h) in step with what sweeps find in the pools.
#pragma once

#include "consumer/pool_reader.h"

// For a thread whose ids have just become known.
void load_tracking_meet_thread(const struct thread_buffer_reader *thread_buffer,
                               struct packetizer *packetizer);

// A request that was given up may have been about an unloaded library. From then on, only the
// executables of that pool's processes have names, until the session sees each again.
void load_tracking_check_requests(struct pool_reader *reader, struct packetizer *packetizer);

// For after the pool's last sweep.
void load_tracking_leave_pool(const struct pool_reader *reader, struct packetizer *packetizer);

// Forgets ended processes, once there are many. All pools have just been swept.
void load_tracking_purge(const struct map *readers, struct packetizer *packetizer);

// Ends every mapping, so that none holds for a later trace that is read with this one.
void load_tracking_end(struct packetizer *packetizer);
