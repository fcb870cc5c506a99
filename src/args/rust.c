#include "args/rust.h"

#include "args/origins.h"
#include "args/rewritten.h"
#include "args/rust_readings.h"
#include "types/rust.h"

enum { CONTRADICTION = 4, REMOTENESS = 3 };

static bool uses_stack(const struct value *value)
{
    return value_registers(value) & ~convention_argument_registers();
}

static bool may_be_address(const struct value *located)
{
    return located->place.kind == PLACE_STACK && type_size(located->type) > sizeof(void *) &&
           type_strip(located->type)->kind != TYPE_INTEGER;
}

// Where the address of an object is on the stack, LLVM gives that slot as the object's own place.
static struct value read_location(struct arena *arena, const struct value *located,
                                  const struct value *expected)
{
    if (located->place.kind != PLACE_STACK || expected->place.kind != PLACE_MEMORY ||
        !uses_stack(expected))
        return *located;
    return value_at_address(located->type, value_bits(arena, located, 0, sizeof(void *)));
}

static void weigh_parameters(struct rust_function *function, struct candidate_readings *candidates)
{
    bool is_optimised = function->described->is_optimised;
    for (size_t i = 0; i < function->count; i++) {
        const struct parameter *parameter = &function->call.signature->parameters[i];
        struct value seen = function->locations[i].value;
        if (function->locations[i].state != LOCATION_FOUND)
            seen = (is_optimised ? rewritten_find_spilled : rewritten_find_unoptimised)(
                function->values, function->call.function, parameter->name, parameter->type);
        bool is_whole = seen.place.kind != PLACE_NONE && !seen.missing_bytes;
        // Unoptimised code gives all else a place in the frame.
        bool is_by_address = !is_optimised && function->locations[i].state < LOCATION_FRAME;
        bool is_item = !is_optimised && rust_is_function_pointer(seen.type) && !is_whole;
        vec_each (candidate, candidates) {
            const struct value *expected = &candidate->call.parameters[i];
            struct value meant =
                is_optimised ? read_location(&function->arena, &seen, expected) : seen;
            if (origins_conflict(&meant, expected) ||
                (is_whole && type_size(expected->type) != type_size(seen.type)))
                candidate->parameter_misfit += CONTRADICTION;
            else if (is_item)
                candidate->doubts += type_size(expected->type) != 0;
            else if (is_by_address && type_size(expected->type))
                candidate->parameter_misfit += expected->place.kind != PLACE_MEMORY;
        }
    }
}

static bool is_through_buffer(const struct rust_call *call)
{
    return call->result && call->result->place.kind == PLACE_MEMORY;
}

static uint64_t registers_passed(struct rust_function *function, const struct rust_call *call)
{
    uint64_t registers =
        call->hidden_floats ? convention_argument_registers() & ~convention_address_registers() : 0;
    for (unsigned i = 0; i < is_through_buffer(call) + call->hidden_integers; i++) {
        struct value hidden = placement_integer_argument(function->values, i);
        registers |= value_registers(&hidden);
    }
    for (size_t i = 0; i < function->count; i++)
        registers |= value_registers(&call->parameters[i]);
    return registers;
}

// Those of `registers` that the function plainly sets for its callers, or that these read.
static uint64_t find_returned(struct rust_function *function, uint64_t registers)
{
    enum { MAX_CALLERS = 4 };
    struct image *image = function->values->image;
    uint64_t returned = convention_find_set(image, function->call.function) & registers;
    struct call_list sites = call_graph_informed_callers(function->values, function->call.function);
    for (size_t i = 0; i < sites.count && i < MAX_CALLERS && registers & ~returned; i++) {
        const struct function *caller = image_function_at(image, sites.items[i].from);
        if (caller && sites.items[i].return_address)
            returned |=
                convention_find_use(image, caller, sites.items[i].return_address, registers).read;
    }
    return returned;
}

static void weigh_code(struct rust_function *function, struct candidate_readings *candidates)
{
    struct image *image = function->values->image;
    const struct function *code = function->call.function;
    uint64_t wanted = 0;
    vec_each (candidate, candidates)
        wanted |= candidate->call.result ? value_registers(candidate->call.result) : 0;
    struct register_use use =
        convention_find_use(image, code, code->address, convention_argument_registers() | wanted);
    uint64_t returned = wanted ? find_returned(function, wanted) : 0;
    // Unoptimised code loads its result from the frame, but may load what nothing uses too.
    uint64_t left = wanted && !function->described->is_optimised
                        ? returned | (convention_find_left(image, code) & wanted)
                        : returned;
    enum buffer_evidence buffer = wanted && !function->may_be_rewritten
                                      ? convention_find_buffer(image, code)
                                      : BUFFER_UNKNOWN;
    struct value first = placement_integer_argument(function->values, 0);
    bool reads_stack = call_graph_reads_stack(function->values, code, sizeof(void *), INT32_MAX);
    vec_each (candidate, candidates) {
        const struct rust_call *call = &candidate->call;
        uint64_t passed = registers_passed(function, call);
        // One more may be where #[track_caller] has its caller's location.
        candidate->reads_others = use.read & convention_argument_registers() & ~passed;
        candidate->doubts += candidate->reads_others;
        if (reads_stack && !(passed & ~convention_argument_registers()) &&
            convention_address_registers() & ~passed)
            candidate->parameter_misfit += CONTRADICTION;
        uint64_t needed = call->result ? value_registers(call->result) : 0;
        bool is_refuted = (is_through_buffer(call) && buffer == BUFFER_ABSENT) ||
                          (buffer == BUFFER_RETURNED && !(passed & value_registers(&first)));
        candidate->doubts += (needed & ~left) || (left & ~returned & ~needed);
        candidate->is_result_partial = returned && needed & ~left;
        candidate->result_misfit =
            CONTRADICTION * ((unsigned)__builtin_popcountll(returned & ~needed) + is_refuted) +
            (!function->may_be_rewritten && needed & ~(use.overwritten | passed));
    }
}

static const struct value *value_at(const struct rust_call *call, size_t index)
{
    return index < call->count ? &call->parameters[index] : call->result;
}

static bool disagree(const struct rust_call *a, const struct rust_call *b, size_t index)
{
    const struct value *first = value_at(a, index), *second = value_at(b, index);
    return first &&
           (type_size(first->type) != type_size(second->type) || origins_conflict(first, second));
}

static bool all_agree(const struct candidate_readings *candidates, size_t count)
{
    vec_each (candidate, candidates)
        for (size_t i = 0; i <= count; i++)
            if (disagree(&candidates->items[0].call, &candidate->call, i))
                return false;
    return true;
}

static unsigned rank_of(const struct candidate_reading *candidate)
{
    unsigned misfit = candidate->parameter_misfit + candidate->result_misfit;
    return 2 * misfit + (candidate->reading.is_remote ? REMOTENESS : 0U);
}

// Whether an object is located on the stack that `call` has in or behind registers. No optimiser
// moves one there.
static bool has_copy_on_stack(const struct rust_function *function, const struct rust_call *call)
{
    for (size_t i = 0; i < function->count; i++) {
        const struct location *location = &function->locations[i];
        if (location->state == LOCATION_FOUND && location->value.place.kind == PLACE_STACK &&
            type_size(location->value.type) > sizeof(void *) && !uses_stack(&call->parameters[i]))
            return true;
    }
    return false;
}

// Keeps only what the parameter's own location, or the prologue's stores, say.
static void keep_located(struct rust_function *function, size_t i, struct value *value)
{
    struct location *location = &function->locations[i];
    if (location->state != LOCATION_FOUND || may_be_address(&location->value)) {
        *location = (struct location){LOCATION_NONE, .value.type = value->type};
        *value = rewritten_find_spilled(function->values, function->call.function,
                                        function->call.signature->parameters[i].name, value->type);
    } else if (location->value.missing_bytes || !value_registers(&location->value)) {
        // Of a guess, args/described.h takes just what the location has.
        value->is_guessed = true;
    }
}

// A reading that fits as well as the chosen one may be right about registers that the code never
// reads.
static void drop_unconfirmed(struct rust_function *function, struct value *value,
                             const struct location *location)
{
    const struct function *code = function->call.function;
    uint64_t open = value_registers(value) & convention_argument_registers() &
                    ~(location->state == LOCATION_FOUND ? value_registers(&location->value) : 0);
    struct register_use use =
        convention_find_use(function->values->image, code, code->address, open);
    placement_drop_registers(value,
                             open & ~use.read &
                                 (location->state == LOCATION_FOUND ? UINT64_MAX : ~use.passed_on));
}

static bool is_followed(struct rust_function *function, const struct expr *pointer)
{
    struct rooted root = accesses_root_of(pointer);
    struct accesses accesses = call_graph_accesses(function->values, function->call.function);
    for (const struct access *access = accesses.items; access < accesses.items + accesses.count;
         access++)
        if ((rooted_alike(access->place, root) &&
             (access->kind != ACCESS_PASS || access->is_meant)))
            return true;
    return false;
}

// Callers still copy an object that an extern "C" function ignores, but need not have filled it.
static bool is_ignored_copy(struct rust_function *function, const struct value *value)
{
    const struct function *code = function->call.function;
    return function->described->is_optimised && value->place.kind == PLACE_STACK &&
           type_size(value->type) > sizeof(void *) &&
           !call_graph_reads_stack(function->values, code, value->place.stack_offset,
                                   type_size(value->type)) &&
           call_graph_informed_callers(function->values, code).count;
}

// Where the frame is set up late, LLVM gives the slots of a pair as they are only from there on.
static bool has_unread_slot(struct rust_function *function, const struct value *located)
{
    for (uint32_t i = 0; i < located->place.piece_count; i++) {
        struct rooted slot = accesses_root_of(located->place.pieces[i].value);
        if (slot.root == ROOT_STACK_WORD &&
            !call_graph_reads_stack(function->values, function->call.function, slot.id, 1))
            return true;
    }
    return false;
}

// Leaves a location that means just what it says, and has it decide where the value disagrees.
static void settle_location(struct rust_function *function, bool has_buffer, struct value *value,
                            struct location *location)
{
    bool is_on_stack = location->value.place.kind == PLACE_STACK;
    if (may_be_address(&location->value) && value->is_guessed) {
        *value = (struct value){.type = value->type};
        *location = (struct location){.value = *value};
        return;
    }
    // LLVM may give a whole function the register into which a slot is only loaded later.
    struct value buffer = placement_integer_argument(function->values, 0);
    bool is_early = uses_stack(value) && !uses_stack(&location->value) &&
                    value_registers(&location->value) &&
                    (!function->may_be_rewritten ||
                     (has_buffer && value_registers(&location->value) & value_registers(&buffer)));
    if (is_early || !type_size(value->type) ||
        (is_on_stack && value->place.kind == PLACE_MEMORY && !uses_stack(value))) {
        *location = (struct location){LOCATION_ELSEWHERE, .value.type = value->type};
        return;
    }
    location->value = read_location(&function->values->arena, &location->value, value);
    // In an extern "C" function the object itself would be there.
    bool is_unfollowed = is_on_stack && location->value.place.kind == PLACE_MEMORY &&
                         !is_followed(function, location->value.place.address);
    // As in has_unread_slot(), the distance may be that from a later stack pointer.
    bool is_misplaced = location->value.place.kind == PLACE_STACK &&
                        origins_conflict(&location->value, value) &&
                        !call_graph_reads_stack(function->values, function->call.function,
                                                location->value.place.stack_offset, 1);
    if (is_unfollowed || is_misplaced) {
        *value = (struct value){.type = value->type};
        *location = (struct location){.value = *value};
        return;
    }
    value->is_guessed |= origins_conflict(&location->value, value);
}

// Whether a reading that has the value elsewhere fits better than the chosen one. With types that C
// cannot have, it is enough that the other convention fits as well: optimised code says too little.
static bool is_unproven(const struct rust_function *function,
                        const struct candidate_readings *candidates,
                        const struct candidate_reading *best, size_t i)
{
    vec_each (candidate, candidates) {
        bool needs_refuting = !function->suits_c && candidate->is_c != best->is_c &&
                              !(candidate->is_c && candidate->reads_others && !best->reads_others);
        if (candidate->misfit < best->misfit + needs_refuting &&
            disagree(&best->call, &candidate->call, i))
            return true;
    }
    return false;
}

// Marks or drops what the readings leave open of parameter `i`, or of the result after the last.
static void judge_value(struct rust_function *function, const struct candidate_readings *candidates,
                        const struct candidate_reading *best, size_t i, struct value *value)
{
    struct location *location = &function->locations[i];
    if (function->described->is_optimised && is_unproven(function, candidates, best, i)) {
        if (i == function->count) {
            *value = (struct value){.type = value->type};
            return;
        }
        keep_located(function, i, value);
        if (location->state != LOCATION_FOUND)
            return;
    }
    value->is_guessed |= best->reading.is_overasked || candidates->items[0].reading.is_overasked ||
                         (best->parameter_misfit >= CONTRADICTION && !function->may_be_rewritten &&
                          i < function->count);
    bool is_contested = false, is_bettered = false;
    vec_each (candidate, candidates) {
        if (!disagree(&best->call, &candidate->call, i))
            continue;
        value->is_guessed |= rank_of(candidate) == rank_of(best);
        is_contested |= candidate->parameter_misfit <= best->parameter_misfit;
        is_bettered |= best->is_result_partial && !candidate->is_result_partial &&
                       rank_of(candidate) <= rank_of(best) + REMOTENESS;
    }
    if (i < function->count && location->state == LOCATION_FOUND)
        settle_location(function, is_through_buffer(&best->call), value, location);
    if (i == function->count && is_bettered && !function->described->is_optimised)
        *value = (struct value){.type = value->type};
    if (i < function->count && location->state == LOCATION_FRAME && function->may_be_rewritten) {
        struct value spilled =
            rewritten_find_spilled(function->values, function->call.function,
                                   function->call.signature->parameters[i].name, value->type);
        *value = origins_conflict(&spilled, value) ? spilled : *value;
    }
    if (i < function->count && is_contested && function->described->is_optimised)
        drop_unconfirmed(function, value, location);
    if (i < function->count && is_ignored_copy(function, value)) {
        *value = (struct value){.type = value->type};
        *location = (struct location){.value = *value};
    }
}

void rust_place(struct values *values, const struct described_function *described,
                struct location *locations, bool may_be_rewritten, struct call_placement call)
{
    struct rust_function function = {values,
                                     described,
                                     locations,
                                     call,
                                     call.signature->parameter_count,
                                     .may_be_rewritten = may_be_rewritten};
    scoped_vec struct candidate_readings candidates = {0};
    for (size_t i = 0; i < function.count; i++)
        if (locations[i].state == LOCATION_FOUND && has_unread_slot(&function, &locations[i].value))
            locations[i] =
                (struct location){LOCATION_ELSEWHERE, .value.type = locations[i].value.type};
    rust_readings_list(&function, &candidates);
    if (!all_agree(&candidates, function.count)) {
        weigh_parameters(&function, &candidates);
        weigh_code(&function, &candidates);
    }
    vec_each (candidate, &candidates)
        candidate->misfit = candidate->parameter_misfit + candidate->result_misfit;
    // What an optimiser has left of the parameters may fit an unusual reading by chance.
    if (may_be_rewritten && candidates.items[0].parameter_misfit >= CONTRADICTION &&
        !has_copy_on_stack(&function, &candidates.items[0].call))
        vec_each (candidate, &candidates)
            candidate->parameter_misfit = candidate->doubts = 0;

    const struct candidate_reading *best = candidates.items;
    vec_each (candidate, &candidates)
        if (rank_of(candidate) < rank_of(best) ||
            (rank_of(candidate) == rank_of(best) && candidate->doubts < best->doubts))
            best = candidate;
    struct rust_call chosen =
        rust_readings_place(&function, &values->arena, best->reading.unusual).call;
    for (size_t i = 0; i < function.count + (call.result != NULL); i++) {
        struct value *value = i < function.count ? &call.parameters[i] : call.result;
        *value = *value_at(&chosen, i);
        judge_value(&function, &candidates, best, i, value);
    }
    arena_fini(&function.arena);
}
