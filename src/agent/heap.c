#include "agent/heap.h"

#include "agent/request.h"
#include "agent/thread.h"
#include "agent/withdrawal.h"
#include "heap_layout.h"

#include <linux/membarrier.h>
#include <linux/rseq.h>

// Grants are asked for after so many kernel copies, and each time after twice as many.
enum { FIRST_PATIENCE = 64, MOST_DOUBLINGS = 9 };
// A new epoch has the tracer look at all of the process again.
enum { REQUESTS_PER_RENEWAL = 4 };
enum { MARKS = 1 << HEAP_MARK_BITS };

_Static_assert(HEAP_COPY_SIGNATURE == RSEQ_SIGNATURE && HEAP_COPY_PAGE_BITS == HEAP_PAGE_BITS &&
                   HEAP_COPY_TAG_BITS == HEAP_TAG_BITS && HEAP_COPY_MARK_BITS == HEAP_MARK_BITS &&
                   HEAP_COPY_SECTION_AT == offsetof(struct heap_cache, section_at) &&
                   HEAP_COPY_TAGS == offsetof(struct heap_cache, tags) &&
                   HEAP_COPY_TAINTED == offsetof(struct heap_cache, marks.tainted) &&
                   CPU_PAGE_BYTES == 1 << HEAP_PAGE_BITS,
               "shared layout");

static __attribute__((noinline)) long copy_across_pages(const struct agent *agent, uint8_t *to,
                                                        uint64_t from, uint32_t size, bool is_text)
{
    for (uint64_t done = 0, part; done < size; done += part) {
        part = runtime_min(size - done, CPU_PAGE_BYTES - (from + done) % CPU_PAGE_BYTES);
        long length = cpu_copy_cached(to + done, from + done, part, is_text ? CPU_STOP_AT_NUL : 0,
                                      heap_cache(agent), &agent->heap_epoch);
        if (length != (long)part)
            return length == HEAP_MISS ? HEAP_MISS : (long)done + length;
    }
    return size;
}

long heap_copy(const struct agent *agent, uint8_t *to, uint64_t from, uint32_t size, bool is_text)
{
    if (from % CPU_PAGE_BYTES + size > CPU_PAGE_BYTES)
        return copy_across_pages(agent, to, from, size, is_text);
    return cpu_copy_cached(to, from, size, is_text ? CPU_STOP_AT_NUL : 0, heap_cache(agent),
                           &agent->heap_epoch);
}

bool heap_register(void)
{
    return !cpu_syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_RSEQ, 0, 0, 0, 0,
                        0);
}

static void abort_readers(struct agent *agent)
{
    struct heap_cache *cache = heap_cache(agent);
    if (load_acquire(&cache->barriers) != BARRIERS_NEEDED ||
        !cpu_syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_RSEQ, 0, 0, 0, 0, 0))
        return;
    // The kernel is short of memory. Every read is a part of some event.
    __atomic_store_n(&cache->is_off, true, __ATOMIC_SEQ_CST);
    __atomic_store_n(&agent->heap_epoch, 0, __ATOMIC_SEQ_CST);
    withdrawal_of_everything(agent);
    store_release(&cache->barriers, BARRIERS_OVER);
}

void heap_end_epoch(struct agent *agent)
{
    __atomic_store_n(&agent->heap_epoch, 0, __ATOMIC_SEQ_CST);
    abort_readers(agent);
}

void heap_turn_off(struct agent *agent)
{
    struct heap_cache *cache = heap_cache(agent);
    if (load_acquire(&cache->barriers) == BARRIERS_OVER)
        return;
    __atomic_store_n(&cache->is_off, true, __ATOMIC_SEQ_CST); // pairs with ask_for_grants()
    heap_end_epoch(agent);
    store_release(&cache->barriers, BARRIERS_OVER); // a seccomp filter may be about to forbid them
}

// This sets `tainted` and then looks at `cached`. tag_page() sets `cached`, and a reader then looks
// at `tainted`. So either the reader sees the taint, or it is aborted.
void heap_taint(struct agent *agent, struct range pages)
{
    struct heap_marks *marks = &heap_cache(agent)->marks;
    uint64_t page = pages.start >> HEAP_PAGE_BITS;
    uint64_t end = page + runtime_min((pages.end - pages.start) >> HEAP_PAGE_BITS, MARKS);
    uint64_t cached = 0;
    for (uint64_t count; page < end; page += count) {
        count = runtime_min(end - page, 64 - page % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << page % 64;
        uint64_t word = page % MARKS / 64;
        if (~load_acquire(&marks->tainted[word]) & bits)
            __atomic_fetch_or(&marks->tainted[word], bits, __ATOMIC_SEQ_CST);
        cached |= __atomic_load_n(&marks->cached[word], __ATOMIC_SEQ_CST) & bits;
    }
    if (cached)
        abort_readers(agent);
}

bool heap_is_granted(const struct heap_cache *cache, struct range pages)
{
    const struct range *ranges = cache->grants.ranges;
    uint64_t count = runtime_min(load_acquire(&cache->grants.count), HEAP_MAX_GRANTS);
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (load_acquire(&ranges[middle].end) <= pages.start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && load_acquire(&ranges[low].start) < pages.end;
}

static bool is_tainted(const struct heap_cache *cache, uint64_t address)
{
    uint64_t page = address >> HEAP_PAGE_BITS;
    return load_relaxed(&cache->marks.tainted[page % MARKS / 64]) >> page % 64 & 1;
}

// Any number of threads may do this at once. A fork inherits the registration.
static bool prepare_readers(struct agent *agent)
{
    struct heap_cache *cache = heap_cache(agent);
    if (load_acquire(&cache->barriers) == BARRIERS_NEEDED)
        return true;
    if (load_acquire(&cache->is_off) || !heap_register()) {
        store_relaxed(&cache->is_off, true);
        return false;
    }
    struct rseq_cs *section = (struct rseq_cs *)cache->section;
    section->start_ip = (uint64_t)cpu_copy_cached_start;
    section->post_commit_offset = (uint64_t)cpu_copy_cached_end - (uint64_t)cpu_copy_cached_start;
    section->abort_ip = (uint64_t)cpu_copy_cached_abort;
    cache->section_at = agent->settings.rseq_offset + (int64_t)offsetof(struct rseq, rseq_cs);
    swap_atomic(&cache->barriers, BARRIERS_UNUSED, BARRIERS_NEEDED);
    return load_acquire(&cache->barriers) == BARRIERS_NEEDED;
}

static bool tag_page(struct agent *agent, struct heap_ticket ticket, uint64_t address)
{
    struct heap_cache *cache = heap_cache(agent);
    if (!ticket.epoch || ticket.turn % 2 || load_acquire(&cache->grants.epoch) != ticket.epoch ||
        is_tainted(cache, address) ||
        !heap_is_granted(cache, (struct range){address, address + 1}) ||
        load_acquire(&agent->heap_turn) != ticket.turn || !prepare_readers(agent))
        return false;
    uint64_t page = address >> HEAP_PAGE_BITS;
    __atomic_fetch_or(&cache->marks.cached[page % MARKS / 64], 1ULL << page % 64, __ATOMIC_SEQ_CST);
    store_release(heap_tag(agent, address), heap_tag_value(address, ticket.epoch));
    return true;
}

// Returns 0 if there are no more.
static uint64_t begin_epoch(struct agent *agent)
{
    uint64_t number = add_atomic(&heap_cache(agent)->last_epoch, 1);
    if (number >> (64 - HEAP_EPOCH_SHIFT))
        return 0;
    swap_atomic(&agent->heap_epoch, 0, number << HEAP_EPOCH_SHIFT);
    return load_acquire(&agent->heap_epoch);
}

static bool is_loader_busy(const struct agent *agent)
{
    const int *state = (const int *)agent->settings.loader_state;
    return state && load_acquire(state);
}

// The tracer makes `heap_turn` even again when it answers. If it never does, no more is asked.
static void ask_for_grants(struct agent *agent, const struct thread_buffer *thread_buffer,
                           uint64_t turn)
{
    struct heap_cache *cache = heap_cache(agent);
    if (!swap_atomic(&agent->heap_turn, turn, turn + 1)) // pairs with withdraw() in heap_watch.c
        return;
    uint64_t epoch = load_acquire(&agent->heap_epoch) ?: begin_epoch(agent);
    bool may_ask = epoch && !load_acquire(&cache->is_off) && !is_loader_busy(agent);
    // The tracer is about to drop what protects the readers of the last epoch.
    if (may_ask && epoch != cache->grants.epoch)
        abort_readers(agent);
    struct thread_identity self = {thread_buffer->vpid, thread_buffer_vtid(thread_buffer)};
    if (!may_ask || !request_post(agent, self, REQUEST_HEAP_GRANTS, epoch, turn + 1))
        store_release(&agent->heap_turn, turn + 2);
}

static void count_miss(struct agent *agent, const struct thread_buffer *thread_buffer,
                       uint64_t turn, uint64_t address)
{
    uint64_t doublings = runtime_min(turn / 2, MOST_DOUBLINGS);
    uint64_t misses = load_relaxed(&agent->heap_misses) + 1;
    bool is_due = misses >= (uint64_t)FIRST_PATIENCE << doublings;
    store_relaxed(&agent->heap_misses, is_due ? 0 : misses);
    if (!is_due)
        return;
    // Memory that was withdrawn is in use again, and only a new epoch is rid of its taints.
    const struct heap_cache *cache = heap_cache(agent);
    if (doublings == MOST_DOUBLINGS && turn / 2 % REQUESTS_PER_RENEWAL == 0 &&
        is_tainted(cache, address) && !cache->has_lost_notice)
        heap_end_epoch(agent);
    ask_for_grants(agent, thread_buffer, turn);
}

void heap_learn(struct agent *agent, const struct thread_buffer *thread_buffer,
                struct heap_ticket ticket, struct range copied)
{
    uint32_t denied = load_relaxed(&agent->settings.denied_calls);
    if (!restart_is_usable(thread_buffer) || load_relaxed(&heap_cache(agent)->is_off) ||
        ticket.turn % 2 || (denied & (CALL_WATCH_HEAP | CALL_READ_MEMORY)))
        return;
    for (uint64_t at = copied.start; at < copied.end; at += CPU_PAGE_BYTES - at % CPU_PAGE_BYTES) {
        if (!tag_page(agent, ticket, at)) {
            count_miss(agent, thread_buffer, ticket.turn, at);
            return;
        }
    }
}
