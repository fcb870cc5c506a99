// Counts and times for each value of the keys of `--by`, such as the text of a query.
#pragma once

#include "base/strbuf.h"
#include "event/grouping.h"
#include "views/profile.h"

enum { GROUPS_MAX = 20000 }; // further values share a row for each function

#define GROUPS_OTHER_VALUES "<other values>"

// What is known of one call, or of a probe's hit. An event is NULL if it was not seen.
struct call_events {
    const struct known_class *class; // of the entry or the probe
    const struct event *entry, *back;
    struct thread_ids thread;
};

// Zeroed but for `grouping`, it is ready.
struct groups {
    const struct grouping *grouping;
    struct profile_rows rows;
    struct map rows_by_keys;
    struct strbuf identity;
};

// Where the calls of one class have the keys and the measures.
struct class_places {
    struct path_place keys[GROUPING_MAX_KEYS], measures[MEASURE_COUNT];
    bool has_sum; // and all keys
};

// Whether all keys can be read from these events.
bool groups_have_keys(const struct groups *groups, const struct class_places *places,
                      const struct call_events *events);
// They must have the keys.
struct profile_row *groups_find_row(struct groups *groups, const struct registry *registry,
                                    const struct class_places *places,
                                    const struct call_events *events);
struct profile_row *groups_find_other_row(struct groups *groups, const struct traced *traced);
// The calls in those rows.
uint64_t groups_count_other_calls(const struct groups *groups);

// Walks to the value of `path`. Says whether the event that has it was seen.
bool groups_read(const struct field_path *path, const struct path_place *place,
                 const struct call_events *events, struct field_walk *walk);

void groups_fini(struct groups *groups);
