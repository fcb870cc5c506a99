#include "inject/open_calls.h"

#include "abi/spans.h"
#include "process/memory.h"

struct placed_record {
    uint64_t remote_addr;
    struct return_record record;
};

struct placed_records {
    VEC_OF(struct placed_record);
};

// Those that are open, or that the thunk has used.
static struct error *read_records(const struct target *target, struct placed_records *found)
{
    struct record_chunks chunks = {0};
    if (target->vdso.note.records)
        TRY(memory_read(target->memory_fd,
                        target->vdso.note.records + offsetof(struct records, chunks), &chunks,
                        sizeof chunks));
    for (size_t i = 0; i < chunks.count && i < RECORDS_MAX_CHUNKS; i++) {
        uint64_t chunk_addr = chunks.supplies[i] % (1ULL << SUPPLY_COUNT_SHIFT);
        size_t count = chunks.supplies[i] >> SUPPLY_COUNT_SHIFT;
        scoped_free struct return_record *records = xrealloc(NULL, count, sizeof *records);
        TRY(memory_read(target->memory_fd, chunk_addr, records, count * sizeof *records));
        for (size_t k = 0; k < count; k++)
            if (records[k].return_address || records[k].on_thunk)
                vec_push(found,
                         (struct placed_record){chunk_addr + k * sizeof *records, records[k]});
    }
    return NULL;
}

static struct error *close_call(const struct target *target, const struct placed_record *placed)
{
    return memory_write(target->memory_fd, placed->remote_addr, &(struct return_record){0},
                        offsetof(struct return_record, on_return));
}

struct error *open_calls_retire(const struct target *target)
{
    scoped_vec struct placed_records records = {0};
    TRY(read_records(target, &records));
    uint64_t plain_return = target->vdso.plain_return;
    vec_each (placed, &records) {
        if (placed->record.return_address)
            TRY(close_call(target, placed));
        if (placed->record.on_thunk && placed->record.on_thunk != plain_return)
            TRY(memory_write(target->memory_fd,
                             placed->remote_addr + offsetof(struct return_record, on_thunk),
                             &plain_return, sizeof plain_return));
    }
    return NULL;
}

static bool is_diverted(const struct vdso *vdso, const struct return_record *record)
{
    return record->tail_address - vdso->code_start < vdso->landings;
}

struct error *open_calls_close_leftovers(const struct target *target)
{
    scoped_vec struct placed_records records = {0};
    TRY(read_records(target, &records));
    vec_each (placed, &records)
        if (placed->record.return_address && !is_diverted(&target->vdso, &placed->record))
            TRY(close_call(target, placed));
    return NULL;
}

// Maps the id of a return to its function's name, if an earlier plan had it and `now` has no probes
// at its exits.
static void find_dropped(const struct injector *injector, const struct object *now,
                         struct map *dropped)
{
    vec_each (object, &injector->objects) {
        if ((*object)->image != now->image || *object == now)
            continue;
        vec_each (site, &(*object)->sites) {
            const struct stub_request *stub = &site->stub;
            const struct watched_function *kept = returns_find(&now->returns, stub->address);
            if (stub->role == ROLE_ENTRY && (!kept || kept->way != RETURNS_EXITS))
                map_put(dropped, site->id + 1, (void *)stub->on_hit->subject->name);
        }
    }
}

static bool has_span_kind(const struct modules *modules, uint32_t kind)
{
    vec_each (module, modules)
        vec_each (site, &module->object->sites)
            if (site->stub.span_kind == kind)
                return true;
    return false;
}

// The agent abandons them if it meets them again, so that a reader hears of it.
static struct error *mark_stale_spans(const struct injector *injector, const struct target *target,
                                      const struct modules *modules,
                                      const struct placed_records *records)
{
    scoped_map kept = {0};
    for (uint32_t kind = 1; kind <= injector->span_kinds.count; kind++)
        if (has_span_kind(modules, kind))
            map_put(&kept, kind, &kept);
    vec_each (placed, records) {
        const struct return_record *record = &placed->record;
        uint64_t state = record->span_state | SPAN_STALE;
        if (record->id & RECORD_SPAN && state >> SPAN_NUMBER_SHIFT &&
            !map_get(&kept, record->span_kind))
            TRY(memory_write(target->memory_fd, placed->remote_addr, &state, sizeof state));
    }
    return NULL;
}

struct error *open_calls_abandon(const struct injector *injector, struct reporter *reporter,
                                 const struct target *target, const struct modules *modules)
{
    scoped_map dropped = {0};
    vec_each (module, modules)
        find_dropped(injector, module->object, &dropped);
    scoped_vec struct placed_records records = {0};
    if (dropped.count || injector->span_kinds.count)
        TRY(read_records(target, &records));
    TRY(mark_stale_spans(injector, target, modules, &records));
    const char *name = NULL;
    size_t count = 0;
    vec_each (placed, &records) {
        const struct return_record *record = &placed->record;
        const char *function = map_get(&dropped, record->id & RAW_ID_MASK);
        if (!function || !record->return_address || is_diverted(&target->vdso, record))
            continue;
        TRY(close_call(target, placed));
        if (!(record->id & RECORD_UNWOUND) && !count++)
            name = function;
    }
    if (count)
        reporter_say(reporter, "process %d is in %zu call%s whose return will go unrecorded (%s%s)",
                     target->pid, count, count == 1 ? "" : "s", name, count == 1 ? "" : ", ...");
    return NULL;
}
