// Stacks of graft's own, for calls to code that is not the agent's: LTTng-UST, the loader, a shim's
// formatters. Such a call saves every vector register and has frames of unknown size, and the
// program's stack may have room for neither.
//
// A stack is taken for one call and not by a thread, so a process has only as many as each
// processor has had such calls under way at one time. Each lies above a guard page, is mapped when
// first needed, and stays.
#pragma once

#include "agent/runtime.h"

// What a call gets, with the frames of any signal that it lets through.
enum { SPARE_STACK_BYTES = 1 << 20 };

// Returns the start of a new one, or 0. `bytes` is whole pages; `place` is a wish, or 0.
uint64_t spare_stack_map(uint64_t bytes, uint64_t place);
void spare_stack_unmap(uint64_t start, uint64_t bytes);

static inline uint64_t spare_stack_top(const struct spare_stack *stack)
{
    return stack ? stack->start + stack->bytes : 0;
}

// The value for a stack's `owner`. It is never 0, although the ids may be: they come from a thread
// buffer, which a detach may wipe in the middle of an event.
static inline uint64_t spare_stack_owner(int32_t vpid, int32_t vtid)
{
    return (uint64_t)vpid << 32 | SPARE_STACK_TAKEN | (uint32_t)vtid;
}

static inline void spare_stack_release(struct spare_stack *stack)
{
    if (stack)
        store_release(&stack->owner, 0); // pairs with the swap in spare_stack_try()
}

// Takes this one if it is free and has `bytes`.
static inline bool spare_stack_try(struct spare_stack *stack, uint64_t owner, uint64_t bytes)
{
    if (__builtin_expect(load_relaxed(&stack->owner) || !swap_atomic(&stack->owner, 0, owner), 0))
        return false;
    if (__builtin_expect(stack->bytes >= bytes, 1))
        return true;
    spare_stack_release(stack);
    return false;
}

// The system calls that taking a stack may make.
enum spare_stack_means { SPARE_STACK_MAY_MAP = 1, SPARE_STACK_MAY_FIND_DEAD = 2 };

// Takes any that has `bytes`, or returns NULL. It may be one that a dead thread had abandoned.
struct spare_stack *spare_stack_take(struct spare_stacks *stacks, uint64_t owner, uint64_t bytes,
                                     unsigned means);

// In the child of a fork: frees the stacks of the threads that were not copied. The one that
// forked, perhaps from a handler on such a stack, keeps its own under its new ids.
void spare_stack_release_others(struct spare_stacks *stacks, uint64_t forker, uint64_t owner);
