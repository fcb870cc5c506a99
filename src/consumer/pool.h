// The tracer's side of one pool (abi/pool.h). The traced program can write all of it, so nothing
// that is read here is trusted; a pool that stops making sense is closed, and the program goes on.
#pragma once

#include "abi/agent.h"
#include "consumer/call_filter.h"
#include "consumer/goroutine_filter.h"

#include <sys/types.h>

struct pool_geometry {
    uint32_t buffer_bytes, buffer_count;
    uint32_t spare_buffers; // beyond one for each thread
    enum on_full on_full;
};

// What has been read of one thread buffer.
struct thread_buffer_reader {
    uint32_t index;
    struct thread_buffer *thread_buffer;
    struct thread_ids thread;
    bool is_known; // `thread` is set
    bool is_dead;
    bool is_read_out;            // it has had its last sweep
    uint32_t position, sequence; // in the chain of buffers; 0 before the first
    uint64_t last_ns;
    uint64_t lost, events; // accounted for so far
    vec(uint32_t) pinned;  // buffers that have been read, but can't be freed yet
    struct call_filter call_filter;
    struct goroutine_queue *go; // if set, events go through the pool's `goroutine_filter` first
};

struct pool_reader {
    int fd;
    uint64_t inode;
    pid_t first_pid; // the process that it was made for
    uint64_t first_start_time;
    char *program; // its name for the user
    struct pool *pool;
    struct pool_geometry geometry;
    uint64_t own_pid_namespace;
    vec(struct thread_buffer_reader) thread_buffers;
    struct goroutine_filter goroutine_filter;
    uint64_t thread_buffers_seen[POOL_THREAD_BUFFERS / 64];
    size_t thread_buffers_at_last_check;
    uint64_t lost;
    uint32_t requests;
    bool is_damaged;
    bool is_closed, had_unanswered; // the second is as of the closing
    bool is_after_exec;             // until that process's first packet
};

size_t pool_bytes(const struct pool_geometry *geometry);

// Seals, sizes and maps the memory file that thread `tid` of process `pid` has just made.
MUST_USE struct error *pool_reader_new(pid_t pid, pid_t tid, int remote_fd,
                                       const struct pool_geometry *geometry,
                                       struct pool_reader **reader);
void pool_reader_free(struct pool_reader *reader);
DEFINE_SCOPED(pool_reader)

// Whether any process still has the pool mapped.
bool pool_is_used(const struct pool_reader *reader);
// From now on no thread waits for the tracer.
void pool_close(struct pool_reader *reader);
// Whether a thread gave up a request before that.
bool pool_has_unanswered(const struct pool_reader *reader);

// Adds the thread buffers that threads have claimed since the last time.
void pool_scan(struct pool_reader *reader);

enum sweep {
    SWEEP_FULL_BUFFERS,
    SWEEP_ALL,      // and looks for dead threads; a flight recorder keeps its events
    SWEEP_SNAPSHOT, // a flight recorder's too
    SWEEP_LAST,
};

// Returns how many buffers it has freed.
size_t pool_sweep(struct pool_reader *reader, struct packetizer *packetizer, enum sweep sweep);
