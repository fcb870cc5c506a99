#include "agent/heap_watch.h"

#include "agent/heap.h"
#include "agent/withdrawal.h"

#include <linux/mman.h>
#include <linux/shm.h>

enum { NOTICES_TRIED = 16 };

static struct heap_notice *notice_at(struct heap_cache *cache, uint64_t frame, unsigned step)
{
    return &cache->notices[((frame * HASH_MULTIPLIER >> 32) + step) % HEAP_NOTICES];
}

static void drop_notices(struct heap_cache *cache, uint64_t frame)
{
    for (unsigned step = 0; step < NOTICES_TRIED; step++) {
        struct heap_notice *notice = notice_at(cache, frame, step);
        if (load_relaxed(&notice->frame) == frame) {
            store_relaxed(&notice->pages, 0);
            store_release(&notice->frame, 0);
        }
    }
}

static bool give_notice(struct heap_cache *cache, uint64_t frame, struct range pages)
{
    uint64_t count = (pages.end - pages.start) >> HEAP_PAGE_BITS;
    uint64_t packed = pages.start >> HEAP_PAGE_BITS << HEAP_NOTICE_COUNT_BITS | count;
    for (unsigned step = 0; step < NOTICES_TRIED && !(count >> HEAP_NOTICE_COUNT_BITS); step++) {
        struct heap_notice *notice = notice_at(cache, frame, step);
        if (!load_relaxed(&notice->frame) && swap_atomic(&notice->frame, 0, frame)) {
            __atomic_store_n(&notice->pages, packed, __ATOMIC_SEQ_CST);
            return true;
        }
    }
    return false;
}

// Either a request for grants comes after the notice, and the tracer sees that, or this sees the
// request or its answer.
static void withdraw(struct agent *agent, uint64_t frame, struct range pages)
{
    struct heap_cache *cache = heap_cache(agent);
    if (!pages.end || pages.start >> HEAP_ADDRESS_BITS)
        return;
    bool has_notice = give_notice(cache, frame, pages);
    if (!has_notice)
        __atomic_store_n(&cache->has_lost_notice, true, __ATOMIC_SEQ_CST);
    uint64_t turn = load_acquire(&agent->heap_turn);
    if (!has_notice && turn % 2 == 0)
        store_release(&cache->keeps_taints, true);
    // An answer that is under way may clear the taint, which nothing else stands in for.
    if (!has_notice && !load_acquire(&cache->keeps_taints))
        heap_turn_off(agent);
    else if (!has_notice || turn % 2 || heap_is_granted(cache, pages) ||
             load_acquire(&agent->heap_turn) != turn)
        heap_taint(agent, pages);
}

// Nothing shows that a file has huge pages, to which the kernel would round the size up.
static struct range find_replaced(uint64_t start, uint64_t size, uint64_t flags)
{
    const uint64_t huge = 1 << 21, gigantic = 1 << 30;
    if (((flags & MAP_HUGETLB) || !(flags & MAP_ANONYMOUS)) && start % huge == 0)
        size += -size % (start % gigantic ? huge : gigantic);
    return withdrawal_pages(start, size);
}

static struct range find_trimmed(uint64_t new_end)
{
    uint64_t end = new_end ? (uint64_t)cpu_syscall(SYS_brk, 0, 0, 0, 0, 0, 0) : 0;
    uint64_t start = new_end + -new_end % CPU_PAGE_BYTES;
    return new_end < end && start < end ? withdrawal_pages(start, end - start) : (struct range){0};
}

// New code may make system calls that have no hook, and a thread can shut itself out of a key's
// pages with none. The other calls name their pages in ways that are too rare to follow.
static bool escapes_watch(const struct hit *hit)
{
    uint64_t third = cpu_syscall_argument(hit, 2), fourth = cpu_syscall_argument(hit, 3);
    switch (cpu_syscall_number(hit)) {
    case SYS_mmap:
        return third & PROT_EXEC;
    case SYS_mprotect:
        return third & (PROT_EXEC | PROT_GROWSDOWN | PROT_GROWSUP);
    case SYS_pkey_mprotect:
        return (third & (PROT_EXEC | PROT_GROWSDOWN | PROT_GROWSUP)) || (int)fourth > 0;
    case SYS_shmat:
        return third & (SHM_EXEC | SHM_REMAP);
    case SYS_process_madvise:
        return !withdrawal_leaves_readable((int)fourth);
    case SYS_io_uring_setup:
    case SYS_userfaultfd:
        return true;
    default:
        return false;
    }
}

void heap_watch_before_syscall(struct agent *agent, const struct hit *hit)
{
    struct heap_cache *cache = heap_cache(agent);
    bool may_watch = runtime_may(agent, CALL_WATCH_HEAP | CALL_READ_MEMORY);
    if (load_acquire(&cache->is_off) || !may_watch || escapes_watch(hit)) {
        heap_turn_off(agent); // even if it is, as another thread may be only half-way through that
        return;
    }
    drop_notices(cache, hit->frame);
    uint64_t first = cpu_syscall_argument(hit, 0), second = cpu_syscall_argument(hit, 1);
    uint64_t third = cpu_syscall_argument(hit, 2), fourth = cpu_syscall_argument(hit, 3);
    struct range pages = withdrawal_pages(first, second);
    switch (cpu_syscall_number(hit)) {
    case SYS_mmap:
        if ((fourth & MAP_FIXED) && !(fourth & MAP_FIXED_NOREPLACE))
            withdraw(agent, hit->frame, find_replaced(first, second, fourth));
        break;
    case SYS_munmap:
        withdraw(agent, hit->frame, pages);
        break;
    case SYS_mremap:
        withdraw(agent, hit->frame, pages);
        if (fourth & MREMAP_FIXED)
            withdraw(agent, hit->frame, find_replaced(cpu_syscall_argument(hit, 4), third, 0));
        break;
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        if (!(third & PROT_READ))
            withdraw(agent, hit->frame, pages);
        break;
    case SYS_madvise: // discarded pages read as zeros, since there is no userfaultfd
        if (!withdrawal_leaves_readable((int)third))
            withdraw(agent, hit->frame, pages);
        break;
    case SYS_brk:
        withdraw(agent, hit->frame, find_trimmed(first));
        break;
    default:
        break;
    }
}
