#include "agent/open_calls.h"

enum { MAX_MOVE_BYTES = 512, MAX_SEARCH_BYTES = 16 << 20 };

static struct record *find_at(const struct agent *agent, uint64_t key, uint64_t return_address)
{
    struct record *record = records_peek(agent, key);
    return record && return_address && record->return_address == return_address ? record : NULL;
}

struct record *open_calls_find(const struct agent *agent, const struct program *program,
                               struct hit *hit)
{
    uint64_t key = open_calls_place(agent, program, hit).key;
    uint64_t return_address = cpu_return_address(hit);
    struct record *record = find_at(agent, key, return_address);
    if (record || !(program->flags & PROGRAM_RETURN_MOVED))
        return record;
    // The function has popped arguments or, for a tail call, pushed some. It may also have popped
    // the return address, to jump to it.
    bool is_jump = program->action == ACTION_JUMP;
    for (uint64_t move = sizeof key; !record && move <= MAX_MOVE_BYTES; move += sizeof key) {
        record = find_at(agent, key - move, return_address);
        if (!record && is_jump)
            record = find_at(agent, key + move, return_address)
                         ?: find_at(agent, key - move, cpu_jump_destination(hit));
    }
    return record;
}

bool open_calls_unwind(const struct agent *agent, uint64_t low, uint64_t high)
{
    if (high - low > MAX_SEARCH_BYTES)
        return true; // they are on two stacks
    // The calls stay open, as a longjmp may only be a switch to another coroutine.
    bool has_any = false;
    for (uint64_t slot = low & -sizeof slot, end; slot < high; slot = end) {
        end = guest_min((slot | ((1 << STACK_PAGE_BITS) - 1)) + 1, high);
        uint64_t slots = records_peek_page(agent, slot);
        for (; slots && slot < end; slot += sizeof slot) {
            struct record *record = *(struct record **)(slots + (slot & STACK_SLOT_MASK));
            if (record && record->return_address && !(record->id & RECORD_UNWOUND)) {
                __atomic_fetch_or(&record->id, RECORD_UNWOUND, __ATOMIC_RELAXED);
                has_any = true;
            }
        }
    }
    return has_any;
}
