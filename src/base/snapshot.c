#include "base/snapshot.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lazy_range.h"
#include "base/lock.h"
#include "base/root.h"
#include "base/saved_root.h"
#include "base/snapshot_pages.h"
#include "base/snapshot_state.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Each run of blocks is a mapping and splits another, and Linux allows a process 65,530.
enum { MAX_RUNS = 20000 };

// The range lies within copied blocks.
static bool equals(const struct snapshot *snapshot, uint64_t offset, const uint8_t *bytes,
                   size_t size)
{
    uint64_t start = snapshot->original_offset, end = start + snapshot->original_size;
    for (size_t length; size; offset += length, bytes += length, size -= length) {
        bool is_written = start <= offset && offset < end;
        length = offset >= end ? size : smaller(size, (is_written ? end : start) - offset);
        const uint8_t *own =
            is_written ? snapshot->original + (offset - start) : snapshot->bytes + offset;
        if (memcmp(own, bytes, length) != 0)
            return false;
    }
    return true;
}

static bool adopt_if_equal(struct snapshot *snapshot, int fd, const struct file_stamp *stamp)
{
    if (snapshot->has_unloaded && !file_stamps_equal(stamp, &snapshot->stamp))
        return false;
    uint8_t block[BLOCK_BYTES];
    for (size_t i = 0, offset = 0; i < snapshot->block_count; i++, offset += BLOCK_BYTES) {
        size_t size = smaller(BLOCK_BYTES, snapshot->size - offset);
        if (snapshot->blocks[i] == BLOCK_COPIED &&
            !(file_read_at(fd, block, size, offset) && equals(snapshot, offset, block, size)))
            return false;
    }
    if (!has_stamp(fd, stamp))
        return false;
    snapshot->stamp = *stamp;
    return true;
}

// Renaming, linking and deleting a file change its ctime, and so does a write that hides behind a
// restored mtime. The content tells them apart.
static int open_unchanged(struct snapshot *snapshot, uint64_t root, const char *path)
{
    scoped_fd found = saved_root_find(root, path);
    struct file_stamp stamp = file_stamp_of_fd(found);
    const struct file_stamp *known = &snapshot->stamp;
    if (!file_stamps_share_inode(&stamp, known) || stamp.size != known->size ||
        stamp.modified_ns != known->modified_ns)
        return -1;
    scoped_fd fd = root_open_found(found);
    if (fd < 0 || (stamp.changed_ns != known->changed_ns && !adopt_if_equal(snapshot, fd, &stamp)))
        return -1;
    return take_fd(&fd);
}

static int reopen(struct snapshot *snapshot)
{
    int fd = open_unchanged(snapshot, snapshot->root, snapshot->path);
    for (size_t i = 0; fd < 0 && i < snapshot->aliases.count; i++)
        fd = open_unchanged(snapshot, SAVED_ROOT_OWN, snapshot->aliases.items[i]);
    return fd;
}

static bool clear_blocks(struct snapshot *snapshot, size_t first, size_t count, int protection)
{
    return mmap(snapshot->bytes + first * BLOCK_BYTES, count * BLOCK_BYTES, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void note_copied(struct snapshot *snapshot, size_t first, size_t count)
{
    size_t end = first + count;
    int joined = (first && snapshot->blocks[first - 1]) +
                 (end < snapshot->block_count && snapshot->blocks[end]);
    memset(snapshot->blocks + first, BLOCK_COPIED, count);
    snapshot->copied_count += count;
    snapshot->run_count += 1 - joined;
    snapshot_run_total += 1 - joined;
}

static bool copy_blocks(struct snapshot *snapshot, int fd, size_t first, size_t count)
{
    size_t offset = first * BLOCK_BYTES, size = count * BLOCK_BYTES;
    uint8_t *bytes = snapshot->bytes + offset;
    if (mprotect(bytes, size, PROT_READ | PROT_WRITE) < 0)
        return false;
    madvise(bytes, size, MADV_POPULATE_WRITE); // quicker than a fault for each page
    if (file_read_at(fd, bytes, smaller(size, snapshot->size - offset), offset) &&
        has_stamp(fd, &snapshot->stamp)) {
        note_copied(snapshot, first, count);
        return true;
    }
    int cause = errno;
    clear_blocks(snapshot, first, count, PROT_NONE);
    errno = cause;
    return false;
}

static void close_kept(struct snapshot *snapshot)
{
    if (snapshot->kept_fd >= 0)
        close(take_fd(&snapshot->kept_fd));
}

// The second try is for a file that was renamed or deleted during the first.
static bool fetch_blocks(struct snapshot *snapshot, size_t first, size_t count)
{
    if (snapshot->kept_fd >= 0 && copy_blocks(snapshot, snapshot->kept_fd, first, count))
        return true;
    close_kept(snapshot);
    for (int tries = 0; tries < 2; tries++) {
        scoped_fd fd = reopen(snapshot);
        if (fd < 0)
            return false;
        if (copy_blocks(snapshot, fd, first, count)) {
            snapshot->kept_fd = snapshot->keeps_open ? take_fd(&fd) : -1;
            return true;
        }
    }
    return false;
}

static size_t end_of_gap(const struct snapshot *snapshot, size_t block, size_t limit)
{
    while (block < smaller(limit, snapshot->block_count) && !snapshot->blocks[block])
        block++;
    return block;
}

static size_t start_of_gap(const struct snapshot *snapshot, size_t block)
{
    while (block && !snapshot->blocks[block - 1])
        block--;
    return block;
}

// Reads ahead in proportion to the copied blocks just before, up to a boundary that suits huge
// pages. With too many runs it fills the whole gap, which adds no mapping.
static bool fetch_around(struct snapshot *snapshot, size_t block)
{
    size_t behind = 0, window = 1;
    while (behind < smaller(block, HUGE_PAGE_BLOCKS) && snapshot->blocks[block - behind - 1])
        behind++;
    while (2 * window <= behind)
        window *= 2;
    bool is_crowded = snapshot_run_total >= MAX_RUNS;
    size_t first = is_crowded ? start_of_gap(snapshot, block) : block;
    size_t end = end_of_gap(snapshot, block, is_crowded ? SIZE_MAX : (block / window + 1) * window);
    return fetch_blocks(snapshot, first, end - first);
}

static bool zero_gap(struct snapshot *snapshot, size_t block)
{
    size_t first = start_of_gap(snapshot, block);
    size_t count = end_of_gap(snapshot, block, SIZE_MAX) - first;
    snapshot->is_stale = true;
    memset(snapshot->blocks + first, BLOCK_ZEROED, count);
    return clear_blocks(snapshot, first, count, PROT_READ | PROT_WRITE);
}

static bool fill_block(void *owner, size_t offset)
{
    struct snapshot *snapshot = owner;
    size_t block = offset / BLOCK_BYTES;
    HOLD_LOCK(&snapshot->lock);
    // Another thread may have loaded the block meanwhile.
    return snapshot->blocks[block] || fetch_around(snapshot, block) || zero_gap(snapshot, block);
}

static bool reserve(struct snapshot *snapshot)
{
    // Linux aligns a mapping for huge pages if its size suits them.
    size_t unit = snapshot->size > HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : BLOCK_BYTES;
    size_t size = (snapshot->size + unit - 1) / unit * unit;
    void *bytes = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, size, MADV_HUGEPAGE);
    snapshot->bytes = bytes;
    snapshot->reserved_bytes = size;
    snapshot->range =
        (struct lazy_range){bytes, snapshot->block_count * BLOCK_BYTES, fill_block, snapshot};
    lazy_range_add(&snapshot->range);
    return true;
}

static void release(struct snapshot *snapshot)
{
    lazy_range_remove(&snapshot->range);
    munmap(snapshot->bytes, snapshot->reserved_bytes);
    snapshot_run_total -= snapshot->run_count;
}

static bool copy_to_heap(struct snapshot *snapshot, int fd)
{
    snapshot->bytes = xrealloc(NULL, snapshot->size, 1);
    memset(snapshot->blocks, BLOCK_COPIED, snapshot->block_count);
    snapshot->copied_count = snapshot->block_count;
    return file_read_at(fd, snapshot->bytes, snapshot->size, 0) && has_stamp(fd, &snapshot->stamp);
}

static bool start_large(struct snapshot *snapshot, int fd, const struct file_location *location)
{
    // A write in the clock tick of the last one would leave the stamp as it is.
    enum { LONGEST_TICK_MS = 10 };
    for (int i = 0; i < LONGEST_TICK_MS && !file_stamp_is_older(&snapshot->stamp, 0); i++)
        clock_sleep_ns(NS_PER_MS);
    snapshot->root = location->root;
    snapshot->path =
        location->root == SAVED_ROOT_OWN ? file_path_of_fd(fd) : xstrdup(location->path);
    snapshot_set_aliases(snapshot, &location->aliases);
    scoped_fd again = reopen(snapshot);
    return copy_blocks(snapshot, fd, 0, again < 0 ? snapshot->block_count : 1);
}

struct error *snapshot_new(int fd, const char *name, const struct file_location *location,
                           struct snapshot **out)
{
    enum { TRIES = 3 };
    for (int tries = 0; tries < TRIES; tries++) {
        scoped(snapshot) snapshot = xcalloc(1, sizeof *snapshot);
        pthread_mutex_init(&snapshot->lock, NULL);
        snapshot->kept_fd = -1;
        snapshot->stamp = file_stamp_of_fd(fd);
        snapshot->size = snapshot->stamp.size;
        snapshot->block_count = (snapshot->size + BLOCK_BYTES - 1) / BLOCK_BYTES;
        bool is_whole = snapshot->size <= SNAPSHOT_SMALL_BYTES || snapshot_run_total >= MAX_RUNS;
        if (!is_whole && !reserve(snapshot))
            return error_os(errno, "cannot read %s", name);
        snapshot->blocks = xcalloc(snapshot->block_count, 1);
        if (is_whole ? copy_to_heap(snapshot, fd) : start_large(snapshot, fd, location)) {
            *out = take(snapshot);
            return NULL;
        }
        int cause = errno;
        if (has_stamp(fd, &snapshot->stamp))
            return error_os(cause, "cannot read %s", name);
    }
    return file_changed_error(name);
}

void snapshot_free(struct snapshot *snapshot)
{
    close_kept(snapshot);
    if (snapshot->reserved_bytes)
        release(snapshot);
    else
        free(snapshot->bytes);
    vec_each (alias, &snapshot->aliases)
        free(*alias);
    vec_fini(&snapshot->aliases);
    free(snapshot->path);
    free(snapshot->blocks);
    free(snapshot->original);
    pthread_mutex_destroy(&snapshot->lock);
    free(snapshot);
}

uint8_t *snapshot_bytes(const struct snapshot *snapshot, size_t *size)
{
    *size = snapshot->size;
    return snapshot->bytes;
}

bool snapshot_load(struct snapshot *snapshot, uint64_t offset, uint64_t size)
{
    if (offset >= snapshot->size || !size)
        return true;
    size_t end = (offset + smaller(size, snapshot->size - offset) - 1) / BLOCK_BYTES + 1;
    bool is_copied = true;
    pthread_mutex_lock(&snapshot->lock);
    snapshot_pages_copy(snapshot, offset / BLOCK_BYTES, end);
    for (size_t block = offset / BLOCK_BYTES; is_copied && block < end; block++) {
        if (!snapshot->blocks[block])
            fetch_blocks(snapshot, block, end_of_gap(snapshot, block, end) - block);
        is_copied = snapshot->blocks[block] == BLOCK_COPIED;
    }
    pthread_mutex_unlock(&snapshot->lock);
    if (!is_copied)
        snapshot->is_stale = true;
    return is_copied;
}

void snapshot_unload(struct snapshot *snapshot, uint64_t offset, uint64_t size)
{
    size_t first = (offset + BLOCK_BYTES - 1) / BLOCK_BYTES;
    size_t end = smaller(offset + size, snapshot->size) / BLOCK_BYTES;
    if (!snapshot->reserved_bytes || first >= end || snapshot_run_total >= MAX_RUNS)
        return;
    pthread_mutex_lock(&snapshot->lock);
    if (memchr(snapshot->blocks + first, BLOCK_COPIED, end - first) &&
        clear_blocks(snapshot, first, end - first, PROT_NONE)) {
        memset(snapshot->blocks + first, BLOCK_MISSING, end - first);
        snapshot->has_unloaded = true;
        snapshot_recount(snapshot);
    }
    pthread_mutex_unlock(&snapshot->lock);
}

const char *snapshot_load_text(const char *text)
{
    for (const volatile char *at = text; at && *at;)
        at++;
    return text;
}

bool snapshot_is_stale(const struct snapshot *snapshot)
{
    return snapshot->is_stale;
}

bool snapshot_has_stamp(struct snapshot *snapshot, const struct file_stamp *stamp)
{
    HOLD_LOCK(&snapshot->lock);
    return snapshot->reserved_bytes && !snapshot->is_stale &&
           file_stamps_equal(&snapshot->stamp, stamp);
}

bool snapshot_is_twin(struct snapshot *snapshot, struct snapshot *other)
{
    pthread_mutex_lock(&other->lock);
    struct file_stamp stamp = other->stamp;
    pthread_mutex_unlock(&other->lock);
    return snapshot_has_stamp(other, &stamp) && snapshot_has_stamp(snapshot, &stamp);
}

void snapshot_keep_open(struct snapshot *snapshot, bool keeps_open)
{
    pthread_mutex_lock(&snapshot->lock);
    snapshot->keeps_open = keeps_open;
    close_kept(snapshot);
    pthread_mutex_unlock(&snapshot->lock);
}

void snapshot_set_aliases(struct snapshot *snapshot, const struct strings *aliases)
{
    pthread_mutex_lock(&snapshot->lock);
    vec_each (alias, &snapshot->aliases)
        free(*alias);
    snapshot->aliases.count = 0;
    for (size_t i = 0; snapshot->reserved_bytes && i < aliases->count; i++)
        vec_push(&snapshot->aliases, xstrdup(aliases->items[i]));
    pthread_mutex_unlock(&snapshot->lock);
}

void snapshot_allow_writes(struct snapshot *snapshot, uint64_t offset, uint64_t size)
{
    if (offset >= snapshot->size || !snapshot_load(snapshot, offset, size))
        return;
    size = smaller(size, snapshot->size - offset);
    snapshot->original = memcpy(xrealloc(NULL, size, 1), snapshot->bytes + offset, size);
    snapshot->original_offset = offset;
    snapshot->original_size = size;
}

bool snapshot_agrees(struct snapshot *snapshot, uint64_t offset, const void *bytes, size_t size)
{
    size = offset < snapshot->size ? smaller(size, snapshot->size - offset) : 0;
    bool agrees = true;
    pthread_mutex_lock(&snapshot->lock);
    for (size_t done = 0, length; agrees && done < size; done += length) {
        uint64_t at = offset + done;
        length = smaller(size - done, BLOCK_BYTES - at % BLOCK_BYTES);
        agrees = snapshot->blocks[at / BLOCK_BYTES] != BLOCK_COPIED ||
                 equals(snapshot, at, (const uint8_t *)bytes + done, length);
    }
    pthread_mutex_unlock(&snapshot->lock);
    return agrees;
}

bool snapshot_revalidate(struct snapshot *snapshot, int fd)
{
    struct file_stamp stamp = file_stamp_of_fd(fd);
    pthread_mutex_lock(&snapshot->lock);
    bool is_valid = !snapshot->is_stale && stamp.size == snapshot->size &&
                    (snapshot->copied_count == snapshot->block_count ||
                     file_stamps_share_inode(&stamp, &snapshot->stamp)) &&
                    adopt_if_equal(snapshot, fd, &stamp);
    pthread_mutex_unlock(&snapshot->lock);
    return is_valid;
}
