#include "session/event_rules.h"

#include "match/whitelist.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

void roster_store_fini(struct roster_store *store)
{
    vec_each (event, &store->events) {
        request_fini(&(*event)->request);
        vec_fini(&(*event)->misses);
        free(*event);
    }
    vec_fini(&store->events);
    vec_each (audience, &store->audiences)
        audience_free(*audience);
    vec_fini(&store->audiences);
    map_fini(&store->by_words);
    vec_fini(&store->context_origins);
    arena_fini(&store->texts);
}

static struct roster_event *new_event(struct roster_store *store, const char *name,
                                      struct audience *audience)
{
    struct roster_event *event = xcalloc(1, sizeof *event);
    *event = (struct roster_event){.number = store->events.count,
                                   .name = arena_strdup(&store->texts, name),
                                   .audience = audience};
    vec_push(&store->events, event);
    return event;
}

void roster_init(struct roster *roster, struct roster_store *store)
{
    *roster = (struct roster){.store = store};
    vec_each (selector, &store->base->selectors) {
        struct roster_event *event = new_event(store, selector->text, NULL);
        request_add_copy(&event->request, selector);
        vec_push(&roster->events, event);
    }
}

void roster_copy(struct roster *copy, const struct roster *roster)
{
    *copy = (struct roster){.store = roster->store};
    vec_each (event, &roster->events)
        vec_push(&copy->events, *event);
    vec_each (context, &roster->contexts)
        vec_push(&copy->contexts, *context);
}

void roster_fini(struct roster *roster)
{
    vec_fini(&roster->events);
    vec_fini(&roster->contexts);
}

static bool has_text(const struct strings *list, const char *wanted)
{
    vec_each (text, list)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

static void add_missing(struct request *request, struct strings *list, const struct strings *more)
{
    vec_each (text, more)
        if (!has_text(list, *text))
            request_push(request, list, *text);
}

static void add_origins(struct arena *arena, struct strings *list, const struct order *order)
{
    for (size_t i = 0; i < order->origins.count; i++) {
        vec_push(list, arena_strdup(arena, order->words.items[i]));
        vec_push(list, arena_strdup(arena, order->origins.items[i]));
    }
}

// Options that came before the event's first probe are for all of its probes, and no other's.
static void spread_common_settings(struct request *request)
{
    const struct probe_settings *common = &request->common;
    vec_each (selector, &request->selectors) {
        struct probe_settings *own = &selector->settings;
        own->args = own->args ? own->args : common->args;
        own->max_string = own->max_string ? own->max_string : common->max_string;
        own->max_depth = own->max_depth ? own->max_depth : common->max_depth;
        own->slower_than_ns = own->slower_than_ns ? own->slower_than_ns : common->slower_than_ns;
        add_missing(request, &own->fields, &common->fields);
        add_missing(request, &own->contexts, &common->contexts);
        add_missing(request, &own->filters, &common->filters);
        add_missing(request, &selector->excludes, &request->excludes);
    }
}

// Now, since later plans must not depend on the file. A pipe would hold up the session.
static struct error *read_whitelists(const struct request *request)
{
    vec_each (selector, &request->selectors) {
        struct stat status;
        if (selector->kind != SELECTOR_WHITELIST)
            continue;
        if (strncmp(selector->text, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
            (stat(selector->text, &status) == 0 && !S_ISREG(status.st_mode)))
            return error_usage("--functions-from: an event takes a regular file, and %s is none",
                               selector->text);
        TRY(whitelist_read(selector->text, selector->whitelist), "--functions-from");
    }
    return NULL;
}

// An event that is switched on and off then keeps its plan, and its code in the processes. False if
// the same words may mean something else next time.
static bool make_key(const struct order *order, struct strbuf *key)
{
    vec_each (word, &order->words)
        strbuf_add_bytes(key, *word, strlen(*word) + 1);
    vec_each (origin, &order->origins)
        strbuf_add_bytes(key, *origin, strlen(*origin) + 1);
    vec_each (pid, &order->ids[ID_PID].ids)
        strbuf_format(key, "%d %lu\n", *pid, (unsigned long)proc_start_time(*pid));
    vec_each (selector, &order->request.selectors) {
        if (selector->kind == SELECTOR_WHITELIST)
            return false;
        strbuf_add_bytes(key, selector->text, strlen(selector->text) + 1);
    }
    return !choice_is_given(&order->processes) && !order->request.declarations.headers.count;
}

struct error *roster_enable(struct roster *roster, const struct order *order)
{
    const char *name = order->events.items[0];
    vec_each (event, &roster->events)
        if (strcmp((*event)->name, name) == 0)
            return error_hint(error_new("event '%s' is enabled already", name),
                              "choose another name, or disable-event it first");
    scoped_strbuf key = {0};
    bool is_repeatable = make_key(order, &key);
    struct roster_event *event = map_get_bytes(&roster->store->by_words, key.bytes, key.length);
    if (event) {
        vec_push(&roster->events, event);
        return NULL;
    }
    const struct pids *pids = &order->ids[ID_PID].ids;
    struct audience *audience = NULL;
    if (pids->count || choice_is_given(&order->processes)) {
        TRY(audience_new(pids, &order->processes, &audience));
        vec_push(&roster->store->audiences, audience);
    }
    event = new_event(roster->store, name, audience);
    if (is_repeatable)
        map_put_bytes(&roster->store->by_words, key.bytes, key.length, event);
    request_copy(&event->request, &order->request);
    spread_common_settings(&event->request);
    vec_each (selector, &event->request.selectors)
        add_origins(&event->request.texts, &selector->settings.origins, order);
    vec_push(&roster->events, event);
    return read_whitelists(&event->request);
}

static bool is_called(const struct roster_event *event, const char *name, bool takes_suffix)
{
    size_t length = strlen(event->name);
    if (strncmp(name, event->name, length) != 0)
        return fnmatch(name, event->name, 0) == 0;
    return !name[length] || strcmp(name + length, "*") == 0 ||
           (takes_suffix &&
            (strcmp(name + length, "_entry") == 0 || strcmp(name + length, "_return") == 0));
}

static struct error *refuse_unknown(const struct roster *roster, const char *name)
{
    enum { MOST_NAMES = 10 };
    scoped_strbuf names = {0};
    for (size_t i = 0; i < roster->events.count && i < MOST_NAMES; i++)
        strbuf_format(&names, "%s%s", i ? ", " : "", roster->events.items[i]->name);
    return error_hint(error_new("the session has no event named '%s'", name), "it has %s%s",
                      names.length ? names.bytes : "none",
                      roster->events.count > MOST_NAMES ? " and more" : "");
}

struct error *roster_disable(struct roster *roster, const struct order *order)
{
    if (order->is_all)
        roster->events.count = 0;
    vec_each (name, &order->events) {
        size_t kept = 0;
        vec_each (event, &roster->events)
            if (!is_called(*event, *name, false))
                roster->events.items[kept++] = *event;
        if (kept == roster->events.count)
            return refuse_unknown(roster, *name);
        roster->events.count = kept;
    }
    return NULL;
}

struct error *roster_add_context(struct roster *roster, const struct order *order)
{
    if (!order->events.count)
        add_origins(&roster->store->texts, &roster->store->context_origins, order);
    vec_each (context, &order->contexts)
        if (!order->events.count && !has_text(&roster->contexts, *context))
            vec_push(&roster->contexts, arena_strdup(&roster->store->texts, *context));
    vec_each (name, &order->events) {
        bool is_found = false;
        vec_each (event, &roster->events) {
            if (!is_called(*event, *name, true))
                continue;
            struct roster_event *next =
                new_event(roster->store, (*event)->name, (*event)->audience);
            request_copy(&next->request, &(*event)->request);
            vec_each (selector, &next->request.selectors) {
                add_missing(&next->request, &selector->settings.contexts, &order->contexts);
                add_origins(&next->request.texts, &selector->settings.origins, order);
            }
            *event = next;
            is_found = true;
        }
        if (!is_found)
            return refuse_unknown(roster, *name);
    }
    return NULL;
}

void roster_make_request(const struct roster *roster, const struct roster_events *events,
                         struct request *request)
{
    struct request base = *roster->store->base;
    base.has_no_default |= base.selectors.count;
    base.selectors.count = 0;
    request_copy(request, &base);
    add_missing(request, &request->common.contexts, &roster->contexts);
    vec_each (text, &roster->store->context_origins)
        request_push(request, &request->common.origins, *text);
    struct declaration_sources *types = &request->declarations;
    vec_each (event, events) {
        const struct request *own = &(*event)->request;
        vec_each (selector, &own->selectors)
            request_add_copy(request, selector);
        add_missing(request, &types->headers, &own->declarations.headers);
        add_missing(request, &types->prototypes, &own->declarations.prototypes);
        add_missing(request, &types->include_dirs, &own->declarations.include_dirs);
        add_missing(request, &types->definitions, &own->declarations.definitions);
    }
}

static void describe_each(const char *option, const struct strings *values, struct strbuf *text)
{
    vec_each (value, values) {
        const char *quote = strpbrk(*value, " $*?[(<>&|\"") ? "'" : "";
        strbuf_format(text, " --%s %s%s%s", option, quote, *value, quote);
    }
}

void roster_describe(const struct roster_event *event, struct strbuf *text)
{
    static const char *const options[] = {[SELECTOR_FUNCTION] = "function",
                                          [SELECTOR_WHITELIST] = "functions-from",
                                          [SELECTOR_INSTRUCTION] = "probe",
                                          [SELECTOR_SDT] = "sdt"};
    vec_each (selector, &event->request.selectors) {
        describe_each(options[selector->kind],
                      &(struct strings){.items = &selector->text, .count = 1}, text);
        describe_each("field", &selector->settings.fields, text);
        describe_each("context", &selector->settings.contexts, text);
        describe_each("filter", &selector->settings.filters, text);
    }
    describe_each("exclude", &event->request.excludes, text);
    if (!event->audience)
        return;
    const struct process_choice *choice = &event->audience->chooser.choice;
    vec_each (process, &event->audience->named)
        strbuf_format(text, " --pid %d", process->pid);
    describe_each("processname", &choice->names, text);
    describe_each("path", &choice->paths, text);
    vec_each (uid, &choice->uids)
        strbuf_format(text, " --uid %u", *uid);
    describe_each("env", &choice->environment, text);
    strbuf_add(text, choice->is_new_only ? " --new-only" : "");
}
