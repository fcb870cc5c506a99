// What `graft status` prints, and the part of it that enable-event says at once.
#include "session/internal.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WARNINGS = 10 };

// Sentences, of which only the first few are kept.
struct warnings {
    struct strings sentences;
    struct arena arena;
};

static void warnings_fini(struct warnings *warnings)
{
    vec_fini(&warnings->sentences);
    arena_fini(&warnings->arena);
}

#define scoped_warnings __attribute__((cleanup(warnings_fini))) struct warnings

static void abridge(struct warnings *warnings, size_t count)
{
    if (count <= MOST_WARNINGS)
        return;
    warnings->sentences.count = MOST_WARNINGS;
    vec_push(&warnings->sentences,
             arena_format(&warnings->arena, "and %zu more", count - MOST_WARNINGS));
}

// What is amiss with the event even where it has fared best.
static void judge_event(const struct steering *steering, const struct event_rule *event,
                        struct warnings *warnings)
{
    struct plan *plan = plan_cache_find_best_plan(&steering->plan_cache, event);
    if (plan) {
        scoped(error) error = plan_check_event(plan, event->name);
        scoped_free char *sentence = error ? session_word_error(error) : NULL;
        if (sentence)
            vec_push(&warnings->sentences, arena_strdup(&warnings->arena, sentence));
        plan_list_misses(plan, event->name, &warnings->sentences);
    } else if (event->has_dry_run) {
        vec_each (miss, &event->misses)
            vec_push(&warnings->sentences, *miss);
    } else {
        vec_push(
            &warnings->sentences,
            arena_format(
                &warnings->arena,
                "'%s' has reached no process yet; 'graft status' tells what it misses once it has",
                event->name));
    }
    abridge(warnings, warnings->sentences.count);
}

static void list_skips(const struct injector *injector, size_t first, struct warnings *warnings)
{
    for (size_t i = first; i < injector->skipped.count && i - first < MOST_WARNINGS; i++)
        vec_push(&warnings->sentences, arena_format(&warnings->arena, "skipped %s: %s",
                                                    injector->skipped.items[i].function,
                                                    injector->skipped.items[i].reason));
    abridge(warnings, injector->skipped.count - first);
}

static void say_all(struct session *session, const struct warnings *warnings)
{
    vec_each (sentence, &warnings->sentences)
        session_say(session, "%s", *sentence);
}

void status_say_warnings(struct steering *steering, const struct strings *names, size_t known_skips)
{
    vec_each (event, &steering->config.event_rules.events) {
        scoped_warnings warnings = {0};
        vec_each (name, names)
            if (!warnings.sentences.count && strcmp(*name, (*event)->name) == 0)
                judge_event(steering, *event, &warnings);
        say_all(steering->session, &warnings);
    }
    scoped_warnings skips = {0};
    list_skips(&steering->session->injector, known_skips, &skips);
    say_all(steering->session, &skips);
}

static void describe_events(const struct steering *steering, struct strbuf *text)
{
    const struct event_rules *event_rules = &steering->config.event_rules;
    strbuf_add(text, event_rules->events.count ? "Events:\n" : "Events: none\n");
    vec_each (event, &event_rules->events) {
        strbuf_format(text, "  %s:", (*event)->name);
        event_rule_describe(*event, text);
        strbuf_add_char(text, '\n');
        scoped_warnings warnings = {0};
        judge_event(steering, *event, &warnings);
        vec_each (sentence, &warnings.sentences)
            strbuf_format(text, "    %s\n", *sentence);
    }
    vec_each (context, &event_rules->contexts)
        strbuf_format(text, "Context of every event: %s\n", *context);
}

static void describe_processes(struct steering *steering, struct strbuf *text)
{
    scoped_vec struct pids pids = {0};
    steering_list_members(steering, &pids);
    strbuf_add(text, pids.count ? "Processes:\n" : "Processes: none\n");
    vec_each (pid, &pids) {
        struct proc_status status;
        if (error_discard(proc_status(*pid, &status)))
            continue;
        strbuf_format(text, "  %d %s", *pid, status.name);
        if (status.vpid != *pid)
            strbuf_format(text, " (vpid %d)", status.vpid);
        scoped_vec struct event_rule_list events = {0};
        steering_list_events(steering, *pid, &events);
        vec_each (event, &events)
            strbuf_format(text, "%s%s", event == events.items ? ": " : ", ", (*event)->name);
        strbuf_add_char(text, '\n');
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_misses(const struct steering *steering, struct strbuf *text)
{
    scoped_warnings skips = {0};
    list_skips(&steering->session->injector, 0, &skips);
    strbuf_add(text, skips.sentences.count ? "Not traced:\n" : "");
    vec_each (sentence, &skips.sentences)
        strbuf_format(text, "  %s\n", *sentence);
    const struct discovery *discovery = &steering->discovery;
    if (discovery->arrival_count)
        strbuf_format(text, "Processes reached after their start: %zu\n", discovery->arrival_count);
    if (discovery->missed_count)
        strbuf_format(text, "Processes that ended before graft was in: %zu\n",
                      discovery->missed_count);
}

void status_describe(struct steering *steering, struct strbuf *text)
{
    struct session *session = steering->session;
    strbuf_format(text, "Served by: graft, pid %d\n", getpid());
    describe_events(steering, text);
    describe_processes(steering, text);
    describe_misses(steering, text);
    if (session->options.is_steerable) // else the tracking is LTTng's
        thread_filter_describe(&steering->config.thread_filter, text);
    HOLD_CONSUMER(&session->consumer);
    consumer_flush(&session->consumer, SWEEP_ALL);
    const struct event_totals *totals = &session->consumer.packetizer.totals;
    if (session->options.feeds_lttng)
        strbuf_format(text, "Events lost on the way to LTTng: %" PRIu64 "\n", totals->lost);
    else
        strbuf_format(text,
                      "Written: %" PRIu64 " call%s, %" PRIu64 " event%s in all, %" PRIu64 " lost\n",
                      totals->calls, plural(totals->calls), totals->events, plural(totals->events),
                      totals->lost);
}
