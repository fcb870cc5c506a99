#include "agent/spare_stack.h"

#include <linux/mman.h>

// A fortified longjmp, a cancellation and graft's readers all take a lower frame for a deeper one.
// So these stacks ask for a place below those of all threads, present and future.
#define BELOW_OTHER_MAPPINGS (1ULL << 40)
#define PLACE_BYTES (1ULL << 28)

enum { STACKS_PER_PROCESSOR = 16 };

uint64_t spare_stack_map(uint64_t bytes, uint64_t place)
{
    long guard =
        cpu_syscall(SYS_mmap, (long)place, (long)(bytes + CPU_PAGE_BYTES), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (runtime_failed(guard))
        return 0;
    cpu_syscall(SYS_mprotect, guard, CPU_PAGE_BYTES, PROT_NONE, 0, 0, 0);
    return (uint64_t)guard + CPU_PAGE_BYTES;
}

void spare_stack_unmap(uint64_t start, uint64_t bytes)
{
    cpu_syscall(SYS_munmap, (long)(start - CPU_PAGE_BYTES), (long)(bytes + CPU_PAGE_BYTES), 0, 0, 0,
                0);
}

// Another thread may fork at any point, so `bytes` never promises more than is mapped.
static bool enlarge(struct spare_stacks *stacks, struct spare_stack *stack, uint64_t bytes)
{
    uint64_t old_bytes = stack->bytes;
    store_release(&stack->bytes, 0);
    if (old_bytes)
        spare_stack_unmap(stack->start, old_bytes);
    bytes += -bytes % SPARE_STACK_BYTES;
    uint64_t place =
        (uint64_t)stacks - BELOW_OTHER_MAPPINGS - (uint64_t)(stack - stacks->all) * PLACE_BYTES;
    uint64_t start = spare_stack_map(bytes, place - place % CPU_PAGE_BYTES);
    if (!start)
        return false;
    store_relaxed(&stack->start, start);
    store_release(&stack->bytes, bytes);
    return true;
}

// The child of a vfork shares these stacks, and can't ask about its parent's threads.
static bool is_dead_sibling(uint64_t other, uint64_t owner)
{
    return other >> 32 == owner >> 32 &&
           cpu_syscall(SYS_tgkill, (long)(other >> 32), (long)(other % SPARE_STACK_TAKEN), 0, 0, 0,
                       0) == -ESRCH;
}

// Each processor looks in another place first, so that running threads keep out of each other's
// way.
struct spare_stack *spare_stack_take(struct spare_stacks *stacks, uint64_t owner, uint64_t bytes,
                                     unsigned means)
{
    uint32_t first = means & SPARE_STACK_MAY_MAP ? cpu_number() * STACKS_PER_PROCESSOR : 0;
    for (uint32_t step = 0; step < SPARE_STACKS; step++) {
        struct spare_stack *stack = &stacks->all[(first + step) % SPARE_STACKS];
        if (spare_stack_try(stack, owner, bytes))
            return stack;
        if (means & SPARE_STACK_MAY_MAP ? !load_relaxed(&stack->start)
                                        : step >= load_relaxed(&stacks->limit))
            break;
    }
    for (uint32_t step = 0; means & SPARE_STACK_MAY_MAP && step < SPARE_STACKS; step++) {
        uint32_t index = (first + step) % SPARE_STACKS;
        for (uint32_t limit; (limit = load_relaxed(&stacks->limit)) <= index;)
            swap_atomic(&stacks->limit, limit, index + 1);
        struct spare_stack *stack = &stacks->all[index];
        uint64_t other = load_relaxed(&stack->owner);
        if ((other && !(means & SPARE_STACK_MAY_FIND_DEAD && is_dead_sibling(other, owner))) ||
            !swap_atomic(&stack->owner, other, owner))
            continue;
        if (stack->bytes >= bytes || enlarge(stacks, stack, bytes))
            return stack;
        spare_stack_release(stack);
        break;
    }
    return NULL;
}

void spare_stack_release_others(struct spare_stacks *stacks, uint64_t forker, uint64_t owner)
{
    for (struct spare_stack *stack = stacks->all; stack < stacks->all + stacks->limit; stack++)
        if (stack->owner)
            stack->owner = stack->owner == forker ? owner : 0;
}
