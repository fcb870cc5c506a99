#include "arch/x86_64/go_loops.h"

static bool is_moved(const struct windows *windows, const struct instruction *instruction)
{
    const struct window *window = windows_at(windows, instruction->address);
    return window && !(window->is_last_in_place && instruction_end(instruction) == window->end);
}

// The target of a computed jump runs at its own address, even if a window starts there.
static void add_successors(const struct instruction *instruction, struct addresses *pending)
{
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        vec_push(pending, instruction->target);
    if (instruction_continues(instruction))
        vec_push(pending, instruction_end(instruction));
}

// A call is no help, as its callee may have no stack check. One at an unsafe point ends the search
// all the same: it is a detour, to grow the stack or for a write barrier.
static bool ends_search(const struct windows *windows, const struct instruction *instruction)
{
    if (instruction_is_call(instruction))
        return go_table_point(&windows->go_table, instruction->address) == GO_POINT_UNSAFE;
    return !is_moved(windows, instruction) &&
           go_table_point(&windows->go_table, instruction->address) == GO_POINT_SAFE;
}

static bool can_loop_unpreempted(const struct windows *windows, const struct instruction *first)
{
    const struct chunk *chunk = code_chunk_at(windows->code, first->address);
    scoped_vec struct addresses pending = {0};
    scoped_map seen = {0};
    add_successors(first, &pending);
    while (pending.count) {
        uint64_t address = pending.items[--pending.count];
        if (address == first->address)
            return true;
        struct instruction next;
        if (address < chunk->address || address >= chunk->end || map_get(&seen, address) ||
            !code_decode(windows->code, address, &next) || ends_search(windows, &next))
            continue;
        map_put(&seen, address, &seen);
        add_successors(&next, &pending);
    }
    return false;
}

bool go_loops_stay_preemptible(const struct windows *windows, const struct window *window)
{
    for (size_t i = 0; i < window->count - window->is_last_in_place; i++) {
        const struct instruction *moved = &window->moved[i].instruction;
        if (can_loop_unpreempted(windows, moved) &&
            go_table_point(&windows->go_table, moved->address) != GO_POINT_UNSAFE)
            return false;
    }
    return true;
}

bool go_loops_is_in_stack_check(const struct windows *windows, uint64_t entry, uint64_t address)
{
    struct instruction at;
    for (uint64_t next = entry; next <= address; next = instruction_end(&at))
        if (!code_decode(windows->code, next, &at) ||
            (at.mnemonic != ZYDIS_MNEMONIC_CMP && at.flow != FLOW_BRANCH))
            return false;
    return go_table_point(&windows->go_table, address) == GO_POINT_UNSAFE;
}
