#include "plan/downloads.h"

#include "plan/exclusions.h"
#include "plan/matching.h"
#include "plan/sdt_probes.h"

// Whether a debug file could change the match: a glob may match its names, and arguments and
// clauses need its types and variables.
static bool wants_more(const struct match *match)
{
    struct rule *rule = match->pattern->rule;
    return match->rank == MATCH_GLOB || rule->takes_inlined || rule->clauses.count ||
           classes_need_types(&(struct rule_list){.items = &rule, .count = 1});
}

static bool has_demanding_match(struct job *job, struct matcher *matcher)
{
    scoped_vec struct matches matches = {0};
    matching_find(job->rules, matcher, job->image, job->is_main, NULL, &matches);
    scoped_exclusions excluded = {0};
    if (matches.count)
        exclusions_find(&excluded, job->rules, job->image, job->is_main, NULL);
    vec_each (match, &matches)
        if (wants_more(match) && !exclusions_have(&excluded, match->address, match->pattern->rule))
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

static bool lacks_source(const struct job *job)
{
    vec_each (rule, &job->rules->all)
        if ((*rule)->source && (job->is_main || (*rule)->place->object) &&
            pattern_covers((*rule)->place, job->image, job->is_main))
            return true;
    return false;
}

static void preview_libraries(struct plan *plan, const struct image *program,
                              const struct patterns *missing)
{
    scoped_vec struct patterns found = {0};
    matching_preview(program, missing, &found);
    vec_each (pattern, &found)
        map_put(&plan->foreseen, (uintptr_t)*pattern, plan);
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
         lacks_line(job) || lacks_source(job) || lacks_name(plan, job)))
        image_download(job->image);
}
