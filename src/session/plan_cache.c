#include "session/plan_cache.h"

static void make_key(const struct event_rules *event_rules, const struct event_rule_list *events,
                     struct strbuf *key)
{
    strbuf_add(key, "events");
    vec_each (event, events)
        strbuf_format(key, " %zu", (*event)->number);
    vec_each (context, &event_rules->contexts)
        strbuf_format(key, "\n%s", *context);
}

static void cached_plan_fini(struct cached_plan *plan)
{
    object_probes_fini(&plan->probes);
    request_fini(&plan->request);
    vec_fini(&plan->events);
}

void plan_cache_fini(struct plan_cache *cache)
{
    vec_each (plan, &cache->plans) {
        cached_plan_fini(*plan);
        free(*plan);
    }
    vec_fini(&cache->plans);
    cached_plan_fini(&cache->empty);
    map_fini(&cache->by_events);
    map_fini(&cache->last_plans);
}

static struct error *add_plan(struct plan_cache *cache, const struct event_rules *rules,
                              const struct event_rule_list *events, struct cached_plan **out)
{
    scoped_free struct cached_plan *plan = xcalloc(1, sizeof *plan);
    event_rules_make_request(rules, events, &plan->request);
    struct error *error = plan_new(&plan->request, &plan->probes.plan);
    if (error) {
        cached_plan_fini(plan);
        return error;
    }
    vec_each (event, events)
        vec_push(&plan->events, *event);
    vec_push(&cache->plans, plan);
    *out = take(plan);
    return NULL;
}

static struct object_probes *get_empty(struct plan_cache *cache)
{
    struct cached_plan *empty = &cache->empty;
    empty->request.has_no_default = true;
    if (!empty->probes.plan)
        error_free(plan_new(&empty->request, &empty->probes.plan)); // it has nothing to refuse
    return &empty->probes;
}

struct error *plan_cache_get(struct plan_cache *cache, struct injector *injector,
                             const struct event_rules *rules, const struct event_rule_list *events,
                             pid_t pid, struct object_probes **probes)
{
    enum { PROCESSES_REMEMBERED = 1 << 14 };
    scoped_strbuf key = {0};
    make_key(rules, events, &key);
    struct cached_plan *plan = map_get_text(&cache->by_events, key.bytes);
    if (!plan) {
        struct error *error = add_plan(cache, rules, events, &plan);
        if (error) {
            *probes = get_empty(cache);
            return error;
        }
        map_put_text(&cache->by_events, key.bytes, plan);
        const struct cached_plan *last = map_get(&cache->last_plans, (uint64_t)pid);
        if (last)
            object_probes_inherit(&plan->probes, injector, &last->probes);
    }
    if (cache->last_plans.count == PROCESSES_REMEMBERED)
        map_fini(&cache->last_plans);
    if (pid)
        map_put(&cache->last_plans, (uint64_t)pid, plan);
    *probes = &plan->probes;
    return NULL;
}

static bool has_event(const struct cached_plan *cached_plan, const struct event_rule *wanted)
{
    vec_each (event, &cached_plan->events)
        if (*event == wanted)
            return true;
    return false;
}

struct plan *plan_cache_find_best(const struct plan_cache *cache, const struct event_rule *event)
{
    struct plan *best = NULL;
    size_t least = SIZE_MAX;
    vec_each (cached, &cache->plans) {
        struct plan *plan = (*cached)->probes.plan;
        size_t count = has_event(*cached, event) ? plan_count_misses(plan, event->name) : SIZE_MAX;
        if (count != SIZE_MAX)
            count += error_discard(plan_check_event(plan, event->name));
        if (count < least) {
            least = count;
            best = plan;
        }
    }
    return best;
}
