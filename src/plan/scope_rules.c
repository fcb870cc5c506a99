#include "plan/scope_rules.h"

// The request's own scopes have the first bits, and a session gives out the others.
static uint32_t scope_bit(const struct scope_patterns *scopes, enum scope_option option)
{
    const struct scope_patterns *patterns = &scopes[option];
    return !patterns->texts.count ? 0 : patterns->scope ? patterns->scope : 1U << option;
}

static struct scope_rule narrow(struct scope_rule rule, const struct scope_patterns *scopes)
{
    rule.needs |= scope_bit(scopes, SCOPE_UNDER);
    rule.forbids |= scope_bit(scopes, SCOPE_PRUNE);
    return rule;
}

// A function that no other rule chooses is recorded as by a bare -f, with the common contexts.
static struct error *add_scope_pattern(struct rules *rules, const struct rule *model,
                                       enum scope_option option, uint32_t scope, const char *text)
{
    struct selector selector = {.text = text, .serves = model->selector};
    selector.settings.origins =
        model->selector ? model->selector->settings.origins : (struct strings){0};
    selector.declarations =
        model->selector ? model->selector->declarations : (struct declaration_sources){0};
    struct rule *rule = arena_copy(rules->store.arena, model, 1, sizeof *model);
    *rule = (struct rule){.selector = arena_copy(rules->store.arena, &selector, 1, sizeof selector),
                          .number = rules->all.count,
                          .args = option == SCOPE_UNDER ? model->args : ARGS_NONE,
                          .max_string = model->max_string,
                          .max_depth = model->max_depth,
                          .slower_than_ns = model->slower_than_ns,
                          .keeps_entries = model->keeps_entries,
                          .scope = {scope, model->scope.needs, model->scope.forbids}};
    vec_push(&rules->all, rule);
    vec_each (clause, &model->clauses)
        if ((*clause)->kind == CLAUSE_CONTEXT && option == SCOPE_UNDER)
            vec_push(&rule->clauses, *clause);
    TRY(rules_add_function(rules, rule, text), "%s", rule_scope_option(rule));
    rule->option = rule_scope_option(rule);
    rules->has_scopes = true;
    return NULL;
}

static struct error *add_scopes(struct rules *rules, const struct rule *model,
                                const struct scope_patterns *scopes)
{
    for (enum scope_option option = 0; option < SCOPE_OPTIONS; option++)
        vec_each (text, &scopes[option].texts)
            TRY(add_scope_pattern(rules, model, option, scope_bit(scopes, option), *text));
    return NULL;
}

struct error *scope_rules_add(struct rules *rules, const struct request *request)
{
    struct rule common = rules->common;
    common.scope = narrow(common.scope, request->scopes);
    vec_each (rule, &rules->all)
        (*rule)->scope =
            (*rule)->selector ? narrow(common.scope, (*rule)->selector->scopes) : common.scope;

    // Each selector of an event has a copy of the event's patterns.
    const struct selector *previous = NULL;
    for (size_t i = 0, count = rules->all.count; i < count; i++) {
        struct rule model = *rules->all.items[i];
        if (!model.selector ||
            (previous && rule_is_for_event(previous, request_label(model.selector))))
            continue;
        previous = model.selector;
        model.slower_than_ns = request->common.slower_than_ns;
        model.max_depth = request->common.max_depth;
        model.clauses = common.clauses;
        TRY(add_scopes(rules, &model, model.selector->scopes));
    }
    const struct probe_settings *settings = &request->common;
    bool has_default = !request->selectors.count && !request->has_no_default;
    common.args = settings->args ? settings->args : has_default ? ARGS_NONE : ARGS_FULL;
    common.max_string = settings->max_string ? settings->max_string : DEFAULT_MAX_STRING;
    common.max_depth = settings->max_depth;
    common.slower_than_ns = settings->slower_than_ns;
    return add_scopes(rules, &common, request->scopes);
}
