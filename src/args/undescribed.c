#include "args/undescribed.h"

#include "args/results.h"

static uint64_t argument_registers(const struct value *value)
{
    return value_registers(value) & convention_argument_registers();
}

static void drop(struct value *value)
{
    *value = (struct value){.type = value->type};
}

static bool is_unread_on_stack(struct values *values, const struct function *function,
                               const struct value *value)
{
    if (value->place.kind == PLACE_STACK)
        return !call_graph_reads_stack(values, function, value->place.stack_offset,
                                       type_size(value->type));
    return value_registers(value) != argument_registers(value);
}

// Unoptimised code begins by storing its arguments in its frame.
static bool seems_optimised(struct values *values, const struct function *function, uint64_t read)
{
    struct accesses accesses = call_graph_accesses(values, function);
    uint64_t stored = 0;
    for (size_t i = 0; i < accesses.count && accesses.items[i].kind != ACCESS_CALL; i++) {
        const struct access *access = &accesses.items[i];
        if (access->kind == ACCESS_WRITE && access->place.root == ROOT_FRAME &&
            access->value.root == ROOT_REGISTER)
            stored |= 1ULL << access->value.id;
    }
    return 2 * __builtin_popcountll(read & stored) <= __builtin_popcountll(read);
}

// The only sign of a parameter that was removed is that nothing reads the last register or slot of
// its kind. Any of that kind may then have moved.
static void drop_moved(struct values *values, struct call_placement call, struct register_use use,
                       bool is_clone)
{
    const uint64_t integers = convention_address_registers();
    const uint64_t floats = convention_argument_registers() & ~integers;
    uint64_t unread = 0;
    bool is_open = false, is_stack_unread = false;
    for (size_t i = 0; i < call.signature->parameter_count; i++) {
        const struct value *value = &call.parameters[i];
        unread |= argument_registers(value) & ~use.read;
        is_stack_unread |= is_unread_on_stack(values, call.function, value);
        is_open |= value->place.kind == PLACE_NONE || value->is_guessed;
    }
    // Where the name leaves a choice, the code of a rewritten function may fit the wrong one.
    bool is_lost = is_stack_unread ||
                   (is_open && (is_clone || seems_optimised(values, call.function, use.read)));
    bool is_forwarded = !is_clone && !use.read && !(unread & ~use.passed_on);
    uint64_t moved = (unread & integers ? integers : 0) | (unread & floats ? floats : 0);
    for (size_t i = 0; i < call.signature->parameter_count; i++) {
        struct value *value = &call.parameters[i];
        value->is_guessed |= unread || is_open || is_stack_unread;
        bool is_on_stack = value_registers(value) != argument_registers(value);
        if (!is_forwarded &&
            (is_lost || (is_on_stack ? unread : argument_registers(value) & moved)))
            drop(value);
    }
}

// LLVM's callers may pass anything for what the function ignores. What it leaves for another call
// is a guess, if they all set that register.
static void drop_ignored(struct values *values, struct call_placement call, struct register_use use)
{
    for (size_t i = 0; i < call.signature->parameter_count; i++) {
        struct value *value = &call.parameters[i];
        uint64_t unread = argument_registers(value) & ~use.read;
        bool is_ignored = is_unread_on_stack(values, call.function, value);
        if ((!unread && !is_ignored) || call.signature->parameters[i].is_this ||
            !call_graph_informed_callers(values, call.function).count)
            continue;
        // They clear the register of a narrow integer all the same.
        bool may_be_zero = type_size(value->type) >= sizeof(int);
        value->is_guessed = true;
        if (is_ignored || unread != call_graph_find_set_up(values, call.function,
                                                           unread & use.passed_on, may_be_zero))
            drop(value);
    }
}

// Versions of clang differ in how they pass a 128-bit integer once the registers run out.
static void drop_past_wide(struct call_placement call)
{
    bool is_past_wide = false;
    for (size_t i = 0; i < call.signature->parameter_count; i++) {
        struct value *value = &call.parameters[i];
        is_past_wide |= value->place.kind != PLACE_PIECES &&
                        type_strip(value->type)->kind == TYPE_INTEGER &&
                        type_size(value->type) > sizeof(uint64_t);
        if (is_past_wide && value_registers(value) &
                                (convention_address_registers() | ~convention_argument_registers()))
            drop(value);
    }
}

void undescribed_check(struct values *values, struct call_placement call)
{
    const struct function *function = call.function;
    bool is_clone = placement_is_clone(values, function);
    bool is_clang = image_facts(values->image)->names_clang;
    if (!is_clone && !is_clang)
        return;
    struct register_use use = convention_find_use(values->image, function, function->address,
                                                  convention_argument_registers());
    bool may_be_rewritten = is_clone || placement_is_local(function);
    if (may_be_rewritten)
        drop_moved(values, call, use, is_clone);
    if (is_clang) {
        drop_past_wide(call);
        drop_ignored(values, call, use);
    }
    for (size_t i = 0; is_clone && i < call.signature->parameter_count; i++)
        call.parameters[i].is_guessed = true;
    if (is_clone && call.result)
        call.result->is_guessed = true;
    else if (may_be_rewritten)
        results_check(values, call, false, RESULT_GUESSED);
}
