#include "args/go_parameters.h"

#include "args/go_located.h"

#include <string.h>
#include <sys/param.h>

enum {
    WORD = 8,
    MAX_STEPS = 4000,
    FIRST_WITH_RECEIVER_FIRST = 20 // the version of Go that passes it before the dictionary
};

static const struct type no_type = {.kind = TYPE_UNKNOWN, .name = "?", .go_kind = GO_STRUCT};

struct listed {
    struct parameter parameter;
    struct go_evidence evidence;
    struct value tried, agreed;
    size_t tried_position, position; // among all parameters
};

struct go_search {
    struct arena *arena;
    const struct go_description *function;
    struct go_outline outline;
    struct go_spills spills; // only if there may be gaps
    uint32_t size;
    uint64_t spare; // what the listed parameters and the results leave of it, at most
    vec(struct listed) listed;
    bool may_have_gaps;

    unsigned steps, solutions;
    size_t counted; // how many parameters, from the first on, have the same position in all
    bool are_positions_agreed, is_end_agreed;
    uint64_t end;
};

// One way to explain the parameters so far. Those in registers have slots too, after the results.
struct go_attempt {
    struct go_allocator allocator;
    size_t listed, position;
    uint64_t spilled, unlisted; // bytes
    bool has_slots;
    uint64_t slots_at;
    bool has_padding; // past the outline, where a small parameter may hide
};

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return size + -size % alignment;
}

// Compares the numbers and pointers in a type with an outline, and returns how many there are.
static unsigned compare_parts(const struct type *type, const struct go_outlined *outlined,
                              unsigned count, bool *differs)
{
    if (!type_size(type) || count > outlined->count)
        return count;
    if (type->kind == TYPE_STRUCT) {
        const struct type_body *body = type_body(type);
        for (size_t i = 0; i < body->member_count; i++)
            count = compare_parts(body->members[i].type, outlined, count, differs);
    } else if (type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX) {
        for (uint64_t i = 0; i < type->count && i <= GO_OUTLINE_PARTS; i++)
            count = compare_parts(type->target, outlined, count, differs);
    } else {
        *differs |=
            count < outlined->count ? outlined->sizes[count] != type->size : outlined->is_whole;
        count++;
    }
    return count;
}

static bool fits_outline(const struct type *type, const struct go_outlined *outlined)
{
    bool differs = false;
    // A map or a function is one word.
    bool is_aggregate =
        type->go_kind != GO_MAP && type->go_kind != GO_FUNCTION &&
        (type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY || type->kind == TYPE_COMPLEX);
    return is_aggregate == outlined->is_aggregate &&
           compare_parts(type, outlined, 0, &differs) >= outlined->count && !differs;
}

// Says whether the next slot for a parameter in registers can be at `offset`.
static bool fits_slot(struct go_attempt *attempt, uint64_t offset)
{
    if (offset < attempt->spilled ||
        (attempt->has_slots && attempt->slots_at != offset - attempt->spilled))
        return false;
    attempt->has_slots = true;
    attempt->slots_at = offset - attempt->spilled;
    return true;
}

static bool fits_spills(const struct go_search *search, const struct go_attempt *attempt)
{
    struct go_registers below =
        go_spills_below(&search->spills, attempt->slots_at + attempt->spilled);
    return !search->spills.count || (below.integers == attempt->allocator.used.integers &&
                                     below.floats == attempt->allocator.used.floats);
}

// `outlined` is NULL past the outline.
static bool take_listed(struct go_search *search, struct go_attempt *attempt,
                        const struct go_outlined *outlined)
{
    struct listed *listed = &search->listed.items[attempt->listed++];
    const struct go_evidence *evidence = &listed->evidence;
    struct value *value = &listed->tried;
    *value = (struct value){.type = listed->parameter.type};
    listed->tried_position = attempt->position++;
    if (outlined && !fits_outline(value->type, outlined))
        return false;
    uint64_t size = type_size(value->type);
    bool has_start = outlined && outlined->count;
    uint64_t before = attempt->allocator.stack;
    if (!go_convention_place(search->arena, &attempt->allocator, value)) {
        uint64_t start = attempt->allocator.stack - size;
        attempt->has_padding |= !outlined && start != before;
        return !size || (!evidence->registers && (!has_start || outlined->start == start) &&
                         (!evidence->is_in_memory || evidence->offset == start));
    }
    uint64_t slot = round_up(attempt->spilled, type_alignment(value->type));
    attempt->has_padding |= !outlined && slot != attempt->spilled;
    attempt->spilled = slot;
    bool fits = !(evidence->registers & ~value_registers(value)) &&
                (!has_start || fits_slot(attempt, outlined->start)) &&
                (!evidence->is_in_memory || fits_slot(attempt, evidence->offset));
    attempt->spilled += size;
    return fits && fits_spills(search, attempt);
}

static bool has_same_place(const struct value *a, const struct value *b)
{
    return a->place.kind == b->place.kind && a->place.stack_offset == b->place.stack_offset &&
           value_registers(a) == value_registers(b);
}

// Where the slots start, and so the arguments and results on the stack end.
static uint64_t find_slots(struct go_search *search, struct go_allocator allocator)
{
    go_convention_turn(&allocator);
    for (size_t i = 0; i < search->function->result_count; i++)
        go_convention_place(search->arena, &allocator,
                            &(struct value){.type = search->function->results[i].type});
    return round_up(allocator.stack, WORD);
}

// The arguments on the stack end where the results start, and the slots follow those.
static struct go_bounds find_bounds(struct go_search *search, const struct go_attempt *attempt)
{
    uint64_t results =
        find_slots(search, (struct go_allocator){.is_abi0 = attempt->allocator.is_abi0});
    return (struct go_bounds){attempt->allocator, &search->spills,
                              attempt->has_slots && attempt->slots_at >= results,
                              attempt->slots_at - results};
}

static void try_locations(struct go_search *search, struct go_bounds bounds, size_t first)
{
    scoped_vec vec(struct go_located) all = {0};
    for (size_t i = first; i < search->listed.count; i++) {
        const struct listed *listed = &search->listed.items[i];
        vec_push(&all, (struct go_located){listed->evidence, {.type = listed->parameter.type}});
    }
    if (all.count)
        go_located_place(search->arena, bounds, all.items, all.count);
    for (size_t i = 0; i < all.count; i++)
        search->listed.items[first + i].tried = all.items[i].value;
}

// The sizes add up as well if a small parameter that DWARF lacks takes the place of padding.
static bool may_be_displaced(const struct go_search *search, const struct listed *listed)
{
    const struct value *value = &listed->tried;
    if (value->place.kind == PLACE_STACK)
        return !listed->evidence.is_in_memory && type_alignment(value->type) < WORD;
    return value->place.piece_count && !listed->evidence.registers && !search->spills.count;
}

// `is_exact` says that no parameter is lacking past the outline.
static void add_solution(struct go_search *search, const struct go_attempt *attempt,
                         const struct go_bounds *bounds, size_t counted, bool is_exact)
{
    uint64_t end = is_exact ? round_up(attempt->allocator.stack, WORD) : bounds->end;
    if (!search->solutions++) {
        search->counted = counted;
        search->end = end;
        search->are_positions_agreed = search->is_end_agreed = true;
        vec_each (listed, &search->listed) {
            listed->agreed = listed->tried;
            listed->position = listed->tried_position;
        }
    }
    search->counted = MIN(search->counted, counted);
    search->are_positions_agreed &= is_exact;
    search->is_end_agreed &= (is_exact || bounds->has_end) && search->end == end;
    vec_each (listed, &search->listed) {
        if (!has_same_place(&listed->agreed, &listed->tried))
            listed->agreed.place = (struct place){.kind = PLACE_NONE};
        listed->agreed.is_guessed |= listed->tried.is_guessed;
        if (listed->position != listed->tried_position) {
            search->are_positions_agreed = false;
            search->counted = MIN(search->counted, MIN(listed->position, listed->tried_position));
        }
    }
}

// Goes on from the end of the outline, or with `is_at_gap` from a parameter that DWARF lacks and of
// which the outline says too little.
static void conclude(struct go_search *search, struct go_attempt attempt, bool is_at_gap)
{
    size_t outlined = attempt.listed, counted = attempt.position;
    struct go_bounds bounds = find_bounds(search, &attempt);
    if (search->outline.is_whole && !is_at_gap && outlined < search->listed.count)
        return;
    bool fits = true;
    while (attempt.listed < search->listed.count)
        fits &= take_listed(search, &attempt, NULL);
    uint64_t slots_at = find_slots(search, attempt.allocator);
    uint64_t size = slots_at + round_up(attempt.spilled, WORD),
             whole = round_up(search->size, WORD);
    bool is_exact =
        !is_at_gap && fits && size == whole && (!attempt.has_slots || attempt.slots_at == slots_at);
    bool has_padding =
        attempt.has_padding || attempt.spilled % WORD || attempt.allocator.stack % WORD;
    bool may_lack_more = is_at_gap ? size < whole
                                   : search->may_have_gaps && !search->outline.is_whole &&
                                         (size < whole || (size == whole && has_padding));
    if (!is_exact && !may_lack_more)
        return;
    if (!is_exact)
        try_locations(search, bounds, outlined);
    for (size_t i = outlined; is_exact && i < search->listed.count; i++) {
        struct listed *listed = &search->listed.items[i];
        listed->tried.is_guessed = may_lack_more && may_be_displaced(search, listed);
    }
    add_solution(search, &attempt, &bounds, is_exact ? attempt.position : counted, is_exact);
}

static void explain(struct go_search *search, struct go_attempt attempt, size_t first);

// Nothing says which parts of a parameter that DWARF lacks are floats, or are in an array.
static void explain_gap(struct go_search *search, struct go_attempt attempt,
                        const struct go_outlined *outlined, size_t first)
{
    unsigned alignment = 1, may_float = 0;
    for (unsigned i = 0; i < outlined->count; i++) {
        alignment = outlined->sizes[i] > alignment ? outlined->sizes[i] : alignment;
        may_float += outlined->sizes[i] >= sizeof(float);
    }
    uint64_t size = round_up(outlined->end - outlined->start, alignment);
    attempt.position++;
    attempt.unlisted += size;
    if (attempt.unlisted > search->spare)
        return;
    bool may_be_on_stack = outlined->is_aggregate;
    for (unsigned floats = 0; outlined->count && floats <= may_float; floats++) {
        struct go_attempt next = attempt;
        next.spilled = round_up(next.spilled, alignment);
        if (!go_convention_take(&next.allocator,
                                (struct go_registers){outlined->count - floats, floats})) {
            may_be_on_stack = true;
        } else if (fits_slot(&next, outlined->start)) {
            next.spilled += size;
            if (fits_spills(search, &next))
                explain(search, next, first);
        }
    }
    uint64_t start = round_up(attempt.allocator.stack, alignment);
    attempt.allocator.stack = start + size;
    if (may_be_on_stack && (!outlined->count || outlined->start == start))
        explain(search, attempt, first);
}

// The outline starts at parameter `first`.
static void explain(struct go_search *search, struct go_attempt attempt, size_t first)
{
    if (search->steps++ > MAX_STEPS)
        return;
    if (attempt.position >= first + search->outline.count) {
        conclude(search, attempt, false);
        return;
    }
    const struct go_outlined *outlined =
        attempt.position < first ? NULL : &search->outline.parameters[attempt.position - first];
    struct go_attempt next = attempt;
    if (attempt.listed < search->listed.count && take_listed(search, &next, outlined))
        explain(search, next, first);
    if (search->may_have_gaps && outlined && outlined->is_whole)
        explain_gap(search, attempt, outlined, first);
    else if (search->may_have_gaps)
        conclude(search, attempt, true);
}

// Where a function may take a dictionary, or -1. A closure in a generic function captures it.
static int find_dictionary(const struct go_description *function)
{
    for (size_t i = 0; i < function->parameter_count; i++)
        if (function->parameters[i].is_artificial)
            return -1;
    const char *end = strrchr(function->name, ']');
    if (!end || !strstr(function->name, "[go.shape.") || strstr(function->name, ".eq.") ||
        strstr(function->name, ".hash."))
        return -1;
    if (!end[1])
        return 0;
    const char *method = end + 1 + (end[1] == ')');
    return *method != '.' || strpbrk(method + 1, ".-")
               ? -1
               : function->version >= FIRST_WITH_RECEIVER_FIRST;
}

static void list_parameters(struct go_search *search, int dictionary_at)
{
    const struct go_description *function = search->function;
    struct listed dictionary = {
        .parameter = {.type = type_builtin("uintptr_t"), .is_artificial = true}};
    search->listed.count = 0;
    for (size_t i = 0; i <= function->parameter_count; i++) {
        if ((int)i == dictionary_at)
            vec_push(&search->listed, dictionary);
        if (i < function->parameter_count)
            vec_push(&search->listed, (struct listed){.parameter = function->parameters[i]});
    }
}

static void gather_evidence(struct values *values, struct go_search *search, int dictionary_at)
{
    search->spills = go_spills_read(values->image, search->function->address);
    for (size_t i = 0; i < search->function->parameter_count; i++) {
        struct value located = go_locate(values->debug_info, search->function, i);
        search->listed.items[i + (dictionary_at >= 0 && (int)i >= dictionary_at)].evidence =
            go_convention_judge(&located);
    }
}

static struct go_attempt first_attempt(const struct go_search *search, bool is_abi0)
{
    const struct go_spills *spills = &search->spills;
    return (struct go_attempt){.allocator.is_abi0 = is_abi0,
                               .has_slots = spills->count,
                               .slots_at = spills->items[0].offset};
}

static bool search_with(struct values *values, struct go_search *search, int dictionary_at,
                        bool is_abi0)
{
    list_parameters(search, dictionary_at);
    search->steps = search->solutions = 0;
    // The outline of any function with a bracket in its name starts at its second parameter.
    size_t first = strchr(search->function->name, '[') && (search->outline.count || search->size);
    search->may_have_gaps =
        search->function->version < GO_FIRST_TO_LIST_ALL &&
        (!search->outline.is_whole || first + search->outline.count != search->listed.count);
    uint64_t taken = find_slots(search, (struct go_allocator){.is_abi0 = is_abi0});
    vec_each (listed, &search->listed)
        taken += type_size(listed->parameter.type);
    search->spare = round_up(search->size, WORD) - MIN(taken, round_up(search->size, WORD));
    if (search->may_have_gaps)
        gather_evidence(values, search, dictionary_at);
    explain(search, first_attempt(search, is_abi0), first);
    return search->solutions && search->steps <= MAX_STEPS;
}

struct go_outline go_parameters_outline(struct values *values, struct go_arguments arguments)
{
    const struct symbol *data = image_find_any_symbol(values->image, "go:func.*")
                                    ?: image_find_any_symbol(values->image, "go.func.*");
    if (!arguments.has_outline)
        return (struct go_outline){.is_whole = !arguments.size};
    return data ? go_outline_read(values->image, data->address + arguments.outline)
                : (struct go_outline){0};
}

struct go_parameters go_parameters_place(struct values *values,
                                         const struct go_description *function,
                                         struct go_arguments arguments, bool is_abi0)
{
    struct go_search search = {&values->arena, function, go_parameters_outline(values, arguments),
                               .size = arguments.size};
    int dictionary_at = find_dictionary(function);
    bool is_solved = search_with(values, &search, dictionary_at, is_abi0) ||
                     (dictionary_at >= 0 && search_with(values, &search, -1, is_abi0));
    if (!is_solved)
        gather_evidence(values, &search, -1);
    struct go_attempt start = first_attempt(&search, is_abi0);
    struct go_bounds bounds = find_bounds(&search, &start);
    if (!is_solved || search.may_have_gaps) {
        try_locations(&search, bounds, 0);
        vec_each (listed, &search.listed)
            if (!is_solved || listed->agreed.place.kind == PLACE_NONE)
                listed->agreed = listed->tried;
    }

    bool has_end = is_solved && search.is_end_agreed;
    struct go_parameters placed = {
        .counted = is_solved ? search.counted : 0,
        .has_positions = is_solved && search.are_positions_agreed,
        .has_end = has_end || bounds.has_end,
        .end = {.stack = has_end ? search.end : bounds.end, .is_abi0 = is_abi0}};
    placed.count = placed.counted;
    vec_each (listed, &search.listed)
        if (listed->position >= placed.counted)
            listed->position = placed.count++;
    placed.parameters = arena_alloc(search.arena, placed.count, sizeof *placed.parameters);
    placed.values = arena_alloc(search.arena, placed.count, sizeof *placed.values);
    for (size_t i = 0; i < placed.count; i++)
        placed.parameters[i].type = placed.values[i].type = &no_type;
    vec_each (listed, &search.listed) {
        placed.parameters[listed->position] = listed->parameter;
        placed.values[listed->position] = listed->agreed;
    }
    vec_fini(&search.listed);
    return placed;
}
