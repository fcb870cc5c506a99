#include "session/misses.h"

#include <string.h>

enum { MOST_SENTENCES = 10 };

static void abridge(struct arena *arena, struct strings *sentences, size_t count)
{
    if (count <= MOST_SENTENCES)
        return;
    sentences->count = MOST_SENTENCES;
    vec_push(sentences, arena_format(arena, "and %zu more", count - MOST_SENTENCES));
}

void misses_list_event(const struct session *session, const struct event_rule *event,
                       struct arena *arena, struct strings *sentences)
{
    struct plan *plan = plan_cache_find_best(&session->plans, event);
    if (plan) {
        scoped(error) error = plan_check_event(plan, event->name);
        scoped_free char *sentence = error ? reporter_word_error(error) : NULL;
        if (sentence)
            vec_push(sentences, arena_strdup(arena, sentence));
        plan_list_misses(plan, event->name, sentences);
        plan_list_losses(plan, event->name, sentences);
    } else if (event->has_dry_run) {
        vec_each (miss, &event->misses)
            vec_push(sentences, *miss);
    } else {
        vec_push(sentences, arena_format(arena,
                                         "'%s' has reached no process yet; 'graft status' tells "
                                         "what it misses once it has",
                                         event->name));
    }
    abridge(arena, sentences, sentences->count);
}

void misses_list_skips(const struct session *session, size_t first, struct arena *arena,
                       struct strings *sentences)
{
    const struct skipped_list *skipped = &session->injector.omissions.skipped;
    for (size_t i = first; i < skipped->count && i - first < MOST_SENTENCES; i++)
        vec_push(sentences, arena_format(arena, "skipped %s: %s", skipped->items[i].function,
                                         skipped->items[i].reason));
    abridge(arena, sentences, skipped->count - first);
}

static void say_all(struct reporter *reporter, const struct strings *sentences)
{
    vec_each (sentence, sentences)
        reporter_say(reporter, "%s", *sentence);
}

void misses_say(const struct session *session, struct reporter *reporter,
                const struct strings *names, size_t known_skips)
{
    scoped_arena arena = {0};
    vec_each (event, &session->config.rules.events) {
        scoped_vec struct strings sentences = {0};
        vec_each (name, names)
            if (!sentences.count && strcmp(*name, (*event)->name) == 0)
                misses_list_event(session, *event, &arena, &sentences);
        say_all(reporter, &sentences);
    }
    scoped_vec struct strings skips = {0};
    misses_list_skips(session, known_skips, &arena, &skips);
    say_all(reporter, &skips);
}

// The newest plan that has met an object.
static struct plan *find_newest_plan(const struct plan_cache *cache)
{
    for (size_t i = cache->plans.count; i--;)
        if (cache->plans.items[i]->probes.objects.count)
            return cache->plans.items[i]->probes.plan;
    return NULL;
}

void misses_list_all(const struct session *session, struct strings *sentences)
{
    struct plan *newest = find_newest_plan(&session->plans);
    if (!newest)
        return;
    if (session->plans.plans.count == 1) {
        plan_list_unmatched(newest, sentences);
        plan_list_losses(newest, NULL, sentences);
        plan_list_unused_prototypes(newest, sentences);
        return;
    }
    vec_each (event, &session->config.rules.events) {
        struct plan *best = plan_cache_find_best(&session->plans, *event);
        if (!best)
            continue;
        plan_list_misses(best, (*event)->name, sentences);
        plan_list_losses(best, (*event)->name, sentences);
    }
    plan_list_common_misses(newest, sentences);
    plan_list_late_notes(newest, sentences);
}

void misses_list_silences(const struct session *session, struct strings *sentences)
{
    struct plan *newest = find_newest_plan(&session->plans);
    if (newest)
        plan_list_silences(newest, sentences);
}
