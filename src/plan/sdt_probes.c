#include "plan/sdt_probes.h"

#include "args/sdt_operands.h"
#include "plan/span_probes.h"

#include <fnmatch.h>
#include <string.h>

static void add_site(struct job *job, const struct sdt_note *note, struct rule_list *rules)
{
    scoped_vec struct sdt_operands operands = {0};
    sdt_operands_parse(job->arena, job->image, note->operands, &operands);
    const char *name = arena_format(job->arena, "%s:%s", note->provider, note->name);
    struct scope scope = job_scope(job, SCOPE_SDT, name, note->address);
    scope.arguments = operands.items;
    scope.argument_count = operands.count;

    // Rules that give no event name of their own make one event together, not one each.
    scoped_vec struct rule_list unnamed = {0};
    vec_each (rule, rules) {
        struct rule_list one = {.items = rule, .count = 1};
        if ((*rule)->span_identity)
            span_probes_add(job, *rule, &scope, NULL, note->semaphore);
        else if ((*rule)->selector->event_name)
            job_add_instruction(job, &one, &scope, NULL, note->semaphore);
        else
            vec_push(&unnamed, *rule);
    }
    if (unnamed.count)
        job_add_instruction(job, &unnamed, &scope, NULL, note->semaphore);
}

static bool is_excluded(const struct job *job, const struct rule *rule, const struct sdt_note *note)
{
    vec_each (item, &job->rules->excludes.patterns) {
        struct pattern *pattern = *item;
        if (pattern->owner && pattern->owner != rule->selector)
            continue;
        scoped_free char *name = xformat("%s:%s", note->provider, note->name);
        if (fnmatch(pattern->text, name, 0) == 0 || fnmatch(pattern->text, note->name, 0) == 0) {
            pattern->best = pattern->best ? pattern->best : MATCH_GLOB;
            return true;
        }
    }
    return false;
}

void sdt_probes_choose(struct job *job, const struct sdt_note *note, struct rule_list *chosen)
{
    vec_each (rule, &job->rules->all) {
        if ((*rule)->sdt.name && pattern_covers((*rule)->place, job->image, job->is_main) &&
            sdt_pattern_matches(&(*rule)->sdt, note->provider, note->name)) {
            (*rule)->place->best = MATCH_EXACT;
            if (!is_excluded(job, *rule, note))
                vec_push(chosen, *rule);
        }
    }
}

void sdt_probes_add(struct job *job)
{
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(job->image, &notes);
    vec_each (note, &notes) {
        scoped_vec struct rule_list chosen = {0};
        sdt_probes_choose(job, note, &chosen);
        if (chosen.count)
            add_site(job, note, &chosen);
    }
}
