#include "plan/classes.h"

#include "event/goroutine.h"
#include "event/span.h"
#include "expr/compile.h"
#include "expr/signs.h"
#include "plan/callers.h"
#include "plan/libc_fields.h"
#include "plan/triggers.h"
#include "plan/untyped_fields.h"

#include <string.h>

struct maker {
    struct scope *scope; // with the declarations of the rule whose clauses are being compiled
    struct classes *classes;
    struct value_options options;
    enum args_choice args;
    struct fields at_entry, at_return;
    struct saved saved;
    struct map field_texts, context_texts; // a name -> the option that has taken it
    const struct expr *entry_filter, *return_filter;
    const struct trigger_class *trigger;
};

bool classes_need_types(const struct rule_list *rules)
{
    vec_each (rule, rules) {
        if ((*rule)->args != ARGS_NONE)
            return true;
        vec_each (clause, &(*rule)->clauses)
            if ((*clause)->kind != CLAUSE_CONTEXT)
                return true;
    }
    return false;
}

// Notes whether the clause fits this probe. Frees `error`, and returns its message or NULL.
static const char *note_outcome(const struct maker *maker, struct clause *clause,
                                struct error *error)
{
    clause->diagnosis.is_met |= !error;
    return error ? diagnosis_refuse(&clause->diagnosis, maker->scope->arena, error) : NULL;
}

static void note_untyped_test(const struct scope *scope, struct clause *clause)
{
    if (clause->untyped_test)
        return;
    clause->untyped_test = signs_find_untyped_test(scope, clause->expression.root);
    clause->untyped_probe = scope->name;
}

// The filter of one rule, as far as each event decides it. NULL keeps all.
struct rule_filter {
    const struct expr *at_entry, *at_return;
    struct clause *last;
};

static const char *compile_rule(struct maker *maker, const struct rule *rule,
                                struct rule_filter *filter)
{
    maker->scope->declarations = rule->declarations;
    scoped_vec struct expressions fields = {0};
    vec_each (clause, &rule->clauses)
        if ((*clause)->kind == CLAUSE_FIELD)
            vec_push(&fields, &(*clause)->expression);
    __attribute__((cleanup(filter_parts_fini))) struct filter_parts parts = {0};
    const char *refusal = NULL;
    *filter = (struct rule_filter){0};
    const struct expr *caller = callers_condition(maker->scope, rule);
    if (caller)
        vec_push(&parts.at_entry, caller);
    vec_each (clause, &rule->clauses) {
        if ((*clause)->kind != CLAUSE_FILTER)
            continue;
        filter->last = *clause;
        note_untyped_test(maker->scope, *clause);
        size_t late_count = parts.at_return.count;
        struct error *error = compile_filter(maker->scope, &(*clause)->expression, &fields, &parts);
        if (!error && rule->keeps_entries && parts.at_return.count > late_count)
            error = request_refuse_late_filter();
        if (error)
            refusal = note_outcome(maker, *clause, error);
    }
    struct arena *arena = maker->scope->arena;
    filter->at_entry =
        conditions_join(arena, EXPR_BOTH, parts.at_entry.items, parts.at_entry.count);
    filter->at_return =
        conditions_join(arena, EXPR_BOTH, parts.at_return.items, parts.at_return.count);
    maker->classes->has_guessed_filter |= !refusal && parts.is_guessed;
    return refusal;
}

struct rule_filters {
    VEC_OF(struct rule_filter);
};

// An entry is kept if any rule's filter accepts it. A filter at the return must then know whether
// its own rule's did.
static struct error *unite_filters(struct maker *maker, const struct rule_filters *filters,
                                   const struct expr_source *source)
{
    struct arena *arena = maker->scope->arena;
    scoped_vec struct conditions entries = {0};
    scoped_vec struct conditions returns = {0};
    bool uses_return = false;
    vec_each (filter, filters) {
        if (!filter->at_entry && !filter->at_return)
            return NULL;
        uses_return |= filter->at_return != NULL;
        const struct expr *both[2];
        size_t count = 0;
        if (filter->at_entry)
            vec_push(&entries, filter->at_entry);
        if (filter->at_entry && filters->count > 1)
            both[count++] = saved_mark_number(arena, filter->at_entry);
        if (filter->at_return)
            both[count++] = filter->at_return;
        vec_push(&returns, conditions_join(arena, EXPR_BOTH, both, count));
    }
    if (entries.count == filters->count)
        maker->entry_filter = conditions_join(arena, EXPR_EITHER, entries.items, entries.count);
    if (uses_return)
        maker->return_filter = conditions_join(arena, EXPR_EITHER, returns.items, returns.count);
    TRY(compile_check_size(source, maker->entry_filter));
    TRY(compile_check_size(source, maker->return_filter));
    maker->return_filter = saved_resolve(&maker->saved, arena, maker->return_filter);
    return compile_check_saved(source, &maker->saved);
}

static void widen_limits(struct classes *classes, const struct rule *rule, bool is_first)
{
    if (is_first || rule->slower_than_ns < classes->slower_than_ns)
        classes->slower_than_ns = rule->slower_than_ns;
    if (is_first ||
        (classes->max_depth && (!rule->max_depth || rule->max_depth > classes->max_depth)))
        classes->max_depth = rule->max_depth;
}

// `filters` has those of `rules`, in their order. It gets what each of them keeps instead.
static struct error *make_trigger(struct maker *maker, const struct rule_list *rules,
                                  struct rule_filters *filters, const struct expr_source *source)
{
    struct arena *arena = maker->scope->arena;
    __attribute__((cleanup(probe_triggers_fini))) struct probe_triggers triggers = {0};
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i]->is_trigger)
            probe_triggers_add(&triggers, arena, rules->items[i], filters->items[i].at_entry,
                               filters->items[i].at_return);
    const struct conditions *all = &triggers.conditions;
    if (!all->count)
        return NULL;
    TRY(compile_check_size(source, conditions_join(arena, EXPR_EITHER, all->items, all->count)));
    maker->trigger = probe_triggers_make(&triggers, arena, &maker->saved);
    maker->classes->slower_than_ns = maker->classes->max_depth = 0;
    for (size_t i = 0; i < rules->count; i++) {
        struct rule_filter *filter = &filters->items[i];
        if (all->count == rules->count)
            *filter = (struct rule_filter){0};
        else if (rules->items[i]->is_trigger)
            filter->at_return = triggers_is_kept(arena);
        else
            filter->at_return = triggers_add_duration(arena, rules->items[i], filter->at_return);
    }
    return compile_check_saved(source, &maker->saved);
}

// Leaves in `fitting` the deciding rules whose filters fit.
static const char *make_filters(struct maker *maker, struct rule *const *rules, size_t count,
                                struct rule_list *fitting)
{
    scoped_vec struct rule_filters filters = {0};
    const char *refusal = NULL;
    struct clause *blamed = NULL;
    for (size_t i = 0; i < count; i++) {
        struct rule_filter filter;
        const char *misfit = compile_rule(maker, rules[i], &filter);
        refusal = misfit ? misfit : refusal;
        if (misfit)
            continue;
        widen_limits(maker->classes, rules[i], !filters.count);
        blamed = filter.last ? filter.last : blamed;
        vec_push(&filters, filter);
        vec_push(fitting, rules[i]);
    }
    if (!filters.count)
        return refusal;
    struct clause callers = {.expression.source = {.option = "--called-from", .text = ""}};
    blamed = blamed ? blamed : &callers;
    struct error *error = make_trigger(maker, fitting, &filters, &blamed->expression.source);
    if (!error)
        error = unite_filters(maker, &filters, &blamed->expression.source);
    if (error)
        return note_outcome(maker, blamed, error);
    vec_each (rule, fitting)
        vec_each (clause, &(*rule)->clauses)
            (*clause)->diagnosis.is_met |= (*clause)->kind == CLAUSE_FILTER;
    return NULL;
}

static struct field *find_field(const struct fields *fields, const char *name)
{
    vec_each (field, fields)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

// The same option may come twice, from two patterns that match one function.
static struct error *claim_name(struct map *texts, const char *option, const char *name,
                                const char *text)
{
    const char *other = map_get_text(texts, name);
    if (other && strcmp(other, text) != 0)
        return error_hint(error_usage("%s '%s' and '%s' have the same name", option, other, text),
                          "name one of them otherwise");
    map_put_text(texts, name, (void *)text);
    return NULL;
}

static bool uses_value(const struct node *node, const struct field *field)
{
    if (node->kind == (field->role == FIELD_RESULT ? NODE_RESULT : NODE_ARGUMENT) ||
        (node->kind == NODE_NAME && strcmp(node->text, field->name) == 0))
        return true;
    for (size_t i = 0; i < node->operand_count; i++)
        if (uses_value(node->operands[i], field))
            return true;
    return false;
}

// A --field that is made from an argument may take its place, as in 'buf=buf[0:n]'.
static struct error *add_field(struct maker *maker, const struct expression *expression)
{
    struct field field;
    bool is_at_return;
    TRY(compile_field(maker->scope, expression, maker->options, &maker->saved, &field,
                      &is_at_return));
    struct fields *fields = is_at_return ? &maker->at_return : &maker->at_entry;
    struct field *other = find_field(fields, field.name);
    bool hides = other && !map_get_text(&maker->field_texts, field.name) &&
                 !uses_value(expression->root, other);
    if (hides && libc_fields_give_way(maker->scope, fields, other))
        other = NULL;
    else if (hides)
        return error_hint(lexer_error(&expression->source, 0, "this would hide the real '%s' of %s",
                                      field.name, maker->scope->name),
                          "name the field otherwise");
    TRY(claim_name(&maker->field_texts, "--field", field.name, expression->source.text));
    if (other) {
        field.role = other->role;
        *other = field;
    } else {
        vec_push(fields, field);
    }
    return NULL;
}

static bool is_value_name(const struct fields *fields, const char *name)
{
    const struct field *field = find_field(fields, name);
    return field && field->role != FIELD_CONTEXT;
}

// A context has one name at the entry and the return, so it is renamed if either has a value of
// that name.
static struct error *add_context(struct maker *maker, const struct context *context,
                                 struct fields *fields)
{
    scoped_vec struct fields added = {0};
    TRY(context_add_fields(context, maker->scope, maker->options, fields == &maker->at_return,
                           &added));
    vec_each (field, &added) {
        // Registers and facts may be asked for in several ways, and are then the same.
        TRY(claim_name(&maker->context_texts, "--context", field->name,
                       context->type_name ? context->text : field->name));
        while (is_value_name(&maker->at_entry, field->name) ||
               is_value_name(&maker->at_return, field->name))
            field->name = arena_format(maker->scope->arena, "%s_", field->name);
        if (!find_field(fields, field->name))
            vec_push(fields, *field);
    }
    return NULL;
}

static struct error *add_clause(struct maker *maker, const struct clause *clause)
{
    if (clause->kind == CLAUSE_FIELD)
        return add_field(maker, &clause->expression);
    TRY(add_context(maker, &clause->context, &maker->at_entry));
    return maker->scope->has_return ? add_context(maker, &clause->context, &maker->at_return)
                                    : NULL;
}

static void add_clauses(struct maker *maker, const struct rule_list *rules, enum clause_kind kind)
{
    vec_each (rule, rules) {
        maker->scope->declarations = (*rule)->declarations;
        vec_each (clause, &(*rule)->clauses) {
            const char *misfit = (*clause)->kind == kind
                                     ? note_outcome(maker, *clause, add_clause(maker, *clause))
                                     : NULL;
            if (misfit && !maker->classes->omission.reason)
                maker->classes->omission = (struct omission){*clause, misfit};
        }
    }
}

static struct call_fields call_fields_of(struct maker *maker)
{
    return (struct call_fields){maker->scope,
                                {maker->args >= ARGS_FULL, maker->options.max_string},
                                &maker->at_entry,
                                &maker->at_return,
                                &maker->saved};
}

static void add_arguments(struct maker *maker, const struct rule_list *deciding)
{
    const struct scope *scope = maker->scope;
    enum args_choice args = ARGS_NONE;
    vec_each (rule, deciding) {
        args = (*rule)->args > args ? (*rule)->args : args;
        if ((*rule)->max_string > maker->options.max_string)
            maker->options.max_string = (*rule)->max_string;
    }
    maker->classes->wants_arguments = args != ARGS_NONE;
    if (args == ARGS_NONE)
        return;
    maker->args = args;
    struct call_fields call = call_fields_of(maker);
    struct value_options options = call.options;
    for (size_t i = 0; i < scope->argument_count; i++)
        vec_push(&maker->at_entry,
                 layout_field(scope->values, &scope->arguments[i], FIELD_ARGUMENT, options));
    if (scope->has_return && scope->call && scope->call->result) {
        struct value result = *scope->call->result;
        struct saved slots = maker->saved;
        result.place.address = saved_resolve(&slots, scope->arena, result.place.address);
        if (slots.is_overfull)
            result.place = (struct place){.kind = PLACE_NONE};
        else
            maker->saved = slots;
        vec_push(&maker->at_return, layout_field(scope->values, &result, FIELD_RESULT, options));
    }
    libc_fields_refine(&call);
    maker->classes->has_registers = untyped_fields_add(&call, deciding);
}

// These come last, so that what the user has asked for by name gets the saved values first.
static void add_outputs(struct maker *maker)
{
    struct call_fields call = call_fields_of(maker);
    if (maker->args > ARGS_NONE)
        maker->classes->unread_output = libc_fields_add_returned(&call);
    const char *unread = maker->args == ARGS_INOUT ? libc_fields_add_inout(&call) : NULL;
    if (!maker->classes->unread_output)
        maker->classes->unread_output = unread;
}

// A field of graft's own is renamed if another field has its name.
static void add_last(struct arena *arena, struct fields *fields, struct field field)
{
    while (find_field(fields, field.name))
        field.name = arena_format(arena, "%s_", field.name);
    vec_push(fields, field);
}

static void add_first(struct arena *arena, struct fields *fields, struct field field)
{
    add_last(arena, fields, field);
    field = *vec_last(fields);
    memmove(fields->items + 1, fields->items, (fields->count - 1) * sizeof field);
    fields->items[0] = field;
}

static struct event_class *new_class(struct arena *arena, enum event_kind kind,
                                     const struct fields *fields, const struct expr *filter)
{
    struct event_class *class = arena_new(arena, struct event_class);
    *class = (struct event_class){
        .kind = kind,
        .fields = arena_copy(arena, fields->items, fields->count, sizeof(struct field)),
        .field_count = (uint32_t)fields->count,
        .filter = filter,
    };
    return class;
}

const char *classes_make(const struct scope *scope, const struct rule_list *rules,
                         size_t deciding_count, struct classes *classes)
{
    *classes = (struct classes){0};
    struct scope own_scope = *scope;
    // What a --field or a --context asks for by name is read in full, whatever --args says.
    struct maker maker = {
        .scope = &own_scope, .classes = classes, .options.follows_pointers = true};
    scoped_vec struct rule_list fitting = {0};
    const char *refusal = make_filters(&maker, rules->items, deciding_count, &fitting);
    if (refusal)
        return refusal;
    add_arguments(&maker, &fitting);
    add_clauses(&maker, rules, CLAUSE_FIELD);
    add_clauses(&maker, rules, CLAUSE_CONTEXT);
    add_outputs(&maker);
    if (maker.trigger)
        add_last(scope->arena, &maker.at_return, triggers_duration_field());
    if (scope->span || scope->has_goroutine) {
        struct field first =
            scope->span ? span_field(scope->span == SCOPE_KEYED_SPAN) : goroutine_field();
        add_first(scope->arena, &maker.at_entry, first);
        add_first(scope->arena, &maker.at_return, first);
    }

    classes->on_hit = new_class(
        scope->arena, scope->kind == SCOPE_CALL || scope->span ? EVENT_ENTRY : EVENT_PROBE,
        &maker.at_entry, maker.entry_filter);
    memcpy(classes->on_hit->saved, maker.saved.slots, sizeof maker.saved.slots);
    if (scope->has_return || scope->span)
        classes->on_return =
            new_class(scope->arena, EVENT_RETURN, &maker.at_return, maker.return_filter);
    if (maker.trigger && classes->on_return) {
        classes->on_return->trigger = maker.trigger;
        classes->on_hit->actions = classes->on_return->actions =
            event_class_actions(classes->on_hit) | ACTION_TIME | ACTION_SNAPSHOT;
    }
    map_fini(&maker.field_texts);
    map_fini(&maker.context_texts);
    vec_fini(&maker.at_entry);
    vec_fini(&maker.at_return);
    return NULL;
}
