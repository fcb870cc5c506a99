#include "agent/fetch.h"

#include "abi/walk.h"
#include "agent/heap.h"
#include "agent/thread.h"

enum { MAX_STACK_PAGES_CHECKED = 256, BLOCK_BYTES = 512, BLOCK_COUNT = 4 };

// It is the last of the copies that an eager fetch keeps.
struct __attribute__((packed)) block_cache {
    uint64_t addresses[BLOCK_COUNT]; // 0 for none
    uint64_t notes[FETCH_NOTE_BYTES / sizeof(uint64_t)];
    uint8_t newest;
    uint8_t blocks[BLOCK_COUNT][BLOCK_BYTES];
};
_Static_assert(sizeof(struct block_cache) <= WALK_CACHE_BYTES, "the tracer leaves room for it");

static uint64_t page_of(uint64_t address)
{
    return address & ~(uint64_t)(CPU_PAGE_BYTES - 1);
}

uint32_t fetch_text_length(const uint8_t *bytes, uint32_t size)
{
    uint32_t length = 0;
    for (uint64_t word; length + sizeof word <= size; length += sizeof word) {
        __builtin_memcpy(&word, bytes + length, sizeof word);
        uint64_t zeros = fetch_zero_bytes(word);
        if (zeros)
            return length + (uint32_t)__builtin_ctzll(zeros) / 8;
    }
    while (length < size && bytes[length])
        length++;
    return length;
}

// Whether the kernel may read the memory where the thread can't, or can't in a moment.
static bool may_be_withdrawn(const struct agent *agent, struct range range)
{
    const struct direct_reads *direct = &agent->direct;
    int64_t timeout = (int64_t)(WITHDRAWAL_TIMEOUT_MS * agent->settings.ticks_per_ms);
    for (const struct withdrawal *note = direct->recent; note < direct->recent + DIRECT_RECENT;
         note++)
        if (ranges_overlap(note->pages, range) &&
            (int64_t)(runtime_ticks(agent) - note->ticks) < timeout)
            return true;
    return ranges_overlap(direct->keyed, range);
}

// A thread's stack ends at its thread pointer, and a guard page lies below it. So this is that
// stack, and not a coroutine's, if every page in between is readable.
static SELDOM bool check_thread_stack(const struct fetch *fetch, uint64_t top)
{
    struct thread_buffer *thread_buffer = fetch->thread_buffer;
    uint64_t known_top = load_relaxed(&thread_buffer->stack_top);
    // Below the first thread's pointer lies whatever the program mapped next.
    if (thread_buffer_vtid(thread_buffer) == thread_buffer->vpid ||
        known_top == (top | STACK_WITHDRAWN))
        return false;
    // The thread buffer may be new, or left by an earlier thread with this id.
    if (known_top != top) {
        thread_buffer->stack_low = thread_buffer->stack_floor = 0;
        store_release(&thread_buffer->stack_top, top);
    }
    uint64_t page = thread_buffer->stack_low ? thread_buffer->stack_low : page_of(top);
    struct range stack = {page_of(fetch->stack_pointer), top};
    if (fetch->stack_pointer < thread_buffer->stack_floor ||
        page - stack.start > MAX_STACK_PAGES_CHECKED * (uint64_t)CPU_PAGE_BYTES ||
        may_be_withdrawn(fetch->agent, stack))
        return false;
    for (uint8_t byte; page > fetch->stack_pointer; page -= CPU_PAGE_BYTES) {
        if (!runtime_read(fetch->agent, thread_buffer_vtid(thread_buffer), &byte, page - 1, 1)) {
            thread_buffer->stack_floor = page;
            return false;
        }
    }
    // Pairs with cut_thread_stacks().
    store_relaxed(&fetch->agent->direct.reads_thread_stacks, true);
    __atomic_exchange_n(&thread_buffer->stack_low, page, __ATOMIC_SEQ_CST);
    if (may_be_withdrawn(fetch->agent, stack))
        store_relaxed(&thread_buffer->stack_top, top | STACK_WITHDRAWN);
    return load_relaxed(&thread_buffer->stack_top) == top;
}

// The end of the stack, if that has `address` above the stack pointer; or 0.
static uint64_t find_stack_end(const struct fetch *fetch, uint64_t address)
{
    const struct agent *agent = fetch->agent;
    const struct range *main = &agent->settings.main_stack;
    if (fetch->stack_pointer >= load_relaxed(&main->start))
        return address < main->end ? main->end : 0;
    uint64_t top = agent->settings.is_go ? 0 : runtime_thread_pointer(agent);
    if (address >= top)
        return 0;
    uint64_t low = fetch->thread_buffer->stack_low;
    bool is_checked =
        low && fetch->stack_pointer >= low && load_relaxed(&fetch->thread_buffer->stack_top) == top;
    return is_checked || check_thread_stack(fetch, top) ? top : 0;
}

uint64_t fetch_safe_end(const struct fetch *fetch, uint64_t address)
{
    const struct agent *agent = fetch->agent;
    if (load_acquire(&agent->direct.is_allowed)) {
        uint64_t end =
            address >= page_of(fetch->stack_pointer) ? find_stack_end(fetch, address) : 0;
        if (end)
            return end;
        for (uint32_t i = 0; i < load_acquire(&agent->range_count); i++) {
            end = load_relaxed(&agent->ranges[i].end);
            if (address >= agent->ranges[i].start && address < end)
                return end;
        }
    }
    if (address >= fetch->own.start && address < fetch->own.end)
        return fetch->own.end;
    return page_of(address) == page_of(fetch->stack_pointer) ? page_of(address) + CPU_PAGE_BYTES
                                                             : 0;
}

bool fetch_is_direct(const struct fetch *fetch, uint64_t address, uint32_t size)
{
    uint64_t end = fetch_safe_end(fetch, address);
    return end && end - address >= size;
}

// Settles the newest read, if it is the only one that is pending and the cache has its pages.
static bool settle_from_cache(struct fetch *fetch, bool is_text)
{
    struct fetch_read *read = &fetch->scratch->reads[fetch->settled_count];
    if (fetch->settled_count + 1 != fetch->read_count ||
        !heap_has_tag(fetch->agent, fetch->thread_buffer, read->address))
        return false;
    long length = heap_copy(fetch->agent, fetch->scratch->copies + read->offset, read->address,
                            read->size, is_text);
    if (length == HEAP_MISS)
        return false;
    read->ends_at_nul = length < read->size;
    read->copied = (uint16_t)(length + read->ends_at_nul);
    fetch->settled_count++;
    return true;
}

// Whether all of a text that starts within a read is there, or may be once that is settled. The
// strings of a list mostly lie side by side, and are more than a batch has reads.
static bool may_hold_text(const struct fetch *fetch, uint32_t number, uint64_t skipped)
{
    enum { FEW_READS = 8 }; // a read of its own saves a round while there are no more than this
    struct fetch_read read = fetch->scratch->reads[number];
    if (number >= fetch->settled_count)
        return fetch->read_count >= FEW_READS;
    if (skipped >= read.copied || (uint32_t)read.offset + read.copied > fetch->capacity)
        return false;
    uint32_t left = read.copied - (uint32_t)skipped;
    return fetch_text_length(fetch->scratch->copies + read.offset + skipped, left) < left;
}

static struct block_cache *block_cache(const struct fetch *fetch)
{
    return (struct block_cache *)(fetch->scratch->copies + fetch->kept) - 1;
}

void fetch_forget(struct fetch *fetch)
{
    if (!fetch->has_cache)
        return;
    struct block_cache *cache = block_cache(fetch);
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        cache->addresses[i] = 0;
    for (size_t i = 0; i < FETCH_NOTE_BYTES / sizeof *cache->notes; i++)
        cache->notes[i] = 0;
    cache->newest = 0;
}

void *fetch_notes(const struct fetch *fetch)
{
    return fetch->has_cache ? (void *)block_cache(fetch)->notes : NULL;
}

bool fetch_go_eager(struct fetch *fetch)
{
    if (fetch->is_eager || fetch_is_pending(fetch))
        return fetch->is_eager;
    fetch->is_eager = true;
    fetch->has_cache = fetch->capacity - fetch->used >= 2 * WALK_CACHE_BYTES;
    fetch->used += fetch->has_cache ? WALK_CACHE_BYTES : 0;
    fetch->kept = (uint16_t)fetch->used;
    fetch_forget(fetch);
    return true;
}

// Has the kernel copy to `to`, which is among the copies that are in use, as a batch of one.
static struct fetched copy_now(struct fetch *fetch, uint8_t *to, uint64_t address, uint32_t size)
{
    struct fetch_read *read = fetch->scratch->reads;
    *read = (struct fetch_read){.address = address,
                                .offset = (uint16_t)(to - fetch->scratch->copies),
                                .size = (uint16_t)size};
    fetch->read_count = 1;
    fetch->settled_count = 0;
    fetch_settle(fetch);
    if (!fetch->read_count)
        return (struct fetched){.state = VALUE_UNAVAILABLE};
    // The program can write to the scratch space.
    uint32_t copied = (uint32_t)runtime_min(read->copied, size);
    return (struct fetched){to, copied, copied ? VALUE_OK : VALUE_UNREADABLE};
}

static struct fetched find_block(struct fetch *fetch, uint64_t address)
{
    struct block_cache *cache = block_cache(fetch);
    for (uint8_t i = 0; i < BLOCK_COUNT; i++)
        if (cache->addresses[i] == address)
            return (struct fetched){cache->blocks[i], BLOCK_BYTES, VALUE_OK};
    uint8_t oldest = cache->newest = (uint8_t)((cache->newest + 1) % BLOCK_COUNT);
    struct fetched block = copy_now(fetch, cache->blocks[oldest], address, BLOCK_BYTES);
    cache->addresses[oldest] = block.state == VALUE_OK ? address : 0;
    return block;
}

static __attribute__((noinline)) struct fetched fetch_now(struct fetch *fetch, uint64_t address,
                                                          uint32_t size, bool is_text)
{
    if (size > fetch->capacity - fetch->used || !runtime_may(fetch->agent, CALL_READ_MEMORY))
        return (struct fetched){.state = VALUE_UNAVAILABLE};
    uint8_t *copy = fetch->scratch->copies + fetch->used;
    fetch->used += size;
    long length = heap_has_tag(fetch->agent, fetch->thread_buffer, address)
                      ? heap_copy(fetch->agent, copy, address, size, is_text)
                      : HEAP_MISS;
    if (length != HEAP_MISS)
        return (struct fetched){copy, (uint32_t)length + (length < size), VALUE_OK};
    uint32_t skipped = address % BLOCK_BYTES;
    if (!fetch->has_cache || skipped + size > BLOCK_BYTES)
        return copy_now(fetch, copy, address, size);
    struct fetched block = find_block(fetch, address - skipped);
    if (block.state != VALUE_OK)
        return block;
    runtime_copy(copy, block.bytes + skipped, size);
    return (struct fetched){copy, size, VALUE_OK};
}

static struct fetched fetch_copy(struct fetch *fetch, uint64_t address, uint32_t size, bool is_text,
                                 bool is_repeat)
{
    struct fetch_scratch *scratch = fetch->scratch;
    if (fetch->is_eager)
        return fetch_now(fetch, address, size, is_text);
    for (uint32_t i = 0; i < fetch->read_count; i++) {
        struct fetch_read read = scratch->reads[i];
        uint64_t skipped = address - read.address;
        if (skipped > read.size || read.is_repeat != is_repeat || (is_repeat && skipped) ||
            (size > read.size - skipped && !(is_text && may_hold_text(fetch, i, skipped))))
            continue;
        if (read.ends_at_nul && skipped + (is_text ? 1 : size) > read.copied)
            continue;
        if (i >= fetch->settled_count)
            return (struct fetched){.state = VALUE_PENDING};
        if (read.copied <= skipped || (uint32_t)read.offset + read.copied > fetch->capacity)
            return (struct fetched){.state = VALUE_UNREADABLE};
        return (struct fetched){scratch->copies + read.offset + skipped,
                                (uint32_t)runtime_min(size, read.copied - skipped), VALUE_OK};
    }
    if (fetch->read_count == FETCH_MAX_READS)
        return fetch_go_eager(fetch) ? fetch_now(fetch, address, size, is_text)
                                     : (struct fetched){.state = VALUE_PENDING};
    if (!scratch || size > fetch->capacity - fetch->used ||
        !runtime_may(fetch->agent, CALL_READ_MEMORY))
        return (struct fetched){.state = VALUE_UNAVAILABLE};
    struct fetch_read *read = &scratch->reads[fetch->read_count++];
    *read = (struct fetch_read){.address = address,
                                .offset = (uint16_t)fetch->used,
                                .size = (uint16_t)size,
                                .is_repeat = is_repeat};
    uint8_t *copy = scratch->copies + fetch->used;
    fetch->used += size;
    return settle_from_cache(fetch, is_text) ? (struct fetched){copy, read->copied, VALUE_OK}
                                             : (struct fetched){.state = VALUE_PENDING};
}

struct fetched fetch_some(struct fetch *fetch, uint64_t address, uint32_t size, bool is_text)
{
    const uint8_t *bytes = (const uint8_t *)address;
    if (!size)
        return (struct fetched){bytes, 0, VALUE_OK};
    if (address < CPU_PAGE_BYTES || address + size < address)
        return (struct fetched){.state = VALUE_UNREADABLE};
    bool is_cached = fetch->capacity && heap_has_tag(fetch->agent, fetch->thread_buffer, address);
    uint64_t end = is_cached ? 0 : fetch_safe_end(fetch, address);
    if (end) {
        uint32_t safe = (uint32_t)runtime_min(size, end - address);
        if (safe == size || (is_text && fetch_text_length(bytes, safe) < safe))
            return (struct fetched){bytes, safe, VALUE_OK};
    }
    return fetch_copy(fetch, address, size, is_text, false);
}

struct fetched fetch_all(struct fetch *fetch, uint64_t address, uint32_t size)
{
    struct fetched fetched = fetch_some(fetch, address, size, false);
    if (fetched.state == VALUE_OK && fetched.size < size)
        fetched.state = VALUE_UNREADABLE;
    return fetched;
}

struct fetched fetch_again(struct fetch *fetch, uint64_t address, uint32_t size)
{
    bool is_cached = fetch->capacity && heap_has_tag(fetch->agent, fetch->thread_buffer, address);
    if (!is_cached && fetch_is_direct(fetch, address, size))
        return (struct fetched){(const uint8_t *)address, size, VALUE_OK};
    if (fetch->is_eager)
        fetch_forget(fetch);
    struct fetched fetched = fetch_copy(fetch, address, size, false, true);
    if (fetched.state == VALUE_OK && fetched.size < size)
        fetched.state = VALUE_UNREADABLE;
    return fetched;
}

// Lists the unsettled reads page by page, as the kernel promises no partial element. Returns the
// number of the first read that is left out.
static uint32_t list_pages(struct fetch *fetch, uint32_t *page_count)
{
    uint32_t next = fetch->settled_count;
    for (; next < fetch->read_count; next++) {
        struct fetch_read read = fetch->scratch->reads[next];
        if (*page_count + read.size / CPU_PAGE_BYTES + 2U > FETCH_MAX_READS)
            break;
        for (uint64_t at = read.address, end = at + read.size, size; at < end; at += size) {
            size = runtime_min(end - at, CPU_PAGE_BYTES - at % CPU_PAGE_BYTES);
            fetch->scratch->pages[(*page_count)++] = (struct iovec){(void *)at, size};
        }
    }
    return next;
}

void fetch_settle(struct fetch *fetch)
{
    struct fetch_scratch *scratch = fetch->scratch;
    while (fetch_is_pending(fetch)) {
        uint32_t page_count = 0;
        uint32_t end = list_pages(fetch, &page_count);
        uint64_t offset = runtime_min(scratch->reads[fetch->settled_count].offset, fetch->used);
        struct iovec local = {scratch->copies + offset, fetch->used - offset};
        struct heap_ticket ticket = heap_take_ticket(fetch->agent);
        long result = runtime_read_pages(thread_buffer_vtid(fetch->thread_buffer), &local,
                                         scratch->pages, page_count);
        if (result == -EPERM || result == -ENOSYS) {
            // The memory may well be readable, so all that is pending is asked for again, in vain.
            __atomic_fetch_or(&fetch->agent->settings.denied_calls, CALL_READ_MEMORY,
                              __ATOMIC_RELAXED);
            fetch->read_count = fetch->settled_count;
            return;
        }
        // The kernel stops at the first page that it can't read.
        uint64_t left = result < 0 ? 0 : (uint64_t)result;
        struct fetch_read *read;
        do {
            read = &scratch->reads[fetch->settled_count++];
            read->copied = (uint16_t)runtime_min(left, read->size);
            left -= read->copied;
            heap_learn(fetch->agent, fetch->thread_buffer, ticket,
                       (struct range){read->address, read->address + read->copied});
        } while (read->copied == read->size && fetch->settled_count < end);
    }
}
