#include "args/infer.h"

#include "arch/candidates.h"
#include "args/shapes.h"

#include <string.h>

enum { MAX_TRIED_TYPES = 6, MAX_UNUSUAL_TYPES = 2 };

// A guess is shown if it has at least this share of the weight of all trials; the second from the
// first unknown type on, of which less can be told.
static const double least_share = 0.75, least_share_of_unknown = 0.9;

// How common such a call is, before its code is looked at but for its result.
static double weigh_shape(const struct inquiry *inquiry, struct shape shape)
{
    bool is_method = inquiry->scope == SCOPE_CLASS && !inquiry->signature->is_structor;
    double object = is_method ? 0.93 : 0.3;
    double buffer = inquiry->mangled->has_abi_tag ? 0.9 : 0.05;
    if (inquiry->buffer == BUFFER_RETURNED && !inquiry->mangled->has_abi_tag)
        buffer = is_method ? 0.25 : 0.6;
    return (shape.has_object ? object : 1 - object) * (shape.has_buffer ? buffer : 1 - buffer);
}

static uint64_t first_register(const struct inquiry *inquiry)
{
    struct value first = placement_integer_argument(inquiry->values, 0);
    return value_registers(&first);
}

static bool writes_through_first(const struct inquiry *inquiry)
{
    struct accesses accesses = call_graph_accesses(inquiry->values, inquiry->function);
    uint64_t first = first_register(inquiry);
    for (size_t i = 0; i < accesses.count; i++) {
        const struct access *access = &accesses.items[i];
        if (access->kind == ACCESS_WRITE && access->place.root == ROOT_REGISTER &&
            1ULL << access->place.id == first)
            return true;
    }
    return false;
}

// How likely the function is to return this value whole, as it does its first argument.
static double weigh_returned(const struct inquiry *inquiry, const struct value *value)
{
    const struct type *type = type_strip(value->type);
    if (shapes_is_address(value))
        return inquiry->fills_first && type->target && type_is_const(type->target) ? 0.001 : 1;
    return inquiry->fills_first || type_size(type) < sizeof(void *) ? 0.001 : 0.2;
}

// How well the code fits: a function mostly uses each parameter, and at its own width.
static double weigh_trial(const struct inquiry *inquiry, const struct trial *trial)
{
    const struct register_use *use = &inquiry->use;
    double weight = shapes_is_refuted(inquiry, trial, trial->count) || use->read & ~trial->registers
                        ? 0.001
                        : 1;
    // Where the types are known, the registers tell more than the scope does.
    double ignored = inquiry->unknown_count ? 0.15 : 0.02;
    bool has_stack = false;
    for (const struct value *value = trial->all; value < trial->all + trial->count; value++) {
        uint64_t registers = value_registers(value) & convention_argument_registers();
        for (uint64_t unread = registers & ~use->read; unread; unread &= unread - 1)
            weight *= unread & -unread & use->passed_on ? 0.5 : ignored;
        if (type_size(value->type) < sizeof(void *) &&
            registers & convention_address_registers() & use->read_whole)
            weight *= 0.2;
        if (inquiry->buffer == BUFFER_RETURNED && registers & first_register(inquiry))
            weight *= weigh_returned(inquiry, value);
        has_stack |= registers != value_registers(value);
    }
    if (inquiry->unknown_count && has_stack != inquiry->reads_stack)
        weight *= has_stack ? 0.3 : 0.001;
    return weight;
}

struct weighed_trial {
    struct shape shape;
    struct trial trial;
    double weight;
};

struct weighing {
    vec(struct weighed_trial) trials;
    struct candidates forms; // that an unknown type may have
    double chances[MAX_CANDIDATES];
    const struct type **stand_ins;
    double total;
    bool has_choice; // of forms
};

// Most named types that go by value are enums, or classes that go by invisible reference. Either
// takes one integer register, which is the first form.
static void list_forms(struct inquiry *inquiry, struct weighing *weighing)
{
    struct candidates *forms = &weighing->forms, all;
    candidates_list(&inquiry->scratch, (struct dialect){0}, &(struct type){.kind = TYPE_STRUCT},
                    &all);
    forms->items[forms->count++].type = type_builtin("long");
    weighing->chances[0] = 0.75;
    for (size_t i = 0; i < all.count; i++) {
        struct value value = {.type = all.items[i].type};
        convention_place(&inquiry->scratch, (struct dialect){0}, NULL, &value, 1);
        uint64_t registers = value_registers(&value), floats = registers &
                                                               convention_argument_registers() &
                                                               ~convention_address_registers();
        if (!floats && __builtin_popcountll(registers & convention_address_registers()) == 1)
            continue;
        weighing->chances[forms->count] = floats ? 0.015 : 0.065;
        forms->items[forms->count++] = all.items[i];
    }
}

// Small classes of the standard libraries that often go by value, and the words that they take.
static const struct {
    const char *prefix;
    unsigned words;
} usual_types[] = {
    {"__gnu_cxx::__normal_iterator<", 1},
    {"std::__1::__wrap_iter<", 1},
    {"std::_Rb_tree_iterator<", 1},
    {"std::_Rb_tree_const_iterator<", 1},
    {"std::_List_iterator<", 1},
    {"std::_List_const_iterator<", 1},
    {"std::istreambuf_iterator<", 2},
    {"std::ostreambuf_iterator<", 2},
    {"std::fpos<", 2},
    {"std::error_code", 2},
    {"std::input_iterator_tag", 0},
    {"std::forward_iterator_tag", 0},
    {"std::random_access_iterator_tag", 0},
    {"std::integral_constant<", 0},
};

static const struct type *usual_form(struct arena *arena, const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(usual_types); i++)
        if (strncmp(name, usual_types[i].prefix, strlen(usual_types[i].prefix)) == 0)
            return type_array_of(arena, type_builtin("long"), usual_types[i].words);
    return NULL;
}

static size_t first_of_its_type(const struct signature *signature, size_t index)
{
    const char *name = type_strip(signature->parameters[index].type)->name;
    for (size_t i = 0; name && i < index; i++) {
        const struct type *other = type_strip(signature->parameters[i].type);
        if (shapes_is_unknown(other) && other->name && strcmp(other->name, name) == 0)
            return i;
    }
    return index;
}

// Adds a trial for each choice of forms for the parameters from `index` on.
static void add_trials(struct inquiry *inquiry, struct weighing *weighing, struct shape shape,
                       size_t index, unsigned unusual, double weight)
{
    const struct signature *signature = inquiry->signature;
    for (; index < signature->parameter_count; index++) {
        if (!shapes_is_unknown(signature->parameters[index].type))
            continue;
        size_t first = first_of_its_type(signature, index);
        const struct type *usual =
            usual_form(&inquiry->scratch, type_strip(signature->parameters[index].type)->name);
        if (first == index && !usual)
            break;
        weighing->stand_ins[index] = usual ? usual : weighing->stand_ins[first];
    }
    if (index == signature->parameter_count) {
        shape.stand_ins = arena_copy(&inquiry->scratch, weighing->stand_ins, index, sizeof(void *));
        struct trial trial = shapes_try(inquiry, &inquiry->scratch, shape);
        weight *= weigh_trial(inquiry, &trial);
        vec_push(&weighing->trials, (struct weighed_trial){shape, trial, weight});
        weighing->total += weight;
        return;
    }
    weighing->has_choice = true;
    // The choices that are not tried keep a little of their weight.
    weighing->total += unusual ? 0 : weight * (1 - weighing->chances[0]) * 0.1;
    for (size_t i = 0; i < (unusual ? weighing->forms.count : 1); i++) {
        weighing->stand_ins[index] = weighing->forms.items[i].type;
        add_trials(inquiry, weighing, shape, index + 1, unusual - (i > 0),
                   weight * weighing->chances[i]);
    }
}

static const struct weighed_trial *weigh(struct inquiry *inquiry, const struct shape *shapes,
                                         size_t count, struct weighing *weighing)
{
    weighing->stand_ins =
        arena_alloc(&inquiry->scratch, inquiry->signature->parameter_count + 1, sizeof(void *));
    if (inquiry->unknown_count) {
        list_forms(inquiry, weighing);
        inquiry->reads_stack =
            call_graph_reads_stack(inquiry->values, inquiry->function, sizeof(void *), INT32_MAX);
    }
    inquiry->fills_first = inquiry->buffer == BUFFER_RETURNED && writes_through_first(inquiry);
    unsigned unusual = inquiry->unknown_count <= MAX_TRIED_TYPES ? MAX_UNUSUAL_TYPES : 0;
    for (size_t i = 0; i < count; i++)
        add_trials(inquiry, weighing, shapes[i], 0, unusual, weigh_shape(inquiry, shapes[i]));
    const struct weighed_trial *best = weighing->trials.items;
    vec_each (trial, &weighing->trials)
        best = trial->weight > best->weight ? trial : best;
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

// Where parameter `index` is in a trial; `this` for the number after the last. NULL if it has none.
static const struct value *value_in(const struct inquiry *inquiry, const struct trial *trial,
                                    size_t index)
{
    return index < inquiry->signature->parameter_count ? shapes_parameter(inquiry, trial, index)
                                                       : trial->object;
}

static struct value judge(const struct inquiry *inquiry, const struct weighing *weighing,
                          const struct trial *chosen, size_t index, bool is_guessed)
{
    struct value value = *value_in(inquiry, chosen, index);
    double weight = 0;
    vec_each (other, &weighing->trials) {
        const struct value *rival = value_in(inquiry, &other->trial, index);
        bool is_same = rival && is_same_place(&value, rival);
        weight += is_same ? other->weight : 0;
        is_guessed |= !is_same && weighing->trials.count > 1;
    }
    value.is_guessed |= is_guessed;
    bool is_past_unknown =
        index >= inquiry->first_unknown && index < inquiry->signature->parameter_count;
    double least = (is_past_unknown ? least_share_of_unknown : least_share) * weighing->total;
    // An unknown type may be on the stack, with any size, or in a register that is ignored.
    bool is_adrift = weighing->has_choice && is_past_unknown &&
                     (value_registers(&value) & ~convention_argument_registers() ||
                      chosen->registers & convention_argument_registers() & ~inquiry->use.read &
                          ~inquiry->use.passed_on);
    if (value.is_guessed && (weight < least || is_adrift))
        value.place = (struct place){.kind = PLACE_NONE};
    return value;
}

// Of the unknown types, only what the code takes for an enum is shown. A type outside any namespace
// is too often a small struct of C.
static struct value as_shown(struct inquiry *inquiry, const struct value *value,
                             const struct type *type)
{
    uint64_t halves = inquiry->use.read & ~inquiry->use.read_whole;
    const char *name = type_strip(type)->name;
    if (value->type->kind != TYPE_INTEGER || !(value_registers(value) & halves) || !name ||
        !strstr(name, "::") || !mangled_may_be_enum(inquiry->values->mangled_names, name))
        return (struct value){.type = type, .is_guessed = true};
    return value_part(&inquiry->values->arena, value, 0, type_builtin("int"));
}

struct call_placement infer_place(struct values *values, const struct function *function,
                                  const struct mangled_function *mangled,
                                  const struct signature *signature)
{
    struct inquiry inquiry = {values, function, mangled, .signature = signature};
    struct shape shapes[MAX_SHAPES];
    bool is_in_doubt;
    size_t count = shapes_list(&inquiry, shapes, &is_in_doubt);
    struct weighing weighing = {0};
    struct shape best = weigh(&inquiry, shapes, count, &weighing)->shape;
    struct trial chosen = shapes_try(&inquiry, &values->arena, best);

    bool adds_this = best.has_object && signature->may_take_this;
    struct call_placement call =
        placement_new(values, function, adds_this ? with_this(&inquiry) : signature);
    if (adds_this) {
        struct value this =
            judge(&inquiry, &weighing, &chosen, signature->parameter_count, is_in_doubt);
        call.parameters[0].place = this.place;
        call.parameters[0].is_guessed = this.is_guessed;
    }
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct type *type = signature->parameters[i].type;
        struct value value =
            judge(&inquiry, &weighing, &chosen, i, is_in_doubt || i >= inquiry.first_unknown);
        call.parameters[i + adds_this] =
            shapes_is_unknown(type) ? as_shown(&inquiry, &value, type) : value;
    }
    if (inquiry.is_result_unknown)
        call.result = NULL;
    else if (call.result)
        *call.result = chosen.result;
    vec_fini(&weighing.trials);
    arena_fini(&inquiry.scratch);
    return call;
}
