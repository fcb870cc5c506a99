#include "session/dry_run.h"

#include "image/libraries.h"
#include "plan/plan.h"

struct rehearsal {
    struct plan *plan;
    struct libraries files, needed;
};

static void rehearsal_fini(struct rehearsal *rehearsal)
{
    if (rehearsal->plan)
        plan_free(rehearsal->plan);
    libraries_fini(&rehearsal->files);
    libraries_fini(&rehearsal->needed);
}

#define scoped_rehearsal __attribute__((cleanup(rehearsal_fini))) struct rehearsal

// Libraries take time to plan, so they are searched only for what is still missing.
static struct error *search_libraries(struct rehearsal *rehearsal, const struct image *file)
{
    if (!plan_count_misses(rehearsal->plan, NULL) || !plan_covers_libraries(rehearsal->plan))
        return NULL;
    scoped_vec struct libraries needed = {0};
    libraries_open_needed(file, &needed);
    vec_each (library, &needed)
        vec_push(&rehearsal->needed, *library);
    const struct object_plan *result;
    vec_each (library, &needed)
        TRY(plan_object(rehearsal->plan, *library, false, &result));
    return NULL;
}

static struct error *rehearse(struct rehearsal *rehearsal, const struct request *request,
                              const struct audience *audience)
{
    TRY(plan_new(request, &rehearsal->plan));
    if (!audience)
        return NULL;
    vec_each (file, &audience->chooser.files) {
        struct image *image = NULL;
        const struct object_plan *result;
        if (error_discard(image_open(file->path, &image)))
            continue;
        vec_push(&rehearsal->files, image);
        TRY(plan_object(rehearsal->plan, image, file->kind == FILE_PROGRAM, &result));
    }
    vec_each (file, &rehearsal->files)
        TRY(search_libraries(rehearsal, *file));
    return plan_check(rehearsal->plan);
}

struct error *rehearsal_try_request(const struct request *request, const struct audience *audience)
{
    scoped_rehearsal rehearsal = {0};
    return rehearse(&rehearsal, request, audience);
}

struct error *rehearsal_try_event(const struct roster *roster, struct roster_event *event)
{
    __attribute__((cleanup(request_fini))) struct request request = {0};
    roster_make_request(roster, &(struct roster_events){.items = &event, .count = event != NULL},
                        &request);
    scoped_rehearsal rehearsal = {0};
    TRY(rehearse(&rehearsal, &request, event ? event->audience : NULL));
    if (!event || event->is_rehearsed || !rehearsal.files.count)
        return NULL;
    event->is_rehearsed = true;
    plan_list_misses(rehearsal.plan, event->name, &event->misses);
    vec_each (miss, &event->misses)
        *miss = arena_strdup(&event->request.texts, *miss);
    return NULL;
}
