// What snapshot.c and snapshot_pages.c share.
#pragma once

#include "base/file.h"
#include "base/lazy_range.h"
#include "base/pages.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    BLOCK_BYTES = 16 << 10, // a multiple of the page size
    HUGE_PAGE_BLOCKS = HUGE_PAGE_BYTES / BLOCK_BYTES,
};

enum block_state { BLOCK_MISSING, BLOCK_COPIED, BLOCK_ZEROED };

struct snapshot {
    uint8_t *bytes;
    size_t size;
    size_t reserved_bytes; // 0 if the bytes are on the heap
    struct lazy_range range;
    atomic_bool is_stale;

    uint8_t *original; // of the range that may be written
    uint64_t original_offset, original_size;

    pthread_mutex_t lock; // for the rest; nothing touches a missing block while it holds this
    struct file_stamp stamp;
    uint8_t *blocks; // an enum block_state for each
    size_t block_count, copied_count;
    bool has_unloaded;
    int run_count; // of adjacent copied blocks
    bool keeps_open;
    int kept_fd; // or -1
    uint64_t root;
    char *path;
    vec(char *) aliases;
};

extern atomic_int snapshot_run_total; // of all snapshots

// Brings the counts in line with `blocks`. The lock is held.
void snapshot_recount(struct snapshot *snapshot);

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline bool has_stamp(int fd, const struct file_stamp *stamp)
{
    struct file_stamp now = file_stamp_of_fd(fd);
    return file_stamps_equal(&now, stamp);
}
