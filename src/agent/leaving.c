#include "agent/leaving.h"

#include "abi/unwind_row.h"
#include "agent/fetch.h"
#include "agent/nested_spans.h"
#include "agent/open_calls.h"
#include "agent/scope.h"
#include "agent/thread.h"
#include "agent/thunk.h"

static bool has_entry(const struct code_area *area, uint64_t address)
{
    const uint64_t *entries = (const uint64_t *)area->entries;
    uint64_t low = 0, high = area->entry_count;
    if (!high || address < entries[0] || address > entries[high - 1])
        return false;
    while (low + 1 < high)
        *(entries[(low + high) / 2] <= address ? &low : &high) = (low + high) / 2;
    return entries[low] == address;
}

// Whether a function starts at `address` that has probes at its exits now. An area stays listed
// when its probes are gone.
static bool is_watched(const struct agent *agent, uint64_t address)
{
    const struct code_area *area = (const struct code_area *)load_acquire(&agent->code_areas);
    for (; area; area = (const struct code_area *)area->previous)
        if (has_entry(area, address) && cpu_entry_target(address) - area->code < area->code_size)
            return true;
    return false;
}

struct return_record *leaving_by_jump(const struct agent *agent, const struct program *program,
                                      struct hit *hit)
{
    struct return_record *record = open_calls_find(agent, program, hit);
    if (!record)
        return NULL;
    uint64_t destination = cpu_jump_destination(hit);
    if (program->role == ROLE_HAND_OVER ||
        (program->role == ROLE_JUMP &&
         record->frame == open_calls_place(agent, program, hit).frame &&
         is_watched(agent, destination))) {
        record->tail_address = record->return_address;
        return NULL;
    }
    if (program->flags & PROGRAM_DIVERTS &&
        (program->role == ROLE_DIVERT || thunk_trusts(agent, destination)) &&
        thunk_divert(agent, program, hit, record))
        return NULL;
    return record;
}

// 0 if it can't be read.
static uint64_t read_word(const struct fetch *fetch, uint64_t address)
{
    uint64_t word = 0;
    if (fetch_is_direct(fetch, address, sizeof word))
        __builtin_memcpy(&word, (const void *)address, sizeof word);
    else if (!runtime_read(fetch->agent, thread_buffer_vtid(fetch->thread_buffer), &word, address,
                           sizeof word))
        return 0;
    return word;
}

// The Itanium C++ ABI, as libstdc++ and libc++abi both lay it out. The unwinder's part of a header
// starts with the vendor and the language, and ends where the thrown object starts.
static uint64_t find_type_name(const struct fetch *fetch, uint64_t exception)
{
    enum { UNWINDER_BYTES = 32, TYPE_BEFORE = 80, NAME_AT = 8 };
    const uint64_t gnu = 0x474e5543432b2b00, clang = 0x434c4e47432b2b00; // "GNUCC++", "CLNGC++"
    uint64_t class = read_word(fetch, exception);
    // One that std::rethrow_exception() made has a class of one more. In the place of its type,
    // libstdc++ then keeps the original object.
    if (class == gnu + 1)
        exception = read_word(fetch, exception - TYPE_BEFORE) - UNWINDER_BYTES;
    else if (class != gnu && class != clang && class != clang + 1)
        return 0;
    uint64_t type = read_word(fetch, exception - TYPE_BEFORE);
    return type ? read_word(fetch, type + NAME_AT) : 0;
}

// Says whether the leap leaves any traced call.
static bool unwind(const struct fetch *fetch, const struct program *program, struct hit *hit,
                   uint64_t landing)
{
    nested_spans_unwind(&(struct span_hit){fetch->agent, fetch->thread_buffer, NULL, hit}, landing,
                        program->role == ROLE_ON_LONGJMP);
    return open_calls_unwind(fetch->agent, hit->frame, landing);
}

// A personality routine calls _Unwind_SetGR(context, 0, exception) for each frame that has a
// handler or a cleanup, just before the unwinder resumes that frame.
bool leaving_by_exception(struct agent *agent, const struct program *program, struct hit *hit)
{
    struct fetch fetch = {
        .agent = agent, .thread_buffer = thread_find_buffer(agent), .stack_pointer = hit->frame};
    if (!fetch.thread_buffer || (int)cpu_call_argument(hit, 1) != CPU_EXCEPTION_REGISTER)
        return false;
    uint64_t context = cpu_call_argument(hit, 0);
    uint64_t landing = program->flags & PROGRAM_ASKS
                           ? ((uint64_t(*)(uint64_t))program->operand)(context)
                           : read_word(&fetch, context + program->operand);
    if (landing && agent->scope_table)
        scope_unwind(agent, fetch.thread_buffer, (struct range){hit->frame, landing}, true);
    if (!landing || !unwind(&fetch, program, hit, landing))
        return false;
    cpu_set_hook_values(hit, landing, find_type_name(&fetch, cpu_call_argument(hit, 2)));
    return true;
}

bool leaving_by_longjmp(struct agent *agent, const struct program *program, struct hit *hit)
{
    struct fetch fetch = {
        .agent = agent, .thread_buffer = thread_find_buffer(agent), .stack_pointer = hit->frame};
    uint64_t landing = fetch.thread_buffer
                           ? read_word(&fetch, cpu_call_argument(hit, 0) + CPU_JUMP_BUFFER_STACK)
                           : 0;
    if (landing && program->flags & PROGRAM_SCRAMBLED)
        landing = cpu_unscramble(landing);
    if (landing && agent->scope_table)
        scope_unwind(agent, fetch.thread_buffer, (struct range){hit->frame, landing}, false);
    if (!landing || !unwind(&fetch, program, hit, landing))
        return false;
    cpu_set_hook_values(hit, landing, 0);
    return true;
}
