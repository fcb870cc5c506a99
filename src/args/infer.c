#include "args/infer.h"

#include <string.h>

enum { MAX_TRIED_TYPES = 4, MAX_SHAPES = 4, ALL_WIDE = INT32_MAX };

struct shape {
    bool has_buffer;
    bool has_object;     // `this`, or the table
    unsigned wide_types; // a bit for each unknown type that takes two registers instead of one
};

struct inquiry {
    struct values *values;
    const struct function *function;
    const struct mangled_function *mangled;
    const struct signature *signature;
    struct arena scratch;

    enum scope_kind scope;
    bool may_have_object, needs_object;
    bool is_result_unknown;
    enum buffer_evidence buffer;
    struct register_use use;
    size_t first_unknown, unknown_count; // among the parameters
};

static bool is_unknown(const struct type *type)
{
    return type_is_record(type) && type_body(type)->passing == PASS_UNKNOWN;
}

// Where the optional pointer goes among the parameters.
static size_t object_position(const struct inquiry *inquiry)
{
    return inquiry->signature->parameter_count && inquiry->signature->parameters[0].is_this;
}

// The values in the order of the call: the buffer, the optional pointer and the parameters.
struct trial {
    struct value *all;
    size_t count;
    struct value *object, result;
    uint64_t registers;
};

static struct value *parameter_of(const struct inquiry *inquiry, const struct trial *trial,
                                  size_t index)
{
    size_t from_end = inquiry->signature->parameter_count - index;
    return &trial->all[trial->count - from_end -
                       (trial->object && index < object_position(inquiry))];
}

static struct trial try_shape(struct inquiry *inquiry, struct arena *arena, struct shape shape)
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
    unsigned unknown = 0;
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct type *type = signature->parameters[i].type;
        if (is_unknown(type))
            type = shape.wide_types >> unknown++ % 32 & 1 ? type_member_pointer(arena, NULL, true)
                                                          : type_builtin("long");
        parameter_of(inquiry, &trial, i)->type = type;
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
    for (size_t i = 0; i < trial.count && shape.wide_types == ALL_WIDE && inquiry->unknown_count;
         i++)
        if (trial.all[i].place.kind == PLACE_STACK)
            trial.registers = UINT64_MAX;
    trial.registers &= convention_address_registers();
    return trial;
}

static bool is_address(const struct value *value)
{
    return type_is_pointer(value->type) || value->place.kind == PLACE_MEMORY;
}

// Whether the code reads a register that holds nothing, or just half of one that holds an address.
static bool is_refuted(const struct inquiry *inquiry, const struct trial *trial, size_t trusted)
{
    uint64_t halves = inquiry->use.read & ~inquiry->use.read_whole & ~inquiry->use.passed_on;
    for (size_t i = 0; i < trusted; i++)
        if (is_address(&trial->all[i]) && value_registers(&trial->all[i]) & halves)
            return true;
    return inquiry->use.read & ~trial->registers;
}

static bool is_possible(struct inquiry *inquiry, struct shape shape)
{
    shape.wide_types = ALL_WIDE;
    struct trial trial = try_shape(inquiry, &inquiry->scratch, shape);
    return !is_refuted(inquiry, &trial,
                       inquiry->first_unknown + shape.has_buffer + shape.has_object);
}

// Ranks the shapes of a call: the lower the result, the likelier the shape.
static int implausibility(struct inquiry *inquiry, struct shape shape)
{
    struct trial trial = try_shape(inquiry, &inquiry->scratch, shape);
    uint64_t untouched = trial.registers & ~inquiry->use.read;
    int score = is_refuted(inquiry, &trial, trial.count) ? 100 : 0;
    score += 2 * __builtin_popcountll(untouched) + __builtin_popcount(shape.wide_types);
    score += untouched & ~inquiry->use.passed_on ? 2 : 0;
    for (size_t i = 0; i < trial.count; i++)
        if (type_size(trial.all[i].type) < sizeof(void *))
            score += value_registers(&trial.all[i]) & inquiry->use.read_whole ? 2 : 0;
    if (inquiry->scope == SCOPE_CLASS && !inquiry->signature->is_structor)
        score += shape.has_object ? 0 : 3;
    else
        score += shape.has_object;
    bool expects_buffer = inquiry->buffer == BUFFER_RETURNED && inquiry->mangled->has_abi_tag;
    if (shape.has_buffer != expects_buffer)
        score +=
            inquiry->buffer == BUFFER_RETURNED && inquiry->scope != SCOPE_CLASS && !expects_buffer
                ? 0
                : 3;
    return score;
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
        if (is_unknown(signature->parameters[i].type)) {
            inquiry->first_unknown = i;
            inquiry->unknown_count++;
        }
    }
    inquiry->is_result_unknown = !signature->result || is_unknown(signature->result);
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
    if (!inquiry->signature->is_variadic)
        inquiry->use =
            convention_find_use(image, function, function->address, convention_address_registers());
    count = list_shapes(inquiry, true, shapes);
    if (count > 1 && shapes[count - 1].has_buffer) {
        inquiry->buffer = convention_find_buffer(image, function);
        count = list_shapes(inquiry, true, shapes);
    }
    return count;
}

static struct shape likeliest(struct inquiry *inquiry, const struct shape *shapes, size_t count)
{
    size_t tried =
        inquiry->unknown_count < MAX_TRIED_TYPES ? inquiry->unknown_count : MAX_TRIED_TYPES;
    struct shape best = shapes[0];
    int best_score = INT32_MAX;
    for (size_t i = 0; i < count && (count > 1 || tried); i++) {
        for (struct shape shape = shapes[i]; shape.wide_types < 1U << tried; shape.wide_types++) {
            int score = implausibility(inquiry, shape);
            if (score < best_score) {
                best = shape;
                best_score = score;
            }
        }
    }
    return best;
}

static const struct signature *with_this(struct inquiry *inquiry)
{
    struct arena *arena = &inquiry->values->arena;
    struct signature *signature = arena_copy(arena, inquiry->signature, 1, sizeof *signature);
    struct parameter *parameters =
        arena_alloc(arena, signature->parameter_count + 1, sizeof *parameters);
    parameters[0] = mangled_this(inquiry->values->mangled_names, inquiry->mangled->scope);
    memcpy(parameters + 1, signature->parameters,
           signature->parameter_count++ * sizeof *parameters);
    signature->parameters = parameters;
    return signature;
}

static bool is_same_place(const struct value *a, const struct value *b)
{
    return value_registers(a) == value_registers(b) &&
           a->place.stack_offset == b->place.stack_offset &&
           (a->place.kind != PLACE_MEMORY || a->place.address->op == EXPR_REGISTER);
}

// An unknown type is shown as the registers that seem to hold it.
static struct value as_shown(struct inquiry *inquiry, const struct value *value)
{
    struct arena *arena = &inquiry->values->arena;
    if (type_is_record(value->type))
        return value_part(arena, value, 0, type_array_of(arena, type_builtin("long"), 2));
    uint64_t registers = value_registers(value);
    if (registers & inquiry->use.read & ~inquiry->use.read_whole)
        return value_part(arena, value, 0, type_builtin("int"));
    return *value;
}

struct call_placement infer_place(struct values *values, const struct function *function,
                                  const struct mangled_function *mangled,
                                  const struct signature *signature)
{
    struct inquiry inquiry = {values, function, mangled, .signature = signature};
    read_name(&inquiry);
    struct shape shapes[MAX_SHAPES];
    size_t count = list_surviving_shapes(&inquiry, shapes);
    bool is_in_doubt = !count || mangled->is_incomplete;
    if (!count)
        count = list_shapes(&inquiry, false, shapes);
    struct shape best = likeliest(&inquiry, shapes, count);
    struct trial chosen = try_shape(&inquiry, &values->arena, best);

    for (size_t i = 0; i < count; i++) {
        shapes[i].wide_types = best.wide_types;
        struct trial other = try_shape(&inquiry, &inquiry.scratch, shapes[i]);
        for (size_t j = 0; j < signature->parameter_count; j++)
            parameter_of(&inquiry, &chosen, j)->is_guessed |=
                is_in_doubt || j >= inquiry.first_unknown ||
                (count > 1 && !is_same_place(parameter_of(&inquiry, &chosen, j),
                                             parameter_of(&inquiry, &other, j)));
    }
    arena_fini(&inquiry.scratch);

    bool adds_this = best.has_object && signature->may_take_this;
    struct call_placement call =
        placement_new(values, function, adds_this ? with_this(&inquiry) : signature);
    if (adds_this) {
        call.parameters[0].place = chosen.object->place;
        call.parameters[0].is_guessed = is_in_doubt || count > 1;
    }
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct value *value = parameter_of(&inquiry, &chosen, i);
        call.parameters[i + adds_this] =
            is_unknown(signature->parameters[i].type) ? as_shown(&inquiry, value) : *value;
    }
    if (inquiry.is_result_unknown)
        call.result = NULL;
    else if (call.result)
        *call.result = chosen.result;
    return call;
}
