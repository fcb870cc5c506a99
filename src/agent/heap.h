// Reads the heap with no system call, through a cache of pages that are known to be readable.
//
// A page gets a *tag* once the kernel has copied from it, if it lies in a range that the tracer has
// *granted* (inject/heap_grants.h). It gets a *taint* before the program withdraws it
// (agent/heap_watch.h). A reader tests for both and then copies, all in one restartable sequence
// (agent/restart.h), and whoever taints a tagged page has the kernel abort all such sequences. So
// no read is under way by the time that the page goes. A read that fails is left to the kernel.
//
// Tags and grants hold for one *epoch*. A fork, the loader and a change of probes each end it.
#pragma once

#include "abi/heap.h"
#include "agent/restart.h"

enum { HEAP_MISS = -1 };

static inline struct heap_cache *heap_cache(const struct agent *agent)
{
    return (struct heap_cache *)agent->heap_cache;
}

static inline uint64_t *heap_tag(const struct agent *agent, uint64_t address)
{
    return &heap_cache(agent)->tags[(address >> HEAP_PAGE_BITS) % (1 << HEAP_TAG_BITS)];
}

static inline uint64_t heap_tag_value(uint64_t address, uint64_t epoch)
{
    return (address >> (HEAP_PAGE_BITS + HEAP_TAG_BITS)) + 1 + epoch;
}

// Whether heap_copy() may be called, and is worth it.
static inline bool heap_has_tag(const struct agent *agent,
                                const struct thread_buffer *thread_buffer, uint64_t address)
{
    uint64_t epoch = load_relaxed(&agent->heap_epoch);
    return epoch && load_acquire(heap_tag(agent, address)) == heap_tag_value(address, epoch) &&
           restart_is_usable(thread_buffer);
}

// Copies `size` bytes, or a text up to its NUL and perhaps a little more, within `size`. Returns
// how many came before a NUL that ended it, else `size`; or HEAP_MISS.
long heap_copy(const struct agent *agent, uint8_t *to, uint64_t from, uint32_t size, bool is_text);

// The state of the grants before a kernel copy. The copy proves nothing about later ones.
struct heap_ticket {
    uint64_t epoch, turn;
};

static inline struct heap_ticket heap_take_ticket(const struct agent *agent)
{
    uint64_t turn = load_acquire(&agent->heap_turn);
    return (struct heap_ticket){load_acquire(&agent->heap_epoch), turn};
}

// The kernel has copied this memory. Tags its pages, or now and then asks for grants.
void heap_learn(struct agent *agent, const struct thread_buffer *thread_buffer,
                struct heap_ticket ticket, struct range copied);

// Whether some of the pages are granted, in any epoch. The answer holds if `heap_turn` was even
// before, and is the same after.
bool heap_is_granted(const struct heap_cache *cache, struct range pages);

// When these three return, no thread is reading the memory by a tag.
void heap_taint(struct agent *agent, struct range pages);
void heap_end_epoch(struct agent *agent);
void heap_turn_off(struct agent *agent);

// Tells the kernel that the process will need barriers, and says whether it has them. In a process
// with several threads, the first call takes some milliseconds.
bool heap_register(void);
