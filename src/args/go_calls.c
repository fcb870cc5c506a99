#include "args/go_calls.h"

#include "args/go_parameters.h"
#include "types/variant.h"

#include <string.h>

enum { WORD = 8 };

static bool find_arguments(struct values *values, uint64_t address, struct go_arguments *arguments)
{
    if (!image_facts(values->image)->is_go)
        return false;
    if (!values->go_table.image)
        values->go_table = go_table_open(values->image);
    values->go_table.image = values->image;
    return go_table_arguments(&values->go_table, address, arguments);
}

bool go_calls_holds(struct values *values, uint64_t address)
{
    return find_arguments(values, address, &(struct go_arguments){0});
}

// The linker sets it apart from the function of the same name that has the other convention.
static bool is_named_abi0(const struct function *function)
{
    for (uint32_t i = 0; function && i < function->symbol_count; i++) {
        const char *dot = strrchr(function->symbols[i]->name, '.');
        if (dot && strcmp(dot, ".abi0") == 0)
            return true;
    }
    return false;
}

// Where the results start on the stack, if DWARF locates one of those that are there.
static bool find_results(struct values *values, const struct go_description *function,
                         struct go_allocator *start)
{
    struct go_allocator allocator = *start;
    for (size_t i = 0; i < function->result_count; i++) {
        struct value result = {.type = function->results[i].type};
        if (go_convention_place(&values->arena, &allocator, &result) || !type_size(result.type))
            continue;
        struct value located =
            go_locate(values->debug_info, function, function->parameter_count + i);
        struct go_evidence evidence = go_convention_judge(&located);
        start->stack = evidence.offset - (allocator.stack - type_size(result.type));
        if (evidence.is_in_memory && start->stack <= evidence.offset)
            return true;
    }
    return false;
}

struct tuple {
    struct arena *arena;
    vec(struct type_member) members;
    vec(struct piece) pieces;
    uint64_t size;
};

// A result that is too large to be copied into the tuple is reached through its address.
static struct value box(struct arena *arena, const struct value *result)
{
    struct variant_alternative only = {"value", result->type, .address = expr_self(arena, 0, WORD),
                                       .is_default = true};
    struct variant variant = {.selector = expr_constant(arena, 0),
                              .alternatives = arena_copy(arena, &only, 1, sizeof only),
                              .count = 1};
    struct type_body *body;
    struct type *type = go_new_struct(arena, result->type->name, WORD, NULL, 0, &body);
    type->go_kind = GO_BOX;
    body->variant = arena_copy(arena, &variant, 1, sizeof variant);
    return value_from_bits(arena, type, result->place.address);
}

// `room` is how many bytes it may take.
static void add_to_tuple(struct tuple *tuple, const char *name, struct value result, uint64_t room)
{
    if (result.place.kind == PLACE_STACK && type_size(result.type) > room)
        result = box(tuple->arena, &result);
    uint64_t size = type_size(result.type), start = tuple->size;
    if (result.place.kind == PLACE_NONE || start + size > MAX_WIDE_BYTES) {
        struct type lacking = {
            .kind = TYPE_UNKNOWN, .name = result.type->name, .go_kind = GO_STRUCT};
        result = (struct value){.type = type_new(tuple->arena, lacking)};
        size = 0;
    }
    vec_push(&tuple->members, (struct type_member){name, result.type, .offset = start});
    tuple->size += size;
    for (uint32_t i = 0; i < result.place.piece_count; i++) {
        vec_push(&tuple->pieces, result.place.pieces[i]);
        vec_last(&tuple->pieces)->offset += (uint8_t)start;
    }
    for (uint32_t at = 0, step = WORD; result.place.kind == PLACE_STACK && at < size; at += step) {
        while (step > size - at)
            step /= 2;
        vec_push(&tuple->pieces, (struct piece){value_bits(tuple->arena, &result, at, step),
                                                (uint8_t)(start + at), (uint8_t)step});
    }
}

// As in a declaration: "(n int, err error)".
static const char *name_tuple(struct arena *arena, const struct go_description *function)
{
    bool has_names = false;
    for (size_t i = 0; i < function->result_count; i++)
        has_names |= function->results[i].name != NULL;
    scoped_strbuf text = {0};
    for (size_t i = 0; i < function->result_count; i++) {
        strbuf_add(&text, i ? ", " : "");
        type_print(function->results[i].type, has_names ? function->results[i].name ?: "_" : NULL,
                   &text);
    }
    return arena_format(arena, "(%s)", strbuf_text(&text));
}

static struct value join_results(struct arena *arena, const struct go_description *function,
                                 const struct value *results)
{
    struct tuple tuple = {.arena = arena};
    uint64_t needed = 0; // by those that are yet to come, at the least
    for (size_t i = 0; i < function->result_count; i++)
        needed += results[i].place.kind == PLACE_STACK ? WORD : type_size(results[i].type);
    for (size_t i = 0; i < function->result_count; i++) {
        needed -= results[i].place.kind == PLACE_STACK ? WORD : type_size(results[i].type);
        uint64_t taken = tuple.size + needed + WORD;
        add_to_tuple(&tuple, function->results[i].name ?: arena_format(arena, "r%zu", i),
                     results[i], WORD + (taken < MAX_WIDE_BYTES ? MAX_WIDE_BYTES - taken : 0));
    }
    struct type *type = go_new_struct(arena, name_tuple(arena, function), tuple.size,
                                      tuple.members.items, tuple.members.count, NULL);
    type->go_kind = GO_TUPLE;
    type->style = "results";
    struct place place = {
        .kind = PLACE_PIECES,
        .pieces = arena_copy(arena, tuple.pieces.items, tuple.pieces.count, sizeof(struct piece)),
        .piece_count = (uint32_t)tuple.pieces.count};
    vec_fini(&tuple.members);
    vec_fini(&tuple.pieces);
    return (struct value){.type = type, .place = place};
}

static struct value *place_results(struct values *values, const struct go_description *function,
                                   const struct go_parameters *parameters, bool is_abi0)
{
    struct go_allocator allocator =
        parameters->has_end ? parameters->end : (struct go_allocator){.is_abi0 = is_abi0};
    go_convention_turn(&allocator);
    bool has_stack = parameters->has_end || find_results(values, function, &allocator);
    struct value *results = arena_alloc(&values->arena, function->result_count, sizeof *results);
    for (size_t i = 0; i < function->result_count; i++) {
        results[i].type = function->results[i].type;
        if (!go_convention_place(&values->arena, &allocator, &results[i]) && !has_stack &&
            type_size(results[i].type))
            results[i].place = (struct place){.kind = PLACE_NONE};
    }
    if (function->result_count > 1)
        *results = join_results(&values->arena, function, results);
    return results;
}

bool go_calls_place(struct values *values, const struct function *function,
                    struct call_placement *call)
{
    struct go_arguments arguments;
    const struct go_description *described =
        find_arguments(values, function->address, &arguments) && !arguments.is_assembly
            ? go_describe_function(values->debug_info, function->address)
            : NULL;
    if (!described)
        return false;
    for (size_t i = 0; i < described->parameter_count + described->result_count; i++)
        if (!type_is_complete(described->parameters[i].type))
            return false;
    bool is_abi0 = is_named_abi0(function);
    struct go_parameters placed = go_parameters_place(values, described, arguments, is_abi0);
    struct value *result =
        described->result_count ? place_results(values, described, &placed, is_abi0) : NULL;
    size_t counted = 0;
    for (size_t i = 0; i < placed.counted; i++)
        counted += !placed.parameters[i].is_artificial;
    struct signature *signature = arena_new(&values->arena, struct signature);
    *signature = (struct signature){
        .source = SOURCE_DWARF,
        .result = result ? result->type : type_builtin("void"),
        .parameters = placed.parameters,
        .parameter_count = placed.count,
        .is_go = true,
        .lacks_parameters = !placed.has_positions,
        .counted = counted,
        .result_name = described->result_count == 1 ? described->results->name : NULL};
    *call = (struct call_placement){.function = function,
                                    .signature = signature,
                                    .parameters = placed.values,
                                    .result = result};
    return true;
}

// The compiler wraps a function for callers of the other convention, under the same name.
static bool wraps_go_code(struct values *values, uint64_t address)
{
    const struct function *function = image_function_at(values->image, address);
    const char *file = go_table_line(&values->go_table, address, &(int){0});
    if (!function || !function->symbol_count || !file || strcmp(file, "<autogenerated>") != 0 ||
        strchr(function->symbols[0]->name, '['))
        return false;
    struct go_function twin;
    struct go_arguments arguments;
    for (uint64_t next = 0;
         go_table_find(&values->go_table, function->symbols[0]->name, &next, &twin);)
        if (twin.address != address && find_arguments(values, twin.address, &arguments))
            return !arguments.is_assembly;
    return false;
}

// Only the runtime has assembly code that takes registers, and only symbols tell which.
static struct go_allocator guess_convention(struct values *values, uint64_t address,
                                            bool *is_guessed)
{
    struct go_arguments arguments = {0};
    find_arguments(values, address, &arguments);
    const struct function *function = image_function_at(values->image, address);
    bool has_symbols = image_find_any_symbol(values->image, "runtime.text");
    *is_guessed = !has_symbols && (arguments.is_assembly || wraps_go_code(values, address));
    return (struct go_allocator){.is_abi0 = *is_guessed || is_named_abi0(function)};
}

struct value go_calls_raw_argument(struct values *values, uint64_t address, unsigned index)
{
    struct value word = {.type = type_builtin("long")};
    struct go_allocator allocator = guess_convention(values, address, &word.is_guessed);
    for (unsigned i = 0; i <= index; i++)
        go_convention_place(&values->arena, &allocator, &word);
    if (word.place.kind == PLACE_STACK) // which may end before it
        word.place.kind = PLACE_MEMORY;
    return word;
}

struct value go_calls_raw_result(struct values *values, uint64_t address)
{
    struct value word = {.name = "retval", .type = type_builtin("long")};
    struct go_allocator allocator = guess_convention(values, address, &word.is_guessed);
    struct go_arguments arguments = {0};
    find_arguments(values, address, &arguments);
    if (allocator.is_abi0) {
        struct go_outline outline = go_parameters_outline(values, arguments);
        const struct go_outlined *last =
            outline.count ? &outline.parameters[outline.count - 1] : NULL;
        allocator.stack = last ? last->end : 0;
        if (!outline.is_whole || (last && !(last->is_whole && last->count)) ||
            allocator.stack + -allocator.stack % WORD >= arguments.size)
            return word;
    }
    go_convention_place(&values->arena, &allocator, &word);
    return word;
}
