#include "plan/triggers.h"

void probe_triggers_fini(struct probe_triggers *triggers)
{
    vec_fini(&triggers->conditions);
    strbuf_fini(&triggers->filters);
}

static const struct expr *context(struct arena *arena, enum context_kind kind)
{
    return expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = kind});
}

// Either may be NULL.
static const struct expr *both(struct arena *arena, const struct expr *a, const struct expr *b)
{
    return a && b ? expr_binary(arena, EXPR_BOTH, a, b) : a ?: b;
}

// It holds for a duration that is unknown, as the tracer keeps such a call too.
const struct expr *triggers_add_duration(struct arena *arena, const struct rule *rule,
                                         const struct expr *at_return)
{
    if (!rule->slower_than_ns)
        return at_return;
    return both(arena,
                expr_binary(arena, EXPR_LESS, expr_constant(arena, rule->slower_than_ns - 1),
                            context(arena, CONTEXT_DURATION)),
                at_return);
}

const struct expr *triggers_is_kept(struct arena *arena)
{
    return context(arena, CONTEXT_IS_KEPT);
}

struct field triggers_duration_field(void)
{
    static const struct layout layout = {LAYOUT_INTEGER, .size = sizeof(uint64_t)};
    static const struct expr duration = {.op = EXPR_CONTEXT, .value = CONTEXT_DURATION};
    static const struct piece piece = {&duration, 0, sizeof(uint64_t)};
    return (struct field){"duration_ns", FIELD_DURATION, &layout,
                          .place = {.kind = PLACE_PIECES, .pieces = &piece, .piece_count = 1}};
}

static void describe(struct strbuf *text, const struct rule *rule)
{
    const char *joint = text->length ? " or " : "";
    vec_each (clause, &rule->clauses) {
        if ((*clause)->kind == CLAUSE_FILTER) {
            strbuf_format(text, "%s'%s'", joint, (*clause)->expression.source.text);
            joint = " and ";
        }
    }
}

void probe_triggers_add(struct probe_triggers *triggers, struct arena *arena,
                        const struct rule *rule, const struct expr *at_entry,
                        const struct expr *at_return)
{
    const struct expr *condition = triggers_add_duration(arena, rule, at_return);
    if (rule->slower_than_ns)
        condition = both(arena,
                         expr_binary(arena, EXPR_LESS, context(arena, CONTEXT_DURATION),
                                     expr_constant(arena, DURATION_UNKNOWN)),
                         condition);
    if (at_entry)
        condition = both(arena, saved_mark_number(arena, at_entry), condition);
    triggers->has_unfiltered |= !at_entry && !at_return;
    vec_push(&triggers->conditions, condition ?: expr_constant(arena, 1));
    describe(&triggers->filters, rule);
}

const struct trigger_class *probe_triggers_make(const struct probe_triggers *triggers,
                                                struct arena *arena, struct saved *saved)
{
    const struct conditions *all = &triggers->conditions;
    struct trigger_class *trigger = arena_new(arena, struct trigger_class);
    trigger->condition =
        saved_resolve(saved, arena, conditions_join(arena, EXPR_EITHER, all->items, all->count));
    // Of several, one without a filter may be what has fired.
    if (triggers->filters.length && !triggers->has_unfiltered)
        trigger->filters = arena_strdup(arena, triggers->filters.bytes);
    return trigger;
}
