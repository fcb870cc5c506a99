#include "args/described.h"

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

// gcc's DWARF does not say how a class is passed, but a parameter's location can show it.
static bool is_seen_by_reference(const struct placing *placing, size_t index)
{
    const struct location *location = &placing->locations[index];
    const struct type *type = location->value.type;
    if (!type_is_record(type) && type_strip(type)->kind != TYPE_ARRAY)
        return false;
    if (placing->described->compiler != COMPILER_RUSTC &&
        (!type_body(type)->has_constructors && type_body(type)->passing == PASS_BY_VALUE))
        return false;
    const struct expr *address = location->value.place.address;
    return location->is_indirect || (address && address->op == EXPR_REGISTER);
}

static void place_by_convention(struct placing *placing)
{
    struct arena *arena = &placing->values->arena;
    struct value *parameters = placing->call.parameters;
    for (size_t i = 0; i < placing->count; i++)
        if (is_seen_by_reference(placing, i))
            parameters[i].type = type_pointer_to(arena, parameters[i].type);
    struct dialect dialect = {placing->described->compiler, placing->described->compiler_version};
    convention_place(arena, dialect, placing->call.result, parameters, placing->count);
    for (size_t i = 0; i < placing->count; i++)
        if (is_seen_by_reference(placing, i))
            value_dereference(arena, &parameters[i], &parameters[i]);
    for (size_t i = 0; i < placing->count; i++)
        parameters[i].is_guessed |= placing->described->is_order_in_doubt;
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

// Unoptimised Rust keeps every parameter in its frame.
static bool is_optimised(const struct placing *placing)
{
    if (placing->described->compiler != COMPILER_RUSTC)
        return placing->described->is_optimised;
    for (size_t i = 0; i < placing->count; i++) {
        const struct location *location = &placing->locations[i];
        if (location->state != LOCATION_FRAME && !is_seen_by_reference(placing, i) &&
            !takes_no_room(&placing->call.parameters[i]))
            return true;
    }
    return placing->described->is_optimised;
}

static bool may_be_rewritten(struct placing *placing)
{
    const struct function *function = placing->call.function;
    if (placing->described->has_own_convention || placement_is_clone(placing->values, function))
        return true;
    return placing->described->compiler != COMPILER_GCC && placement_is_local(function) &&
           is_optimised(placing);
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
        if (location->state == LOCATION_FOUND)
            *value = location->value;
        else if (i < unchanged)
            value->is_guessed = true;
        else
            value->place = (struct place){.kind = PLACE_NONE};
    }
}

// LLVM lets callers pass garbage for what a function never looks at.
static bool may_be_garbage(struct placing *placing, size_t index)
{
    const struct location *location = &placing->locations[index];
    const struct value *value = &placing->call.parameters[index];
    if (placing->described->compiler == COMPILER_GCC || takes_no_room(value) ||
        location->state == LOCATION_FRAME || !is_optimised(placing))
        return false;
    uint64_t unlocated = argument_registers(value);
    if (!unlocated)
        return location->state == LOCATION_NONE && !type_is_record(value->type);
    if (location->state == LOCATION_FOUND)
        unlocated &= ~value_registers(&location->value);
    return unlocated && unlocated & ~registers_read(placing);
}

// A location can confirm or correct what the convention had to assume.
static void check_by_locations(struct placing *placing)
{
    for (size_t i = 0; i < placing->count; i++) {
        struct value *value = &placing->call.parameters[i];
        if (value->is_guessed && placing->locations[i].state == LOCATION_FOUND)
            *value = placing->locations[i].value;
        else
            value->is_guessed |= may_be_garbage(placing, i);
    }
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
    place_by_convention(&placing);

    bool is_contradicted = find_contradiction(&placing);
    bool is_rewritten = may_be_rewritten(&placing);
    if (is_rewritten || is_contradicted)
        place_by_locations(&placing);
    else
        check_by_locations(&placing);

    if (is_rewritten || is_contradicted)
        placement_doubt_result(values, placing.call);
    return placing.call;
}
