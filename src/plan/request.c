#include "plan/request.h"

#include "expr/syntax.h"

#include <string.h>

static void settings_fini(struct probe_settings *settings)
{
    vec_fini(&settings->fields);
    vec_fini(&settings->return_fields);
    vec_fini(&settings->contexts);
    vec_fini(&settings->filters);
    vec_fini(&settings->callers);
    vec_fini(&settings->origins);
}

static void scopes_fini(struct scope_patterns *scopes)
{
    for (int i = 0; i < SCOPE_OPTIONS; i++)
        vec_fini(&scopes[i].texts);
}

static void selector_fini(struct selector *selector)
{
    scopes_fini(selector->scopes);
    settings_fini(&selector->settings);
    vec_fini(&selector->excludes);
    vec_fini(&selector->keys);
    declaration_sources_fini(&selector->declarations);
    strbuf_fini(selector->whitelist);
}

void request_fini(struct request *request)
{
    vec_each (selector, &request->selectors)
        selector_fini(selector);
    vec_fini(&request->selectors);
    settings_fini(&request->common);
    vec_fini(&request->excludes);
    scopes_fini(request->scopes);
    declaration_sources_fini(&request->declarations);
    arena_fini(&request->texts);
    *request = (struct request){0};
}

void request_push(struct request *request, struct strings *list, const char *text)
{
    vec_push(list, arena_strdup(&request->texts, text));
}

void request_push_missing(struct request *request, struct strings *list, const struct strings *more)
{
    vec_each (text, more) {
        bool is_there = false;
        vec_each (old, list)
            is_there |= strcmp(*old, *text) == 0;
        if (!is_there)
            request_push(request, list, *text);
    }
}

static struct strings copy_list(struct request *request, const struct strings *list)
{
    struct strings copy = {0};
    vec_each (text, list)
        request_push(request, &copy, *text);
    return copy;
}

static struct probe_settings copy_settings(struct request *request,
                                           const struct probe_settings *settings)
{
    struct probe_settings copy = *settings;
    copy.fields = copy_list(request, &settings->fields);
    copy.return_fields = copy_list(request, &settings->return_fields);
    copy.contexts = copy_list(request, &settings->contexts);
    copy.filters = copy_list(request, &settings->filters);
    copy.callers = copy_list(request, &settings->callers);
    copy.origins = copy_list(request, &settings->origins);
    return copy;
}

static struct declaration_sources copy_declarations(struct request *request,
                                                    const struct declaration_sources *sources)
{
    return (struct declaration_sources){
        .headers = copy_list(request, &sources->headers),
        .prototypes = copy_list(request, &sources->prototypes),
        .include_dirs = copy_list(request, &sources->include_dirs),
        .definitions = copy_list(request, &sources->definitions),
    };
}

static void copy_scopes(struct request *request, struct scope_patterns *copies,
                        const struct scope_patterns *scopes)
{
    scopes_fini(copies);
    for (int i = 0; i < SCOPE_OPTIONS; i++)
        copies[i] = (struct scope_patterns){copy_list(request, &scopes[i].texts), scopes[i].scope};
}

struct selector *request_add(struct request *request, enum selector_kind kind, const char *text)
{
    vec_push(&request->selectors, (struct selector){
                                      .kind = kind,
                                      .text = arena_strdup(&request->texts, text),
                                      .whitelist = arena_new(&request->texts, struct strbuf),
                                  });
    return vec_last(&request->selectors);
}

struct selector *request_add_copy(struct request *request, const struct selector *selector)
{
    struct selector source = *selector; // adding may move it
    struct selector *copy = request_add(request, source.kind, source.text);
    request_name(request, copy, source.event_name);
    copy->settings = copy_settings(request, &source.settings);
    copy->until = source.until ? arena_strdup(&request->texts, source.until) : NULL;
    copy->keys = copy_list(request, &source.keys);
    copy->is_trigger = source.is_trigger;
    copy->excludes = copy_list(request, &source.excludes);
    copy_scopes(request, copy->scopes, source.scopes);
    copy->declarations = copy_declarations(request, &source.declarations);
    if (source.whitelist->length)
        strbuf_add_bytes(copy->whitelist, source.whitelist->bytes, source.whitelist->length);
    return copy;
}

void request_name(struct request *request, struct selector *selector, const char *event_name)
{
    selector->event_name = event_name ? arena_strdup(&request->texts, event_name) : NULL;
}

size_t request_count_triggers(const struct request *request)
{
    size_t count = 0;
    vec_each (selector, &request->selectors)
        count += selector->is_trigger;
    return count;
}

bool request_chooses(const struct request *request)
{
    return request->selectors.count > request_count_triggers(request);
}

const char *request_label(const struct selector *selector)
{
    return selector->event_name ? selector->event_name : selector->text;
}

// A word may hold the option too, as in --filter=TEXT, so the shortest that ends in the text wins.
const char *request_origin(const struct probe_settings *settings, const char *text)
{
    const struct strings *origins = &settings->origins;
    const char *found = NULL;
    size_t least_extra = SIZE_MAX;
    for (size_t i = 0; i < origins->count; i += 2) {
        const char *word = origins->items[i];
        size_t extra = strlen(word) - strlen(text);
        if (strlen(word) >= strlen(text) && extra <= least_extra &&
            strcmp(word + extra, text) == 0) {
            least_extra = extra;
            found = origins->items[i + 1];
        }
    }
    return found;
}

void request_copy(struct request *copy, const struct request *request)
{
    vec_each (selector, &request->selectors)
        request_add_copy(copy, selector);
    copy->common = copy_settings(copy, &request->common);
    copy->excludes = copy_list(copy, &request->excludes);
    copy_scopes(copy, copy->scopes, request->scopes);
    copy->declarations = copy_declarations(copy, &request->declarations);
    copy->has_no_default = request->has_no_default;
    copy->keeps_default = request->keeps_default;
    copy->keeps_entries = request->keeps_entries;
    copy->tally = request->tally;
}

struct probe_settings request_fold_settings(struct probe_settings own,
                                            const struct probe_settings *common)
{
    own.args = own.args ? own.args : common->args;
    own.max_string = own.max_string ? own.max_string : common->max_string;
    own.max_depth = own.max_depth ? own.max_depth : common->max_depth;
    own.slower_than_ns = own.slower_than_ns ? own.slower_than_ns : common->slower_than_ns;
    own.takes_inlined |= common->takes_inlined;
    return own;
}

void request_spread_common(struct request *request)
{
    const struct probe_settings *common = &request->common;
    vec_each (selector, &request->selectors) {
        struct probe_settings *own = &selector->settings;
        *own = request_fold_settings(*own, common);
        request_push_missing(request, &own->fields, &common->fields);
        request_push_missing(request, &own->return_fields, &common->return_fields);
        request_push_missing(request, &own->contexts, &common->contexts);
        request_push_missing(request, &own->filters, &common->filters);
        if (selector->kind <= SELECTOR_WHITELIST)
            request_push_missing(request, &own->callers, &common->callers);
        request_push_missing(request, &selector->excludes, &request->excludes);
        copy_scopes(request, selector->scopes, request->scopes);
        declaration_sources_fini(&selector->declarations);
        selector->declarations = copy_declarations(request, &request->declarations);
    }
}

struct probe_settings *request_current_settings(struct request *request)
{
    return request->selectors.count ? &vec_last(&request->selectors)->settings : &request->common;
}

struct error *request_refuse_lttng_span(const struct selector *selector)
{
    if (!selector->until)
        return NULL;
    return error_hint(
        error_usage("--until makes spans only in graft's own traces, not in LTTng's"),
        "use 'graft record' without --lttng, or give LTTng '%s' and '%s' as two probes",
        selector->text, selector->until);
}

bool request_has_scopes(const struct request *request)
{
    return request->scopes[SCOPE_UNDER].texts.count || request->scopes[SCOPE_PRUNE].texts.count;
}

size_t request_count_failed(const struct probe_settings *settings)
{
    size_t count = 0;
    vec_each (filter, &settings->filters)
        count += strcmp(*filter, FAILED_FILTER) == 0;
    return count;
}

struct error *request_refuse_late_filter(void)
{
    return error_hint(
        error_usage("a filter on the result drops an entry after the fact, which LTTng cannot"),
        "filter the returns alone: lttng enable-event -u graft:NAME_return --filter 'retval < 0'");
}
