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

void plan_cache_init(struct plan_cache *plan_cache, struct injector *injector,
                     const struct event_rules *event_rules)
{
    *plan_cache = (struct plan_cache){.injector = injector,
                                      .current = xcalloc(1, sizeof(struct cached_plan))};
    scoped_strbuf key = {0};
    make_key(event_rules, &event_rules->events, &key);
    vec_each (event, &event_rules->events)
        vec_push(&plan_cache->current->events, *event);
    map_put_text(&plan_cache->by_events, key.bytes, plan_cache->current);
}

void plan_cache_fini(struct plan_cache *plan_cache)
{
    map_each (entry, &plan_cache->by_events) {
        struct cached_plan *cached_plan = entry->value;
        request_fini(&cached_plan->request);
        vec_fini(&cached_plan->events);
        map_fini(&cached_plan->parked.objects);
        free(cached_plan);
    }
    map_fini(&plan_cache->by_events);
}

// Of two functions of one name the first to be planned gets the plain event name, so a new plan
// must meet the objects in the order that the earlier one did.
static void meet_again(struct injector *injector, const struct cached_plan *earlier)
{
    scoped_map met = {0};
    map_each (entry, &earlier->parked.objects)
        map_put(&met, (uintptr_t)entry->value, entry->value);
    for (size_t i = 0, count = injector->all.count; i < count; i++) {
        const struct object *old = injector->all.items[i];
        struct object *object;
        if (map_get(&met, (uintptr_t)old) && old->function_count + old->site_count)
            error_free(injector_object(injector, old->image, old->role, &object));
    }
}

struct error *plan_cache_select(struct plan_cache *plan_cache,
                                const struct event_rules *event_rules,
                                const struct event_rule_list *events,
                                const struct cached_plan *earlier)
{
    scoped_strbuf key = {0};
    make_key(event_rules, events, &key);
    struct cached_plan *cached_plan = map_get_text(&plan_cache->by_events, key.bytes);
    bool is_new = !cached_plan;
    if (is_new) {
        cached_plan = xcalloc(1, sizeof *cached_plan);
        event_rules_make_request(event_rules, events, &cached_plan->request);
        struct error *error = plan_new(&cached_plan->request, &cached_plan->parked.plan);
        if (error) {
            request_fini(&cached_plan->request);
            free(cached_plan);
            return error;
        }
        vec_each (event, events)
            vec_push(&cached_plan->events, *event);
        map_put_text(&plan_cache->by_events, key.bytes, cached_plan);
    }
    if (cached_plan == plan_cache->current)
        return NULL;
    plan_cache->current->parked = injector_replan(plan_cache->injector, cached_plan->parked);
    cached_plan->parked = (struct injector_plan){0};
    plan_cache->current = cached_plan;
    if (is_new && earlier)
        meet_again(plan_cache->injector, earlier);
    return NULL;
}

static bool has_event(const struct cached_plan *cached_plan, const struct event_rule *wanted)
{
    vec_each (event, &cached_plan->events)
        if (*event == wanted)
            return true;
    return false;
}

struct plan *plan_cache_find_best_plan(const struct plan_cache *plan_cache,
                                       const struct event_rule *event)
{
    struct plan *best = NULL;
    size_t least = SIZE_MAX;
    map_each (entry, &plan_cache->by_events) {
        const struct cached_plan *cached_plan = entry->value;
        struct plan *plan = cached_plan == plan_cache->current ? plan_cache->injector->plan
                                                               : cached_plan->parked.plan;
        size_t count =
            has_event(cached_plan, event) ? plan_count_misses(plan, event->name) : SIZE_MAX;
        if (count != SIZE_MAX)
            count += error_discard(plan_check_event(plan, event->name));
        if (count < least) {
            least = count;
            best = plan;
        }
    }
    return best;
}
