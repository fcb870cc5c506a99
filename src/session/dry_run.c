#include "session/dry_run.h"

#include "image/libraries.h"
#include "plan/plan.h"

struct dry_run {
    struct plan *plan;
    struct libraries files, needed;
};

static void dry_run_fini(struct dry_run *dry_run)
{
    if (dry_run->plan)
        plan_free(dry_run->plan);
    libraries_fini(&dry_run->files);
    libraries_fini(&dry_run->needed);
}

#define scoped_dry_run __attribute__((cleanup(dry_run_fini))) struct dry_run

// Libraries take time to plan, so they are searched only for what is still missing.
static struct error *search_libraries(struct dry_run *dry_run, const struct image *file)
{
    if (!plan_count_misses(dry_run->plan, NULL) || !plan_covers_libraries(dry_run->plan))
        return NULL;
    scoped_vec struct libraries needed = {0};
    libraries_open_needed(file, &needed);
    vec_each (library, &needed)
        vec_push(&dry_run->needed, *library);
    const struct object_plan *result;
    vec_each (library, &needed)
        TRY(plan_object(dry_run->plan, *library, false, &result));
    return NULL;
}

static struct error *try_plan(struct dry_run *dry_run, const struct request *request,
                              const struct process_filter *process_filter)
{
    TRY(plan_new(request, &dry_run->plan));
    if (!process_filter)
        return NULL;
    vec_each (file, &process_filter->matcher.files) {
        struct image *image = NULL;
        const struct object_plan *result;
        if (error_discard(image_open(file->path, &image)))
            continue;
        vec_push(&dry_run->files, image);
        TRY(plan_object(dry_run->plan, image, file->kind == FILE_PROGRAM, &result));
    }
    vec_each (file, &dry_run->files)
        TRY(search_libraries(dry_run, *file));
    return plan_check(dry_run->plan);
}

struct error *dry_run_events(const struct event_rules *event_rules,
                             const struct process_filter *process_filter)
{
    __attribute__((cleanup(request_fini))) struct request request = {0};
    event_rules_make_request(event_rules, &event_rules->events, &request);
    scoped_dry_run dry_run = {0};
    return try_plan(&dry_run, &request, process_filter);
}

struct error *dry_run_event(const struct event_rules *event_rules, struct event_rule *event)
{
    __attribute__((cleanup(request_fini))) struct request request = {0};
    event_rules_make_request(
        event_rules, &(struct event_rule_list){.items = &event, .count = event != NULL}, &request);
    scoped_dry_run dry_run = {0};
    TRY(try_plan(&dry_run, &request, event ? event->process_filter : NULL));
    if (!event || event->has_dry_run || !dry_run.files.count)
        return NULL;
    event->has_dry_run = true;
    plan_list_misses(dry_run.plan, event->name, &event->misses);
    vec_each (miss, &event->misses)
        *miss = arena_strdup(&event->request.texts, *miss);
    return NULL;
}
