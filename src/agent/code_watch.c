#include "agent/code_watch.h"

#include "abi/code_change.h"
#include "abi/ledger.h"
#include "agent/heap.h"
#include "agent/request.h"

#include <linux/mman.h>

enum {
    SPAN_BYTES = 512, // on the stack
    LONG_SPAN_BYTES = 64 << 10,
    // Some programs fork or unload all the time. Then only the user's probes are compared, in
    // batches up to this size.
    FEW_WRITES = 512,
    ADVICE_DONTNEED_LOCKED = 24,
};

static const struct ledger *ledger_of(const struct agent *agent)
{
    return (const struct ledger *)((const uint8_t *)agent + LEDGER_OFFSET);
}

static const struct patch_batch *batches_end(const struct ledger *ledger)
{
    return ledger->batches + runtime_min(ledger->head.batch_count, LEDGER_MAX_BATCHES);
}

static bool has_probes(const struct agent *agent, struct range range)
{
    const struct ledger *ledger = ledger_of(agent);
    for (const struct patch_batch *batch = ledger->batches; batch < batches_end(ledger); batch++)
        if (batch->is_live && range.start < batch->patched.end && range.end > batch->patched.start)
            return true;
    return false;
}

// Empty if the kernel will refuse it.
static struct range pages_of(uint64_t start, uint64_t size)
{
    uint64_t end = (start + size + CPU_PAGE_BYTES - 1) & -(uint64_t)CPU_PAGE_BYTES;
    return start % CPU_PAGE_BYTES || end <= start ? (struct range){0} : (struct range){start, end};
}

static void tell(struct agent *agent, struct code_change change)
{
    if (!has_probes(agent, change.range))
        return;
    heap_turn_off(agent); // hooks may be lost
    request_send(agent, thread_identify(agent), REQUEST_CODE_CHANGE, (uint64_t)&change, 0);
}

// The probes can go back only after the call, and a hook runs before it.
static void discard(struct agent *agent, struct hit *hit, struct range range, int advice)
{
    bool may_call = !agent->settings.denied_calls;
    tell(agent, (struct code_change){range, .kind = CODE_DISCARD, .will_report = may_call});
    if (!may_call || cpu_syscall(SYS_madvise, (long)range.start, (long)(range.end - range.start),
                                 advice, 0, 0, 0) != 0)
        return;
    tell(agent, (struct code_change){range, .kind = CODE_DISCARDED});
    cpu_set_syscall_number(hit, SYS_sched_yield); // which returns 0
}

void code_watch_before_syscall(struct agent *agent, struct hit *hit)
{
    uint64_t start = cpu_syscall_argument(hit, 0), third = cpu_syscall_argument(hit, 2);
    uint64_t flags = cpu_syscall_argument(hit, 3), fifth = cpu_syscall_argument(hit, 4);
    struct range range = pages_of(start, cpu_syscall_argument(hit, 1));
    switch (cpu_syscall_number(hit)) {
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        if (third & (PROT_WRITE | PROT_EXEC))
            tell(agent, (struct code_change){range, .kind = third & PROT_WRITE ? CODE_UNPROTECT
                                                                               : CODE_PROTECT});
        break;
    case SYS_madvise:
        if (((int)third == MADV_DONTNEED || (int)third == ADVICE_DONTNEED_LOCKED) &&
            has_probes(agent, range))
            discard(agent, hit, range, (int)third);
        break;
    case SYS_mmap:
        if ((flags & MAP_FIXED) && (flags & MAP_ANONYMOUS))
            tell(agent, (struct code_change){range, .fd = -1, .kind = CODE_REPLACE});
        else if (flags & MAP_FIXED)
            tell(agent, (struct code_change){range, cpu_syscall_argument(hit, 5), (int32_t)fifth,
                                             .kind = CODE_REPLACE});
        break;
    case SYS_mremap:
        if (flags & MREMAP_FIXED)
            tell(agent,
                 (struct code_change){pages_of(fifth, third), start, -1, .kind = CODE_REPLACE});
        break;
    default:
        break;
    }
}

enum verdict { VERDICT_INTACT, VERDICT_CHANGED, VERDICT_PARTLY_GONE };

// It reads through the kernel, since the code may be gone.
static enum verdict compare_spans(const struct agent *agent, int32_t vtid,
                                  const struct patch_batch *batch, uint8_t *bytes, size_t size)
{
    const struct ledger_write *writes = (const struct ledger_write *)batch->writes_addr;
    enum verdict verdict = VERDICT_INTACT;
    for (uint32_t first = 0, end; first < batch->write_count; first = end) {
        uint64_t start = writes[first].address;
        for (end = first + 1; end < batch->write_count &&
                              writes[end].address > writes[end - 1].address &&
                              writes[end].address - writes[end - 1].address < CPU_PAGE_BYTES &&
                              writes[end].address + writes[end].size - start <= size;)
            end++;
        if (!runtime_read(agent, vtid, bytes, start,
                          writes[end - 1].address + writes[end - 1].size - start)) {
            verdict = VERDICT_PARTLY_GONE;
            continue;
        }
        for (const struct ledger_write *write = writes + first; write < writes + end; write++)
            for (unsigned i = 0; i < write->size; i++)
                if (bytes[write->address - start + i] != write->bytes[i])
                    return VERDICT_CHANGED;
    }
    return verdict;
}

// Code that is gone has no calls to miss. Long spans take far fewer system calls, but one that
// can't be read says nothing of the code that is left in it.
static SELDOM bool is_intact(const struct agent *agent, int32_t vtid,
                             const struct patch_batch *batch)
{
    bool is_large = batch->write_count > FEW_WRITES && !agent->settings.denied_calls;
    uint8_t *spare = is_large ? (uint8_t *)runtime_map_data(LONG_SPAN_BYTES) : NULL;
    if (spare) {
        enum verdict verdict = compare_spans(agent, vtid, batch, spare, LONG_SPAN_BYTES);
        cpu_syscall(SYS_munmap, (long)spare, LONG_SPAN_BYTES, 0, 0, 0, 0);
        if (verdict != VERDICT_PARTLY_GONE)
            return verdict == VERDICT_INTACT;
    }
    uint8_t bytes[SPAN_BYTES];
    FILLED_BY_KERNEL(bytes);
    return compare_spans(agent, vtid, batch, bytes, sizeof bytes) != VERDICT_CHANGED;
}

static void compare(struct agent *agent, enum code_change_kind occasion)
{
    struct thread_identity self = thread_identify(agent);
    // The child of a vfork has its parent's code.
    if (thread_is_unfollowed(agent, self) || self.vpid != agent->vpid)
        return;
    const struct ledger *ledger = ledger_of(agent);
    bool is_thorough = occasion == CODE_END && !agent->is_child;
    bool is_amiss = ledger->head.is_rewritten;
    for (const struct patch_batch *batch = ledger->batches;
         !is_amiss && batch < batches_end(ledger); batch++)
        if (batch->is_live &&
            (is_thorough || (!batch->has_only_hooks && batch->write_count <= FEW_WRITES)))
            is_amiss = !is_intact(agent, self.vtid, batch);
    struct code_change change = {.kind = (uint8_t)occasion};
    if (is_amiss)
        request_send(agent, self, REQUEST_CODE_CHANGE, (uint64_t)&change, 0);
}

void code_watch_before_unload(struct agent *agent)
{
    compare(agent, CODE_UNLOAD);
}

void code_watch_before_end(struct agent *agent)
{
    compare(agent, CODE_END);
}
