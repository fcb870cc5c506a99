#include "plan/inlined.h"

#include "arch/analysis.h"
#include "plan/exclusions.h"
#include "plan/matching.h"
#include "plan/sources.h"
#include "plan/span_probes.h"
#include "types/demangle.h"
#include "types/source_names.h"

static const struct inlined_function *
function_of(struct job *job, const struct inlined_names *names, const struct match *match)
{
    size_t count;
    return debug_info_list_inlined(values_debug_info(job->values),
                                   &count)[match->symbol - names->items];
}

// A library's separate debug file is slow to read, so that takes some sign that it is meant.
static bool is_worth_searching(struct job *job, struct matcher *matcher)
{
    bool is_wanted = false;
    vec_each (pattern, &matcher->patterns) {
        if (!(*pattern)->takes_inlined || !pattern_covers(*pattern, job->image, job->is_main))
            continue;
        if (job->is_main || (*pattern)->object || image_has_own_dwarf(job->image))
            return true;
        is_wanted = true;
    }
    scoped_vec struct matches matches = {0};
    if (is_wanted)
        matching_find(job->rules, matcher, job->image, job->is_main, NULL, &matches);
    vec_each (match, &matches)
        if (match->pattern->takes_inlined)
            return true;
    return false;
}

static void choose_by_source(struct job *job, const struct rule *rule,
                             struct inlined_choices *choices)
{
    size_t count;
    const struct inlined_function *const *functions =
        debug_info_list_inlined(values_debug_info(job->values), &count);
    for (size_t i = 0; i < count; i++) {
        if (!debug_info_is_inlined_from(functions[i], sources_glob_matches, rule->source))
            continue;
        rule->place->best = MATCH_GLOB;
        vec_push(choices, (struct inlined_choice){functions[i], rule->place, MATCH_GLOB});
    }
}

static void drop_excluded(struct job *job, const struct inlined_names *names,
                          struct inlined_choices *choices)
{
    scoped_vec struct matches matches = {0};
    matching_find(job->rules, &job->rules->excludes, job->image, job->is_main, names, &matches);
    scoped_exclusions excluded = {0};
    vec_each (match, &matches)
        if (match->is_inlined)
            exclusions_add(&excluded, (uintptr_t)function_of(job, names, match), match);
    size_t kept = 0;
    vec_each (choice, choices)
        if (!exclusions_apply(&excluded, (uintptr_t)choice->function,
                              &(struct match){.pattern = choice->pattern}, NULL, job->arena))
            choices->items[kept++] = *choice;
    choices->count = kept;
}

static int compare_choices(const void *a, const void *b)
{
    const struct inlined_choice *first = a, *second = b;
    if (first->function != second->function) {
        int order = COMPARE(first->function->copies->entry.address,
                            second->function->copies->entry.address);
        return order ? order : COMPARE((uintptr_t)first->function, (uintptr_t)second->function);
    }
    if ((first->rank > MATCH_GLOB) != (second->rank > MATCH_GLOB))
        return COMPARE(second->rank, first->rank);
    return COMPARE(first->pattern->rule->number, second->pattern->rule->number);
}

void inlined_choose(struct job *job, struct matcher *matcher, struct inlined_choices *choices)
{
    vec_each (rule, &job->rules->all)
        if (matcher == &job->rules->functions && (*rule)->takes_inlined &&
            sources_cover(*rule, job->image, job->is_main))
            choose_by_source(job, *rule, choices);
    if (!choices->count && !is_worth_searching(job, matcher))
        return;
    scoped_vec struct inlined_names names = {0};
    matching_list_inlined(job->values, &names);
    scoped_vec struct matches matches = {0};
    if (names.count)
        matching_find(job->rules, matcher, job->image, job->is_main, &names, &matches);
    vec_each (match, &matches)
        if (match->is_inlined)
            vec_push(choices, (struct inlined_choice){function_of(job, &names, match),
                                                      match->pattern, match->rank});
    if (choices->count)
        drop_excluded(job, &names, choices);
    vec_sort(choices, compare_choices);
}

// A jump from inside the copy may be a further round of its own loop, or of the caller's.
static bool starts_loop(struct image *image, const struct inlined_copy *copy)
{
    for (size_t i = 0; i < copy->span_count; i++)
        if (analysis_jumps_to(image, copy->spans[i].start, copy->spans[i].end, copy->entry.address))
            return true;
    return false;
}

// Returns false, and lists the copy as skipped, if it can have no probe.
static bool make_scope(struct job *job, const char *name, const struct inlined_copy *copy,
                       const struct rule_list *rules, struct scope *scope)
{
    uint64_t address = copy->entry.address, before, after;
    const struct region *region = image_region_at(job->image, address);
    if (!region || !region->is_code ||
        !analysis_is_instruction(job->image, address, &before, &after)) {
        job_skip(job, name, "no known instruction is where an inlined copy of it starts");
        return false;
    }
    bool is_looping = starts_loop(job->image, copy);
    if (is_looping)
        job_count(&job->looping, name);
    const struct call_values *call =
        classes_need_types(rules) ? values_of_inlined_copy(job->values, copy, is_looping) : NULL;
    // Without types, $arg0 would read the register of a call that is not made.
    *scope = job_scope(job, call ? SCOPE_START : SCOPE_INSTRUCTION, name, address);
    scope->from = copy->entry;
    scope->declarations = rules->items[0]->declarations;
    scope_set_call(scope, call);
    if (job->places)
        vec_push(job->places, *scope);
    return true;
}

static void add_probe(struct job *job, const struct inlined_function *function,
                      const struct scope *scope, const struct classes *classes,
                      const struct selector *selector, enum event_kind kind)
{
    const char *event_name = selector ? selector->event_name : NULL, *unused;
    bool is_entry = kind == EVENT_ENTRY;
    struct subject *subject =
        job_subject(job, !is_entry && event_name ? event_name : scope->name, NULL, scope->address);
    subject->symbol = function->name;
    subject->is_inlined = true;
    subject->is_entry_only = is_entry;
    struct event_class *class = classes->on_hit;
    class->kind = kind;
    class->subject = subject;
    if (is_entry) {
        const char *stem =
            event_name ? event_name : demangle(job->arena, function->name).with_parameters;
        event_names_claim_pair(job->names, job->arena,
                               arena_format(job->arena, "%s[inlined]", stem), subject, &class->name,
                               &unused);
    } else {
        class->name = event_names_claim(job->names, job->arena, subject->name, subject);
    }
    vec_push(&job->result.probes, (struct probe){.kind = PROBE_INSTRUCTION,
                                                 .address = scope->address,
                                                 .on_hit = class,
                                                 .max_depth = classes->max_depth,
                                                 .selector = selector});
}

// A thunk or a variant of a destructor that holds the body is traced as the function itself.
static bool is_in_own_thunk(struct image *image, const char *symbol, uint64_t address)
{
    const struct function *holder = image_function_at(image, address);
    if (!source_names_is_mangled(symbol) || !holder || !holder->symbol_count)
        return false;
    for (uint32_t i = 0; i < holder->symbol_count; i++)
        if (strncmp(holder->symbols[i]->name, symbol, strlen(symbol)) == 0)
            return false;
    scoped_arena arena = {0};
    return strcmp(source_names_key(&arena, holder->symbols[0]->name),
                  source_names_key(&arena, symbol)) == 0;
}

static void add_copies(struct job *job, const struct inlined_function *function,
                       const struct rule_list *rules, size_t deciding_count, enum event_kind kind)
{
    const char *name = demangle(job->arena, function->name).name;
    struct rule *first = rules->items[0];
    for (const struct inlined_copy *copy = function->copies; copy; copy = copy->next) {
        struct scope scope;
        struct classes classes;
        if ((kind == EVENT_ENTRY &&
             is_in_own_thunk(job->image, function->name, copy->entry.address)) ||
            !make_scope(job, name, copy, rules, &scope))
            continue;
        if (first->span_identity)
            span_probes_add(job, first, &scope, NULL, 0);
        else if (job_make_classes(job, &scope, rules, deciding_count, &classes))
            add_probe(job, function, &scope, &classes, first->selector, kind);
    }
}

void inlined_add_entries(struct job *job, const struct inlined_choices *choices)
{
    for (size_t first = 0, next = 0; first < choices->count; first = next) {
        const struct inlined_choice *best = &choices->items[first];
        scoped_vec struct rule_list rules = {0};
        size_t deciding_count = 0;
        for (; next < choices->count && choices->items[next].function == best->function; next++) {
            const struct inlined_choice *choice = &choices->items[next];
            choice->pattern->diagnosis.is_met = true;
            rule_list_add(&rules, choice->pattern->rule);
            if ((choice->rank > MATCH_GLOB) == (best->rank > MATCH_GLOB))
                deciding_count = rules.count;
        }
        add_copies(job, best->function, &rules, deciding_count, EVENT_ENTRY);
    }
}

void inlined_add_probes(struct job *job, const struct inlined_choices *choices)
{
    vec_each (choice, choices) {
        if (choice != choices->items && choice[-1].function == choice->function &&
            choice[-1].pattern == choice->pattern)
            continue;
        choice->pattern->diagnosis.is_met = true;
        add_copies(job, choice->function,
                   &(struct rule_list){.items = &choice->pattern->rule, .count = 1}, 1,
                   EVENT_PROBE);
    }
}
