#include "args/go_located.h"

#include "base/vec.h"

enum { WORD = 8 };

// Parameters that are on the stack with no location, each at the lowest offset that it can have.
struct go_unlocated {
    struct value *value;
    uint64_t lowest;
};

struct go_unlocated_run {
    VEC_OF(struct go_unlocated);
};

// They end by `limit`. If all between them is padding, only a small parameter can hide there.
static void place_run(struct arena *arena, struct go_unlocated_run *run, uint64_t limit,
                      bool is_snug)
{
    for (; run->count; run->count--) {
        const struct go_unlocated *last = vec_last(run);
        uint64_t size = type_size(last->value->type);
        if (limit < last->lowest + size)
            break;
        limit -= size;
        limit -= limit % type_alignment(last->value->type);
        if (limit == last->lowest || is_snug) {
            last->value->place = go_convention_stack(arena, last->lowest);
            last->value->is_guessed = limit != last->lowest;
        }
    }
    run->count = 0;
}

static const struct go_spill *find_first_spill(const struct go_spills *spills,
                                               const struct go_evidence *evidence)
{
    for (unsigned i = 0; i < spills->count; i++)
        if (evidence->is_in_memory ? spills->items[i].offset == evidence->offset
                                   : spills->items[i].registers & evidence->at_start)
            return &spills->items[i];
    return NULL;
}

// The location may have only the first part of it, or be the slot that the function will fill.
static bool place_in_registers(struct arena *arena, struct go_bounds *bounds,
                               struct go_located *parameter)
{
    const struct go_evidence *evidence = &parameter->evidence;
    const struct go_spill *spill = find_first_spill(bounds->spills, evidence);
    struct go_registers first =
        spill ? go_spills_below(bounds->spills, spill->offset) : evidence->first;
    struct go_allocator allocator = {.used = first};
    struct value value = parameter->value;
    if ((!spill && !evidence->registers) || !go_convention_place(arena, &allocator, &value) ||
        (spill ? evidence->registers & ~value_registers(&value)
               : evidence->registers != value_registers(&value)))
        return false;
    if (spill || allocator.used.integers > first.integers)
        bounds->least.used.integers = allocator.used.integers;
    if (spill || allocator.used.floats > first.floats)
        bounds->least.used.floats = allocator.used.floats;
    parameter->value = value;
    return true;
}

static bool may_be_in_registers(struct arena *arena, const struct go_bounds *bounds,
                                const struct type *type)
{
    struct go_allocator allocator = bounds->least;
    struct go_registers all = go_spills_below(bounds->spills, UINT64_MAX);
    return go_convention_place(arena, &allocator, &(struct value){.type = type}) &&
           (!bounds->spills->count ||
            (allocator.used.integers <= all.integers && allocator.used.floats <= all.floats));
}

void go_located_place(struct arena *arena, struct go_bounds bounds, struct go_located *parameters,
                      size_t count)
{
    scoped_vec struct go_unlocated_run run = {0};
    uint64_t *taken = &bounds.least.stack;
    for (struct go_located *parameter = parameters; parameter < parameters + count; parameter++) {
        const struct go_evidence *evidence = &parameter->evidence;
        struct value *value = &parameter->value;
        uint64_t size = type_size(value->type);
        if (!size) {
            go_convention_place(arena, &bounds.least, value);
            continue;
        }
        if (place_in_registers(arena, &bounds, parameter) || evidence->registers)
            continue;
        bool is_before_end =
            evidence->is_in_memory && bounds.has_end && evidence->offset + size <= bounds.end;
        if (!is_before_end && may_be_in_registers(arena, &bounds, value->type))
            continue;
        uint64_t lowest = *taken + -*taken % type_alignment(value->type);
        if (evidence->is_in_memory) {
            place_run(arena, &run, evidence->offset, evidence->offset == lowest);
            value->place = go_convention_stack(arena, evidence->offset);
            *taken = evidence->offset + size;
        } else {
            vec_push(&run, (struct go_unlocated){value, lowest});
            *taken = lowest + size;
        }
    }
    if (bounds.has_end)
        place_run(arena, &run, bounds.end, bounds.end - *taken < WORD);
}
