#include "session/event_rules.h"

#include "abi/scope.h"
#include "match/whitelist.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

void event_rule_store_fini(struct event_rule_store *store)
{
    vec_each (event, &store->events) {
        request_fini(&(*event)->request);
        vec_fini(&(*event)->misses);
        free(*event);
    }
    vec_fini(&store->events);
    request_fini(store->base);
    free(store->base);
    vec_each (process_filter, &store->process_filters)
        process_filter_free(*process_filter);
    vec_fini(&store->process_filters);
    map_fini(&store->by_words);
    map_fini(&store->scopes);
    vec_fini(&store->context_origins);
    arena_fini(&store->texts);
}

static struct event_rule *new_event(struct event_rule_store *store, const char *name,
                                    struct process_filter *process_filter)
{
    struct event_rule *event = xcalloc(1, sizeof *event);
    *event = (struct event_rule){.number = store->events.count,
                                 .name = arena_strdup(&store->texts, name),
                                 .process_filter = process_filter};
    vec_push(&store->events, event);
    return event;
}

void event_rules_init(struct event_rules *event_rules, struct event_rule_store *store)
{
    *event_rules = (struct event_rules){.store = store};
    store->base = xcalloc(1, sizeof *store->base);
}

struct error *event_rules_trace(struct event_rules *event_rules, const struct request *request)
{
    struct event_rule_store *store = event_rules->store;
    request_copy(store->base, request);
    vec_each (selector, &request->selectors) {
        struct event_rule *event = new_event(store, selector->text, NULL);
        vec_push(&event_rules->events, event);
        // Each plan has a copy of the list, and a pipe can be read only once.
        const struct selector *copy = request_add_copy(&event->request, selector);
        if (copy->kind == SELECTOR_WHITELIST)
            TRY(whitelist_read(copy->text, copy->whitelist), "--functions-from");
    }
    return NULL;
}

void event_rules_copy(struct event_rules *copy, const struct event_rules *event_rules)
{
    *copy = (struct event_rules){.store = event_rules->store};
    vec_each (event, &event_rules->events)
        vec_push(&copy->events, *event);
    vec_each (context, &event_rules->contexts)
        vec_push(&copy->contexts, *context);
}

void event_rules_fini(struct event_rules *event_rules)
{
    vec_fini(&event_rules->events);
    vec_fini(&event_rules->contexts);
}

static bool has_text(const struct strings *list, const char *wanted)
{
    vec_each (text, list)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

static void add_origins(struct arena *arena, struct strings *list,
                        const struct session_command *command)
{
    for (size_t i = 0; i < command->origins.count; i++) {
        vec_push(list, arena_strdup(arena, command->words.items[i]));
        vec_push(list, arena_strdup(arena, command->origins.items[i]));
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
static bool make_key(const struct session_command *command, struct strbuf *key)
{
    vec_each (word, &command->words)
        strbuf_add_bytes(key, *word, strlen(*word) + 1);
    vec_each (origin, &command->origins)
        strbuf_add_bytes(key, *origin, strlen(*origin) + 1);
    vec_each (pid, &command->ids[ID_PID].ids)
        strbuf_format(key, "%d %lu\n", *pid, (unsigned long)proc_start_time(*pid));
    vec_each (selector, &command->request.selectors) {
        if (selector->kind == SELECTOR_WHITELIST)
            return false;
        strbuf_add_bytes(key, selector->text, strlen(selector->text) + 1);
        vec_each (caller, &selector->settings.callers)
            strbuf_add_bytes(key, *caller, strlen(*caller) + 1);
    }
    return !process_choice_is_given(&command->processes) && !command->processes.has_children &&
           !command->request.declarations.headers.count;
}

// A thread stays inside a scope while the probes change, so a bit never gets another meaning.
static struct error *number_scopes(struct event_rule_store *store, struct scope_patterns *scopes)
{
    for (int option = 0; option < SCOPE_OPTIONS; option++) {
        if (!scopes[option].texts.count)
            continue;
        scoped_strbuf key = {0};
        strbuf_format(&key, "%d", option);
        vec_each (text, &scopes[option].texts)
            strbuf_add_bytes(&key, *text, strlen(*text) + 1);
        uintptr_t scope = (uintptr_t)map_get_bytes(&store->scopes, key.bytes, key.length);
        size_t next = SCOPE_OPTIONS + store->scopes.count;
        if (!scope && next == MAX_SCOPES)
            return error_hint(error_new("the events of a session can have %d different lists of "
                                        "--under and --prune patterns",
                                        MAX_SCOPES - SCOPE_OPTIONS),
                              "end the session and start another");
        scopes[option].scope = scope ? (uint32_t)scope : 1U << next;
        map_put_bytes(&store->scopes, key.bytes, key.length,
                      (void *)(uintptr_t)scopes[option].scope);
    }
    return NULL;
}

struct error *event_rules_enable(struct event_rules *event_rules,
                                 const struct session_command *command)
{
    const char *name = command->events.items[0];
    vec_each (event, &event_rules->events)
        if (strcmp((*event)->name, name) == 0)
            return error_hint(error_new("event '%s' is enabled already", name),
                              "choose another name, or disable-event it first");
    scoped_strbuf key = {0};
    bool is_repeatable = make_key(command, &key);
    struct event_rule *event = map_get_bytes(&event_rules->store->by_words, key.bytes, key.length);
    if (event) {
        vec_push(&event_rules->events, event);
        return NULL;
    }
    const struct pids *pids = &command->ids[ID_PID].ids;
    struct process_filter *process_filter = NULL;
    if (pids->count || process_choice_is_given(&command->processes)) {
        TRY(process_filter_new(pids, &command->processes, &process_filter));
        vec_push(&event_rules->store->process_filters, process_filter);
    }
    event = new_event(event_rules->store, name, process_filter);
    request_copy(&event->request, &command->request);
    TRY(number_scopes(event_rules->store, event->request.scopes));
    if (is_repeatable)
        map_put_bytes(&event_rules->store->by_words, key.bytes, key.length, event);
    request_spread_common(&event->request);
    vec_each (selector, &event->request.selectors)
        add_origins(&event->request.texts, &selector->settings.origins, command);
    vec_push(&event_rules->events, event);
    return read_whitelists(&event->request);
}

static bool is_called(const struct event_rule *event, const char *name, bool takes_suffix)
{
    size_t length = strlen(event->name);
    if (strncmp(name, event->name, length) != 0)
        return fnmatch(name, event->name, 0) == 0;
    return !name[length] || strcmp(name + length, "*") == 0 ||
           (takes_suffix &&
            (strcmp(name + length, "_entry") == 0 || strcmp(name + length, "_return") == 0));
}

static struct error *refuse_unknown(const struct event_rules *event_rules, const char *name)
{
    enum { MOST_NAMES = 10 };
    scoped_strbuf names = {0};
    for (size_t i = 0; i < event_rules->events.count && i < MOST_NAMES; i++)
        strbuf_format(&names, "%s%s", i ? ", " : "", event_rules->events.items[i]->name);
    return error_hint(error_new("the session has no event named '%s'", name), "it has %s%s",
                      names.length ? names.bytes : "none",
                      event_rules->events.count > MOST_NAMES ? " and more" : "");
}

struct error *event_rules_disable(struct event_rules *event_rules,
                                  const struct session_command *command)
{
    if (command->is_all)
        event_rules->events.count = 0;
    vec_each (name, &command->events) {
        size_t kept = 0;
        vec_each (event, &event_rules->events)
            if (!is_called(*event, *name, false))
                event_rules->events.items[kept++] = *event;
        if (kept == event_rules->events.count)
            return refuse_unknown(event_rules, *name);
        event_rules->events.count = kept;
    }
    return NULL;
}

struct error *event_rules_add_context(struct event_rules *event_rules,
                                      const struct session_command *command)
{
    if (!command->events.count)
        add_origins(&event_rules->store->texts, &event_rules->store->context_origins, command);
    vec_each (context, &command->contexts)
        if (!command->events.count && !has_text(&event_rules->contexts, *context))
            vec_push(&event_rules->contexts, arena_strdup(&event_rules->store->texts, *context));
    vec_each (name, &command->events) {
        bool is_found = false;
        vec_each (event, &event_rules->events) {
            if (!is_called(*event, *name, true))
                continue;
            struct event_rule *next =
                new_event(event_rules->store, (*event)->name, (*event)->process_filter);
            request_copy(&next->request, &(*event)->request);
            vec_each (selector, &next->request.selectors) {
                request_push_missing(&next->request, &selector->settings.contexts,
                                     &command->contexts);
                add_origins(&next->request.texts, &selector->settings.origins, command);
            }
            *event = next;
            is_found = true;
        }
        if (!is_found)
            return refuse_unknown(event_rules, *name);
    }
    return NULL;
}

void event_rules_make_request(const struct event_rules *event_rules,
                              const struct event_rule_list *events, struct request *request)
{
    struct request base = *event_rules->store->base;
    base.has_no_default |= request_chooses(&base);
    base.selectors.count = 0;
    request_copy(request, &base);
    request_push_missing(request, &request->common.contexts, &event_rules->contexts);
    vec_each (text, &event_rules->store->context_origins)
        request_push(request, &request->common.origins, *text);
    vec_each (event, events)
        vec_each (selector, &(*event)->request.selectors)
            request_add_copy(request, selector);
}

static void describe_each(const char *option, const struct strings *values, struct strbuf *text)
{
    vec_each (value, values) {
        const char *quote = strpbrk(*value, " $*?[(<>&|\"") ? "'" : "";
        strbuf_format(text, " --%s %s%s%s", option, quote, *value, quote);
    }
}

void event_rule_describe(const struct event_rule *event, struct strbuf *text)
{
    static const char *const options[] = {[SELECTOR_FUNCTION] = "function",
                                          [SELECTOR_SOURCE] = "source",
                                          [SELECTOR_WHITELIST] = "functions-from",
                                          [SELECTOR_INSTRUCTION] = "probe",
                                          [SELECTOR_SDT] = "sdt"};
    vec_each (selector, &event->request.selectors) {
        if (selector->kind == SELECTOR_LIBCALLS)
            strbuf_add(text, " --libcalls");
        else
            describe_each(selector->is_trigger ? "snapshot-on" : options[selector->kind],
                          &(struct strings){.items = &selector->text, .count = 1}, text);
        describe_each("called-from", &selector->settings.callers, text);
        describe_each("until",
                      &(struct strings){.items = &selector->until, .count = !!selector->until},
                      text);
        describe_each("key", &selector->keys, text);
        strbuf_add(text, selector->settings.takes_inlined ? " --inlined" : "");
        describe_each("field", &selector->settings.fields, text);
        describe_each("context", &selector->settings.contexts, text);
        describe_each("filter", &selector->settings.filters, text);
    }
    describe_each("exclude", &event->request.excludes, text);
    describe_each("under", &event->request.scopes[SCOPE_UNDER].texts, text);
    describe_each("prune", &event->request.scopes[SCOPE_PRUNE].texts, text);
    if (!event->process_filter)
        return;
    const struct process_choice *choice = &event->process_filter->matcher.choice;
    vec_each (process, &event->process_filter->named)
        strbuf_format(text, " --pid %d", process->pid);
    strbuf_add(text, choice->has_children ? " --children" : "");
    describe_each("processname", &choice->names, text);
    describe_each("path", &choice->paths, text);
    vec_each (uid, &choice->uids)
        strbuf_format(text, " --uid %u", *uid);
    strbuf_add(text, choice->is_of_any_user ? " --uid all" : "");
    describe_each("env", &choice->environment, text);
    strbuf_add(text, choice->is_new_only ? " --new-only" : "");
}
