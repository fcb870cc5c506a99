#include "plan/plan.h"

#include "plan/callers.h"
#include "plan/downloads.h"
#include "plan/function_probes.h"
#include "plan/instruction_probes.h"
#include "plan/libcalls.h"
#include "plan/matching.h"
#include "plan/miss_causes.h"
#include "plan/scope_rules.h"
#include "plan/scopes.h"
#include "plan/sdt_probes.h"
#include "plan/span_probes.h"
#include "plan/tallies.h"

struct error *plan_new(const struct request *request, struct plan **result)
{
    scoped(plan) plan = xcalloc(1, sizeof *plan);
    TRY(rules_read(&plan->rules, &plan->arena, request));
    TRY(scope_rules_add(&plan->rules, request));
    TRY(declaration_sets_read(&plan->declarations, &request->declarations));
    vec_each (rule, &plan->rules.all)
        TRY(declaration_sets_get(&plan->declarations, (*rule)->selector, &(*rule)->declarations));
    *result = take(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    vec_each (result, &plan->results) {
        vec_fini(&(*result)->probes);
        vec_fini(&(*result)->watched);
        vec_fini(&(*result)->caller_keys);
        vec_fini(&(*result)->routed_names);
        vec_fini(&(*result)->skipped);
        vec_fini(&(*result)->notes);
    }
    vec_fini(&plan->results);
    vec_fini(&plan->late_notes);
    vec_each (searched, &plan->images)
        values_free(searched->values);
    vec_fini(&plan->images);
    libcalls_fini(plan);
    map_fini(&plan->foreseen);
    event_names_fini(&plan->names);
    declaration_sets_fini(&plan->declarations);
    rules_fini(&plan->rules);
    arena_fini(&plan->arena);
    free(plan);
}

bool plan_covers_libraries(const struct plan *plan)
{
    vec_each (pattern, &plan->rules.patterns)
        if (!(*pattern)->is_main_only)
            return true;
    return false;
}

bool plan_has_functions(const struct plan *plan)
{
    vec_each (rule, &plan->rules.all)
        if (!(*rule)->selector || (*rule)->selector->kind <= SELECTOR_WHITELIST)
            return true;
    return false;
}

bool plan_has_spans(const struct plan *plan)
{
    return rules_have_spans(&plan->rules);
}

bool plan_has_scopes(const struct plan *plan)
{
    return plan->rules.has_scopes;
}

bool plan_needs_scope(const struct plan *plan)
{
    vec_each (rule, &plan->rules.all)
        if (!(*rule)->scope.needs && !(*rule)->scope.opens)
            return false;
    return plan->rules.has_scopes;
}

bool plan_names_callers(const struct plan *plan)
{
    vec_each (rule, &plan->rules.all)
        if ((*rule)->is_libcalls || (*rule)->callers.count)
            return true;
    return false;
}

bool plan_is_dependency(const struct plan *plan, const struct image *program,
                        const struct image *library)
{
    return libcalls_is_dependency(plan, program, library);
}

static struct error *add_probes(struct plan *plan, struct job *job)
{
    callers_list_keys(job->rules, job->image, job->is_main, &job->result.caller_keys);
    TRY(function_probes_add(job));
    libcalls_add_imports(plan, job);
    instruction_probes_add(job);
    sdt_probes_add(job);
    span_probes_finish(job);
    TRY(scopes_check(job->rules, job->image, &job->result));
    return job_check_room(job, 0);
}

static struct error *run_job(struct plan *plan, struct job job, const struct object_plan **result)
{
    struct image *image = job.image;
    downloads_consider(plan, &job);
    struct error *error = add_probes(plan, &job);
    if (image_is_stale(image)) {
        // All that was concluded may rest on bytes that are missing.
        error_free(error);
        error = image_check(image);
        job.result.probes.count = job.result.skipped.count = job.result.notes.count = 0;
        job.result.import_count = job.result.watched.count = 0;
        job.result.choice_count = job.result.routed_names.count = 0;
        job.untyped.count = job.guessed.count = job.incomplete.count = 0;
    }
    tallies_convert(plan, &job);
    *result = job_finish(plan, &job);
    return error;
}

struct error *plan_object(struct plan *plan, struct image *image, bool is_main,
                          const struct object_plan **result)
{
    return run_job(plan, job_start(plan, image, is_main), result);
}

struct error *plan_dependency(struct plan *plan, struct image *image,
                              const struct object_plan **result)
{
    struct job job = job_start(plan, image, false);
    job.is_dependency = true;
    return run_job(plan, job, result);
}

struct error *plan_check(const struct plan *plan)
{
    // One bad line of a whitelist is skipped, as an unknown name there is.
    vec_each (pattern, &plan->rules.patterns)
        if (!(*pattern)->origin)
            TRY(diagnosis_error(&(*pattern)->diagnosis));
    vec_each (clause, &plan->rules.clauses)
        TRY(diagnosis_error(&(*clause)->diagnosis));
    return tallies_check(plan);
}

struct error *plan_check_contexts(const struct plan *plan)
{
    vec_each (clause, &plan->rules.clauses)
        if ((*clause)->kind == CLAUSE_CONTEXT)
            TRY(diagnosis_error(&(*clause)->diagnosis));
    return NULL;
}

struct error *plan_check_event(const struct plan *plan, const char *event)
{
    vec_each (pattern, &plan->rules.patterns)
        if (!(*pattern)->origin && rule_is_for_event((*pattern)->rule->selector, event))
            TRY(diagnosis_error(&(*pattern)->diagnosis));
    vec_each (rule, &plan->rules.all) {
        if (!rule_is_for_event((*rule)->selector, event))
            continue;
        vec_each (clause, &(*rule)->clauses)
            TRY(diagnosis_error(&(*clause)->diagnosis));
        const char *contested = (*rule)->contested;
        if (contested)
            return error_hint(error_new("another event traces the calls of %s already", contested),
                              "disable that one first; --probe %s adds an event at its entry",
                              contested);
    }
    return NULL;
}

size_t plan_count_misses(const struct plan *plan, const char *event)
{
    scoped_vec struct patterns unmatched = {0};
    unmatched_find(&plan->rules, event, &unmatched);
    return plan->images.count ? unmatched.count : SIZE_MAX;
}

void plan_list_misses(struct plan *plan, const char *event, struct strings *sentences)
{
    scoped_vec struct patterns unmatched = {0};
    unmatched_find(&plan->rules, event, &unmatched);
    unmatched_explain(&unmatched, &plan->images, &plan->arena, sentences);
}

static void explain_matched(struct plan *plan, const char *event,
                            bool (*explain)(const struct miss *miss, struct strbuf *text),
                            size_t most_tried, struct strings *sentences)
{
    enum { MOST_SENTENCES = 5 };
    scoped_map said = {0};
    size_t tried = 0;
    vec_each (pattern, &plan->rules.patterns) {
        scoped_strbuf text = {0};
        if (!(*pattern)->best || !rule_is_for_event((*pattern)->rule->selector, event) ||
            said.count == MOST_SENTENCES || tried++ >= most_tried ||
            !explain(&(struct miss){*pattern, &plan->images, true}, &text) ||
            map_get_text(&said, text.bytes))
            continue;
        map_put_text(&said, text.bytes, plan);
        vec_push(sentences, arena_strdup(&plan->arena, text.bytes));
    }
}

void plan_list_losses(struct plan *plan, const char *event, struct strings *sentences)
{
    explain_matched(plan, event, miss_causes_explain_loss, SIZE_MAX, sentences);
}

void plan_list_silences(struct plan *plan, struct strings *sentences)
{
    enum { MOST_SEARCHES = 8 };
    explain_matched(plan, NULL, miss_causes_explain_silence, MOST_SEARCHES, sentences);
}

void plan_list_missing_casts(struct plan *plan, struct strings *sentences)
{
    vec_each (clause, &plan->rules.clauses) {
        const struct node *test = (*clause)->untyped_test;
        if (!test)
            continue;
        const char *operand = test->kind == NODE_ARGUMENT
                                  ? arena_format(&plan->arena, "$arg%u", (unsigned)test->number)
                                  : "$retval";
        vec_push(sentences,
                 arena_format(&plan->arena,
                              "%s of %s has no known type, so it is a whole register, where "
                              "a negative int looks positive; write (int)%s",
                              operand, (*clause)->untyped_probe, operand));
        return;
    }
}

void plan_list_common_misses(struct plan *plan, struct strings *sentences)
{
    scoped_vec struct patterns unmatched = {0}, common = {0};
    unmatched_find(&plan->rules, NULL, &unmatched);
    vec_each (pattern, &unmatched)
        if ((*pattern)->rule ? (*pattern)->rule->scope.opens && !(*pattern)->rule->selector->serves
                             : !(*pattern)->owner)
            vec_push(&common, *pattern);
    unmatched_explain(&common, &plan->images, &plan->arena, sentences);
}

void plan_list_late_notes(const struct plan *plan, struct strings *sentences)
{
    vec_each (note, &plan->late_notes)
        vec_push(sentences, *note);
}

void plan_list_unmatched(struct plan *plan, struct strings *sentences)
{
    plan_list_misses(plan, NULL, sentences);
    plan_list_late_notes(plan, sentences);
}

void plan_list_unused_prototypes(struct plan *plan, struct strings *sentences)
{
    scoped_vec struct strings names = {0};
    declaration_sets_list_unused(&plan->declarations, &names);
    vec_each (name, &names)
        vec_push(sentences, arena_format(&plan->arena,
                                         "the --prototype of '%s' was not used: no such function "
                                         "was traced, or it has DWARF",
                                         *name));
}

void plan_list_suffixes(struct plan *plan, struct strings *sentences)
{
    matching_list_suffixes(&plan->rules, sentences);
}

size_t plan_count_data(const struct plan *plan, const char **first)
{
    *first = plan->rules.store.first_data;
    return plan->rules.store.data_count;
}
