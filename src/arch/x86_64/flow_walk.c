#include "arch/x86_64/flow_walk.h"

const char flow_walk_unseen_code[] = "a computed jump may lead to code that graft can't find";

uint64_t flow_walk_seems_code(const struct flow_walk *walk, uint64_t address, uint64_t end)
{
    for (struct instruction at; address < end && !marks_has(&walk->code->visited, address);) {
        if (flow_walk_use_of(walk, address) == USE_READS ||
            !code_decode(walk->code, address, &at) ||
            (at.size > 1 && !at.bytes[0] && !at.bytes[1]) ||
            marks_has_any(&walk->code->visited, address + 1, address + at.size))
            return 0;
        address += at.size;
        if (!instruction_continues(&at))
            break;
    }
    return address;
}

size_t flow_walk_first_run(const struct flow_walk *walk, const struct chunk *chunk)
{
    return chunk->address ? ADDRESS_RANK(walk->runs.items, walk->runs.count, chunk->address - 1)
                          : 0;
}
