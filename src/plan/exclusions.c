#include "plan/exclusions.h"

#include "arch/analysis.h"
#include "plan/matching.h"
#include "types/demangle.h"

#include <string.h>

struct excluded_code {
    struct match match;
    const struct excluded_code *next; // of the same place
};

void exclusions_fini(struct exclusions *exclusions)
{
    map_fini(&exclusions->places);
    arena_fini(&exclusions->arena);
}

void exclusions_add(struct exclusions *exclusions, uint64_t place, const struct match *match)
{
    struct excluded_code exclusion = {*match, map_get(&exclusions->places, place)};
    map_put(&exclusions->places, place,
            arena_copy(&exclusions->arena, &exclusion, 1, sizeof exclusion));
}

// An address stands for every function that is there.
static void add_members(struct exclusions *exclusions, struct folds *folds, uint64_t address,
                        const struct match *match)
{
    const struct function *function = image_function_at(folds->image, address);
    const struct fold *fold =
        function && function->address == address ? folds_find(folds, function) : NULL;
    const struct fold_member *named =
        fold && match->symbol ? folds_find_member(folds, fold, match->symbol->name) : NULL;
    for (uint32_t i = 0; fold && i < fold->member_count; i++)
        if (!named || named == &fold->members[i])
            exclusions_add(exclusions, exclusions_place(&fold->members[i], 0), match);
}

void exclusions_find(struct exclusions *exclusions, struct rules *rules, struct image *image,
                     bool is_main, struct folds *folds)
{
    scoped_vec struct matches matches = {0};
    matching_find(rules, &rules->excludes, image, is_main, NULL, &matches);
    scoped_vec struct addresses found = {0};
    vec_each (match, &matches) {
        found.count = 0;
        vec_push(&found, match->address + (match->symbol ? match->pattern->offset : 0));
        if (match->symbol && match->symbol->type == STT_GNU_IFUNC)
            analysis_find_implementations(image, match->address, &found);
        vec_each (address, &found)
            exclusions_add(exclusions, *address, match);
        if (folds)
            add_members(exclusions, folds, found.items[0], match);
    }
}

static const struct excluded_code *next_for(const struct excluded_code *exclusion,
                                            const struct rule *rule)
{
    const struct selector *owner =
        rule->selector && rule->selector->serves ? rule->selector->serves : rule->selector;
    while (exclusion && exclusion->match.pattern->owner && exclusion->match.pattern->owner != owner)
        exclusion = exclusion->next;
    return exclusion;
}

static const struct excluded_code *find_first(const struct exclusions *exclusions, uint64_t place,
                                              const struct rule *rule)
{
    return exclusions->places.count ? next_for(map_get(&exclusions->places, place), rule) : NULL;
}

bool exclusions_have(const struct exclusions *exclusions, uint64_t place, const struct rule *rule)
{
    return find_first(exclusions, place, rule);
}

// A name in -x means its function by any name, unless -f has named that function too.
static bool is_meant(const struct match *exclude, const struct match *choice,
                     const struct symbol *symbol)
{
    return !symbol || !exclude->symbol || strcmp(exclude->symbol->name, symbol->name) == 0 ||
           (exclude->rank > MATCH_GLOB && (choice->rank == MATCH_GLOB || choice->pattern->origin));
}

bool exclusions_apply(const struct exclusions *exclusions, uint64_t place,
                      const struct match *match, const struct symbol *symbol, struct arena *arena)
{
    const struct rule *rule = match->pattern->rule;
    struct exclusion_loss *loss = &match->pattern->loss;
    const struct excluded_code *first = find_first(exclusions, place, rule);
    if (!first) {
        loss->has_survivor = true;
        return false;
    }
    loss->exclude = loss->exclude ? loss->exclude : first->match.pattern;
    for (const struct excluded_code *each = first; each; each = next_for(each->next, rule))
        if (is_meant(&each->match, match, symbol))
            return true;
    const char *name = demangle(arena, symbol->name).name;
    const char *alias = demangle(arena, first->match.symbol->name).name;
    // Both tables of symbols lead here, and so does each implementation of an IFUNC.
    bool is_repeat = loss->last_name && strcmp(loss->last_name, name) == 0;
    loss->last_name = name;
    if (strcmp(name, alias) != 0 && !is_repeat && !loss->alias_count++) {
        loss->exclude = first->match.pattern;
        loss->name = name;
        loss->alias = alias;
    }
    return true;
}
