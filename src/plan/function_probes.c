#include "plan/function_probes.h"

#include "plan/callers.h"
#include "plan/fold_probes.h"
#include "plan/inlined.h"
#include "plan/scopes.h"
#include "plan/thunks.h"

#include <string.h>

// The rule whose event the probe is, and which gives it its name and its types. One with a name for
// its events comes first, even if another one decides what the function is called. A trigger's
// name yields to any other.
static const struct rule *find_owner(const struct probe_target *target)
{
    const struct rule *first = NULL;
    vec_each (rule, &target->rules) {
        if (!(*rule)->selector || !(*rule)->selector->event_name)
            continue;
        if (!first || (first->is_trigger == (*rule)->is_trigger ? (*rule)->number < first->number
                                                                : first->is_trigger))
            first = *rule;
    }
    return first ? first : target->rules.items[0];
}

// Marks the rules of other named events, which do not get the function.
static void note_rivals(struct job *job, const struct probe_target *target,
                        const struct selector *owner)
{
    if (!owner || !owner->event_name)
        return;
    bool has_rival = false;
    vec_each (rule, &target->rules) {
        if (!(*rule)->selector || !(*rule)->selector->event_name || (*rule)->is_trigger ||
            rule_is_for_event((*rule)->selector, owner->event_name))
            continue;
        (*rule)->contested = target->name;
        has_rival = true;
    }
    if (has_rival)
        job_count(&job->renamed, target->name);
}

static void name_events(struct job *job, const struct probe_target *target,
                        const struct selector *selector, const struct classes *classes)
{
    bool is_ifunc = target->is_implementation;
    struct subject *subject = job_subject(job, target->name, target->symbol,
                                          is_ifunc ? target->symbol->address
                                                   : (target->method ?: target->function)->address);
    subject->aliases =
        arena_copy(job->arena, target->aliases.items, target->aliases.count, sizeof(char *));
    subject->alias_count = (uint32_t)target->aliases.count;
    subject->is_entry_only = target->is_entry_only;

    const char *wanted =
        selector && selector->event_name ? selector->event_name : target->name_with_parameters;
    if (target->is_ambiguous) {
        scoped_vec struct strings others = {0};
        fold_probes_list_others(target->member, SIZE_MAX, &others);
        subject->folded_with = arena_copy(job->arena, others.items, others.count, sizeof(char *));
        subject->folded_count = (uint32_t)others.count;
    }
    if (target->has_twin)
        wanted = arena_format(job->arena, "%s@folded", wanted);
    const char *return_name;
    event_names_claim_pair(job->names, job->arena, wanted, subject, &classes->on_hit->name,
                           &return_name);
    classes->on_hit->subject = subject;
    if (classes->on_return) {
        classes->on_return->subject = subject;
        classes->on_return->name = return_name;
    }
}

bool function_probes_make(struct job *job, const struct probe_target *target, struct probe *probe)
{
    uint64_t address = target->function->address;
    struct scope scope = job_scope(job, SCOPE_CALL, target->name, address);
    scope.reach = target->reach;
    scope.has_return = !target->is_entry_only;
    const struct rule *owner = find_owner(target);
    job_find_arguments(job, target->method ?: target->function, target->symbol, &target->rules,
                       owner->declarations, &scope);
    if (classes_need_types(&target->rules))
        scope_set_call(&scope,
                       fold_probes_settle_values(job, target, owner->declarations, scope.call));
    struct classes classes;
    if (!job_make_classes(job, &scope, &target->rules, target->deciding_count, &classes))
        return false;
    scopes_add_opening(target, !owner->scope.opens, &classes);
    note_rivals(job, target, owner->selector);
    name_events(job, target, owner->selector, &classes);
    *probe = (struct probe){.kind = PROBE_FUNCTION,
                            .address = address,
                            .on_hit = classes.on_hit,
                            .on_return = classes.on_return,
                            .slower_than_ns = classes.slower_than_ns,
                            .max_depth = classes.max_depth,
                            .selector = owner->selector,
                            .is_for_libcalls = target->is_for_libcalls};
    // Reading DWARF for this note alone would slow the start, most of all a library's debug file.
    if ((scope.call || (target->is_exact && job->is_main)) && !target->is_part && !target->reach &&
        !target->is_for_libcalls && !owner->takes_inlined && !target->thunk &&
        (!target->member || target->is_ambiguous) &&
        debug_info_has_inlined_copies(values_debug_info(job->values), address))
        job_count(&job->inlined, target->name);
    const char *wrapped = target->is_exact && target->symbol
                              ? thunks_find_wrapped(job->arena, job->image, target->symbol->name)
                              : NULL;
    if (wrapped)
        job_count(&job->wrappers, arena_format(job->arena, "%s, for '%s'", target->name, wrapped));
    if (target->is_exact && !target->member &&
        folds_may_be_unseen(values_debug_info(job->values), target->function))
        job_count(&job->mergeable, target->name);
    if (target->may_miss_thunk && !target->has_twin)
        job_count(&job->thunkless, target->name);
    return true;
}

// For a function that the filter of its other rules does not fit.
static bool make_opening_probe(struct job *job, const struct probe_target *target,
                               struct probe *probe)
{
    if (!target->opening_rules.count)
        return false;
    job->result.skipped.count--;
    struct probe_target opening = *target;
    opening.rules = target->opening_rules;
    opening.deciding_count = opening.rules.count;
    return function_probes_make(job, &opening, probe);
}

static bool make_probe(struct job *job, const struct probe_target *target, struct probe *probe)
{
    return function_probes_make(job, target, probe) || make_opening_probe(job, target, probe);
}

// The implementations of an IFUNC that the same rules chose share their events.
static void add_implementation(struct job *job, const struct probe_target *target,
                               struct map *shared)
{
    scoped_strbuf key = {0};
    strbuf_format(&key, "%s %d %zu", target->symbol->name, target->is_entry_only,
                  target->deciding_count);
    vec_each (rule, &target->rules)
        strbuf_format(&key, " %zu", (*rule)->number);
    vec_each (rule, &target->opening_rules)
        strbuf_format(&key, " opens %zu", (*rule)->number);
    struct probe *probe = map_get_text(shared, key.bytes);
    if (!probe) {
        probe = arena_new(job->arena, struct probe);
        map_put_text(shared, key.bytes, probe);
        function_probes_make(job, target, probe);
    }
    probe->address = target->function->address;
    if (probe->on_hit)
        vec_push(&job->result.probes, *probe);
}

static void add_target(struct job *job, const struct probe_target *target, struct map *shared)
{
    struct probe probe;
    if (target->refusal)
        job_skip(job, target->name, target->refusal);
    else if (target->is_part_alone)
        job_skip(job, target->name,
                 "the compiler split it off its function; calls that reach it from an inlined copy "
                 "of that function's start are not seen, unless -f gives this name in full");
    else if (target->is_implementation)
        add_implementation(job, target, shared);
    else if (make_probe(job, target, &probe))
        vec_push(&job->result.probes, probe);
}

// A program calls few of a library's functions, and what there is to say of those was said where
// it imports them. Their exits must end those calls even if they get no probe here.
static void add_export(struct job *job, const struct probe_target *target, struct map *shared)
{
    struct job quiet = job_restart(job);
    add_target(&quiet, target, shared);
    if (quiet.result.probes.count)
        vec_push(&job->result.probes, quiet.result.probes.items[0]);
    else if (!target->refusal)
        vec_push(&job->result.watched, target->function->address);
    vec_fini(&quiet.result.probes);
    vec_fini(&quiet.result.skipped);
    vec_fini(&quiet.result.notes);
}

static void list_libcalls(const struct job *job, struct rule_list *libcalls)
{
    vec_each (rule, &job->rules->all)
        if ((*rule)->is_libcalls && !job->is_main && !callers_include(*rule, job->image, false) &&
            (!job->is_dependency || (*rule)->callers.count))
            vec_push(libcalls, *rule);
}

// The others are folded, or are counted at another variant of a constructor or destructor.
static bool stands_alone(const struct probe_target *target)
{
    if (target->is_outer_variant)
        return false;
    if (!target->member || target->is_for_libcalls)
        return !target->member || target->is_ambiguous;
    return target->refusal || target->is_part_alone;
}

struct error *function_probes_add(struct job *job)
{
    scoped_vec struct rule_list libcalls = {0};
    list_libcalls(job, &libcalls);
    __attribute__((cleanup(targets_fini))) struct targets targets = {0};
    scoped_vec struct inlined_choices inlined = {0};
    inlined_choose(job, &job->rules->functions, &inlined);
    targets_find(job->rules, &libcalls, job->image, job->is_main, values_debug_info(job->values),
                 &targets);
    TRY(job_check_room(job, targets.count));
    scoped_map shared = {0};
    for (int secondary = 0; secondary < 2; secondary++)
        vec_each (target, &targets)
            if (target->is_secondary == secondary && stands_alone(target))
                (target->is_for_libcalls ? add_export : add_target)(job, target, &shared);
    fold_probes_add(job, &targets, make_probe);
    inlined_add_entries(job, &inlined);
    return NULL;
}
