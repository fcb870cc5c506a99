#include "agent/open_calls.h"

#include "agent/tally.h"

enum { MAX_MOVE_BYTES = 512, MAX_SEARCH_BYTES = 16 << 20 };

static struct return_record *find_at(const struct agent *agent, uint64_t key,
                                     uint64_t return_address)
{
    struct return_record *record = records_peek(agent, key);
    return record && return_address && record->return_address == return_address ? record : NULL;
}

static struct return_record *find_displaced(const struct return_record *record,
                                            uint64_t return_address, bool is_traced)
{
    struct return_record *call = record->displaced;
    while (call && (call->return_address != return_address || (call->id != 0) != is_traced))
        call = call->displaced;
    return call;
}

bool open_calls_has_displaced(const struct return_record *record, uint64_t return_address)
{
    return find_displaced(record, return_address, true);
}

static void add_displaced(const struct agent *agent, struct return_record *record,
                          uint64_t return_address, uint64_t id)
{
    struct return_record *call = record->displaced, *spare = NULL;
    for (; call && (call->return_address != return_address || call->id != id);
         call = call->displaced)
        spare = call->return_address ? spare : call;
    call = call ?: spare;
    if (!call) {
        call = records_take(agent);
        if (call)
            call->displaced = record->displaced;
        record->displaced = call; // without memory all go, as a partial list would mislead
    }
    if (!call)
        return;
    call->return_address = return_address;
    call->on_return = record->on_return;
    call->id = id;
    call->count++;
}

SELDOM void open_calls_displace(const struct agent *agent, struct return_record *record)
{
    if (record->return_address && !(record->id & RECORD_UNWOUND) &&
        !return_record_is_silent(record))
        add_displaced(agent, record, record->return_address, record->id | RAW_DOUBTFUL);
    open_calls_close(record);
}

SELDOM void open_calls_pass_over(const struct agent *agent, struct return_record *record,
                                 const struct hit *hit)
{
    if (open_calls_has_displaced(record, cpu_return_address(hit)))
        add_displaced(agent, record, cpu_return_address(hit), 0);
}

// Opens a displaced call again. An untraced one is taken first, since the traced may be long gone.
static SELDOM struct return_record *restore(const struct agent *agent, struct return_record *record,
                                            uint64_t return_address)
{
    struct return_record *call = find_displaced(record, return_address, false)
                                     ?: find_displaced(record, return_address, true);
    if (!call)
        return NULL;
    uint64_t id = call->id, on_return = call->on_return;
    if (!--call->count)
        call->return_address = 0;
    if (!id)
        return NULL;
    open_calls_displace(agent, record);
    open_calls_forget_values(record);
    record->on_return = on_return;
    record->id = id;
    record->call = 0;
    record->entry_ticks = record->tally.owner = 0;
    record->return_address = return_address;
    return record;
}

static struct return_record *find_open(const struct agent *agent, const struct program *program,
                                       const struct hit *hit, uint64_t key)
{
    uint64_t return_address = cpu_return_address(hit);
    struct return_record *record = find_at(agent, key, return_address);
    if (record || !(program->flags & PROGRAM_RETURN_MOVED))
        return record;
    // The function has popped arguments or, for a tail call, pushed some. It may also have popped
    // the return address, to jump to it.
    bool is_jump = program->role == ROLE_JUMP;
    for (uint64_t move = sizeof key; !record && move <= MAX_MOVE_BYTES; move += sizeof key) {
        record = find_at(agent, key - move, return_address);
        if (!record && is_jump)
            record = find_at(agent, key + move, return_address)
                         ?: find_at(agent, key - move, cpu_jump_destination(hit));
    }
    return record;
}

struct return_record *open_calls_find(const struct agent *agent, const struct program *program,
                                      struct hit *hit)
{
    uint64_t key = open_calls_place(agent, program, hit).key;
    struct return_record *record = find_open(agent, program, hit, key);
    if (record)
        return record;
    record = records_peek(agent, key);
    return record && record->displaced && cpu_return_address(hit)
               ? restore(agent, record, cpu_return_address(hit))
               : NULL;
}

bool open_calls_unwind(struct agent *agent, uint64_t low, uint64_t high)
{
    if (high - low > MAX_SEARCH_BYTES)
        return true; // they are on two stacks
    // The calls stay open, as a longjmp may only be a switch to another coroutine.
    bool has_any = false;
    for (uint64_t slot = low & -sizeof slot, end; slot < high; slot = end) {
        end = runtime_min((slot | ((1 << STACK_PAGE_BITS) - 1)) + 1, high);
        uint64_t slots = records_peek_page(agent, slot);
        for (; slots && slot < end; slot += sizeof slot) {
            struct return_record *record =
                *(struct return_record **)(slots + (slot & STACK_SLOT_MASK));
            if (record && record->return_address && !(record->id & RECORD_UNWOUND)) {
                __atomic_fetch_or(&record->id, RECORD_UNWOUND, __ATOMIC_RELAXED);
                if (!return_record_is_silent(record)) {
                    tally_note_unwound(agent, record);
                    has_any = true;
                }
            }
        }
    }
    return has_any;
}
