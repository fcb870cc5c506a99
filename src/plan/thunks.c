#include "plan/thunks.h"

#include "arch/calls.h"
#include "match/matcher.h"
#include "types/demangle.h"
#include "types/source_names.h"

#include <string.h>

enum { MAX_VTABLE_WORDS = 4096, MAX_PLAIN_THUNK_BYTES = 20 };

struct listed_thunk {
    const struct symbol *symbol;
    const struct listed_thunk *next; // of the same method
};

void thunks_fini(struct thunks *thunks)
{
    map_fini(&thunks->by_method);
    vec_fini(&thunks->relocations);
    arena_fini(&thunks->arena);
}

static void list_thunk(void *context, const struct symbol *symbol)
{
    struct thunks *thunks = context;
    struct thunk_name name;
    if (symbol->type != STT_FUNC || !source_names_read_thunk(symbol->name, &name) ||
        matcher_is_fragment(symbol->name))
        return;
    const char *method = source_names_base(&thunks->arena, symbol->name);
    struct listed_thunk thunk = {symbol, map_get_text(&thunks->by_method, method)};
    for (const struct listed_thunk *known = thunk.next; known; known = known->next)
        if (known->symbol->address == symbol->address)
            return;
    map_put_text(&thunks->by_method, method, arena_copy(&thunks->arena, &thunk, 1, sizeof thunk));
}

// Which code counts as the function that is being traced.
struct body {
    struct image *image;
    const struct function *method;
    bool has_variants;
};

static bool stands_for(const struct body *body, const struct function *function)
{
    scoped_arena arena = {0};
    const char *(*name_of)(struct arena *, const char *) =
        body->has_variants ? source_names_key : source_names_base;
    for (uint32_t i = 0; i < function->symbol_count; i++) {
        const char *symbol = function->symbols[i]->name;
        if (!source_names_is_mangled(symbol) || matcher_is_fragment(symbol))
            continue;
        const char *name = name_of(&arena, symbol);
        for (uint32_t k = 0; k < body->method->symbol_count; k++)
            if (strcmp(name, name_of(&arena, body->method->symbols[k]->name)) == 0)
                return true;
    }
    return false;
}

static const struct function *function_starting_at(struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    return function && function->address == address ? function : NULL;
}

static bool is_body(const void *context, uint64_t address)
{
    const struct body *body = context;
    const struct function *function = function_starting_at(body->image, address);
    return function && stands_for(body, function);
}

static bool is_method(const char *symbol)
{
    return strncmp(symbol, "_ZN", strlen("_ZN")) == 0 || strncmp(symbol, "_ZZ", strlen("_ZZ")) == 0;
}

// A clone that has lost parameters is no guide to those of a thunk.
static bool keeps_parameters(const char *symbol)
{
    const char *suffix = demangle_find_clone_suffix(symbol);
    return !suffix || strncmp(suffix, ".lto_priv", strlen(".lto_priv")) == 0 ||
           strncmp(suffix, ".llvm", strlen(".llvm")) == 0;
}

static const struct listed_thunk *find_thunks(struct thunks *thunks, const char *symbol)
{
    if (!is_method(symbol))
        return NULL;
    if (!thunks->is_listed)
        matcher_each_symbol(thunks->image, list_thunk, thunks);
    thunks->is_listed = true;
    scoped_arena arena = {0};
    return thunks->by_method.count && keeps_parameters(symbol)
               ? map_get_text(&thunks->by_method, source_names_base(&arena, symbol))
               : NULL;
}

void thunks_find_copies(struct thunks *thunks, const struct function *method, bool has_variants,
                        struct thunk_symbols *copies)
{
    struct body body = {thunks->image, method, has_variants};
    for (uint32_t i = 0; i < method->symbol_count; i++) {
        const struct listed_thunk *thunk = find_thunks(thunks, method->symbols[i]->name);
        for (; thunk; thunk = thunk->next) {
            // A copy of a recursive body calls the method too, but not on every path.
            const struct function *code =
                function_starting_at(thunks->image, thunk->symbol->address);
            if (code && code->address != method->address &&
                !calls_always_reach(thunks->image, code, is_body, &body))
                vec_push(copies, thunk->symbol);
        }
    }
}

static bool is_other_variant(const void *context, uint64_t address)
{
    const struct body *body = context;
    return is_body(body, address) &&
           !is_body(&(struct body){body->image, body->method, false}, address);
}

bool thunks_is_outer_variant(struct thunks *thunks, const struct function *function)
{
    const char *symbol = function->symbol_count ? function->symbols[0]->name : "";
    if (!is_method(symbol) ||
        !(strstr(symbol, "C1") || strstr(symbol, "D0") || strstr(symbol, "D1")))
        return false;
    return calls_always_reach(thunks->image, function, is_other_variant,
                              &(struct body){thunks->image, function, true});
}

static bool has_name(const void *image, uint64_t address)
{
    const struct function *function = function_starting_at((struct image *)image, address);
    return function && function->symbol_count;
}

static bool is_nameless_copy(struct thunks *thunks, uint64_t address)
{
    const struct function *function = function_starting_at(thunks->image, address);
    return function && !function->symbol_count &&
           !(function->size <= MAX_PLAIN_THUNK_BYTES &&
             calls_always_reach(thunks->image, function, has_name, thunks->image));
}

// The vtable of a further base class follows that of the first. Each starts with offsets, of which
// the last leads to the top of the object and is 0 only in a first one, and then the type.
static bool has_nameless_copy_after(struct thunks *thunks, uint64_t slot)
{
    enum { MAX_OFFSET = 1 << 28 };
    bool is_secondary = false;
    bool follows_zero = false;
    struct data_word word;
    for (int i = 0; i < MAX_VTABLE_WORDS; i++) {
        if (!relocations_read_word(&thunks->relocations, slot += sizeof slot, &word))
            return false;
        const struct region *region =
            word.import ? NULL : image_region_at(thunks->image, word.value);
        bool is_code = region && region->is_code;
        if (word.is_relocated ? !is_code && follows_zero
                              : word.value + MAX_OFFSET > 2 * (uint64_t)MAX_OFFSET)
            return false;
        is_secondary |= !word.is_relocated && (int64_t)word.value < 0;
        if (is_secondary && is_code && is_nameless_copy(thunks, word.value))
            return true;
        follows_zero = !word.is_relocated && !word.value;
    }
    return false;
}

bool thunks_may_be_hidden(struct thunks *thunks, const struct function *method)
{
    const char *symbol = method->symbol_count ? method->symbols[0]->name : "";
    if (!is_method(symbol) || image_has_local_names(thunks->image) || find_thunks(thunks, symbol))
        return false;
    struct data_word word;
    thunks->relocations.image = thunks->image;
    relocations_read_word(&thunks->relocations, method->address, &word); // fills the table
    vec_each (relocation, &thunks->relocations)
        if ((relocation->symbol || relocation->addend == method->address) &&
            relocations_read_word(&thunks->relocations, relocation->address, &word) &&
            !word.import && word.value == method->address &&
            has_nameless_copy_after(thunks, relocation->address))
            return true;
    return false;
}

static void replace_bits(struct arena *arena, struct value *value, const struct expr *bits)
{
    value->place = value_from_bits(arena, value->type, bits).place;
}

static void adjust_this(struct arena *arena, struct value *self, struct adjustment adjustment)
{
    const struct expr *bits = value_bits(arena, self, 0, sizeof(uint64_t));
    if (!bits)
        return;
    bits = expr_offset(arena, bits, adjustment.fixed);
    if (adjustment.in_vtable) {
        const struct expr *vtable = expr_load(arena, bits, sizeof(uint64_t));
        bits = expr_binary(
            arena, EXPR_ADD, bits,
            expr_load(arena, expr_offset(arena, vtable, adjustment.in_vtable), sizeof(uint64_t)));
    }
    replace_bits(arena, self, bits);
}

// The way back from a virtual base is not to be had from the thunk's name.
static void adjust_result(struct arena *arena, struct value *result, struct adjustment adjustment)
{
    const struct expr *bits = value_bits(arena, result, 0, sizeof(uint64_t));
    if (adjustment.in_vtable)
        result->place = (struct place){.kind = PLACE_NONE};
    else if (adjustment.fixed && bits)
        replace_bits(arena, result,
                     expr_select(arena, bits, expr_offset(arena, bits, -adjustment.fixed), bits));
}

const struct call_values *thunks_adjust(struct arena *arena, const struct call_values *call,
                                        const struct symbol *thunk)
{
    if (!call)
        return NULL;
    struct call_values *adjusted = arena_copy(arena, call, 1, sizeof *call);
    struct value *parameters =
        arena_copy(arena, call->parameters, call->parameter_count, sizeof *parameters);
    struct value *result = call->result ? arena_copy(arena, call->result, 1, sizeof *result) : NULL;
    adjusted->parameters = parameters;
    adjusted->result = result;
    bool has_this = call->parameter_count && strcmp(parameters->name, "this") == 0;
    struct thunk_name name;
    if (!thunk || !source_names_read_thunk(thunk->name, &name)) {
        if (has_this && parameters->place.kind != PLACE_NONE)
            parameters->is_guessed = adjusted->is_guessed = true;
        return adjusted;
    }
    if (has_this)
        adjust_this(arena, parameters, name.self);
    if (result)
        adjust_result(arena, result, name.result);
    return keeps_parameters(thunk->name) ? adjusted : values_as_guessed(arena, adjusted);
}

const char *thunks_find_wrapped(struct arena *arena, struct image *image, const char *symbol)
{
    if (!image_facts(image)->is_go)
        return NULL;
    // The instances of a generic share the code of their shape.
    const char *types = strchr(symbol, '['), *types_end = strrchr(symbol, ']');
    if (types && types_end > types && !strstr(symbol, "go.shape.") &&
        strncmp(symbol, "type", strlen("type")) != 0)
        return arena_format(arena, "%.*s?go.shape.*%s", (int)(types - symbol), symbol,
                            types_end + 1);
    // A method of T is one of *T too.
    const char *receiver = strstr(symbol, ".(*");
    const char *end = receiver ? strstr(receiver, ").") : NULL;
    if (!end)
        return NULL;
    const char *type = receiver + strlen(".(*");
    const char *method = arena_format(arena, "%.*s.%.*s%s", (int)(receiver - symbol), symbol,
                                      (int)(end - type), type, end + 1);
    return image_find_symbol(image, method) ? method : NULL;
}
