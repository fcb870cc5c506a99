#include "base/heap.h"

#include "base/pages.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

// malloc() maps anything above 32 MiB apart from the heap, so this takes several pieces.
enum { PIECE_BYTES = 24 << 20, PIECES = 3 };
static uintptr_t piece_starts[PIECES];
static uintptr_t heap_end; // once it has held them

static void advise_pieces(int advice)
{
    for (size_t i = 0; i < PIECES; i++)
        if (piece_starts[i])
            madvise((void *)(piece_starts[i] & -(uintptr_t)getpagesize()), PIECE_BYTES, advice);
}

void heap_use_huge_pages(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) < 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    mallopt(M_MMAP_THRESHOLD, PIECE_BYTES + PIECE_BYTES / 8);
    mallopt(M_TRIM_THRESHOLD, (PIECES + 1) * PIECE_BYTES);
    void *pieces[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        piece_starts[i] = (uintptr_t)(pieces[i] = malloc(PIECE_BYTES));
    advise_pieces(MADV_HUGEPAGE);
    for (size_t i = 0; i < PIECES; i++)
        free(pieces[i]);
    heap_end = (uintptr_t)sbrk(0);
}

void heap_use_small_pages(void)
{
    advise_pieces(MADV_NOHUGEPAGE);
}

// A page at a time, since no thread can change a mapping meanwhile. Another allocator than glibc's
// may have put the pieces outside the heap, and given them back.
void heap_populate(size_t size)
{
    uintptr_t start = piece_starts[0];
    for (uintptr_t page = start + -start % HUGE_PAGE_BYTES;
         start && page + HUGE_PAGE_BYTES <= heap_end && page - start < size;
         page += HUGE_PAGE_BYTES)
        madvise((void *)page, HUGE_PAGE_BYTES, MADV_POPULATE_WRITE);
}
