#include "plan/candidates.h"

#include "arch/analysis.h"
#include "plan/classes.h"
#include "plan/place_names.h"

#include <string.h>

static const struct function *function_starting_at(struct image *image, uint64_t address)
{
    const struct function *function = image_function_at(image, address);
    return function && function->address == address ? function : NULL;
}

static void refuse(struct finder *finder, struct pattern *pattern, struct error *error)
{
    vec_push(&finder->refused,
             (struct refused_pattern){pattern->text,
                                      diagnosis_refuse(&pattern->diagnosis, finder->arena, error)});
}

static void refuse_place(struct finder *finder, struct pattern *pattern, uint64_t address)
{
    struct error *error;
    const char *object = image_facts(finder->image)->name;
    if (image_function_at(finder->image, address))
        error =
            error_hint(error_usage("no function starts at '%s': in %s it is %s", pattern->text,
                                   object, place_names_find(finder->arena, finder->image, address)),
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

bool candidate_is_imported(const struct candidate *candidate)
{
    struct image *caller = candidate->match->pattern->rule->first_caller;
    return caller && candidate->symbol && image_imports(caller, candidate->symbol->name);
}

uint64_t candidate_place(const struct candidate *candidate)
{
    return exclusions_place(candidate->member, candidate->address);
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
        known = candidate_is_imported(candidate) && !candidate->symbol->is_old_version &&
                        candidate->named == candidate->function
                    ? candidate->symbol
                    : NULL;
    return exclusions_apply(&finder->excluded, candidate_place(candidate), candidate->match, known,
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

static const struct symbol *find_ifunc(const struct function *function)
{
    for (uint32_t i = 0; i < function->symbol_count; i++)
        if (symbol_is_ifunc(function->symbols[i]))
            return function->symbols[i];
    return NULL;
}

static void narrow(struct candidate *candidate, const struct fold_member *member)
{
    candidate->member = member;
    candidate->function = candidate->named = &member->function;
    candidate->address = member->function.address;
}

bool candidate_is_one_of_all(const struct candidate *candidate)
{
    const struct match *match = candidate->match;
    return match->pattern->rule->is_libcalls ||
           (match->rank == MATCH_GLOB && match->pattern->glob &&
            strcmp(match->pattern->glob, "*") == 0);
}

static void add_thunks(struct finder *finder, const struct candidate *method)
{
    scoped_vec struct thunk_symbols copies = {0};
    thunks_find_copies(&finder->thunks, method->function, !method->match->is_spelled_out, &copies);
    struct folds *folds = finder->folds;
    vec_each (thunk, &copies) {
        struct candidate copy = *method;
        copy.member = NULL;
        copy.thunk = *thunk;
        copy.method = method->function;
        copy.address = (*thunk)->address;
        copy.function = copy.named = function_starting_at(finder->image, copy.address);
        const struct fold *fold = folds_find(folds, copy.function);
        const struct fold_member *member =
            fold ? folds_find_member(folds, fold, (*thunk)->name) : NULL;
        if (member)
            narrow(&copy, member);
        vec_push(&finder->candidates, copy);
    }
}

static void add_function(struct finder *finder, struct candidate candidate)
{
    if (is_excluded(finder, &candidate))
        return;
    vec_push(&finder->candidates, candidate);
    if (!finder->interposes && !candidate.match->pattern->rule->is_libcalls)
        add_thunks(finder, &candidate);
}

// An address stands for every function that is there.
static void add_members(struct finder *finder, struct candidate candidate, const struct fold *fold)
{
    const struct match *match = candidate.match;
    const struct fold_member *named =
        match->symbol && !match->pattern->offset
            ? folds_find_member(finder->folds, fold, match->symbol->name)
            : NULL;
    uint64_t jump = candidate.address == fold->code->address ? 0 : candidate.address;
    for (const struct fold_member *member = named ? named : fold->members;
         member < (named ? named + 1 : fold->members + fold->member_count); member++) {
        if (!named && (!member->function.symbol_count || member->jump != jump))
            continue;
        narrow(&candidate, member);
        candidate.symbol = named ? match->symbol : member->function.symbols[0];
        add_function(finder, candidate);
    }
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
    struct candidate candidate = {address, function, function, match, symbol, .refusal = NULL};
    const struct fold *fold = folds_find(finder->folds, function);
    if (fold)
        add_members(finder, candidate, fold);
    else if (!symbol_is_ifunc(symbol))
        add_function(finder, candidate);
    else if (!is_excluded(finder, &candidate))
        add_implementations(finder, candidate);
}

// What only DWARF tells is looked for where that is read anyway, or is small.
static void search_folds(struct finder *finder, const struct matches *matches, bool is_main)
{
    struct folds *folds = finder->folds;
    bool is_cheap = folds_are_cheap(folds);
    bool is_at_hand = is_main || image_facts(finder->image)->own_dwarf_size;
    vec_each (match, matches) {
        struct rule *rule = match->pattern->rule;
        bool is_read = (is_at_hand && match->rank > MATCH_GLOB) ||
                       classes_need_types(&(struct rule_list){.items = &rule, .count = 1});
        const struct function *function = !rule->is_libcalls && (is_read || is_cheap)
                                              ? function_starting_at(finder->image, match->address)
                                              : NULL;
        if (function && (is_read || folds_is_suspect(folds, function)))
            folds_search(folds, function);
    }
}

void candidates_find(struct finder *finder, struct rules *rules, const struct matches *matches,
                     bool is_main)
{
    search_folds(finder, matches, is_main);
    exclusions_find(&finder->excluded, rules, finder->image, is_main, finder->folds);
    vec_each (match, matches)
        add_candidate(finder, match);
    ADDRESS_SORT(&finder->candidates);
}
