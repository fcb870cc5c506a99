#include "inject/side_stacks.h"

#include "process/memory.h"

struct error *side_stacks_provide(struct target *target, struct mapper *mapper)
{
    enum { SIZE = SIDE_STACKS << SIDE_STACK_BITS };
    uint64_t stacks;
    struct agent_settings settings;
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, settings), &settings,
                    sizeof settings));
    if (settings.feeds_lttng)
        return error_new("Go's stacks are too small for LTTng-UST");
    TRY(memory_read(target->memory_fd, target->agent + offsetof(struct agent, side_stacks), &stacks,
                    sizeof stacks));
    if (stacks)
        return NULL;
    if (target->ledger.arena_count == LEDGER_MAX_ARENAS)
        return error_new("graft has mapped its limit of %d areas", LEDGER_MAX_ARENAS);
    TRY(mapper->map(mapper, 0, SIZE, true, &stacks), "mapping stacks for Go's probes");
    // As a full arena, they are unmapped with the others.
    target->ledger.arenas[target->ledger.arena_count++] = (struct arena_record){stacks, SIZE, SIZE};
    TRY(target_store_ledger(target));
    return target_set(target, side_stacks, stacks);
}
