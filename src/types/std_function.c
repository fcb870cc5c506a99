// What a std::function calls. Each type of callee has its own instance of a template of the
// library's, whose symbol names that type: a function in libstdc++, a virtual table in libc++.
#include "types/demangle.h"
#include "types/dynamic.h"
#include "types/known_rows.h"
#include "types/spelling.h"

#include <string.h>

enum {
    WORD = 8,
    GNU_MANAGER_AT = 16,
    GNU_INVOKER_AT = 24,
    GNU_BYTES = 32,
    LLVM_HOLDER_AT = 32, // a pointer to the virtual table's pointer, which the callee follows
    LLVM_BYTES = 48,
    ADDRESS_POINT = 16,
};

struct callee {
    struct callee_spelling spelling;
    uint64_t key, signature;
    bool is_gnu;
};

static bool describe_nothing(const struct known_instance *instance, struct known *known)
{
    (void)instance;
    (void)known;
    return false;
}

const struct known_shape shape_function = {.describe = describe_nothing};

static bool is_instance(const struct type *type, const char *template, uint64_t size)
{
    return type->kind == TYPE_STRUCT && type->name && spelling_starts_with(type->name, template) &&
           type->name[strlen(type->name) - 1] == '>' && type_size(type) == size;
}

static bool is_gnu(const struct type *type)
{
    return is_instance(type, "std::function<", GNU_BYTES);
}

bool dynamic_is_function(const struct type *type)
{
    type = type_strip(type);
    return is_gnu(type) || is_instance(type, "std::__1::function<", LLVM_BYTES);
}

const struct expr *dynamic_function_is_set(struct arena *arena, const struct type *type)
{
    if (!dynamic_is_function(type))
        return NULL;
    return expr_self(arena, is_gnu(type_strip(type)) ? GNU_MANAGER_AT : LLVM_HOLDER_AT, WORD);
}

static void note_symbols(struct dynamic_types *types, const struct symbol *symbol, size_t count,
                         struct map *by_key)
{
    struct arena *arena = &types->arena;
    for (; count--; symbol++) {
        struct callee callee = {
            .is_gnu = spelling_starts_with(symbol->name, "_ZNSt17_Function_handlerI")};
        if (callee.is_gnu ? !strstr(symbol->name, "9_M_invokeE") || strstr(symbol->name, ".cold")
                          : !spelling_starts_with(symbol->name, "_ZTVNSt3__110__function6__funcI"))
            continue;
        if (!spelling_of_callee(arena, demangle(arena, symbol->name).name, &callee.spelling))
            continue;
        callee.key = symbol->address + (callee.is_gnu ? 0 : ADDRESS_POINT);
        callee.signature = spelling_fingerprint(callee.spelling.signature);
        struct callee *first = map_get(by_key, callee.key);
        if (!first) {
            vec_push(&types->callees, arena_copy(arena, &callee, 1, sizeof callee));
            map_put(by_key, callee.key, *vec_last(&types->callees));
        } else if (!strstr(first->spelling.type, callee.spelling.type) &&
                   (first->spelling.kind != CALLEE_FUNCTION ||
                    callee.spelling.kind != CALLEE_FUNCTION)) {
            // The linker has folded the two.
            first->spelling.type =
                arena_format(arena, "%s or %s", first->spelling.type, callee.spelling.type);
            first->spelling.kind = CALLEE_OBJECT;
        }
    }
}

static void list_callees(struct dynamic_types *types)
{
    types->has_callees = true;
    scoped_map by_key = {0};
    size_t count;
    const struct symbol *symbols = image_own_symbols(types->image, &count);
    note_symbols(types, symbols, count, &by_key);
    symbols = image_debug_symbols(types->image, &count);
    note_symbols(types, symbols, count, &by_key);
}

static const struct type *struct_of(struct arena *arena, struct type_body body)
{
    body.is_complete = true;
    return type_new(arena, (struct type){.kind = TYPE_STRUCT,
                                         .body = arena_copy(arena, &body, 1, sizeof body)});
}

static const struct type *code_pointer(struct arena *arena)
{
    return type_pointer_to(arena, type_builtin("void"));
}

static const struct variant *keep(struct arena *arena, const struct expr *selector,
                                  const struct variant_alternative *all, size_t count)
{
    struct variant variant = {selector, arena_copy(arena, all, count, sizeof *all), .count = count};
    return arena_copy(arena, &variant, 1, sizeof variant);
}

static const struct expr *is_own_code(struct dynamic_types *types, const struct expr *pointer)
{
    struct arena *arena = &types->arena;
    const struct region *text = image_find_region(types->image, ".text");
    if (!text)
        return expr_constant(arena, 0);
    const struct expr *address = variant_file_address(arena, pointer);
    return expr_binary(arena, EXPR_LESS, expr_offset(arena, address, -(int64_t)text->address),
                       expr_constant(arena, text->size));
}

// A pointer to a method, or what std::bind() returns, starts with a function's address, unless that
// is virtual. libstdc++ may have moved the latter to the heap, which no name tells. So the address
// is shown if it leads to code, and the type's name otherwise.
static const struct type *describe_indirect(struct dynamic_types *types,
                                            const struct callee *callee)
{
    struct arena *arena = &types->arena;
    const struct expr *word = expr_self(arena, 0, WORD), *selector = is_own_code(types, word);
    bool is_bound = callee->spelling.kind == CALLEE_BOUND_FUNCTION;
    struct variant_alternative all[] = {
        {callee->spelling.type, .key = 0, .showing = ALTERNATIVE_NAME},
        {is_bound ? "std::bind" : "method", code_pointer(arena), .key = 1,
         .showing = is_bound ? ALTERNATIVE_TYPED : ALTERNATIVE_HELD},
        {"std::bind", code_pointer(arena), .address = word, .key = 2, .showing = ALTERNATIVE_TYPED},
    };
    bool may_be_moved = is_bound && callee->is_gnu;
    if (may_be_moved) {
        const struct expr *moved = is_own_code(types, expr_load(arena, word, WORD));
        const struct expr *is_virtual = expr_binary(arena, EXPR_AND, word, expr_constant(arena, 1));
        selector = expr_select(arena, selector, selector,
                               expr_select(arena, is_virtual, expr_constant(arena, 0),
                                           expr_binary(arena, EXPR_ADD, moved, moved)));
    }
    return struct_of(
        arena,
        (struct type_body){.size = WORD, .variant = keep(arena, selector, all, 2 + may_be_moved)});
}

static struct variant_alternative describe_callee(struct dynamic_types *types,
                                                  const struct callee *callee)
{
    struct arena *arena = &types->arena;
    if (callee->spelling.kind == CALLEE_OBJECT)
        return (struct variant_alternative){callee->spelling.type, .key = callee->key,
                                            .showing = ALTERNATIVE_NAME};
    bool is_function = callee->spelling.kind == CALLEE_FUNCTION;
    return (struct variant_alternative){
        is_function ? "function" : "bound",
        is_function ? code_pointer(arena) : describe_indirect(types, callee),
        .address = callee->is_gnu
                       ? NULL
                       : expr_offset(arena, expr_self(arena, LLVM_HOLDER_AT, WORD), WORD),
        .key = callee->key, .showing = ALTERNATIVE_HELD};
}

static struct variant_alternative describe_default(struct arena *arena, bool is_of_gnu)
{
    struct type_member members[] = {
        {.name = "handler", .type = code_pointer(arena), .offset = is_of_gnu ? GNU_INVOKER_AT : 0},
        {.name = "data", .type = code_pointer(arena), .offset = is_of_gnu ? 0 : WORD},
    };
    struct type_body body = {.size = is_of_gnu ? GNU_BYTES : 2 * WORD,
                             .members = arena_copy(arena, members, 2, sizeof *members),
                             .member_count = 2};
    return (struct variant_alternative){
        "other", struct_of(arena, body),
        .address = is_of_gnu ? NULL : expr_self(arena, LLVM_HOLDER_AT, WORD), .is_default = true,
        .showing = ALTERNATIVE_CALLEE};
}

static const struct variant *describe_function(struct dynamic_types *types, const struct type *type)
{
    struct arena *arena = &types->arena;
    bool is_of_gnu = is_gnu(type);
    const struct expr *is_set = dynamic_function_is_set(arena, type);
    const struct expr *key = dynamic_file_address(
        types, is_of_gnu ? expr_self(arena, GNU_INVOKER_AT, WORD) : expr_load(arena, is_set, WORD));
    if (key && !types->has_callees)
        list_callees(types);

    // If the signature is spelled in a way that matches none, any may be meant.
    const char *signature = spelling_argument(arena, spelling_as_written(arena, type->name), 0);
    uint64_t wanted = spelling_fingerprint(signature ?: "");
    bool has_match = false;
    vec_each (callee, &types->callees)
        has_match |= (*callee)->signature == wanted;

    scoped_vec vec(struct variant_alternative) all = {0};
    vec_push(&all, (struct variant_alternative){"NULL", .key = 0, .showing = ALTERNATIVE_NULL});
    vec_each (callee, &types->callees)
        if ((*callee)->is_gnu == is_of_gnu && (!has_match || (*callee)->signature == wanted) &&
            all.count <= MAX_DYNAMIC_TYPES)
            vec_push(&all, describe_callee(types, *callee));
    key = all.count > 1 ? key : expr_constant(arena, UINT64_MAX);
    vec_push(&all, describe_default(arena, is_of_gnu));
    return keep(arena, expr_select(arena, is_set, key, expr_constant(arena, 0)), all.items,
                all.count);
}

const struct variant *dynamic_callees(struct dynamic_types *types, const struct type *type)
{
    type = type_strip(type);
    if (!dynamic_is_function(type))
        return NULL;
    const struct variant *variant = map_get(&types->variants, (uintptr_t)type);
    if (!variant)
        map_put(&types->variants, (uintptr_t)type,
                (void *)(variant = describe_function(types, type)));
    return variant;
}
