#include "args/values.h"

#include "args/described.h"
#include "args/go_calls.h"
#include "args/infer.h"
#include "args/passing.h"
#include "args/undescribed.h"
#include "types/dwarf_folds.h"

#include <string.h>

struct values *values_new(struct image *image)
{
    struct values *values = xcalloc(1, sizeof *values);
    values->image = image;
    values->debug_info = debug_info_new(image);
    values->dynamic_types =
        (struct dynamic_types){.image = image, .debug_info = values->debug_info};
    values->mangled_names = mangled_names_new(image);
    return values;
}

void values_free(struct values *values)
{
    dynamic_types_fini(&values->dynamic_types);
    debug_info_free(values->debug_info);
    mangled_names_free(values->mangled_names);
    libc_prototypes_fini(&values->built_in);
    call_graph_fini(&values->call_graph);
    map_fini(&values->layouts);
    arena_fini(&values->arena);
    free(values);
}

struct debug_info *values_debug_info(struct values *values)
{
    return values->debug_info;
}

struct dynamic_types *values_dynamic_types(struct values *values)
{
    return &values->dynamic_types;
}

// As the image's own C++ standard library has them.
static struct declarations *fitted(struct values *values, struct declarations *declarations)
{
    if (!declarations_use_cxx_library(declarations))
        return declarations;
    if (!values->has_cxx_library)
        values->cxx_library = cxx_library_of_image(values->image);
    values->has_cxx_library = true;
    return declarations_with(declarations, values->cxx_library);
}

const struct type *values_find_type(struct values *values, struct declarations *declarations,
                                    uint64_t address, const char *name)
{
    const struct type *type = type_builtin(name);
    if (!type)
        type = debug_info_find_type(values->debug_info, address, name);
    if (!type && declarations)
        type = declarations_find_type(fitted(values, declarations), name);
    return type;
}

static bool is_taken(const struct value *earlier, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(earlier[i].name, name) == 0)
            return true;
    return false;
}

// Names the values, and leaves out the hidden parameters other than `this`.
static const struct call_values *finish(struct values *values, struct call_placement call)
{
    struct call_values *done = arena_new(&values->arena, struct call_values);
    size_t count = 0, position = 0;
    for (size_t i = 0; i < call.signature->parameter_count; i++) {
        const struct parameter *parameter = &call.signature->parameters[i];
        if (parameter->is_artificial && !parameter->is_this)
            continue;
        struct value value = call.parameters[i];
        const char *name = parameter->is_this ? "this"
                           : parameter->name  ? parameter->name
                                              : arena_format(&values->arena, "arg%zu", position);
        position += !parameter->is_this;
        // The parameters of a pack share a name.
        value.name = name;
        for (unsigned copy = 1; is_taken(call.parameters, count, value.name); copy++)
            value.name = arena_format(&values->arena, "%s_%u", name, copy);
        value.has_static_target = parameter->is_this && call.signature->is_structor;
        value.sibling_count = (uint32_t)call.signature->parameter_count - 1;
        // The signature itself is then in doubt, even if the value is unavailable.
        done->is_guessed |= value.is_guessed && call.signature->source == SOURCE_MANGLED_NAME;
        value.is_guessed &= value.place.kind != PLACE_NONE || value.pointee;
        done->is_guessed |= value.is_guessed;
        call.parameters[count++] = value;
    }
    if (call.result) {
        call.result->name = "retval";
        done->is_guessed |= call.result->is_guessed;
    }
    done->signature = call.signature;
    done->parameters = call.parameters;
    done->parameter_count = count;
    done->result = call.result;
    return done;
}

static const struct call_values *finish_undescribed(struct values *values,
                                                    struct call_placement call)
{
    undescribed_check(values, call);
    return finish(values, call);
}

static const struct call_values *from_signature(struct values *values,
                                                const struct function *function,
                                                const struct signature *signature)
{
    struct call_placement call = placement_new(values, function, signature);
    passing_place(values, call, (struct dialect){0}, NULL, placement_is_clone(values, function));
    return finish_undescribed(values, call);
}

static const struct call_values *from_declarations(struct values *values,
                                                   struct declarations *declarations,
                                                   const struct function *function,
                                                   const char *symbol)
{
    enum declaration_miss miss;
    const struct signature *signature =
        declarations ? declarations_find_function(fitted(values, declarations), symbol, &miss)
                     : NULL;
    if (!signature)
        return NULL;
    struct mangled_function mangled;
    if (mangled_read(values->mangled_names, symbol, &mangled) &&
        (signature->may_take_this || !signature->result || mangled.may_take_table))
        return finish_undescribed(values, infer_place(values, function, &mangled, signature));
    return from_signature(values, function, signature);
}

static const struct call_values *from_callers(struct values *values,
                                              const struct function *function, const char *symbol)
{
    const struct signature *signature =
        debug_info_find_prototype(values->debug_info, function->address, symbol);
    return signature ? from_signature(values, function, signature) : NULL;
}

static const struct call_values *
from_mangled_name(struct values *values, const struct function *function, const char *symbol)
{
    struct mangled_function *mangled = arena_new(&values->arena, struct mangled_function);
    if (!mangled_read(values->mangled_names, symbol, mangled))
        return NULL;
    return finish_undescribed(values, infer_place(values, function, mangled, &mangled->signature));
}

// clang splits a coroutine into functions that take its frame and return nothing. Their names and
// their DWARF still give the coroutine's own signature.
static bool is_coroutine_part(const struct function *function, bool is_described)
{
    static const char *const parts[] = {"resume", "destroy", "cleanup"};
    const char *name = function->symbol_count ? function->symbols[0]->name : "";
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        if (dot[1] == '.') // Rust's spelling of "::"
            return false;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (strlen(parts[i]) == length && strncmp(dot + 1, parts[i], length) == 0)
                return is_described || strncmp(name, "_Z", 2) == 0;
    }
    return false;
}

static const struct call_values *
of_coroutine_part(struct values *values, const struct function *function, bool is_described)
{
    struct parameter *frame = arena_new(&values->arena, struct parameter);
    *frame = (struct parameter){.name = "frame_ptr",
                                .type = type_pointer_to(&values->arena, type_builtin("void"))};
    struct signature *signature = arena_new(&values->arena, struct signature);
    *signature = (struct signature){.source = is_described ? SOURCE_DWARF : SOURCE_MANGLED_NAME,
                                    .result = type_builtin("void"),
                                    .parameters = frame,
                                    .parameter_count = 1};
    struct call_placement call = placement_new(values, function, signature);
    convention_place(&values->arena, (struct dialect){0}, NULL, call.parameters, 1);
    return finish(values, call);
}

// A SIMD variant, such as _ZGVbN4v_sinf, takes vectors where its DWARF has the original's scalars.
static bool is_simd_variant(const struct function *function)
{
    const char *name = function->symbol_count ? function->symbols[0]->name : "";
    return strncmp(name, "_ZGV", strlen("_ZGV")) == 0; // a guard variable is no function
}

// The name that was asked for, and then the function's own. NULL for the first if none was.
static const char *name_at(const struct function *function, const char *symbol, uint32_t index)
{
    return index ? function->symbols[index - 1]->name : symbol;
}

static const struct call_values *
from_built_in(struct values *values, const struct function *function, struct libc_identity identity)
{
    const struct signature *signature =
        identity.function ? libc_prototypes_find(&values->built_in, identity) : NULL;
    if (!signature)
        return NULL;
    struct call_placement call = placement_new(values, function, signature);
    convention_place(&values->arena, (struct dialect){0}, call.result, call.parameters,
                     signature->parameter_count);
    return finish(values, call);
}

static const struct call_values *from_best_source(struct values *values,
                                                  struct declarations *declarations,
                                                  const struct function *function,
                                                  const char *symbol, struct libc_identity identity)
{
    struct call_placement go_call;
    if (go_calls_holds(values, function->address))
        return go_calls_place(values, function, &go_call) ? finish(values, go_call) : NULL;
    const struct described_function *described =
        function->is_folded
            ? debug_info_describe_folded(values->debug_info, function)
            : debug_info_find_function(values->debug_info, function->address, symbol);
    if (is_coroutine_part(function, described))
        return of_coroutine_part(values, function, described);
    if (described && !is_simd_variant(function))
        return finish(values, described_place(values, function, described));

    const struct call_values *found = NULL;
    for (uint32_t i = !symbol; !found && i <= function->symbol_count; i++)
        found = from_declarations(values, declarations, function, name_at(function, symbol, i));
    for (uint32_t i = !symbol; !found && i <= function->symbol_count; i++)
        found = from_callers(values, function, name_at(function, symbol, i));
    if (!found)
        found = from_built_in(values, function, identity);
    for (uint32_t i = !symbol; !found && i <= function->symbol_count; i++)
        found = from_mangled_name(values, function, name_at(function, symbol, i));
    return found;
}

const struct call_values *values_of_function(struct values *values,
                                             struct declarations *declarations,
                                             const struct function *function, const char *symbol)
{
    struct libc_identity identity = libc_identify(values->image, function, symbol);
    const struct call_values *found =
        from_best_source(values, declarations, function, symbol, identity);
    if (!found || !identity.function)
        return found;
    struct call_values *known = arena_copy(&values->arena, found, 1, sizeof *found);
    known->libc = identity.function;
    return known;
}

enum declaration_miss values_find_miss(struct values *values, struct declarations *declarations,
                                       const struct function *function, const char *symbol)
{
    enum declaration_miss miss = MISS_NONE;
    for (uint32_t i = !symbol; declarations && !miss && i <= function->symbol_count; i++)
        declarations_find_function(fitted(values, declarations), name_at(function, symbol, i),
                                   &miss);
    return miss;
}

const struct call_values *values_as_guessed(struct arena *arena, const struct call_values *call)
{
    if (!call)
        return NULL;
    struct call_values *copy = arena_copy(arena, call, 1, sizeof *call);
    struct value *parameters =
        arena_copy(arena, call->parameters, call->parameter_count, sizeof *parameters);
    struct value *result = call->result ? arena_copy(arena, call->result, 1, sizeof *result) : NULL;
    for (size_t i = 0; i < call->parameter_count; i++)
        parameters[i].is_guessed = parameters[i].place.kind != PLACE_NONE || parameters[i].pointee;
    if (result)
        result->is_guessed = result->place.kind != PLACE_NONE;
    copy->parameters = parameters;
    copy->result = result;
    copy->is_guessed = call->parameter_count || result;
    return copy;
}

static bool may_change(const struct parameter *parameter)
{
    const struct type *type = parameter->type;
    return !parameter->is_this && type_strip(type)->kind != TYPE_REFERENCE &&
           !(type->kind == TYPE_QUALIFIED && strcmp(type->name, "const") == 0);
}

const struct call_values *values_of_inlined_copy(struct values *values,
                                                 const struct inlined_copy *copy, bool is_in_doubt)
{
    const struct described_function *described = debug_info_describe_copy(values->debug_info, copy);
    if (!described)
        return NULL;
    struct signature *signature =
        arena_copy(&values->arena, &described->signature, 1, sizeof *signature);
    signature->is_variadic = false; // further arguments are in no known register
    struct value *parameters =
        arena_alloc(&values->arena, signature->parameter_count, sizeof *parameters);
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct location *location = &described->locations[i];
        parameters[i] = location->value;
        // Without views, the copy's first statements may have changed it before they have any code.
        parameters[i].is_guessed |=
            is_in_doubt || location->is_fixed || location->is_idle_pointer ||
            (!location->is_of_view && may_change(&signature->parameters[i]));
    }
    return finish(values,
                  (struct call_placement){.signature = signature, .parameters = parameters});
}

struct value values_raw_argument(struct values *values, uint64_t address, unsigned index)
{
    if (go_calls_holds(values, address))
        return go_calls_raw_argument(values, address, index);
    return placement_integer_argument(values, index);
}

struct value values_raw_result(struct values *values, uint64_t address)
{
    if (go_calls_holds(values, address))
        return go_calls_raw_result(values, address);
    struct value result = {.name = "retval", .type = type_builtin("long")};
    convention_place(&values->arena, (struct dialect){0}, &result, NULL, 0);
    return result;
}
