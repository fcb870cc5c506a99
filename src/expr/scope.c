#include "expr/scope.h"

#include "args/variables.h"
#include "event/style.h"
#include "expr/go_call.h"
#include "match/suggest.h"

#include <string.h>

static const char types_hint[] = "install its debug information, give --header or --prototype, or "
                                 "use $arg0, $arg1... with casts such as (int) and (string)";

static const struct value *find_argument(const struct scope *scope, const char *name)
{
    for (size_t i = 0; i < scope->argument_count; i++)
        if (strcmp(scope->arguments[i].name, name) == 0)
            return &scope->arguments[i];
    return NULL;
}

struct value scope_libc_parameter(const struct scope *scope, size_t index)
{
    const struct libc_function *function = scope->call->libc;
    const char *type = libc_text_at(libc_parameter_note(function, index)->type);
    if (!type && index < scope->argument_count)
        return scope->arguments[index];
    if (!type || index < scope->argument_count)
        return (struct value){.type = type_builtin("long")};
    struct value word = values_raw_argument(scope->values, scope->address, (unsigned)index);
    word.name = libc_parameter_name(function, index);
    return value_part(scope->arena, &word, 0,
                      strcmp(type, "pointer") == 0
                          ? type_pointer_to(scope->arena, type_builtin("void"))
                          : type_builtin(type));
}

// By the name that the system's header gives a parameter, which a debug file may not.
static const struct value *find_by_libc_name(const struct scope *scope, const char *name)
{
    const struct libc_function *function = scope->call ? scope->call->libc : NULL;
    for (size_t i = 0; function && i < function->parameter_count; i++) {
        const char *own = libc_parameter_name(function, i);
        if (own && strcmp(own, name) == 0) {
            struct value value = scope_libc_parameter(scope, i);
            return arena_copy(scope->arena, &value, 1, sizeof value);
        }
    }
    return NULL;
}

bool scope_names_result(const struct scope *scope, const char *name)
{
    return scope->kind == SCOPE_CALL && !find_argument(scope, name) &&
           (strcmp(name, "retval") == 0 ||
            go_call_find_result(scope->arena, scope->call, name, &(struct value){0}));
}

bool scope_find_enumerator(const struct type *type, const char *name, uint64_t *number)
{
    type = type ? type_strip(type) : NULL;
    const char *colon = strrchr(name, ':');
    for (size_t i = 0; type && type->kind == TYPE_ENUM && i < type->count; i++) {
        if (strcmp(type->enumerators[i].name, colon ? colon + 1 : name) == 0) {
            *number = type->enumerators[i].value;
            return true;
        }
    }
    return false;
}

static bool find_keyword(const char *name, uint64_t *number)
{
    *number = strcmp(name, "true") == 0;
    return *number || strcmp(name, "false") == 0 || strcmp(name, "NULL") == 0 ||
           strcmp(name, "nullptr") == 0;
}

// Looks in the enum that qualifies the name, and in those that the function takes or returns.
static bool find_other_enumerator(const struct scope *scope, const char *name, uint64_t *number)
{
    const char *colon = strrchr(name, ':');
    if (colon) {
        scoped_free char *owner = xstrndup(name, (size_t)(colon - 1 - name));
        return scope_find_enumerator(
            values_find_type(scope->values, scope->declarations, scope->address, owner), name,
            number);
    }
    for (size_t i = 0; i < scope->argument_count; i++)
        if (scope_find_enumerator(scope->arguments[i].type, name, number))
            return true;
    return scope->call && scope->call->result &&
           scope_find_enumerator(scope->call->result->type, name, number);
}

// At a call's entry the frame is not yet built, so only a static local has a value.
static bool is_static(const struct value *value)
{
    return value->place.kind == PLACE_MEMORY && !expr_contains(value->place.address, EXPR_REGISTER);
}

// Without DWARF, the size of a symbol is all that hints at its type.
static bool find_symbol(const struct scope *scope, const char *name, struct value *value)
{
    static const char *const integers[] = {[1] = "char", [2] = "short", [4] = "int", [8] = "long"};
    const struct symbol *symbol = image_find_any_symbol(scope->image, name);
    if (!symbol || symbol->type != STT_OBJECT)
        return false;
    const struct type *type = symbol->size < COUNT_OF(integers) && integers[symbol->size]
                                  ? type_builtin(integers[symbol->size])
                                  : type_array_of(scope->arena, type_builtin("char"), symbol->size);
    *value = value_at_address(
        type, expr_new(scope->arena, (struct expr){.op = EXPR_ADDRESS, .value = symbol->address}));
    value->is_guessed = true;
    return true;
}

static struct error *unknown_name(const struct scope *scope, const struct expr_source *source,
                                  const struct node *node, const struct type *hint)
{
    scoped_suggestions suggestions = {.wanted = node->text};
    scoped_strbuf names = {0};
    for (size_t i = 0; i < scope->argument_count; i++) {
        suggest_offer(&suggestions, scope->arguments[i].name, scope->arguments[i].name);
        strbuf_format(&names, "%s%s", i ? ", " : "", scope->arguments[i].name);
    }
    hint = hint ? type_strip(hint) : NULL;
    for (size_t i = 0; hint && hint->kind == TYPE_ENUM && i < hint->count; i++)
        suggest_offer(&suggestions, hint->enumerators[i].name, hint->enumerators[i].name);
    scoped_strbuf guess = {0};
    suggest_print(&suggestions, &guess);
    struct error *error = lexer_error(source, node->at, "%s has no '%s'%s", scope->name, node->text,
                                      strbuf_text(&guess));
    if (names.length)
        return error_hint(error, "its arguments are %s", names.bytes);
    if (scope->kind == SCOPE_INSTRUCTION)
        return error_hint(error, "'graft list --variables FILE:LINE' shows what can be read");
    if (scope->call || scope->kind == SCOPE_SDT)
        return error_hint(error, "it has no arguments");
    return error_hint(error, "its types are not known: %s", types_hint);
}

static bool find_member_of_this(const struct scope *scope, const char *name,
                                struct named_value *found)
{
    const struct value *self = find_argument(scope, "this");
    struct value local, object;
    if (!self && scope->kind != SCOPE_CALL &&
        variables_find(scope->values, scope_viewpoint(scope), "this", &local))
        self = &local;
    struct type_member member;
    if (!self || !value_dereference(scope->arena, self, &object) || !type_is_record(object.type) ||
        !type_find_member(object.type, name, &member))
        return false;
    *found = (struct named_value){value_member(scope->arena, &object, &member), true};
    return true;
}

struct error *scope_find_name(const struct scope *scope, const struct expr_source *source,
                              const struct node *node, const struct type *hint,
                              struct named_value *found)
{
    const char *name = node->text;
    const struct value *argument = find_argument(scope, name);
    if (!argument)
        argument = find_by_libc_name(scope, name);
    *found = (struct named_value){.is_from_entry = argument};
    if (argument) {
        found->value = *argument;
        return NULL;
    }
    uint64_t number;
    if (!find_keyword(name, &number) && !scope_find_enumerator(hint, name, &number)) {
        struct debug_info *info = values_debug_info(scope->values);
        bool is_call = scope->kind == SCOPE_CALL;
        if (is_call && find_member_of_this(scope, name, found))
            return NULL;
        bool is_variable =
            variables_find(scope->values, scope_viewpoint(scope), name, &found->value);
        if (is_variable && (!is_call || is_static(&found->value)))
            return NULL;
        if (debug_info_find_global(info, scope->address, name, &found->value))
            return NULL;
        if (is_variable)
            return error_hint(lexer_error(source, node->at,
                                          "the local '%s' has no value yet when %s is entered",
                                          name, scope->name),
                              "read it at a line that uses it, with --probe FILE:LINE");
        if (find_member_of_this(scope, name, found) || find_symbol(scope, name, &found->value))
            return NULL;
        if (strcmp(name, "nil") != 0 && !find_other_enumerator(scope, name, &number) &&
            !style_find_constant(name, (int64_t *)&number))
            return unknown_name(scope, source, node, hint);
    }
    found->value =
        value_from_bits(scope->arena, type_builtin("long"), expr_constant(scope->arena, number));
    return NULL;
}

// The unnamed arguments of a variadic function follow in the same registers only after these.
static bool is_word(const struct type *type)
{
    enum type_kind kind = type_strip(type)->kind;
    return type_size(type) <= sizeof(uint64_t) &&
           (kind == TYPE_INTEGER || kind == TYPE_BOOL || kind == TYPE_ENUM ||
            kind == TYPE_POINTER || kind == TYPE_REFERENCE);
}

struct error *scope_find_argument(const struct scope *scope, const struct expr_source *source,
                                  const struct node *node, struct value *value)
{
    if (scope->kind == SCOPE_INSTRUCTION)
        return error_hint(
            lexer_error(source, node->at, "%s is not where a function starts", scope->name),
            "name the variable, or record a register with --context reg:NAME");
    if (scope->kind != SCOPE_SDT && !scope->call) {
        *value = values_raw_argument(scope->values, scope->address, (unsigned)node->number);
        return NULL;
    }
    if (scope->call && scope->call->signature->lacks_parameters &&
        node->number >= scope->call->signature->counted)
        return error_hint(lexer_error(source, node->at,
                                      "DWARF lacks parameters of %s, so they can't be counted",
                                      scope->name),
                          "use the parameter's name");
    size_t first = scope->argument_count && strcmp(scope->arguments->name, "this") == 0;
    size_t count = scope->argument_count - first;
    if (node->number < count) {
        *value = scope->arguments[first + node->number];
        return NULL;
    }
    bool follows = scope->call && scope->call->signature->is_variadic &&
                   !(scope->call->result && type_is_record(scope->call->result->type));
    for (size_t i = 0; i < scope->argument_count; i++)
        follows &= is_word(scope->arguments[i].type);
    if (!follows)
        return lexer_error(source, node->at, "%s has %zu argument%s, counted from $arg0",
                           scope->name, count, count == 1 ? "" : "s");
    *value = values_raw_argument(scope->values, scope->address, (unsigned)(first + node->number));
    return NULL;
}

struct error *scope_find_result(const struct scope *scope, const struct expr_source *source,
                                const struct node *node, struct value *value)
{
    const struct call_values *call = scope->call;
    if (call && call->result) {
        *value = *call->result;
        return NULL;
    }
    if (call && call->signature->result)
        return lexer_error(source, node->at, "%s returns nothing", scope->name);
    *value = values_raw_result(scope->values, scope->address);
    return NULL;
}
