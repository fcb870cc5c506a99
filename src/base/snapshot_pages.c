#include "base/snapshot_pages.h"

#include "base/lock.h"
#include "base/snapshot_state.h"

#include <string.h>
#include <sys/mman.h>

// Whether the page that starts at block `start` lacks enough of those from `first` to before `end`.
static bool is_wanted(const struct snapshot *snapshot, size_t start, size_t first, size_t end)
{
    size_t missing = 0;
    for (size_t block = start; block < smaller(start + HUGE_PAGE_BLOCKS, end); block++)
        missing += block >= first && snapshot->blocks[block] == BLOCK_MISSING;
    return missing >= HUGE_PAGE_BLOCKS / 3 && !snapshot->is_stale &&
           ((uintptr_t)snapshot->bytes | snapshot->reserved_bytes) % HUGE_PAGE_BYTES == 0;
}

// NULL if that fails, or if the file has not got `stamp` afterwards. It needs no lock.
static uint8_t *read_page(const struct snapshot *snapshot, size_t start, int fd,
                          const struct file_stamp *stamp)
{
    size_t offset = start * BLOCK_BYTES;
    uint8_t *page = mmap(NULL, HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    if ((uintptr_t)page % HUGE_PAGE_BYTES == 0 &&
        madvise(page, HUGE_PAGE_BYTES, MADV_HUGEPAGE) == 0 &&
        file_read_at(fd, page, smaller(HUGE_PAGE_BYTES, snapshot->size - offset), offset) &&
        has_stamp(fd, stamp))
        return page;
    munmap(page, HUGE_PAGE_BYTES);
    return NULL;
}

// Takes `page`. The blocks that the snapshot has already keep their bytes.
static void put_page(struct snapshot *snapshot, size_t start, uint8_t *page)
{
    size_t count = smaller(HUGE_PAGE_BLOCKS, snapshot->block_count - start);
    uint8_t *place = snapshot->bytes + start * BLOCK_BYTES;
    for (size_t i = 0; i < count; i++)
        if (snapshot->blocks[start + i] != BLOCK_MISSING)
            memcpy(page + i * BLOCK_BYTES, place + i * BLOCK_BYTES, BLOCK_BYTES);
    if (mremap(page, HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place) ==
        MAP_FAILED) {
        munmap(page, HUGE_PAGE_BYTES);
        return;
    }
    memset(snapshot->blocks + start, BLOCK_COPIED, count);
    snapshot_recount(snapshot);
}

void snapshot_pages_copy(struct snapshot *snapshot, size_t first, size_t end)
{
    for (size_t start = first - first % HUGE_PAGE_BLOCKS; start < end && snapshot->kept_fd >= 0;
         start += HUGE_PAGE_BLOCKS) {
        uint8_t *page = is_wanted(snapshot, start, first, end)
                            ? read_page(snapshot, start, snapshot->kept_fd, &snapshot->stamp)
                            : NULL;
        if (page)
            put_page(snapshot, start, page);
    }
}

static bool may_be_written(const struct snapshot *snapshot, size_t start)
{
    uint64_t offset = start * BLOCK_BYTES;
    return snapshot->original_offset < offset + HUGE_PAGE_BYTES &&
           snapshot->original_offset + snapshot->original_size > offset;
}

static void copy_page_ahead(struct snapshot *snapshot, int fd, size_t start, size_t first,
                            size_t end)
{
    struct file_stamp stamp;
    {
        HOLD_LOCK(&snapshot->lock);
        if (!is_wanted(snapshot, start, first, end) || may_be_written(snapshot, start))
            return;
        stamp = snapshot->stamp;
    }
    uint8_t *page = read_page(snapshot, start, fd, &stamp);
    if (!page)
        return;
    HOLD_LOCK(&snapshot->lock);
    if (is_wanted(snapshot, start, first, end) && file_stamps_equal(&stamp, &snapshot->stamp))
        put_page(snapshot, start, page);
    else
        munmap(page, HUGE_PAGE_BYTES);
}

// It goes backwards, so as to meet a reader who has begun at the front, and not to run beside it.
void snapshot_pages_copy_ahead(struct snapshot *snapshot, int fd, uint64_t offset, uint64_t size)
{
    if (offset >= snapshot->size || !size)
        return;
    size_t first = offset / BLOCK_BYTES;
    size_t end = (offset + smaller(size, snapshot->size - offset) - 1) / BLOCK_BYTES + 1;
    for (size_t page = (end - 1) / HUGE_PAGE_BLOCKS + 1; page-- > first / HUGE_PAGE_BLOCKS;)
        copy_page_ahead(snapshot, fd, page * HUGE_PAGE_BLOCKS, first, end);
}
