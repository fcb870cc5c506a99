#include "args/shapes.h"

bool shapes_is_unknown(const struct type *type)
{
    return type_is_record(type) && type_body(type)->passing == PASS_UNKNOWN;
}

// Where the optional pointer goes among the parameters.
static size_t object_position(const struct inquiry *inquiry)
{
    return inquiry->signature->parameter_count && inquiry->signature->parameters[0].is_this;
}

struct value *shapes_parameter(const struct inquiry *inquiry, const struct trial *trial,
                               size_t index)
{
    size_t from_end = inquiry->signature->parameter_count - index;
    return &trial->all[trial->count - from_end -
                       (trial->object && index < object_position(inquiry))];
}

struct trial shapes_try(struct inquiry *inquiry, struct arena *arena, struct shape shape)
{
    const struct signature *signature = inquiry->signature;
    const struct type *pointer = type_pointer_to(arena, type_builtin("void"));
    struct trial trial = {.count =
                              signature->parameter_count + shape.has_buffer + shape.has_object};
    trial.all = arena_alloc(arena, trial.count, sizeof *trial.all);
    for (size_t i = 0; i < trial.count; i++)
        trial.all[i].type = pointer;
    if (shape.has_object)
        trial.object = &trial.all[shape.has_buffer + object_position(inquiry)];
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct type *type = signature->parameters[i].type;
        if (shapes_is_unknown(type))
            type = shape.stand_ins ? shape.stand_ins[i] : type_member_pointer(arena, NULL, true);
        shapes_parameter(inquiry, &trial, i)->type = type;
    }
    trial.result.type = inquiry->is_result_unknown ? type_builtin("void") : signature->result;
    convention_place(arena, (struct dialect){0}, &trial.result, trial.all, trial.count);
    for (size_t i = 0; i < trial.count; i++)
        trial.registers |= value_registers(&trial.all[i]);
    if (trial.result.place.kind == PLACE_MEMORY) {
        struct value buffer = placement_integer_argument(inquiry->values, 0);
        trial.registers |= value_registers(&buffer);
    }
    // A narrower type would have fitted in a register that a wide one passes over.
    for (size_t i = 0; i < trial.count && !shape.stand_ins && inquiry->unknown_count; i++)
        if (trial.all[i].place.kind == PLACE_STACK)
            trial.registers = UINT64_MAX;
    return trial;
}

bool shapes_is_address(const struct value *value)
{
    return type_is_pointer(value->type) || value->place.kind == PLACE_MEMORY;
}

// Whether the code reads a register that holds nothing, or just half of one that holds an address.
bool shapes_is_refuted(const struct inquiry *inquiry, const struct trial *trial, size_t trusted)
{
    uint64_t halves = inquiry->use.read & ~inquiry->use.read_whole & ~inquiry->use.passed_on;
    for (size_t i = 0; i < trusted; i++)
        if (shapes_is_address(&trial->all[i]) && value_registers(&trial->all[i]) & halves)
            return true;
    return inquiry->use.read & convention_address_registers() & ~trial->registers;
}

static bool is_possible(struct inquiry *inquiry, struct shape shape)
{
    struct trial trial = shapes_try(inquiry, &inquiry->scratch, shape);
    return !shapes_is_refuted(inquiry, &trial,
                              inquiry->first_unknown + shape.has_buffer + shape.has_object);
}

// A class has a table only if it has virtual bases, and then its two constructors differ.
static bool may_take_table(const struct inquiry *inquiry)
{
    const struct function *function = inquiry->function;
    if (!inquiry->mangled->may_take_table || !inquiry->mangled->scope)
        return false;
    struct mangled_function alias;
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (mangled_read(inquiry->values->mangled_names, function->symbols[i]->name, &alias) &&
            !alias.may_take_table)
            return false;
    return true;
}

static void read_name(struct inquiry *inquiry)
{
    const struct signature *signature = inquiry->signature;
    const struct mangled_function *mangled = inquiry->mangled;
    inquiry->first_unknown = signature->parameter_count;
    for (size_t i = signature->parameter_count; i-- > 0;) {
        if (shapes_is_unknown(signature->parameters[i].type)) {
            inquiry->first_unknown = i;
            inquiry->unknown_count++;
        }
    }
    inquiry->is_result_unknown = !signature->result || shapes_is_unknown(signature->result);
    inquiry->scope = SCOPE_CLASS;
    if (!signature->may_take_this) {
        inquiry->may_have_object = may_take_table(inquiry);
    } else if (!mangled->signature.may_take_this) {
        inquiry->needs_object =
            mangled->signature.parameter_count && mangled->signature.parameters[0].is_this;
        inquiry->may_have_object = inquiry->needs_object;
    } else {
        if (mangled->scope && !mangled->is_local)
            inquiry->scope = mangled_scope_kind(inquiry->values->mangled_names, mangled->scope);
        inquiry->may_have_object = inquiry->scope != SCOPE_NAMESPACE;
    }
    if (!inquiry->may_have_object && !object_position(inquiry))
        inquiry->scope = SCOPE_NAMESPACE;
}

static size_t list_shapes(struct inquiry *inquiry, bool asks_code, struct shape shapes[MAX_SHAPES])
{
    size_t count = 0;
    for (unsigned i = 0; i < MAX_SHAPES; i++) {
        struct shape shape = {.has_buffer = i & 2, .has_object = i & 1};
        if (shape.has_object ? !inquiry->may_have_object : inquiry->needs_object)
            continue;
        if (shape.has_buffer &&
            (!inquiry->is_result_unknown || (asks_code && inquiry->buffer == BUFFER_ABSENT)))
            continue;
        if (!asks_code || is_possible(inquiry, shape))
            shapes[count++] = shape;
    }
    return count;
}

static size_t list_surviving_shapes(struct inquiry *inquiry, struct shape shapes[MAX_SHAPES])
{
    struct image *image = inquiry->values->image;
    const struct function *function = inquiry->function;
    size_t count = list_shapes(inquiry, false, shapes);
    if (count == 1 && !inquiry->unknown_count)
        return count;
    // A variadic function saves all the registers that might hold arguments.
    if (inquiry->signature->is_variadic)
        inquiry->use.passed_on = UINT64_MAX;
    else
        inquiry->use = convention_find_use(image, function, function->address,
                                           convention_argument_registers());
    count = list_shapes(inquiry, true, shapes);
    if (count > 1 && shapes[count - 1].has_buffer) {
        inquiry->buffer = convention_find_buffer(image, function);
        count = list_shapes(inquiry, true, shapes);
    }
    return count;
}

size_t shapes_list(struct inquiry *inquiry, struct shape shapes[MAX_SHAPES], bool *is_in_doubt)
{
    read_name(inquiry);
    size_t count = list_surviving_shapes(inquiry, shapes);
    *is_in_doubt = !count || inquiry->mangled->is_incomplete;
    return count ? count : list_shapes(inquiry, false, shapes);
}
