#include "shim/setup.h"

#include "plan/request.h"
#include "shim/exports.h"
#include "shim/formats.h"

#include <string.h>

static struct error *check_settings(const struct probe_settings *settings)
{
    if (settings->callers.count)
        return error_hint(error_usage("a shim can't apply --called-from"),
                          "use 'graft record'; a shim gets the calls of every other object");
    if (settings->max_depth)
        return error_hint(error_usage("a shim can't apply --depth"),
                          "give it to 'graft show' when you read the trace");
    if (settings->takes_inlined)
        return error_hint(error_usage("a shim changes no code, so it can't reach inlined copies"),
                          "use 'graft record'");
    vec_each (context, &settings->contexts) {
        if (strcmp(*context, "caller") == 0)
            return error_hint(error_usage("a shim can't record callers"), "use 'graft record'");
        if (strncmp(*context, "backtrace", strlen("backtrace")) == 0)
            return error_hint(error_usage("a shim can't record backtraces"), "use 'graft record'");
    }
    return NULL;
}

static struct error *check_request(const struct request *request)
{
    if (request_has_scopes(request))
        return error_hint(error_usage("a shim cannot decide --under and --prune as it records"),
                          "give them to 'graft show', 'report' or 'export', or use 'graft record'");
    if (request_count_triggers(request))
        return error_hint(error_usage("a shim has no flight recorder for --snapshot-on"),
                          "use 'graft record'; or keep only the slow or failing calls, with "
                          "--slower-than or --filter after a -f");
    vec_each (selector, &request->selectors) {
        if (selector->kind == SELECTOR_LIBCALLS)
            return error_hint(
                error_usage("a shim stands in for one library, so it has no --libcalls"),
                "use 'graft record --libcalls'; without -f, a shim takes all that "
                "its library exports");
        if (selector->kind == SELECTOR_INSTRUCTION || selector->kind == SELECTOR_SDT)
            return error_hint(
                error_usage("a shim changes no code, so it can't probe '%s'", selector->text),
                "name functions with -f, or use 'graft record'");
        TRY(check_settings(&selector->settings));
    }
    return check_settings(&request->common);
}

static void add_plan_notes(struct shim *shim, const struct object_plan *object)
{
    vec_each (skipped, &object->skipped)
        vec_push(&shim->skipped, *skipped);
    vec_each (note, &object->notes)
        vec_push(&shim->notes, *note);
    size_t before = shim->notes.count;
    plan_list_unmatched(shim->plan, &shim->notes);
    if (shim->notes.count > before)
        shim_note(shim, "a hidden or static function can't be interposed, and a stripped library "
                        "does not even name it");
    const char *first;
    size_t count = plan_count_data(shim->plan, &first);
    if (count == 1)
        shim_note(shim, "%s is data, and is not interposed", first);
    else if (count)
        shim_note(shim, "%s and %zu more are data, and are not interposed", first, count - 1);
}

static struct error *number_events(struct shim *shim)
{
    uint32_t id = 0;
    vec_each (item, &shim->functions) {
        struct shimmed *function = *item;
        function->entry.id = id++;
        if (!function->exit.class)
            continue;
        function->exit.id = id++;
        if (shim->options.uses_lttng &&
            (function->exit.class->filter || function->probe->slower_than_ns))
            return error_hint(
                error_usage("LTTng can't take back the entry of %s, so its return can't decide "
                            "whether the call is kept",
                            function->entry.class->subject->name),
                "leave out --slower-than and filters on $retval, or --lttng");
    }
    return NULL;
}

struct error *shim_init(struct shim *shim, struct request *request, struct image *library,
                        const struct shim_options *options)
{
    *shim = (struct shim){.options = *options, .request = request, .library = library};
    const struct image_facts *facts = image_facts(library);
    if (facts->header->e_type != ET_DYN || (image_dynamic_value(library, DT_FLAGS_1) & DF_1_PIE))
        return error_hint(
            error_new("%s is a program, and a shim needs a shared library", facts->path),
            "a program's own functions take 'graft record'");
    TRY(check_request(request));
    if (options->types_path)
        TRY(mappings_read(options->types_path, &shim->arena, &shim->mappings));
    shim->takes_all_exported = !request->selectors.count;
    if (shim->takes_all_exported)
        request_add(request, SELECTOR_FUNCTION, "*");
    TRY(shim_make_plan(shim, request, &shim->plan));
    const struct object_plan *object;
    TRY(plan_object(shim->plan, library, false, &object));
    add_plan_notes(shim, object);
    TRY(plan_check(shim->plan));
    exports_find(shim, object);
    if (!shim->functions.count)
        return error_hint(error_new("no function of %s is left to interpose", facts->name),
                          "'nm -D --defined-only %s' lists those that can be", facts->path);
    formats_apply(shim);
    return number_events(shim);
}

void shim_fini(struct shim *shim)
{
    if (shim->plan)
        plan_free(shim->plan);
    vec_fini(&shim->mappings);
    vec_fini(&shim->functions);
    vec_fini(&shim->exports);
    vec_fini(&shim->unseen);
    vec_fini(&shim->skipped);
    vec_fini(&shim->notes);
    vec_fini(&shim->borrowed_data);
    vec_fini(&shim->formatter_functions);
    arena_fini(&shim->arena);
}
