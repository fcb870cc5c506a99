#include "plan/targets.h"

#include "arch/analysis.h"
#include "plan/candidates.h"
#include "plan/matching.h"
#include "plan/sources.h"
#include "types/rust_names.h"

#include <string.h>

static uint32_t symbol_rank(const struct candidate *candidate)
{
    uint32_t place = 0;
    while (candidate->symbol && place < candidate->named->symbol_count &&
           strcmp(candidate->named->symbols[place]->name, candidate->symbol->name) != 0)
        place++;
    return place;
}

static bool is_exact(const struct candidate *candidate)
{
    return candidate->match->rank > MATCH_GLOB;
}

// Whether `a` rather than `b` gives the function its name.
static bool names_better(const struct candidate *a, const struct candidate *b)
{
    size_t a_number = a->match->pattern->rule->number, b_number = b->match->pattern->rule->number;
    if (is_exact(a) != is_exact(b))
        return is_exact(a);
    if (is_exact(a) && a_number != b_number)
        return a_number < b_number;
    if (!a->thunk != !b->thunk)
        return a->thunk;
    if (a->member && b->member && a->member != b->member)
        return a->member->number < b->member->number;
    if (a != b && candidate_is_imported(a) != candidate_is_imported(b))
        return candidate_is_imported(a);
    if ((a->named != a->function) != (b->named != b->function))
        return a->named != a->function;
    if (a->symbol != b->symbol && symbol_rank(a) != symbol_rank(b))
        return symbol_rank(a) < symbol_rank(b);
    if (a->named != b->named)
        return strcmp(a->symbol->name, b->symbol->name) < 0;
    return a_number < b_number;
}

static void add_aliases(struct finder *finder, const struct candidate *candidates, size_t count,
                        struct probe_target *target)
{
    if (target->thunk || (count == 1 && candidates->named->symbol_count < 2))
        return;
    scoped_map names = {0};
    scoped_map owners = {0};
    map_put_text(&names, target->name, target);
    if (target->symbol && !target->is_part)
        map_put_text(&names, demangle(finder->arena, target->symbol->name).name, target);
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++) {
        // The implementations of an IFUNC share one subject, so it has none of their own names.
        if (map_get(&owners, candidate->named->address) || candidate->member != target->member ||
            (target->is_implementation && candidate->named == candidate->function &&
             !is_exact(candidate)))
            continue;
        map_put(&owners, candidate->named->address, target);
        for (uint32_t i = 0; i < candidate->named->symbol_count && !target->is_part; i++) {
            // An IFUNC has the address of its resolver, but is not another name for it.
            const struct symbol *symbol = candidate->named->symbols[i];
            if (candidate->symbol && symbol_is_ifunc(symbol) != symbol_is_ifunc(candidate->symbol))
                continue;
            const char *name = demangle(finder->arena, symbol->name).name;
            if (!map_get_text(&names, name))
                vec_push(&target->aliases, name);
            map_put_text(&names, name, target);
        }
    }
}

static void name_target(struct finder *finder, struct probe_target *target)
{
    if (!target->symbol) {
        target->name = matcher_name_for_address(finder->arena, target->function->address);
        target->name_with_parameters = target->name;
        return;
    }
    struct demangled name = demangle(finder->arena, target->symbol->name);
    target->name = rust_names_instance(finder->folds->info, finder->arena, target->symbol->address,
                                       target->symbol->name, &name);
    target->name_with_parameters = name.with_parameters;
    target->is_secondary = name.clone_suffix || target->symbol->is_old_version || target->thunk;
    target->is_part = name.clone_suffix && matcher_is_fragment(target->symbol->name);
    if (!target->is_part)
        return;
    target->name = arena_format(finder->arena, "%s%s", name.name, name.clone_suffix);
    target->name_with_parameters =
        arena_format(finder->arena, "%s%s", name.with_parameters, name.clone_suffix);
}

// Returns false for private code that nothing calls, and so is no function, unless it was named.
static bool classify(struct finder *finder, bool is_spelled_out, struct probe_target *target)
{
    if (target->is_part && matcher_is_cold(target->symbol->name)) {
        target->refusal = "it is the cold part of a function, which jumps to it; use --probe";
        return is_spelled_out;
    }
    const char *reason = NULL;
    target->refusal = analysis_refuse_entry(finder->image, target->function);
    target->is_entry_only =
        finder->interposes &&
        analysis_entry_kind(finder->image, target->function, &reason) == ENTRY_KEEP_RETURN;
    target->is_part_alone = target->is_part && !is_spelled_out;
    bool is_public =
        target->symbol && (target->symbol->binding != STB_LOCAL || target->symbol->is_dynamic);
    return !target->refusal || is_public || target->is_exact;
}

static void add_target(struct finder *finder, const struct candidate *candidates, size_t count)
{
    const struct candidate *best = candidates;
    bool is_spelled_out = false;
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++) {
        best = names_better(candidate, best) ? candidate : best;
        is_spelled_out |= candidate->match->is_spelled_out;
    }
    struct probe_target target = {.function = best->function,
                                  .symbol = best->symbol,
                                  .is_implementation = best->named != best->function,
                                  .is_exact = is_exact(best),
                                  .refusal = best->refusal,
                                  .member = best->member,
                                  .thunk = best->thunk,
                                  .method = best->method};
    name_target(finder, &target);
    if (!target.refusal && !classify(finder, is_spelled_out, &target))
        return;
    if (!finder->interposes && !target.thunk && !candidate_is_one_of_all(best)) {
        target.is_outer_variant =
            !is_spelled_out && thunks_is_outer_variant(&finder->thunks, target.function);
        target.may_miss_thunk =
            target.is_exact && thunks_may_be_hidden(&finder->thunks, target.function);
    }
    add_aliases(finder, candidates, count, &target);
    vec_push(&target.rules, best->match->pattern->rule);
    // A trigger neither overrides another rule nor yields to one.
    bool has_exact = false;
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++)
        has_exact |= is_exact(candidate) && !candidate->match->pattern->rule->is_trigger;
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++)
        if (is_exact(candidate) == has_exact || candidate->match->pattern->rule->is_trigger ||
            candidate->match->pattern->rule->is_libcalls)
            rule_list_add(&target.rules, candidate->match->pattern->rule);
    target.deciding_count = target.rules.count;
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++)
        rule_list_add(&target.rules, candidate->match->pattern->rule);
    target.is_for_libcalls = true;
    vec_each (rule, &target.rules)
        target.is_for_libcalls &= (*rule)->is_libcalls;
    vec_push(finder->targets, target);
}

// The patterns of --under and --prune have no say in how a function is traced that others choose.
static void add_scoped_target(struct finder *finder, const struct candidate *candidates,
                              size_t count)
{
    scoped_vec vec(struct candidate) chosen = {0};
    for (size_t i = 0; i < count; i++)
        if (!candidates[i].match->pattern->rule->scope.opens)
            vec_push(&chosen, candidates[i]);
    size_t known = finder->targets->count;
    add_target(finder, chosen.count ? chosen.items : candidates, chosen.count ?: count);
    for (size_t i = 0; finder->targets->count > known && i < count; i++) {
        struct rule *rule = candidates[i].match->pattern->rule;
        if (rule->scope.opens)
            rule_list_add(&vec_last(finder->targets)->opening_rules, rule);
        vec_last(finder->targets)->is_for_libcalls &= !rule->scope.opens;
        if (rule->scope.opens & ~rule->scope.forbids &&
            !exclusions_have(&finder->excluded, candidate_place(&candidates[i]), rule))
            rule_list_add(&vec_last(finder->targets)->recording_rules, rule);
    }
}

static int compare_members(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->member != b->member ? COMPARE(a->member, b->member) : COMPARE(a->match, b->match);
}

// `candidates` are those of one address.
static void add_targets(struct finder *finder, struct candidate *candidates, size_t count,
                        void (*add)(struct finder *, const struct candidate *, size_t))
{
    // The implementations of an IFUNC are never told apart.
    bool is_folded = true;
    for (size_t i = 0; i < count; i++)
        is_folded &= candidates[i].member != NULL;
    if (!is_folded) {
        for (size_t i = 0; i < count; i++)
            candidates[i].member = NULL;
        add(finder, candidates, count);
        return;
    }
    qsort(candidates, count, sizeof *candidates, compare_members);
    struct targets *targets = finder->targets;
    size_t place = targets->count;
    vec_push(targets, (struct probe_target){0});
    scoped_vec vec(struct candidate) traced = {0};
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && candidates[next].member == candidates[first].member)
            next++;
        size_t known = targets->count;
        add(finder, candidates + first, next - first);
        const struct probe_target *own = targets->count > known ? vec_last(targets) : NULL;
        for (size_t i = first; own && !own->refusal && !own->is_part_alone && i < next; i++)
            if (!own->is_outer_variant)
                vec_push(&traced, candidates[i]);
    }
    size_t known = targets->count;
    if (traced.count)
        add(finder, traced.items, traced.count);
    if (targets->count > known) {
        targets->items[place] = targets->items[--targets->count];
        targets->items[place].is_ambiguous = true;
    } else {
        memmove(targets->items + place, targets->items + place + 1,
                (--targets->count - place) * sizeof *targets->items);
    }
}

bool targets_is_runtime_call(const char *symbol)
{
    return strcmp(symbol, "__libc_start_main") == 0 || strcmp(symbol, "__cxa_finalize") == 0;
}

// glibc exports an empty function for each version that has no other, and nothing calls those.
static bool is_for_programs(const struct symbol *symbol)
{
    return symbol->is_dynamic && symbol->binding != STB_LOCAL &&
           !targets_is_runtime_call(symbol->name) &&
           !(symbol->is_old_version && strstr(symbol->name, "_version_placeholder"));
}

static void match_exports(const struct rule *rule, struct image *image, struct matches *matches)
{
    size_t count;
    for (const struct symbol *symbol = image_own_symbols(image, &count); count--; symbol++)
        if (is_for_programs(symbol) && matcher_is_code(image, symbol))
            vec_push(matches, (struct match){symbol->address, rule->place, symbol, MATCH_GLOB,
                                             false, false});
}

void targets_find(struct rules *rules, const struct rule_list *libcalls, struct image *image,
                  bool is_main, struct debug_info *info, struct targets *targets)
{
    scoped_vec struct matches matches = {0};
    matching_find(rules, &rules->functions, image, is_main, NULL, &matches);
    sources_find(rules, image, is_main, info, &matches);
    vec_each (rule, libcalls)
        match_exports(*rule, image, &matches);
    if (!matches.count)
        return;
    struct finder finder = {.image = image,
                            .arena = rules->store.arena,
                            .interposes = rules->interposes,
                            .thunks.image = image,
                            .folds = &targets->folds,
                            .targets = targets};
    targets->folds = (struct folds){image, info, finder.arena, .by_address = {0}};
    candidates_find(&finder, rules, &matches, is_main);
    vec_each (refused, &finder.refused)
        vec_push(targets, (struct probe_target){.name = refused->text, .refusal = refused->reason});

    struct candidate *candidates = finder.candidates.items;
    for (size_t first = 0, next = 0; first < finder.candidates.count; first = next) {
        while (next < finder.candidates.count &&
               candidates[next].address == candidates[first].address)
            next++;
        add_targets(&finder, candidates + first, next - first,
                    rules->has_scopes ? add_scoped_target : add_target);
    }
    thunks_fini(&finder.thunks);
    exclusions_fini(&finder.excluded);
    vec_fini(&finder.refused);
    vec_fini(&finder.candidates);
}

void targets_fini(struct targets *targets)
{
    vec_each (target, targets) {
        vec_fini(&target->aliases);
        vec_fini(&target->rules);
        vec_fini(&target->opening_rules);
        vec_fini(&target->recording_rules);
    }
    folds_fini(&targets->folds);
    vec_fini(targets);
}
