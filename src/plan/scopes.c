#include "plan/scopes.h"

// A probe keeps what any of its rules keeps.
static void widen(struct scope_rule *scope, struct scope_rule other)
{
    scope->needs &= other.needs;
    scope->forbids &= other.forbids;
}

// No thread is inside all scopes.
static const struct scope_rule never = {.needs = UINT32_MAX, .forbids = UINT32_MAX};

void scopes_add_test(const struct rules *all, const struct rule_list *rules, size_t deciding_count,
                     const struct classes *classes)
{
    if (!all->has_scopes)
        return;
    classes->on_hit->tests_scope = true;
    classes->on_hit->scope = never;
    for (size_t i = 0; i < deciding_count; i++)
        widen(&classes->on_hit->scope, rules->items[i]->scope);
}

void scopes_add_opening(const struct probe_target *target, bool is_chosen,
                        const struct classes *classes)
{
    if (!target->opening_rules.count)
        return;
    struct scope_rule *scope = &classes->on_hit->scope;
    if (!is_chosen)
        *scope = never;
    vec_each (rule, &target->opening_rules)
        scope->opens |= (*rule)->scope.opens;
    vec_each (rule, &target->recording_rules)
        widen(scope, (*rule)->scope);
    if (classes->on_return)
        classes->on_return->scope.opens = scope->opens;
}

struct error *scopes_check(const struct rules *rules, const struct image *image,
                           const struct object_plan *result)
{
    if (!rules->has_scopes || !result->probes.count || !image_facts(image)->is_go)
        return NULL;
    return error_hint(error_usage("--under and --prune go by thread, and the goroutines of %s "
                                  "move between threads",
                                  image_facts(image)->name),
                      "record without them, and give them to 'graft show', 'report' or 'export'");
}
