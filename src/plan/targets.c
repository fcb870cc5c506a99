#include "plan/targets.h"

#include "arch/analysis.h"
#include "plan/exclusions.h"
#include "plan/matching.h"
#include "plan/sources.h"
#include "types/demangle.h"

#include <inttypes.h>
#include <string.h>

// One reason to trace the function at `address`.
struct candidate {
    uint64_t address;
    const struct function *function;
    const struct function *named; // the one that has the name: an IFUNC's resolver, or `function`
    const struct match *match;
    const struct symbol *symbol;
    const char *refusal;
};

struct finder {
    struct image *image;
    struct arena *arena;
    bool interposes;
    struct exclusions excluded;
    vec(struct candidate) candidates;
    struct targets *targets;
};

const char *targets_name_place(struct arena *arena, struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    if (!function || !function->symbol_count)
        return matcher_name_for_address(arena, address);
    struct demangled name = demangle(arena, function->symbols[0]->name);
    scoped_strbuf text = {0};
    strbuf_add(&text, name.name);
    if (name.clone_suffix)
        strbuf_add(&text, name.clone_suffix);
    if (address != function->address)
        strbuf_format(&text, "+0x%" PRIx64, address - function->address);
    return arena_strdup(arena, text.bytes);
}

static const struct function *function_starting_at(struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    return function && function->address == address ? function : NULL;
}

static void refuse(struct finder *finder, struct pattern *pattern, struct error *error)
{
    vec_push(finder->targets,
             (struct probe_target){
                 .name = pattern->text,
                 .refusal = diagnosis_refuse(&pattern->diagnosis, finder->arena, error)});
}

static void refuse_place(struct finder *finder, struct pattern *pattern, uint64_t address)
{
    struct error *error;
    const char *object = image_facts(finder->image)->name;
    if (image_function_at(finder->image, address))
        error = error_hint(error_usage("no function starts at '%s': in %s it is %s", pattern->text,
                                       object,
                                       targets_name_place(finder->arena, finder->image, address)),
                           "to trace that instruction, use --probe '%s'", pattern->text);
    else
        error = error_hint(error_usage("no function of %s starts at '%s'", object, pattern->text),
                           "give the address as nm prints it; --probe takes any instruction");
    refuse(finder, pattern, error);
}

// Assembly has symbols inside functions. Such a label is no error if the pattern has already
// matched a function.
static void refuse_label(struct finder *finder, struct pattern *pattern)
{
    if (pattern->diagnosis.is_met)
        return;
    refuse(finder, pattern,
           error_hint(error_usage("'%s' is a label in %s, and no function", pattern->text,
                                  image_facts(finder->image)->name),
                      "to trace that instruction, use --probe '%s'", pattern->text));
}

static bool is_imported(const struct candidate *candidate)
{
    struct image *caller = candidate->match->pattern->rule->first_caller;
    return caller && candidate->symbol && image_imports(caller, candidate->symbol->name);
}

static bool is_excluded(struct finder *finder, const struct candidate *candidate)
{
    // A function opens its scopes even where its own events are not wanted.
    if (candidate->match->pattern->rule->scope.opens)
        return false;
    // A glob meets a function under all its names, and the user knows it by the most public.
    const struct symbol *known =
        candidate->match->rank > MATCH_GLOB || !candidate->named->symbol_count
            ? candidate->symbol
            : candidate->named->symbols[0];
    // --libcalls loses nothing by a name that the program does not call, or by shared code.
    if (candidate->match->pattern->rule->is_libcalls)
        known = is_imported(candidate) && !candidate->symbol->is_old_version &&
                        candidate->named == candidate->function
                    ? candidate->symbol
                    : NULL;
    return exclusions_apply(&finder->excluded, candidate->address, candidate->match, known,
                            finder->arena);
}

static void add_implementations(struct finder *finder, struct candidate candidate)
{
    scoped_vec struct addresses found = {0};
    candidate.refusal = analysis_find_implementations(finder->image, candidate.address, &found);
    // Probes on only some implementations would look complete, and yet might never fire.
    if (candidate.refusal && !(finder->interposes && found.count)) {
        vec_push(&finder->candidates, candidate);
        return;
    }
    vec_each (address, &found) {
        struct candidate one = candidate;
        one.function = function_starting_at(finder->image, *address);
        one.refusal = one.function ? NULL : "an implementation of this IFUNC has no known bounds";
        one.function = one.function ? one.function : candidate.function;
        one.address = one.function->address;
        if (!is_excluded(finder, &one))
            vec_push(&finder->candidates, one);
    }
}

static bool is_ifunc(const struct symbol *symbol)
{
    return symbol && symbol->type == STT_GNU_IFUNC;
}

static const struct symbol *find_ifunc(const struct function *function)
{
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (is_ifunc(function->symbols[i]))
            return function->symbols[i];
    return NULL;
}

static void add_candidate(struct finder *finder, const struct match *match)
{
    struct pattern *pattern = match->pattern;
    const struct symbol *symbol = match->symbol;
    if (symbol && pattern->offset && !match->is_spelled_out && matcher_is_fragment(symbol->name))
        return;
    uint64_t address = match->address + (symbol ? pattern->offset : 0);
    const struct function *function = function_starting_at(finder->image, address);
    if (!function) {
        if (pattern->offset || (!symbol && match->rank > MATCH_GLOB))
            refuse_place(finder, pattern, address);
        else if (match->rank > MATCH_GLOB)
            refuse_label(finder, pattern);
        return;
    }
    pattern->diagnosis.is_met = true;
    if (!symbol || pattern->offset) {
        symbol = find_ifunc(function);
        symbol = symbol || !function->symbol_count ? symbol : function->symbols[0];
    }
    struct candidate candidate = {address, function, function, match, symbol, NULL};
    if (is_excluded(finder, &candidate))
        return;
    if (is_ifunc(symbol))
        add_implementations(finder, candidate);
    else
        vec_push(&finder->candidates, candidate);
}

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
    if (a != b && is_imported(a) != is_imported(b))
        return is_imported(a);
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
    if (count == 1 && candidates->named->symbol_count < 2)
        return;
    scoped_map names = {0};
    scoped_map owners = {0};
    map_put_text(&names, target->name, target);
    for (const struct candidate *candidate = candidates; candidate < candidates + count;
         candidate++) {
        // The implementations of an IFUNC share one subject, so it has none of their own names.
        if (map_get(&owners, candidate->named->address) ||
            (target->is_implementation && candidate->named == candidate->function &&
             !is_exact(candidate)))
            continue;
        map_put(&owners, candidate->named->address, target);
        for (uint32_t i = 0; i < candidate->named->symbol_count && !target->is_part; i++) {
            // An IFUNC has the address of its resolver, but is not another name for it.
            const struct symbol *symbol = candidate->named->symbols[i];
            if (candidate->symbol && is_ifunc(symbol) != is_ifunc(candidate->symbol))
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
    target->name = name.name;
    target->name_with_parameters = name.with_parameters;
    target->is_secondary = name.clone_suffix || target->symbol->is_old_version;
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
                                  .refusal = best->refusal};
    name_target(finder, &target);
    if (!target.refusal && !classify(finder, is_spelled_out, &target))
        return;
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
            !exclusions_have(&finder->excluded, candidates->address, rule))
            rule_list_add(&vec_last(finder->targets)->recording_rules, rule);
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
                            .targets = targets};
    exclusions_find(&finder.excluded, rules, image, is_main);
    vec_each (match, &matches)
        add_candidate(&finder, match);
    ADDRESS_SORT(&finder.candidates);

    const struct candidate *candidates = finder.candidates.items;
    for (size_t first = 0, next = 0; first < finder.candidates.count; first = next) {
        while (next < finder.candidates.count &&
               candidates[next].address == candidates[first].address)
            next++;
        (rules->has_scopes ? add_scoped_target : add_target)(&finder, candidates + first,
                                                             next - first);
    }
    exclusions_fini(&finder.excluded);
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
    vec_fini(targets);
}
