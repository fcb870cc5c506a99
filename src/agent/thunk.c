#include "agent/thunk.h"

#include "agent/open_calls.h"
#include "agent/thread.h"

static bool is_listed(const struct evidence_list *list, uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = runtime_min(list->count, EVIDENCE_MAX_RANGES); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (list->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < list->ranges[low - 1].end;
}

bool thunk_trusts(const struct agent *agent, uint64_t address)
{
    const struct evidence *evidence = (const struct evidence *)agent->settings.evidence;
    for (;;) {
        uint64_t generation = load_acquire(&evidence->generation);
        bool is_trusted = is_listed(&evidence->lists[generation % 2], address);
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (load_relaxed(&evidence->generation) == generation)
            return is_trusted;
    }
}

// The number of the landing that stands for `caller` in the record's slot, or 0 if none is left.
static uint64_t find_landing(const struct agent *agent, struct return_record *record,
                             uint64_t caller)
{
    uint64_t *callers = record->callers, count = callers ? callers[0] : 0;
    for (uint64_t landing = count; landing; landing--)
        if (callers[landing] == caller)
            return landing;
    uint64_t landing = count + 1;
    if (landing >= agent->settings.thunk_landings)
        return 0;
    if (!callers || (landing >= RECORDS_LEAST_CALLERS && !(landing & count))) {
        callers = records_take_callers(agent, callers ? 2 * landing : RECORDS_LEAST_CALLERS);
        if (!callers)
            return 0;
        runtime_copy(callers, record->callers, record->callers ? landing * sizeof *callers : 0);
        store_release(&record->callers, callers);
    }
    callers[landing] = caller;
    store_release(&callers[0], landing);
    return landing;
}

void thunk_prepare(const struct agent *agent, const struct hit *hit, struct return_record *record)
{
    if (record->callers || !load_relaxed(&agent->settings.thunk) ||
        !thunk_trusts(agent, cpu_return_address(hit) - 1))
        return;
    uint64_t *callers = records_take_callers(agent, RECORDS_LEAST_CALLERS);
    if (!callers)
        return;
    store_relaxed(&callers[0], 0);
    store_release(&record->callers, callers);
}

bool thunk_divert(const struct agent *agent, const struct program *program, const struct hit *hit,
                  struct return_record *record)
{
    uint64_t thunk = load_relaxed(&agent->settings.thunk);
    uint64_t caller = cpu_return_address(hit); // a tracer that leaves may clear the record's copy
    // In Go, and where a return address has moved, the record is not that of the slot.
    if (!thunk || record->frame != hit->frame || cpu_has_shadow_stack() ||
        !thunk_trusts(agent, caller - 1))
        return false;
    uint64_t landing = find_landing(agent, record, caller);
    if (!landing)
        return false;
    record->on_thunk = (uint64_t)program + (uint64_t)program->on_thunk;
    record->tail_address = thunk + landing;
    cpu_set_return_address(hit, thunk + landing);
    return true;
}

struct return_record *thunk_undo(const struct agent *agent, const struct hit *hit)
{
    uint64_t word = cpu_return_address(hit), caller = thunk_find_caller(agent, hit->frame, word);
    if (caller == word)
        return NULL;
    cpu_set_return_address(hit, caller);
    struct return_record *record = records_peek(agent, hit->frame);
    return record->tail_address == word ? record : NULL;
}

void thunk_withdraw(struct agent *agent)
{
    store_relaxed(&agent->settings.thunk, 0);
    const struct record_chunks *chunks = &((const struct records *)agent->records)->chunks;
    int32_t vtid = thread_identify(agent).vtid;
    for (uint64_t i = 0; i < runtime_min(chunks->count, RECORDS_MAX_CHUNKS); i++) {
        struct return_record *record =
            (struct return_record *)(chunks->supplies[i] % (1ULL << SUPPLY_COUNT_SHIFT));
        for (uint64_t left = chunks->supplies[i] >> SUPPLY_COUNT_SHIFT, word; left--; record++) {
            if (!record->callers || !runtime_read(agent, vtid, &word, record->frame, sizeof word))
                continue;
            uint64_t caller = thunk_find_caller(agent, record->frame, word);
            if (caller != word && swap_atomic((uint64_t *)record->frame, word, caller))
                open_calls_close(record);
        }
    }
}
