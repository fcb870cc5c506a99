#include "session/plan_cache.h"

static void make_key(const struct roster *roster, const struct roster_events *events,
                     struct strbuf *key)
{
    strbuf_add(key, "events");
    vec_each (event, events)
        strbuf_format(key, " %zu", (*event)->number);
    vec_each (context, &roster->contexts)
        strbuf_format(key, "\n%s", *context);
}

void lineups_init(struct lineups *lineups, struct inventory *inventory, const struct roster *roster)
{
    *lineups =
        (struct lineups){.inventory = inventory, .current = xcalloc(1, sizeof(struct lineup))};
    scoped_strbuf key = {0};
    make_key(roster, &roster->events, &key);
    vec_each (event, &roster->events)
        vec_push(&lineups->current->events, *event);
    map_put_text(&lineups->by_events, key.bytes, lineups->current);
}

void lineups_fini(struct lineups *lineups)
{
    map_each (entry, &lineups->by_events) {
        struct lineup *lineup = entry->value;
        request_fini(&lineup->request);
        vec_fini(&lineup->events);
        map_fini(&lineup->parked.objects);
        free(lineup);
    }
    map_fini(&lineups->by_events);
}

// Of two functions of one name the first to be planned gets the plain event name, so a new plan
// must meet the objects in the order that the earlier one did.
static void meet_again(struct inventory *inventory, const struct lineup *earlier)
{
    scoped_map met = {0};
    map_each (entry, &earlier->parked.objects)
        map_put(&met, (uintptr_t)entry->value, entry->value);
    for (size_t i = 0, count = inventory->all.count; i < count; i++) {
        const struct object *old = inventory->all.items[i];
        struct object *object;
        if (map_get(&met, (uintptr_t)old) && old->function_count + old->site_count)
            error_free(inventory_object(inventory, old->image, old->role, &object));
    }
}

struct error *lineups_select(struct lineups *lineups, const struct roster *roster,
                             const struct roster_events *events, const struct lineup *earlier)
{
    scoped_strbuf key = {0};
    make_key(roster, events, &key);
    struct lineup *lineup = map_get_text(&lineups->by_events, key.bytes);
    bool is_new = !lineup;
    if (is_new) {
        lineup = xcalloc(1, sizeof *lineup);
        roster_make_request(roster, events, &lineup->request);
        struct error *error = plan_new(&lineup->request, &lineup->parked.plan);
        if (error) {
            request_fini(&lineup->request);
            free(lineup);
            return error;
        }
        vec_each (event, events)
            vec_push(&lineup->events, *event);
        map_put_text(&lineups->by_events, key.bytes, lineup);
    }
    if (lineup == lineups->current)
        return NULL;
    lineups->current->parked = inventory_replan(lineups->inventory, lineup->parked);
    lineup->parked = (struct inventory_plan){0};
    lineups->current = lineup;
    if (is_new && earlier)
        meet_again(lineups->inventory, earlier);
    return NULL;
}

static bool has_event(const struct lineup *lineup, const struct roster_event *wanted)
{
    vec_each (event, &lineup->events)
        if (*event == wanted)
            return true;
    return false;
}

struct plan *lineups_find_best_plan(const struct lineups *lineups, const struct roster_event *event)
{
    struct plan *best = NULL;
    size_t least = SIZE_MAX;
    map_each (entry, &lineups->by_events) {
        const struct lineup *lineup = entry->value;
        struct plan *plan =
            lineup == lineups->current ? lineups->inventory->plan : lineup->parked.plan;
        size_t count = has_event(lineup, event) ? plan_count_misses(plan, event->name) : SIZE_MAX;
        if (count != SIZE_MAX)
            count += error_discard(plan_check_event(plan, event->name));
        if (count < least) {
            least = count;
            best = plan;
        }
    }
    return best;
}
