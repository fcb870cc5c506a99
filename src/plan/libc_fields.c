#include "plan/libc_fields.h"

#include "args/libc_layouts.h"
#include "event/style.h"
#include "expr/libc_call.h"
#include "expr/operand.h"

#include <string.h>
#include <sys/socket.h>

enum { WORD = 8, ADDRESS_BITS = 48 };

static const struct layout address_layout = {.kind = LAYOUT_ADDRESS, .size = WORD};

static bool has_field(const struct fields *fields, const char *name)
{
    vec_each (field, fields)
        if (strcmp(field->name, name) == 0)
            return true;
    return false;
}

static void add_apart(struct arena *arena, struct fields *fields, struct field field)
{
    while (has_field(fields, field.name))
        field.name = arena_format(arena, "%s_", field.name);
    vec_push(fields, field);
}

bool libc_fields_give_way(const struct scope *scope, const struct fields *fields,
                          struct field *field)
{
    if (!libc_call_function(scope))
        return false;
    bool is_declared = field->role == FIELD_RESULT;
    for (size_t i = 0; i < scope->argument_count; i++)
        is_declared |= strcmp(scope->arguments[i].name, field->name) == 0;
    if (is_declared && scope->call->signature->source != SOURCE_BUILT_IN)
        return false;
    const char *name = field->name;
    while (has_field(fields, name))
        name = arena_format(scope->arena, "%s_", name);
    field->name = name;
    return true;
}

// What the user has declared is shown as declared.
static const struct libc_function *noted_function(const struct scope *scope)
{
    const struct libc_function *function = libc_call_function(scope);
    return function && scope->call->signature->source != SOURCE_PROTOTYPE ? function : NULL;
}

static bool is_built_in(const struct scope *scope)
{
    return scope->call->signature->source == SOURCE_BUILT_IN;
}

// Whether JSON has it as a string, or null.
static bool is_string_in_json(const struct layout *layout)
{
    return layout->kind == LAYOUT_ADDRESS || layout->kind == LAYOUT_STRING ||
           (layout->kind == LAYOUT_TEXT && !layout->style);
}

// A socket's address is a union of pointers in glibc's own types.
static const struct expr *address_in(struct arena *arena, const struct value *value)
{
    bool is_address = type_is_pointer(value->type) ||
                      (type_is_record(value->type) && type_size(value->type) == WORD);
    return is_address ? value_bits(arena, value, 0, WORD) : NULL;
}

static const struct expr *lesser(struct arena *arena, const struct expr *a, const struct expr *b)
{
    return expr_select(arena, expr_binary(arena, EXPR_LESS, a, b), a, b);
}

static bool is_size(const struct scope *scope, struct libc_term term)
{
    if (term.kind != LIBC_PARAMETER)
        return false;
    const struct type *type = type_strip(scope_libc_parameter(scope, term.number).type);
    return type_size(type) == WORD && !type->is_signed;
}

static const struct expr *length_of(const struct scope *scope, const struct libc_note *note,
                                    bool is_at_return)
{
    const struct expr *length = libc_call_term(scope, note->length, is_at_return);
    if (!length || !note->factor.kind)
        return length;
    const struct expr *factor = libc_call_term(scope, note->factor, is_at_return);
    return factor ? expr_binary(scope->arena, EXPR_MULTIPLY, length, factor) : NULL;
}

// What the parameter `value` points to, when it is `address`. `length` is NULL for one object.
static struct field read_through(const struct call_fields *call, const struct libc_note *note,
                                 const struct value *value, const struct expr *address,
                                 const struct expr *length)
{
    const struct scope *scope = call->scope;
    struct arena *arena = scope->arena;
    const char *style = libc_text_at(note->style);
    struct value_options options = call->options;
    const struct type *element = type_strip(value->type)->target;
    if (style && style_find(style)->kind == STYLE_SOCKET_ADDRESS) {
        options.max_string = sizeof(struct sockaddr_storage);
        element = NULL;
    }
    struct value pointer = value_from_bits(arena, value->type, address);
    struct field field =
        length ? layout_slice_field(scope->values, NULL, element ? element : type_builtin("void"),
                                    address, length, options)
               : layout_field(scope->values, &pointer, FIELD_ARGUMENT, options);
    field.layout = libc_layout_with_style(arena,
                                          libc_layout_with_members(arena, field.layout,
                                                                   note->direction == LIBC_IN,
                                                                   options.max_string),
                                          style);
    if (note->form == LIBC_TEXT && field.layout->kind == LAYOUT_TEXT) {
        struct layout *text = arena_copy(arena, field.layout, 1, sizeof *text);
        text->listing = LISTING_UP_TO_NULL;
        field.layout = text;
    }
    field.name = value->name;
    field.source = arena_copy(arena, value, 1, sizeof *value);
    field.is_guessed = value->is_guessed;
    return field;
}

// The text shows only the address. So does JSON, unless that would change the field's type.
static void leave_unfollowed(const struct scope *scope, struct field *field)
{
    if (field->layout->kind == LAYOUT_STRING ||
        (field->layout->size == WORD && is_built_in(scope) &&
         field->layout->kind != LAYOUT_INTEGER))
        field->layout = &address_layout;
    else
        field->layout = libc_layout_with_style(scope->arena, field->layout, "handle");
}

static void refine_as_typed(const struct call_fields *call, struct field *field, const char *style)
{
    struct arena *arena = call->scope->arena;
    if (field->layout->style)
        leave_unfollowed(call->scope, field);
    else
        field->layout = libc_layout_with_style(
            arena, libc_layout_with_members(arena, field->layout, false, 0), style);
}

static void add_better(const struct call_fields *call, struct field field, struct field better,
                       size_t index)
{
    const struct scope *scope = call->scope;
    better.name = field.name;
    better.source = field.source;
    better.shown = field.shown;
    if (!is_built_in(scope) &&
        !(is_string_in_json(field.layout) && is_string_in_json(better.layout))) {
        field.shown = SHOWN_NEVER;
        vec_push(call->at_entry, field);
        const char *name = libc_parameter_name(libc_call_function(scope), index);
        better.name = name && strcmp(name, field.name) != 0
                          ? name
                          : arena_format(scope->arena, "%s_data", field.name);
        for (size_t i = 0; i < scope->argument_count; i++)
            if (strcmp(scope->arguments[i].name, better.name) == 0)
                better.name = arena_format(scope->arena, "%s_data", field.name);
    }
    vec_push(call->at_entry, better);
}

static void add_parameter(const struct call_fields *call, struct field field, size_t index)
{
    const struct scope *scope = call->scope;
    const struct libc_note *note = libc_parameter_note(libc_call_function(scope), index);
    const struct value *value = &scope->arguments[index];
    const struct expr *address = address_in(scope->arena, value);
    const struct expr *length = note->length.kind ? length_of(scope, note, false) : NULL;
    // A slice takes a negative length as 0, but SIZE_MAX is a long one.
    if (length && is_size(scope, note->length))
        length = lesser(scope->arena, length, expr_constant(scope->arena, INT64_MAX));
    bool follows = address && call->options.follows_pointers;
    field.shown = SHOWN_UNNAMED;
    if (address && (note->direction == LIBC_OUT || note->form == LIBC_ADDRESS)) {
        leave_unfollowed(scope, &field);
    } else if (follows && note->form == LIBC_LIST) {
        add_better(call, field, libc_strings_field(scope->arena, address, call->options.max_string),
                   index);
        return;
    } else if (follows && note->form == LIBC_WIDE) {
        add_better(call, field, libc_wide_field(scope->arena, address, call->options.max_string),
                   index);
        return;
    } else if (follows && (length || note->form == LIBC_MESSAGE)) {
        add_better(call, field, read_through(call, note, value, address, length), index);
        return;
    } else if (address && note->length.kind) {
        leave_unfollowed(scope, &field);
    } else {
        refine_as_typed(call, &field, libc_text_at(note->style));
    }
    vec_push(call->at_entry, field);
}

// A parameter in the `...`, which is there only if its condition holds.
static void add_variadic(const struct call_fields *call, size_t index)
{
    const struct scope *scope = call->scope;
    struct arena *arena = scope->arena;
    const struct libc_note *note = libc_parameter_note(libc_call_function(scope), index);
    struct value value = scope_libc_parameter(scope, index);
    const struct expr *condition = libc_call_condition(scope, note, false);
    if (value.place.kind != PLACE_PIECES || !condition)
        return;
    struct field field = layout_field(scope->values, &value, FIELD_ARGUMENT, call->options);
    field.layout = libc_layout_with_style(arena, field.layout, libc_text_at(note->style));
    field.shown = SHOWN_IF_PRESENT;
    if (note->condition.kind) {
        const struct expr *bits = value.place.pieces->value;
        field.place =
            value_from_bits(arena, value.type,
                            expr_select(arena, condition, bits, operand_unavailable(arena)))
                .place;
        field.is_checked = true;
    }
    add_apart(arena, call->at_entry, field);
}

static void add_varargs(const struct call_fields *call, size_t index, bool is_formatted)
{
    const struct scope *scope = call->scope;
    struct arena *arena = scope->arena;
    const struct expr *format = address_in(arena, &scope->arguments[index]);
    const struct expr *list =
        index + 2 == scope->argument_count ? address_in(arena, &scope->arguments[index + 1]) : NULL;
    if (!format || (!list && index + 1 != scope->argument_count))
        return;
    struct varargs_place place =
        list ? convention_place_va_list(arena, list) : convention_place_varargs(arena, index + 1);
    if (list)
        vec_last(call->at_entry)->shown = SHOWN_NEVER;
    struct field field =
        libc_varargs_field(arena, is_formatted ? format : NULL, &place, call->options.max_string);
    field.name = "varargs";
    field.role = FIELD_VARARGS;
    add_apart(arena, call->at_entry, field);
}

void libc_fields_refine(const struct call_fields *call)
{
    const struct scope *scope = call->scope;
    const struct libc_function *function = noted_function(scope);
    if (!function)
        return;
    scoped_vec struct fields plain = *call->at_entry;
    *call->at_entry = (struct fields){0};
    for (size_t i = 0; i < plain.count; i++)
        add_parameter(call, plain.items[i], i);
    for (size_t i = function->fixed_count; i < function->parameter_count; i++)
        add_variadic(call, i);
    for (size_t i = 0; call->options.follows_pointers && i < plain.count; i++) {
        const struct libc_note *note = libc_parameter_note(function, i);
        if (note->form == LIBC_PRINTF || note->form == LIBC_STRINGS)
            add_varargs(call, i, note->form == LIBC_PRINTF);
    }
    vec_each (result, call->at_return)
        refine_as_typed(call, result, libc_text_at(function->result_style));
}

// False if the saved values run out.
static bool resolve(const struct call_fields *call, struct field *field)
{
    struct saved slots = *call->saved;
    field->place = saved_resolve_place(&slots, call->scope->arena, field->place);
    if (!slots.is_overfull)
        *call->saved = slots;
    return !slots.is_overfull;
}

// A buffer's address and its size share one saved value. No field holds as much as the largest size
// that fits there.
static void save_buffer(struct arena *arena, const struct expr **address, const struct expr **size)
{
    const struct expr *shift = expr_constant(arena, ADDRESS_BITS);
    const struct expr *high = expr_binary(
        arena, EXPR_SHIFT_LEFT, lesser(arena, *size, expr_constant(arena, UINT16_MAX)), shift);
    const struct expr *both = saved_mark_number(
        arena,
        expr_binary(arena, EXPR_OR, expr_extend(arena, *address, ADDRESS_BITS, false), high));
    *address = expr_extend(arena, both, ADDRESS_BITS, false);
    *size = expr_binary(arena, EXPR_SHIFT_RIGHT, both, shift);
}

// The field that the text shows for a parameter; NULL if a --field has taken its place.
static const char *shown_name(const struct call_fields *call, const struct value *value)
{
    vec_each (field, call->at_entry)
        if (field->shown == SHOWN_UNNAMED && field->source && field->source->name &&
            strcmp(field->source->name, value->name) == 0)
            return field->name;
    return NULL;
}

// False if the saved values run out.
static bool add_output(const struct call_fields *call, const struct libc_note *note,
                       const struct value *value)
{
    const struct scope *scope = call->scope;
    struct arena *arena = scope->arena;
    const struct expr *address = address_in(arena, value), *failed = libc_call_failed(scope);
    bool is_known_at_entry = note->condition.kind == LIBC_PARAMETER;
    const struct expr *condition = libc_call_condition(scope, note, !is_known_at_entry);
    const struct expr *length = note->length.kind ? length_of(scope, note, true) : NULL;
    const struct expr *limit = note->limit.kind ? libc_call_term(scope, note->limit, false) : NULL;
    const char *shown = shown_name(call, value), *name = shown ? shown : value->name;
    if (!address || !condition || (note->length.kind && !length) || (note->limit.kind && !limit) ||
        has_field(call->at_return, name))
        return true;
    if (is_known_at_entry) { // it needs no saved value of its own
        address = expr_select(arena, condition, address, expr_constant(arena, 0));
        condition = expr_constant(arena, 1);
    }
    if (limit && length) {
        save_buffer(arena, &address, &limit);
        length = lesser(arena, length, limit);
        condition = expr_binary(arena, EXPR_BOTH, condition, limit);
    } else {
        address = saved_mark_number(arena, address);
    }
    // What errno alone marks as failed has still filled its output, as strtol() has.
    if (failed && libc_call_function(scope)->failure != LIBC_FAILS_ERRNO)
        condition = expr_binary(arena, EXPR_BOTH, expr_unary(arena, EXPR_NOT, failed), condition);
    address = expr_select(arena, expr_binary(arena, EXPR_BOTH, address, condition), address,
                          operand_unavailable(arena));
    struct field field = read_through(call, note, value, address, length);
    field.name = name;
    field.shown = shown ? SHOWN_AS_OUTPUT : SHOWN_IF_PRESENT;
    if (field.layout->kind == LAYOUT_UNAVAILABLE)
        return true;
    if (!resolve(call, &field))
        return false;
    vec_push(call->at_return, field);
    return true;
}

// It is 0 unless the call has failed, and also where errno can't be found. False if the saved
// values run out.
static bool add_errno(const struct call_fields *call)
{
    static const struct layout number = {LAYOUT_INTEGER, sizeof(int), .is_signed = true};
    const struct scope *scope = call->scope;
    struct arena *arena = scope->arena;
    const struct expr *failed = libc_call_failed(scope);
    if (!failed || libc_call_function(scope)->failure >= LIBC_FAILS_CODE)
        return true;
    const struct expr *cause =
        expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = CONTEXT_ERRNO});
    const struct expr *bits = expr_select(arena, failed, cause, expr_constant(arena, 0));
    struct field field = {"errno", FIELD_ERRNO, libc_layout_with_style(arena, &number, "errno"),
                          .place = value_from_bits(arena, type_builtin("int"), bits).place};
    if (!resolve(call, &field))
        return false;
    add_apart(arena, call->at_return, field);
    return true;
}

const char *libc_fields_add_returned(const struct call_fields *call)
{
    const struct scope *scope = call->scope;
    if (!scope->has_return)
        return NULL;
    const char *unread = add_errno(call) ? NULL : "errno";
    const struct libc_function *function = noted_function(scope);
    for (size_t i = 0; function && call->options.follows_pointers && i < scope->argument_count; i++)
        if (libc_parameter_note(function, i)->direction != LIBC_IN &&
            !add_output(call, libc_parameter_note(function, i), &scope->arguments[i]) && !unread)
            unread = scope->arguments[i].name;
    return unread;
}

const char *libc_fields_add_inout(const struct call_fields *call)
{
    const struct scope *scope = call->scope;
    const struct libc_function *function = noted_function(scope);
    for (size_t i = 0; scope->has_return && i < scope->argument_count; i++) {
        const struct value *value = &scope->arguments[i];
        const struct libc_note *note = function ? libc_parameter_note(function, i) : NULL;
        if (!type_is_pointer(value->type) || type_is_const(type_strip(value->type)->target) ||
            has_field(call->at_return, value->name) || (note && note->direction != LIBC_IN))
            continue;
        struct value saved = saved_mark(scope->arena, value);
        struct field field = layout_field(scope->values, &saved, FIELD_ARGUMENT, call->options);
        bool is_followed =
            field.layout->kind == LAYOUT_STRING || (field.layout->kind == LAYOUT_POINTER &&
                                                    (!field.layout->style || value->type->go_kind));
        if (is_followed && !resolve(call, &field))
            return value->name;
        if (is_followed)
            vec_push(call->at_return, field);
    }
    return NULL;
}
