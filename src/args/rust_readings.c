#include "args/rust_readings.h"

#include "types/rust.h"

#include <string.h>

enum { MAX_READINGS = 128, MAX_STEPS = 256 };

// False for a type that the compiler would warn of in an extern "C" function.
static bool suits_c(const struct type *type, unsigned *steps_left)
{
    type = type_strip(type);
    if (type->kind == TYPE_ARRAY)
        return suits_c(type->target, steps_left);
    if (!type_is_record(type) || !*steps_left)
        return true;
    --*steps_left;
    const struct type_body *body = type_body(type);
    // Of the library's types, only those that stand for a scalar do, as an Option<&T>.
    if (rust_is_built_in(type)) {
        struct rust_scalar scalars[2];
        return !body->size || rust_scalars_find(&(struct rust_reading){0}, type, scalars) == 1;
    }
    for (size_t i = 0; i < body->member_count; i++) {
        const struct type_member *member = &body->members[i];
        bool is_reordered = i && !body->variant && member->offset < member[-1].offset;
        if (is_reordered || (!body->variant && !suits_c(member->type, steps_left)))
            return false;
    }
    return true;
}

static bool is_environment(const struct type *type)
{
    if (type_is_pointer(type))
        type = type_strip(type)->target;
    const char *name = type_strip(type)->name;
    return name && name[strcspn(name, "<{")] == '{';
}

static bool is_call_method(const char *name)
{
    static const char *const methods[] = {"call", "call_mut", "call_once"};
    size_t length = strcspn(name, "<");
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strlen(methods[i]) == length && strncmp(name, methods[i], length) == 0)
            return true;
    return false;
}

static bool is_mangled(const struct described_function *described)
{
    const char *symbol = described->symbol;
    return symbol && (strncmp(symbol, "_ZN", 3) == 0 || strncmp(symbol, "_R", 2) == 0);
}

// The standard library heeds the compiler's warning against types that C cannot have.
static bool is_of_library(const struct described_function *described)
{
    static const char *const starts[] = {"_ZN3std", "_ZN4core", "_ZN5alloc"};
    for (size_t i = 0; described->symbol && i < COUNT_OF(starts); i++)
        if (strncmp(described->symbol, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static void classify_function(struct rust_function *function)
{
    const struct signature *signature = function->call.signature;
    const char *name = function->described->name ? function->described->name : "";
    // DWARF has what a closure has captured as variables, in place of its first parameter.
    function->hides_environment =
        name[0] == '{' && !(function->count && !signature->parameters[0].name &&
                            (is_environment(signature->parameters[0].type) ||
                             rust_is_named(signature->parameters[0].type, "core::pin::Pin<")));
    function->may_spread = function->count == 2 && is_call_method(name) &&
                           rust_is_named(signature->parameters[1].type, "(");
    unsigned steps_left = MAX_STEPS;
    bool is_suited = suits_c(signature->result, &steps_left);
    for (size_t i = 0; i < function->count; i++)
        is_suited &= suits_c(signature->parameters[i].type, &steps_left);
    function->suits_c = is_suited;
    function->may_be_c = name[0] != '{' && (is_suited || !is_of_library(function->described));
    function->is_usually_c = function->may_be_c && is_suited && !is_mangled(function->described);
    function->odds_of_other =
        is_suited || !is_mangled(function->described) ? ODDS_FAIR : ODDS_REMOTE;
}

// The environment is a reference, or for FnOnce any type. An optimiser may hide the first parameter
// of other functions in the same way.
static void choose_hidden(struct rust_function *function, struct rust_reading *reading,
                          struct rust_call *call)
{
    static const struct {
        unsigned integers, floats;
    } shapes[] = {{1, 0}, {2, 0}, {0, 1}, {1, 1}, {0, 2}, {0, 0}, {3, 0}};
    if (!function->hides_environment)
        return;
    size_t shape = 0;
    while (shape + 1 < COUNT_OF(shapes) && rust_reading_ask(reading, &shapes[shape], ODDS_FAIR))
        shape++;
    call->hidden_integers = shapes[shape].integers;
    call->hidden_floats = shapes[shape].floats;
}

// In a generic function, what looks like a pointer to a function may be the function's own type.
static const struct type *choose_type(struct rust_function *function, struct arena *arena,
                                      struct rust_reading *reading, const struct type *type)
{
    const char *name = function->described->name, *own = type_strip(type)->name;
    bool may_be_item = rust_is_function_pointer(type) && name && own && strstr(name, own);
    return may_be_item && rust_reading_ask(reading, type, ODDS_FAIR) ? rust_unit(arena, own) : type;
}

struct candidate_reading rust_readings_place(struct rust_function *function, struct arena *arena,
                                             uint32_t unusual)
{
    struct candidate_reading candidate = {
        .reading = {function->described->compiler_version, .unusual = unusual}};
    struct rust_reading *reading = &candidate.reading;
    struct rust_call *call = &candidate.call;
    const struct signature *signature = function->call.signature;
    candidate.is_c =
        function->may_be_c &&
        rust_reading_ask(reading, function, function->odds_of_other) != function->is_usually_c;
    struct value *all = arena_alloc(arena, function->count + 1, sizeof *all);
    *call = (struct rust_call){function->call.result ? &all[function->count] : NULL, all,
                               .count = function->count};
    for (size_t i = 0; i <= function->count; i++)
        all[i].type =
            choose_type(function, arena, reading,
                        i < function->count ? signature->parameters[i].type : signature->result);
    if (candidate.is_c) {
        rust_convention_place_as_c(arena, reading, *call);
        return candidate;
    }
    choose_hidden(function, reading, call);
    call->spreads_last =
        function->may_spread && !rust_reading_ask(reading, &function->may_spread, ODDS_FAIR);
    rust_convention_place(arena, reading, *call);
    return candidate;
}

void rust_readings_list(struct rust_function *function, struct candidate_readings *candidates)
{
    classify_function(function);
    vec_push(candidates, rust_readings_place(function, &function->arena, 0));
    for (size_t i = 0; i < candidates->count; i++) {
        struct rust_reading reading = candidates->items[i].reading;
        for (unsigned question = 0; question < reading.count; question++) {
            if (reading.unusual >> question)
                continue;
            if (candidates->count == MAX_READINGS) {
                candidates->items[0].reading.is_overasked = true;
                return;
            }
            vec_push(candidates, rust_readings_place(function, &function->arena,
                                                     reading.unusual | 1U << question));
        }
    }
}

void rust_readings_place_result(struct values *values, const struct described_function *described,
                                struct value *result)
{
    struct rust_reading reading = {.version = described->compiler_version};
    (is_mangled(described) ? rust_convention_place : rust_convention_place_as_c)(
        &values->arena, &reading, (struct rust_call){.result = result});
}
