// The tracer's handle on one pool (abi/pool.h). The traced program can write all of the pool, so
// nothing that is read there is trusted; a pool that stops making sense is closed, and the program
// goes on.
//
// The session makes, closes and frees it. In between, the consumer reads its events.
#pragma once

#include "abi/agent.h"
#include "abi/tally.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "event/stream.h"

#include <pthread.h>
#include <sys/types.h>

struct pool_geometry {
    uint32_t buffer_bytes, buffer_count;
    uint32_t spare_buffers; // beyond one for each thread
    enum on_full on_full;
    uint32_t tally_bytes;    // of the chunks of abi/tally.h, or 0
    uint32_t most_snapshots; // that triggers may take in any `snapshot_period_ns`
    uint64_t snapshot_period_ns;
};

struct shared_pool {
    // These do not change once the consumer has the pool.
    struct pool *memory;
    struct pool_geometry geometry;
    uint64_t inode;
    pid_t first_pid; // the process that it was made for
    uint64_t first_start_time;
    char *program; // its name for the user
    uint64_t own_pid_namespace;
    bool is_after_exec; // the session has had a process before

    // The session's own.
    int fd;
    uint32_t served_requests;
    struct map load_maps; // the number of each list of objects that its processes have had
    bool is_closing, had_unanswered; // as of pool_begin_closing()

    bool is_damaged; // see pool_is_damaged()
    // Keeps the consumer from freeing a thread buffer while the session sets its state.
    pthread_mutex_t state_lock;
};

size_t pool_bytes(const struct pool_geometry *geometry);

// Seals, sizes and maps the memory file that thread `tid` of process `pid` has just made.
MUST_USE struct error *shared_pool_new(pid_t pid, pid_t tid, int remote_fd,
                                       const struct pool_geometry *geometry,
                                       struct shared_pool **pool);
void shared_pool_free(struct shared_pool *pool);
DEFINE_SCOPED(shared_pool)

// Whether any process still has the pool mapped.
bool pool_is_used(const struct shared_pool *pool);
// Gives up the descriptor, and with it pool_is_used(). The events can still be read.
void pool_drop_descriptor(struct shared_pool *pool);

// Whether a thread has given up a request. That stops counting with pool_begin_closing(), since
// graft then makes threads give up.
bool pool_has_unanswered(const struct shared_pool *pool);
void pool_begin_closing(struct shared_pool *pool);
// From now on no thread waits for the tracer.
void pool_close(struct shared_pool *pool);

// From here to pool_note_room(), any thread may call these.
bool pool_is_damaged(const struct shared_pool *pool);
void pool_mark_damaged(struct shared_pool *pool);
// Shows the pool's threads that graft is alive.
void pool_beat(struct shared_pool *pool, uint64_t ticks);
// Changes a futex word of a pool, and wakes up to `count` of the threads that sleep on it.
void pool_wake(uint32_t *word, uint32_t count);
// Wakes up to `count` threads that wait for a sub-buffer, and tells the others to keep waiting.
void pool_note_room(struct pool *memory, uint32_t count);

// A thread that has been told whether it records.
struct pool_thread {
    uint32_t index; // of its thread buffer
    uint64_t key;
    struct thread_ids ids;
};

struct pool_threads {
    VEC_OF(struct pool_thread);
};

// Answers a thread that waits to learn whether it records.
void pool_admit_thread(struct shared_pool *pool, uint32_t index, struct thread_ids ids,
                       bool is_enabled);
void pool_list_threads(struct shared_pool *pool, struct pool_threads *threads);
// Does nothing if the thread has ended since it was listed.
void pool_enable_thread(struct shared_pool *pool, const struct pool_thread *thread,
                        bool is_enabled);
// Zeroes the thread buffer of a dead thread, for another to claim.
void pool_free_thread(struct shared_pool *pool, uint32_t index);
