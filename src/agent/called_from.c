#include "agent/called_from.h"

#include "abi/packet.h"
#include "agent/thread.h"

// 0 on a new stack that has nothing on it yet, and no page above it.
static uint64_t read_return_address(const struct fetch *fetch, const struct hit *hit)
{
    uint64_t frame = hit->frame, word;
    if (frame % CPU_PAGE_BYTES)
        return cpu_return_address(hit);
    return runtime_read(fetch->agent, thread_buffer_vtid(fetch->thread_buffer), &word, frame,
                        sizeof word)
               ? word
               : 0;
}

static bool holds(const struct caller *caller, uint64_t address)
{
    return address >= caller->start && address < caller->end;
}

// Whether the object called some other library function, which then jumped to `callee` and so left
// it the return address.
static bool is_passed_on(const struct caller *caller, uint64_t return_address, uint64_t callee)
{
    const struct slot_call *calls = (const struct slot_call *)caller->calls;
    uint64_t offset = return_address - caller->start, low = 0;
    for (uint64_t high = caller->call_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (calls[middle].return_offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == caller->call_count || calls[low].return_offset != offset)
        return false;
    uint64_t called = load_relaxed((uint64_t *)(caller->start + (uint64_t)calls[low].slot_offset));
    return called != callee && !holds(caller, called); // an unbound slot leads to the PLT
}

bool called_from_holds(const struct fetch *fetch, const struct hit *hit,
                       const struct program_expr *expr)
{
    const struct caller_list *list =
        (const struct caller_list *)load_acquire(&fetch->agent->callers);
    if (!list || (expr->size && hit->id & RAW_TAIL_CALL))
        return false;
    uint64_t return_address = read_return_address(fetch, hit);
    for (const struct caller *caller = list->items; caller < list->items + list->count; caller++)
        if (caller->key == expr->value && holds(caller, return_address - 1))
            return !is_passed_on(caller, return_address, cpu_jump_destination(hit));
    return false;
}
