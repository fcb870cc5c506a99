#include "plan/downloads.h"

#include "image/libraries.h"
#include "plan/sdt_probes.h"
#include "plan/targets.h"

// Whether a debug file could change the match: a glob may match its names, and arguments and
// clauses need its types and variables.
static bool wants_more(const struct match *match)
{
    struct rule *rule = match->pattern->rule;
    return match->rank == MATCH_GLOB || rule->clauses.count ||
           classes_need_types(&(struct rule_list){.items = &rule, .count = 1});
}

static bool has_demanding_match(struct job *job, struct matcher *matcher)
{
    scoped_vec struct matches matches = {0};
    matcher_find(matcher, job->image, job->is_main, &matches);
    scoped_map excluded = {0};
    if (matches.count)
        targets_find_excluded(job->rules, job->image, job->is_main, &excluded);
    vec_each (match, &matches)
        if (wants_more(match) &&
            !targets_is_excluded(&excluded, match->address, match->pattern->rule))
            return true;
    return false;
}

static bool has_chosen_sdt_probe(struct job *job)
{
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(job->image, &notes);
    scoped_vec struct rule_list chosen = {0};
    vec_each (note, &notes)
        sdt_probes_choose(job, note, &chosen);
    return chosen.count;
}

static bool lacks_line(const struct job *job)
{
    vec_each (item, &job->rules->all) {
        const struct rule *rule = *item;
        if (!rule->file || !pattern_covers(rule->place, job->image, job->is_main))
            continue;
        // OBJECT:ADDRESS looks like FILE:LINE.
        struct object_name *object = rule->file_as_object;
        if (rule->place->object || (object && pattern_object_matches(object, job->image)) ||
            (rule->place->best == MATCH_NONE && !(object && object->is_seen)))
            return true;
    }
    return false;
}

// Tries copies of the patterns, since these libraries are not the ones that get planned.
static void preview_libraries(struct plan *plan, const struct image *program,
                              const struct patterns *missing)
{
    scoped_free struct pattern *copies = xcalloc(missing->count, sizeof *copies);
    __attribute__((cleanup(matcher_fini))) struct matcher matcher = {0};
    for (size_t i = 0; i < missing->count; i++) {
        copies[i] = *missing->items[i];
        matcher_add(&matcher, &copies[i]);
    }
    scoped_libraries needed = {0};
    libraries_open_needed(program, &needed);
    vec_each (library, &needed) {
        scoped_vec struct matches matches = {0};
        matcher_find(&matcher, *library, false, &matches);
    }
    for (size_t i = 0; i < missing->count; i++)
        if (copies[i].best != MATCH_NONE)
            map_put(&plan->foreseen, (uintptr_t)missing->items[i], plan);
}

static bool is_missing(const struct plan *plan, const struct pattern *pattern)
{
    return pattern->best == MATCH_NONE && !map_get(&plan->foreseen, (uintptr_t)pattern);
}

// A program's own function is likelier to be meant than a namesake in a library.
static bool may_hide(struct image *program, const struct pattern *pattern)
{
    return pattern->name && !image_find_symbol(program, pattern->name) &&
           !image_imports(program, pattern->name);
}

static bool lacks_name(struct plan *plan, const struct job *job)
{
    if (image_has_local_names(job->image))
        return false;
    scoped_vec struct patterns missing = {0};
    const struct matcher *matchers[] = {&job->rules->functions, &job->rules->instructions};
    for (size_t i = 0; i < COUNT_OF(matchers); i++) {
        vec_each (pattern, &matchers[i]->patterns) {
            if (!pattern_covers(*pattern, job->image, job->is_main))
                continue;
            if (job->is_main ? may_hide(job->image, *pattern)
                             : (*pattern)->object && is_missing(plan, *pattern))
                return true;
            if (!job->is_main && is_missing(plan, *pattern))
                vec_push(&missing, *pattern);
        }
    }
    // The library that has the name may be planned later, or not be loaded yet.
    for (; missing.count && plan->previewed_count < plan->images.count; plan->previewed_count++)
        if (plan->images.items[plan->previewed_count].is_main)
            preview_libraries(plan, plan->images.items[plan->previewed_count].image, &missing);
    vec_each (pattern, &missing)
        if (is_missing(plan, *pattern))
            return true;
    return false;
}

void downloads_consider(struct plan *plan, struct job *job)
{
    if (image_could_download(job->image) &&
        (has_demanding_match(job, &job->rules->functions) ||
         has_demanding_match(job, &job->rules->instructions) || has_chosen_sdt_probe(job) ||
         lacks_line(job) || lacks_name(plan, job)))
        image_download(job->image);
}
