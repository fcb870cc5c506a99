#include "arch/analysis.h"

#include "arch/x86_64/code.h"
#include "base/map.h"

static void visit(struct addresses *pending, struct map *seen, uint64_t address)
{
    if (!map_get(seen, address))
        vec_push(pending, address);
    map_put(seen, address, seen);
}

static bool is_among(const struct addresses *addresses, uint64_t wanted)
{
    vec_each (address, addresses)
        if (*address == wanted)
            return true;
    return false;
}

// What follows a call that never returns may be another function.
static bool starts_function(struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    return !function || function->address == address;
}

bool analysis_reach(struct image *image, uint64_t from, const struct addresses *stops,
                    struct addresses *reached)
{
    enum { MOST_INSTRUCTIONS = 20000 };
    struct code *code = code_of(image);
    scoped_map seen = {0};
    scoped_vec struct addresses pending = {0};
    vec_push(&pending, from);
    bool is_complete = true;
    for (bool is_first = true; pending.count; is_first = false) {
        uint64_t address = pending.items[--pending.count];
        struct instruction instruction;
        if (!is_first && is_among(stops, address)) {
            vec_push(reached, address);
            continue;
        }
        if (seen.count > MOST_INSTRUCTIONS || !code_decode(code, address, &instruction))
            return false;
        // A jump through a slot is a tail call, as in the PLT.
        is_complete &= instruction.flow != FLOW_INDIRECT_JUMP || instruction.field_size;
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
            visit(&pending, &seen, instruction.target);
        uint64_t next = instruction_end(&instruction);
        if (instruction_continues(&instruction) &&
            !(instruction_is_call(&instruction) && starts_function(image, next)))
            visit(&pending, &seen, next);
    }
    return is_complete;
}
