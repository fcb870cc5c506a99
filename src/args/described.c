#include "args/described.h"

#include "args/ignored.h"
#include "args/passing.h"
#include "args/results.h"
#include "args/rewritten.h"
#include "args/rust.h"
#include "args/unfilled.h"

#include <string.h>

struct placing {
    struct values *values;
    const struct described_function *described;
    struct call_placement call;
    size_t count;
    struct location *locations; // LOCATION_FOUND only where a caller can have put the value
    bool has_use;
    struct register_use use;
};

static uint64_t registers_read(struct placing *placing)
{
    const struct function *function = placing->call.function;
    if (!placing->has_use)
        placing->use = convention_find_use(placing->values->image, function, function->address,
                                           convention_argument_registers());
    placing->has_use = true;
    return placing->use.read;
}

static uint64_t argument_registers(const struct value *value)
{
    return value_registers(value) & convention_argument_registers();
}

static bool takes_no_room(const struct value *value)
{
    return value->place.kind == PLACE_PIECES && !value->place.piece_count;
}

static bool agrees(const struct value *located, const struct value *expected)
{
    if (located->place.kind == PLACE_STACK && expected->place.kind == PLACE_STACK)
        return located->place.stack_offset == expected->place.stack_offset;
    if (located->place.kind == PLACE_MEMORY && expected->place.kind == PLACE_PIECES)
        return false;
    uint64_t registers = value_registers(located), all = value_registers(expected);
    return registers && (located->missing_bytes ? !(registers & ~all) : registers == all);
}

static bool is_in_other_register(const struct value *located, const struct value *expected)
{
    for (uint32_t i = 0; i < located->place.piece_count; i++) {
        const struct expr *piece = located->place.pieces[i].value;
        if (piece->op == EXPR_REGISTER && !(1ULL << piece->value & value_registers(expected)))
            return true;
    }
    return false;
}

static bool may_be_rewritten(struct placing *placing)
{
    const struct function *function = placing->call.function;
    if (placing->described->has_own_convention || placement_is_clone(placing->values, function))
        return true;
    return placing->described->compiler != COMPILER_GCC && placement_is_local(function) &&
           placing->described->is_optimised &&
           call_graph_informed_callers(placing->values, function).count;
}

// LLVM may give a whole function the register to which a parameter is only moved later.
static void drop_early_locations(struct placing *placing)
{
    const uint64_t integers = convention_address_registers();
    for (size_t i = 0; placing->described->compiler != COMPILER_GCC && i < placing->count; i++) {
        struct location *location = &placing->locations[i];
        const struct value *expected = &placing->call.parameters[i];
        uint64_t usual = argument_registers(expected);
        uint64_t other = argument_registers(&location->value) & ~usual;
        if (location->state != LOCATION_FOUND || !other)
            continue;
        bool has_left_integers = !expected->is_guessed && expected->place.kind == PLACE_PIECES &&
                                 usual && !(usual & ~integers) && other & ~integers;
        uint64_t arriving = registers_read(placing);
        if (has_left_integers || other & ~(arriving | placing->use.passed_on))
            *location = (struct location){LOCATION_ELSEWHERE, .value.type = expected->type};
    }
}

// Attributes such as ms_abi and packed leave no trace in gcc's DWARF but in the locations.
static bool find_contradiction(struct placing *placing)
{
    bool is_contradicted = false;
    for (size_t i = 0; i < placing->count; i++) {
        struct location *location = &placing->locations[i];
        const struct value *expected = &placing->call.parameters[i];
        if (location->state != LOCATION_FOUND || expected->is_guessed || takes_no_room(expected))
            continue;
        if (location->value.place.kind != PLACE_STACK) {
            is_contradicted |= is_in_other_register(&location->value, expected);
        } else if (expected->place.kind == PLACE_STACK) {
            is_contradicted |= !agrees(&location->value, expected);
        } else if (value_registers(expected) == argument_registers(expected) &&
                   !may_be_rewritten(placing)) {
            // Under ms_abi this is where the prologue is about to put it.
            *location = (struct location){.value.type = expected->type};
            is_contradicted = true;
        }
    }
    return is_contradicted;
}

static bool seems_unchanged(struct placing *placing, size_t index)
{
    const struct location *location = &placing->locations[index];
    const struct value *expected = &placing->call.parameters[index];
    uint64_t unlocated = argument_registers(expected) & ~value_registers(&location->value);
    if (takes_no_room(expected))
        return true;
    // gcc gives what it has replaced a location that only a debugger can follow, and LLVM gives it
    // none.
    if (location->state == LOCATION_NONE ||
        (location->state == LOCATION_ELSEWHERE && placing->described->compiler == COMPILER_GCC) ||
        (location->state == LOCATION_FOUND && !agrees(&location->value, expected)))
        return false;
    // It also splits a struct into the members that are used.
    if (location->state == LOCATION_FOUND && placing->described->compiler == COMPILER_GCC &&
        location->value.missing_bytes)
        return false;
    if (location->state != LOCATION_FOUND && expected->place.kind == PLACE_STACK)
        return call_graph_reads_stack(placing->values, placing->call.function,
                                      expected->place.stack_offset, type_size(expected->type));
    return !unlocated || !(unlocated & ~registers_read(placing));
}

static bool reads_other_registers(struct placing *placing)
{
    uint64_t expected = 0;
    for (size_t i = 0; i < placing->count; i++)
        expected |= argument_registers(&placing->call.parameters[i]);
    if (placing->call.result && placing->call.result->place.kind == PLACE_MEMORY) {
        struct value buffer = placement_integer_argument(placing->values, 0);
        expected |= argument_registers(&buffer);
    }
    return !placing->described->signature.is_variadic && registers_read(placing) & ~expected;
}

// Whether a later parameter is found in its usual place, which it would not be had this one gone.
static bool is_anchored(const struct placing *placing, size_t index, size_t unchanged)
{
    const uint64_t integers = convention_address_registers();
    const struct value *value = &placing->call.parameters[index];
    uint64_t open = value_registers(value);
    for (size_t i = index + 1; i < unchanged; i++) {
        const struct location *later = &placing->locations[i];
        uint64_t found = later->state == LOCATION_FOUND ? value_registers(&later->value) : 0;
        open &= ~found & (found & integers ? ~integers : UINT64_MAX);
        if (found & convention_argument_registers() & ~integers)
            open &= integers | ~convention_argument_registers();
    }
    return index < unchanged && !open;
}

static void place_by_locations(struct placing *placing)
{
    size_t unchanged = 0;
    while (!placing->described->has_own_convention && unchanged < placing->count &&
           seems_unchanged(placing, unchanged))
        unchanged++;
    bool is_intact = unchanged == placing->count && !reads_other_registers(placing);
    for (size_t i = 0; i < placing->count; i++) {
        const struct location *location = &placing->locations[i];
        struct value *value = &placing->call.parameters[i];
        if (takes_no_room(value) || (is_intact && !value->is_guessed))
            continue;
        if (location->state == LOCATION_FOUND && placing->described->compiler != COMPILER_GCC)
            *value = rewritten_read_llvm_location(&placing->values->arena, &location->value, value);
        else if (location->state == LOCATION_FOUND)
            *value = location->value;
        else if (location->is_of_callers && location->value.place.kind == PLACE_PIECES)
            *value =
                rewritten_simplify_passed(placing->values, placing->call.function, location->value);
        else if (!is_anchored(placing, i, unchanged))
            *value = rewritten_find_spilled(placing->values, placing->call.function,
                                            placing->described->signature.parameters[i].name,
                                            value->type);
    }
}

// A location can confirm or correct what the convention had to assume.
static void check_by_locations(struct placing *placing)
{
    for (size_t i = 0; i < placing->count; i++) {
        struct value *value = &placing->call.parameters[i];
        if (value->is_guessed && placing->locations[i].state == LOCATION_FOUND)
            *value = placing->locations[i].value;
        else if (placing->described->compiler != COMPILER_GCC && placing->described->is_optimised)
            ignored_drop(placing->values, placing->call.function, value, &placing->locations[i]);
    }
}

static bool may_have_lost_result(const struct placing *placing)
{
    enum { FIRST_TELLING_CLANG = 16 }; // which gives such a function a convention of its own
    const struct described_function *described = placing->described;
    const struct function *function = placing->call.function;
    if (described->has_own_convention)
        return true;
    if (described->compiler == COMPILER_GCC) {
        const char *name = function->symbol_count ? function->symbols[0]->name : "";
        return !strstr(name, ".constprop.") || strstr(name, ".isra.") || strstr(name, ".part.");
    }
    return described->compiler != COMPILER_CLANG || placement_is_clone(placing->values, function) ||
           described->compiler_version < FIRST_TELLING_CLANG ||
           (placing->call.result && placing->call.result->place.kind == PLACE_MEMORY);
}

static size_t count_written(const struct signature *signature)
{
    size_t count = 0;
    for (size_t i = 0; i < signature->parameter_count; i++)
        count += !signature->parameters[i].is_artificial;
    return count;
}

static const struct type *completed(struct values *values, uint64_t address,
                                    const struct type *type)
{
    const struct type *found = type_is_complete(type) || !type->name
                                   ? NULL
                                   : debug_info_find_type(values->debug_info, address, type->name);
    return found ? found : type;
}

// clang may leave an unused parameter out of DWARF altogether. The mangled name still has it.
static const struct described_function *with_omitted(struct values *values,
                                                     const struct function *function,
                                                     const struct described_function *described)
{
    struct mangled_function mangled;
    const struct signature *listed = &described->signature, *whole = &mangled.signature;
    if (described->compiler != COMPILER_CLANG || !described->symbol ||
        !mangled_read(values->mangled_names, described->symbol, &mangled) ||
        count_written(whole) <= count_written(listed))
        return described;
    size_t omitted = count_written(whole) - count_written(listed),
           count = listed->parameter_count + omitted;
    struct parameter *parameters = arena_alloc(&values->arena, count, sizeof *parameters);
    struct location *locations = arena_alloc(&values->arena, count, sizeof *locations);
    const struct parameter *next =
        whole->parameters + (whole->parameter_count - count_written(whole));
    struct described_function *mended = arena_copy(&values->arena, described, 1, sizeof *described);
    for (size_t to = 0, from = 0; to < count; to++) {
        const struct parameter *candidate =
            from < listed->parameter_count ? &listed->parameters[from] : NULL;
        if (candidate && (candidate->is_artificial || !omitted ||
                          mangled_type_matches(candidate->type, next->type))) {
            // Of two adjacent parameters of one type, DWARF may have listed either.
            mended->is_order_in_doubt |= omitted && !candidate->is_artificial &&
                                         mangled_type_matches(candidate->type, next[1].type);
            parameters[to] = *candidate;
            locations[to] = described->locations[from++];
        } else {
            parameters[to].type = locations[to].value.type =
                completed(values, function->address, next->type);
            mended->is_order_in_doubt |= !type_is_record(next->type);
            omitted--;
        }
        next += !parameters[to].is_artificial;
    }
    mended->signature.parameters = parameters;
    mended->signature.parameter_count = count;
    mended->locations = locations;
    return mended;
}

static struct location adopted(struct arena *arena, struct location location)
{
    struct value *value = &location.value;
    const struct location elsewhere = {.state = LOCATION_ELSEWHERE, .value.type = value->type};
    if (location.state != LOCATION_FOUND)
        return location;
    if (location.is_of_callers)
        return (struct location){LOCATION_ELSEWHERE, *value, .is_of_callers = true};
    if (!convention_adopt(value))
        return elsewhere;
    if (value->place.kind != PLACE_STACK || !type_is_record(value->type) ||
        type_body(value->type)->passing == PASS_BY_VALUE)
        return location;
    // Where an invisible reference is on the stack, clang gives its slot as the object's own place.
    if (type_body(value->type)->passing == PASS_UNKNOWN)
        return elsewhere;
    *value = value_at_address(value->type, value_bits(arena, value, 0, sizeof(void *)));
    return location;
}

struct call_placement described_place(struct values *values, const struct function *function,
                                      const struct described_function *described)
{
    described = with_omitted(values, function, described);
    struct placing placing = {values, described,
                              placement_new(values, function, &described->signature),
                              .count = described->signature.parameter_count};
    scoped_free struct location *locations = xcalloc(placing.count + 1, sizeof *locations);
    placing.locations = locations;
    for (size_t i = 0; i < placing.count; i++)
        locations[i] = adopted(&values->arena, described->locations[i]);
    if (described->compiler == COMPILER_RUSTC)
        rust_place(values, described, locations, may_be_rewritten(&placing), placing.call);
    else
        passing_place(values, placing.call,
                      (struct dialect){described->compiler, described->compiler_version}, locations,
                      may_be_rewritten(&placing));
    for (size_t i = 0; i < placing.count; i++)
        placing.call.parameters[i].is_guessed |= described->is_order_in_doubt;

    drop_early_locations(&placing);
    bool is_contradicted = find_contradiction(&placing);
    bool is_rewritten = may_be_rewritten(&placing);
    if (is_rewritten || is_contradicted)
        place_by_locations(&placing);
    else
        check_by_locations(&placing);

    if (is_contradicted || (is_rewritten && may_have_lost_result(&placing)))
        results_check(values, placing.call, described->compiler == COMPILER_GCC,
                      is_rewritten && call_graph_informed_callers(values, function).count
                          ? RESULT_UNAVAILABLE
                          : RESULT_GUESSED);
    if (described->compiler == COMPILER_GCC || described->is_optimised)
        unfilled_find(values, placing.call);
    return placing.call;
}
