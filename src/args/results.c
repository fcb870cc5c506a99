#include "args/results.h"

#include "args/rust_readings.h"

enum { MAX_DEPTH = 2 };

static uint64_t find_returned(struct values *values, const struct function *function,
                              uint64_t registers, unsigned depth);

// Those of `registers` that hold the caller's own result at its return.
static uint64_t find_forwarded(struct values *values, const struct function *caller,
                               uint64_t registers, unsigned depth)
{
    const struct described_function *described =
        registers && depth < MAX_DEPTH
            ? debug_info_find_function(values->debug_info, caller->address, NULL)
            : NULL;
    if (!described || type_strip(described->signature.result)->kind == TYPE_VOID)
        return 0;
    struct value result = {.type = described->signature.result};
    if (described->compiler == COMPILER_RUSTC)
        rust_readings_place_result(values, described, &result);
    else
        convention_place(&values->arena,
                         (struct dialect){described->compiler, described->compiler_version},
                         &result, NULL, 0);
    registers &= result.place.kind == PLACE_PIECES ? value_registers(&result) : 0;
    bool may_be_rewritten = placement_is_clone(values, caller) ||
                            (described->compiler != COMPILER_GCC && placement_is_local(caller));
    return may_be_rewritten ? find_returned(values, caller, registers, depth + 1) : registers;
}

static uint64_t find_returned(struct values *values, const struct function *function,
                              uint64_t registers, unsigned depth)
{
    struct image *image = values->image;
    struct call_list sites = call_graph_informed_callers(values, function);
    uint64_t open = convention_find_changed(image, function, registers);
    uint64_t found = 0, passed_on = 0;
    for (size_t i = 0; i < sites.count && i < MAX_JUDGED_CALLS && open & ~found; i++) {
        const struct call_site *site = &sites.items[i];
        const struct function *caller = image_function_at(image, site->from);
        struct register_use use = {.returned = open & ~found};
        if (caller && site->return_address)
            use = convention_find_use(image, caller, site->return_address, open & ~found);
        found |= use.read;
        passed_on |= use.passed_on & convention_argument_registers();
        found |= caller ? find_forwarded(values, caller, use.returned & ~found, depth) : 0;
    }
    return passed_on & ~found ? found | (convention_find_set(image, function) & passed_on) : found;
}

// LLVM closes up what is left of a result, so a register may hold what was meant for the next one.
static uint64_t find_unmoved(uint64_t registers, uint64_t returned)
{
    uint64_t last = 1ULL << (63 - __builtin_clzll(registers));
    if (!(registers & last >> 1))
        return returned;
    return returned & last ? registers : 0;
}

// Where the buffer was dropped, the register of its address holds a parameter.
static bool fills_buffer(struct values *values, struct call_placement call)
{
    struct value buffer = placement_integer_argument(values, 0);
    struct rooted root = accesses_root_of(value_bits(&values->arena, &buffer, 0, sizeof(void *)));
    for (size_t i = 0; i < call.signature->parameter_count; i++)
        if (value_registers(&call.parameters[i]) & value_registers(&buffer))
            return false;
    struct accesses accesses = call_graph_accesses(values, call.function);
    for (size_t i = 0; i < accesses.count; i++) {
        const struct access *access = &accesses.items[i];
        if (rooted_alike(access->place, root) && access->kind != ACCESS_READ &&
            access->kind != ACCESS_ADVANCE &&
            (access->kind != ACCESS_PASS || access->is_meant || access->callee))
            return true;
    }
    return false;
}

// LLVM also stops a function from returning its buffer's address. That is then kept from the entry,
// under the mark of expr/saved.h.
static void find_buffer(struct values *values, struct value *result)
{
    struct value buffer = placement_integer_argument(values, 0);
    result->place.address = expr_unary(&values->arena, EXPR_SAVED,
                                       value_bits(&values->arena, &buffer, 0, sizeof(void *)));
}

void results_check(struct values *values, struct call_placement call, bool is_all_or_nothing,
                   enum result_doubt doubt)
{
    struct value *result = call.result;
    uint64_t registers = result ? value_registers(result) : 0, sure;
    if (!registers)
        return;
    if (result->place.kind == PLACE_MEMORY) {
        bool is_kept = call.signature->is_rust && doubt == RESULT_UNAVAILABLE;
        sure =
            (is_kept || convention_find_buffer(values->image, call.function) == BUFFER_RETURNED) &&
                    fills_buffer(values, call)
                ? registers
                : 0;
        if (sure && is_kept)
            find_buffer(values, result);
    } else {
        uint64_t returned = find_returned(values, call.function, registers, 0);
        sure = returned && is_all_or_nothing ? registers : find_unmoved(registers, returned);
    }
    if (doubt == RESULT_GUESSED)
        result->is_guessed |= sure != registers;
    else
        placement_drop_registers(result, registers & ~sure);
}
