#include "agent/withdrawal.h"

#include "agent/thread.h"
#include "agent/thunk.h"

#include <linux/mman.h>
#include <linux/shm.h>
#include <linux/time.h>
#include <linux/uio.h>

enum { SLEEP_US = 200, SPINS_PER_SLEEP = 4000, SPINS_FOR_STORES = 64 };

// A wait for the events that other threads have begun.
struct grace {
    struct agent *agent;
    int32_t own_vtid; // 0 until it is needed
    uint32_t sleeps;
};

struct range withdrawal_pages(uint64_t start, uint64_t size)
{
    uint64_t end = start + size + -size % CPU_PAGE_BYTES;
    return start % CPU_PAGE_BYTES || end <= start ? (struct range){0} : (struct range){start, end};
}

static bool sleep_briefly(struct grace *grace)
{
    if (grace->sleeps == WITHDRAWAL_TIMEOUT_MS * 1000 / SLEEP_US)
        return false;
    grace->sleeps++;
    struct timespec length = {.tv_nsec = SLEEP_US * 1000L};
    if (runtime_may(grace->agent, CALL_SLEEP))
        cpu_syscall(SYS_futex, (long)&grace->sleeps, FUTEX_WAIT, grace->sleeps, (long)&length, 0,
                    0);
    else
        for (int i = 0; i < SPINS_PER_SLEEP; i++)
            cpu_relax();
    return true;
}

static bool is_in_event(const struct thread_buffer *thread_buffer, uint64_t first_cursor)
{
    if ((first_cursor & CURSOR_OPEN) && load_acquire(&thread_buffer->cursor) == first_cursor)
        return true;
    for (int i = 0; i < THREAD_BUFFER_PINS; i++)
        if (load_acquire(&thread_buffer->pins[i]))
            return true;
    return false;
}

// A thread reads the program's memory between the two swaps of its cursor (abi/pool.h).
static SELDOM void wait_for_event(struct grace *grace, const struct thread_buffer *thread_buffer)
{
    // The first swap has no lock, so it takes a moment to show on this processor.
    for (int i = 0; i < SPINS_FOR_STORES; i++)
        cpu_relax();
    uint64_t cursor = load_acquire(&thread_buffer->cursor);
    while (is_in_event(thread_buffer, cursor)) {
        if (!grace->own_vtid)
            grace->own_vtid = thread_identify(grace->agent).vtid;
        if (thread_buffer_vtid(thread_buffer) == grace->own_vtid || !sleep_briefly(grace))
            return;
    }
}

static SELDOM void wait_for_all_events(struct grace *grace)
{
    struct direct_reads *direct = &grace->agent->direct;
    uint32_t cuts = load_acquire(&direct->cuts);
    uint64_t position = 0;
    for (const struct thread_buffer *thread_buffer;
         (thread_buffer = withdrawal_next_thread_buffer(grace->agent, &position));)
        wait_for_event(grace, thread_buffer);
    store_release(&direct->settled_cuts, cuts);
}

// Both pair with the loads in fetch.c, and are full barriers if they change the bound.
static void lower_to(uint64_t *bound, uint64_t value)
{
    for (uint64_t old; (old = load_relaxed(bound)) > value;)
        swap_atomic(bound, old, value);
}

static void raise_to(uint64_t *bound, uint64_t value)
{
    for (uint64_t old; (old = load_relaxed(bound)) < value;)
        swap_atomic(bound, old, value);
}

// The functions that cut return whether there was anything to cut.
static bool cut_main_stack(struct agent *agent, struct range pages)
{
    struct range *stack = &agent->settings.main_stack;
    if (!ranges_overlap(*stack, pages))
        return false;
    add_atomic(&agent->direct.cuts, 1);
    raise_to(&stack->start, runtime_min(pages.end, stack->end));
    return true;
}

static bool cut_constants(struct agent *agent, struct range pages)
{
    bool has_cut = false;
    struct range *end = agent->ranges + load_acquire(&agent->range_count);
    for (struct range *range = agent->ranges; range < end; range++) {
        if (ranges_overlap(*range, pages)) {
            add_atomic(&agent->direct.cuts, 1);
            lower_to(&range->end, pages.start);
            has_cut = true;
        }
    }
    return has_cut;
}

// The tracer puts back a changed entry of `objects` if it finds the object mapped, so only one that
// is unmapped whole can be struck out. Any other leaves a hole.
static bool cut_unwind_rules(struct agent *agent, struct range pages, bool is_unmapped)
{
    struct direct_reads *direct = &agent->direct;
    bool has_cut = false;
    struct unwind_object *end = agent->objects + load_acquire(&agent->object_count);
    for (struct unwind_object *object = agent->objects; object < end; object++) {
        struct range rules = unwind_object_rules(agent, object);
        if (!ranges_overlap(rules, pages) || !object->code.end ||
            direct_reads_has_hole(direct, rules))
            continue;
        add_atomic(&direct->cuts, 1);
        has_cut = true;
        if (is_unmapped && pages.start <= object->code.start && object->code.end <= pages.end) {
            lower_to(&object->code.end, 0);
            continue;
        }
        uint32_t index = add_atomic(&direct->hole_count, 1) - 1;
        if (index < DIRECT_MAX_HOLES) {
            direct->holes[index].start = rules.start;
            raise_to(&direct->holes[index].end, rules.end);
        }
    }
    return has_cut;
}

// A thread that is just checking its stack publishes the result and then looks at `recent`. This
// does the opposite, so one of the two sees the other.
static void cut_thread_stacks(struct grace *grace, struct range pages)
{
    struct agent *agent = grace->agent;
    struct direct_reads *direct = &agent->direct;
    struct withdrawal *note = &direct->recent[add_atomic(&direct->recent_count, 1) % DIRECT_RECENT];
    note->pages = pages;
    __atomic_exchange_n(&note->ticks, runtime_ticks(agent), __ATOMIC_SEQ_CST);
    if (!load_acquire(&direct->reads_thread_stacks))
        return;
    uint64_t position = 0;
    for (struct thread_buffer *thread_buffer;
         (thread_buffer = withdrawal_next_thread_buffer(agent, &position));) {
        struct range stack = {load_relaxed(&thread_buffer->stack_low),
                              load_relaxed(&thread_buffer->stack_top)};
        // A swap, since the tracer may be clearing the thread buffer of a thread that has ended.
        if (stack.start && !(stack.end & STACK_WITHDRAWN) && ranges_overlap(stack, pages) &&
            swap_atomic(&thread_buffer->stack_top, stack.end, stack.end | STACK_WITHDRAWN))
            wait_for_event(grace, thread_buffer);
    }
}

// Generated code reads the slot of a call that opens a scope, even if that has ended unseen.
static void cut_scope_caches(struct agent *agent, struct range pages)
{
    uint64_t position = 0;
    for (struct thread_buffer *thread_buffer;
         agent->scope_table && (thread_buffer = withdrawal_next_thread_buffer(agent, &position));) {
        uint64_t slot = load_relaxed(&thread_buffer->scope.high);
        if (slot >= pages.start && slot < pages.end)
            swap_atomic(&thread_buffer->scope.high, slot, 0);
    }
}

static void stop_reading(struct agent *agent, struct range pages, bool is_unmapped)
{
    if (!pages.end)
        return;
    struct grace grace = {.agent = agent};
    bool has_cut = cut_main_stack(agent, pages);
    has_cut |= cut_constants(agent, pages);
    has_cut |= cut_unwind_rules(agent, pages, is_unmapped);
    cut_thread_stacks(&grace, pages);
    cut_scope_caches(agent, pages);
    // Another thread may have cut these very pages, and still be waiting.
    if (has_cut || load_acquire(&agent->direct.cuts) != load_acquire(&agent->direct.settled_cuts))
        wait_for_all_events(&grace);
}

void withdrawal_of_everything(struct agent *agent)
{
    stop_reading(agent, (struct range){0, UINT64_MAX}, false);
}

static void stop_using_vdso(struct agent *agent, struct range pages)
{
    bool takes_code = ranges_overlap(agent->direct.vdso, pages) ||
                      ranges_overlap(agent->settings.resident, pages);
    if (agent->settings.clock == AGENT_CLOCK_VDSO &&
        (takes_code || ranges_overlap(agent->direct.vdso_data, pages)))
        runtime_use_heartbeat(agent);
    if (takes_code)
        thunk_withdraw(agent);
}

static void withdraw(struct agent *agent, struct range pages)
{
    stop_using_vdso(agent, pages);
    stop_reading(agent, pages, false);
}

static void before_unmap(struct agent *agent, struct range pages)
{
    stop_using_vdso(agent, pages);
    stop_reading(agent, pages, true);
}

static void before_map(struct agent *agent, uint64_t start, uint64_t size, uint64_t flags)
{
    enum { USUAL_HUGE_PAGE_BITS = 21 };
    if (flags & MAP_HUGETLB) {
        uint64_t bits = flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
        size += -size % (1ULL << (bits ? bits : USUAL_HUGE_PAGE_BITS));
    }
    if ((flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE))
        withdraw(agent, withdrawal_pages(start, size));
    else if (start) // a stack in the main one's room to grow has a gap above it
        cut_main_stack(agent, withdrawal_pages(start - start % CPU_PAGE_BYTES, size));
}

static void before_remap(struct agent *agent, struct range source, uint64_t flags,
                         struct range target)
{
    withdraw(agent, source);
    if (flags & MREMAP_FIXED)
        withdraw(agent, target);
}

// A thread can shut itself out of a key's pages at any time, with no system call.
static void before_protect(struct agent *agent, struct range pages, uint64_t protection, int key)
{
    if (key > 0 && pages.end) {
        swap_atomic(&agent->direct.keyed.start, 0, pages.start);
        lower_to(&agent->direct.keyed.start, pages.start);
        raise_to(&agent->direct.keyed.end, pages.end);
    }
    if (key > 0 || !(protection & PROT_READ))
        withdraw(agent, pages);
    else if (!(protection & PROT_EXEC))
        stop_using_vdso(agent, pages);
}

bool withdrawal_leaves_readable(int advice)
{
    enum { COLLAPSE = 25, GUARD_REMOVE = 103 };
    return (advice <= COLLAPSE && advice != MADV_DONTFORK) || advice == MADV_SOFT_OFFLINE ||
           advice == GUARD_REMOVE;
}

static void before_advice(struct agent *agent, struct range pages, int advice)
{
    enum { DONTNEED_LOCKED = 24 };
    if (!withdrawal_leaves_readable(advice))
        withdraw(agent, pages);
    else if (advice == MADV_DONTNEED || advice == DONTNEED_LOCKED)
        stop_using_vdso(agent, pages); // the kernel's own vDSO comes back, which has no thunk
}

// The kernel takes harmful advice only about the caller's own memory.
static SELDOM void before_listed_advice(struct agent *agent, uint64_t list, uint64_t count)
{
    int32_t vtid = thread_identify(agent).vtid;
    for (uint64_t i = 0; count <= UIO_MAXIOV && i < count; i++) {
        struct iovec item;
        if (!runtime_read(agent, vtid, &item, list + i * sizeof item, sizeof item)) {
            withdrawal_of_everything(agent);
            return;
        }
        withdraw(agent, withdrawal_pages((uint64_t)item.iov_base, item.iov_len));
    }
}

static SELDOM void before_replacing_by_segment(struct agent *agent, int id, uint64_t start)
{
    start -= start % CPU_PAGE_BYTES;
    struct shmid64_ds status;
    status.shm_segsz = 0;
    if (!agent->settings.denied_calls)
        cpu_syscall(SYS_shmctl, id, IPC_STAT, (long)&status, 0, 0, 0);
    withdraw(agent, status.shm_segsz ? withdrawal_pages(start, status.shm_segsz)
                                     : (struct range){start, UINT64_MAX});
}

bool withdrawal_before_call(struct agent *agent, long number,
                            const uint64_t arguments[static WITHDRAWAL_ARGUMENTS])
{
    uint64_t first = arguments[0], second = arguments[1], third = arguments[2];
    uint64_t fourth = arguments[3];
    switch (number) {
    case SYS_mmap:
        before_map(agent, first, second, fourth);
        return true;
    case SYS_munmap:
        before_unmap(agent, withdrawal_pages(first, second));
        return true;
    case SYS_mremap:
        before_remap(agent, withdrawal_pages(first, second), fourth,
                     withdrawal_pages(arguments[4], third));
        return true;
    case SYS_remap_file_pages:
        withdraw(agent, withdrawal_pages(first - first % CPU_PAGE_BYTES, second));
        return true;
    case SYS_mprotect:
        before_protect(agent, withdrawal_pages(first, second), third, -1);
        return true;
    case SYS_pkey_mprotect:
        before_protect(agent, withdrawal_pages(first, second), third, (int)fourth);
        return true;
    case SYS_madvise:
        before_advice(agent, withdrawal_pages(first, second), (int)third);
        return true;
    case SYS_process_madvise:
        if (!withdrawal_leaves_readable((int)fourth))
            before_listed_advice(agent, second, third);
        return true;
    case SYS_shmat:
        if ((third & SHM_REMAP) && second)
            before_replacing_by_segment(agent, (int)first, second);
        return true;
    case SYS_shmdt: // a segment that matters here starts within a stack
        withdraw(agent, withdrawal_pages(first, CPU_PAGE_BYTES));
        return true;
    default:
        return false;
    }
}

bool withdrawal_before_syscall(struct agent *agent, const struct hit *hit)
{
    uint64_t arguments[WITHDRAWAL_ARGUMENTS];
    for (unsigned i = 0; i < WITHDRAWAL_ARGUMENTS; i++)
        arguments[i] = cpu_syscall_argument(hit, i);
    return withdrawal_before_call(agent, cpu_syscall_number(hit), arguments);
}
