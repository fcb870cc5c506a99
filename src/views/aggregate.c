#include "views/aggregate.h"

void aggregate_init(struct aggregate *aggregate, const struct grouping *grouping,
                    bool is_per_thread)
{
    *aggregate =
        (struct aggregate){.profile.is_per_thread = is_per_thread, .groups.grouping = grouping};
}

void aggregate_fini(struct aggregate *aggregate)
{
    profile_fini(&aggregate->profile);
    groups_fini(&aggregate->groups);
    map_each (entry, &aggregate->places)
        free(entry->value);
    map_fini(&aggregate->places);
}

void aggregate_reset(struct aggregate *aggregate)
{
    aggregate_fini(aggregate);
    aggregate_init(aggregate, aggregate->groups.grouping, aggregate->profile.is_per_thread);
}

static const struct class_places *find_places(struct aggregate *aggregate,
                                              const struct call_events *events)
{
    const struct known_class *back =
        events->back ? events->back->class : events->class->return_class;
    uint64_t key = (uint64_t)(back ? back->index + 1 : 0) << 32 | events->class->index;
    struct class_places *places = map_get(&aggregate->places, key);
    if (places)
        return places;
    places = xcalloc(1, sizeof *places);
    map_put(&aggregate->places, key, places);
    const struct grouping *grouping = aggregate->groups.grouping;
    const struct event_class *on_hit = events->class->class, *on_return = back ? back->class : NULL;
    bool has_keys = true;
    for (size_t i = 0; i < grouping->keys.count; i++) {
        places->keys[i] = grouping_find(&grouping->keys.items[i], on_hit, on_return);
        bool is_found = places->keys[i].field || places->keys[i].fallback;
        aggregate->found_keys |= is_found ? 1U << i : 0;
        has_keys &= is_found;
    }
    for (unsigned use = 0; use < MEASURE_COUNT; use++) {
        if (!grouping->measures[use].text)
            continue;
        struct path_place place = grouping_find(&grouping->measures[use], on_hit, on_return);
        aggregate->found_measures |= place.field ? 1U << use : 0;
        if (place.field && grouping_find_number(place.leaf)) {
            aggregate->found_numbers |= 1U << use;
            places->measures[use] = place;
        }
    }
    places->has_sum = has_keys && places->measures[MEASURE_SUM].field;
    return places;
}

static void add_measures(const struct grouping *grouping, const struct class_places *places,
                         const struct call_events *events, struct measures *measures)
{
    bool is_missing = false;
    for (unsigned use = 0; use < MEASURE_COUNT; use++) {
        struct field_walk walk;
        if (!groups_read(&grouping->measures[use], &places->measures[use], events, &walk))
            continue;
        is_missing |= !measures_add(measures, use, walk.value);
        measures->is_guessed |= use == MEASURE_SUM && walk.is_guessed;
    }
    measures->unmeasured += is_missing;
}

// Adds the measures that are in `measured`, a part of the call's events, to its function's row and
// its group's. Returns the second, or NULL.
static struct profile_row *add_to_group(struct aggregate *aggregate,
                                        const struct registry *registry,
                                        const struct call_events *events,
                                        const struct call_events *measured, struct profile_row *row)
{
    struct groups *groups = &aggregate->groups;
    if (!grouping_is_given(groups->grouping))
        return NULL;
    const struct class_places *places = find_places(aggregate, events);
    row->measures.has_sum |= places->has_sum;
    if (!groups_have_keys(groups, places, events))
        return NULL;
    add_measures(groups->grouping, places, measured, &row->measures);
    if (!groups->grouping->keys.count)
        return NULL;
    struct profile_row *group = groups_find_row(groups, registry, places, events);
    add_measures(groups->grouping, places, measured, &group->measures);
    group->measures.has_sum |= places->has_sum;
    return group;
}

static void add_return(struct profile_row *group, uint64_t duration_ns, uint64_t self_ns)
{
    group->returns++;
    group->total_ns += duration_ns;
    group->self_ns += self_ns;
    histogram_add(&group->durations, duration_ns);
}

void aggregate_close(struct aggregate *aggregate, const struct registry *registry,
                     const struct thread *thread, const struct call *call,
                     const struct ending *ending)
{
    profile_close(call, ending);
    if (ending->kind == ENDING_SUSPENDED || call->origin != ORIGIN_ENTERED)
        return;
    struct event entry;
    struct call_events events = {call->class, call_entry(call, &entry) ? &entry : NULL,
                                 ending->event, thread->ids};
    // A call that closes twice has been counted, unless it needed its return for that.
    struct call_events measured = events, before = events;
    before.back = NULL;
    bool is_counted =
        (call->was_folded || call->was_cut_off) &&
        groups_have_keys(&aggregate->groups, find_places(aggregate, &events), &before);
    measured.entry = is_counted ? NULL : events.entry;
    struct profile_row *group =
        add_to_group(aggregate, registry, &events, &measured, profile_row_of(call));
    if (!group)
        return;
    group->calls += !is_counted;
    group->left_by_jump += ending_is_jump(ending);
    group->guessed += ending->is_doubtful;
    group->unwound += ending->kind == ENDING_UNWOUND;
    if (ending->kind == ENDING_RETURNED)
        add_return(group, call_duration_ns(call, ending), call_self_ns(call, ending));
}

void aggregate_note(struct aggregate *aggregate, const struct registry *registry,
                    const struct thread *thread, const struct event *event)
{
    struct call_events events = {event->class, event, NULL, thread->ids};
    struct profile_row *group = add_to_group(aggregate, registry, &events, &events,
                                             profile_note(&aggregate->profile, thread, event));
    if (!group)
        return;
    group->calls++;
    if (event->class->kind != EVENT_PROBE)
        add_return(group, event_duration_ns(event), event_duration_ns(event));
}

static const struct measure *find_sum(const struct event *event)
{
    const struct tally_class *tally = event ? event->class->class->tally : NULL;
    return tally && tally->measures[MEASURE_SUM].value ? &tally->measures[MEASURE_SUM] : NULL;
}

void aggregate_tally(struct aggregate *aggregate, const struct registry *registry,
                     const struct tally *tally, const struct event *entry, const struct event *back)
{
    struct groups *groups = &aggregate->groups;
    const struct traced *traced = entry->class->traced;
    const struct measure *sum = find_sum(entry) ? find_sum(entry) : find_sum(back);
    if (tally->kind == TALLY_OF_CLASS)
        measures_add_tally(&profile_tally(&aggregate->profile, traced, tally)->measures, tally,
                           sum);
    if (!groups->grouping->keys.count)
        return;
    // The row of all calls serves as a group's too, if the keys are only the ids of its thread.
    struct call_events events = {entry->class, .thread = tally->thread};
    const struct class_places *places = find_places(aggregate, &events);
    if (tally->kind == TALLY_OF_KEY)
        events = (struct call_events){entry->class, entry, back, tally->thread};
    struct profile_row *group = NULL;
    if (tally->kind == TALLY_OF_OTHER_KEYS)
        group = groups_find_other_row(groups, traced);
    else if (groups_have_keys(groups, places, &events))
        group = groups_find_row(groups, registry, places, &events);
    if (!group)
        return;
    profile_add_tally(group, tally);
    measures_add_tally(&group->measures, tally, sum);
}

struct error *aggregate_check(const struct aggregate *aggregate)
{
    static const char hint[] = "'graft show' prints the fields that were recorded";
    const struct grouping *grouping = aggregate->groups.grouping;
    if (!aggregate->profile.rows.count)
        return NULL;
    vec_each (key, &grouping->keys)
        if (!(aggregate->found_keys >> (key - grouping->keys.items) & 1))
            return grouping_refuse_unknown(key, hint);
    if (grouping->keys.count > 1 && !aggregate->groups.rows.count)
        return error_hint(error_new("no call has all the keys of --by"), "%s", hint);
    for (unsigned use = 0; use < MEASURE_COUNT; use++) {
        const struct field_path *path = &grouping->measures[use];
        if (path->text && !(aggregate->found_measures >> use & 1))
            return grouping_refuse_unknown(path, hint);
        if (path->text && !(aggregate->found_numbers >> use & 1))
            return grouping_refuse_other_than_number(path);
    }
    return NULL;
}
