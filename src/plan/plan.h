// Turns what the user asked for into probes, one object at a time. It touches no process.
// A plan owns all that it returns.
#pragma once

#include "image/image.h"
#include "plan/probe.h"

// The WHAT options, as given: see plan/request.h.
struct request;

struct plan;

// Reads whitelists and headers, and parses every expression. The request must outlive the plan.
MUST_USE struct error *plan_new(const struct request *request, struct plan **plan);
void plan_free(struct plan *plan);
DEFINE_SCOPED(plan)

// Whether any probe could lie outside the main executable.
bool plan_covers_libraries(const struct plan *plan);

// Whether it may trace calls, and not only instructions.
bool plan_has_functions(const struct plan *plan);
bool plan_has_spans(const struct plan *plan);

bool plan_has_scopes(const struct plan *plan);
// Whether all its probes are idle in a thread that is in no scope, but for those that open one.
bool plan_needs_scope(const struct plan *plan);

// Call once for each image, which must outlive the plan. What can't be had here is listed as
// skipped, since another object may yet supply it.
MUST_USE struct error *plan_object(struct plan *plan, struct image *image, bool is_main,
                                   const struct object_plan **result);

// Whether it has --libcalls or --called-from.
bool plan_names_callers(const struct plan *plan);

// Whether the program, which has been planned, needs the library only for the sake of others: it
// imports nothing from it, and looks up no symbol as it runs. --libcalls leaves such a library
// alone.
bool plan_is_dependency(const struct plan *plan, const struct image *program,
                        const struct image *library);
// As plan_object(), for such a library.
MUST_USE struct error *plan_dependency(struct plan *plan, struct image *image,
                                       const struct object_plan **result);

// Call once the objects that a process starts with are planned. An error is the user's to mend: a
// filter, field or context that fits no matched function, or a place that was refused everywhere.
MUST_USE struct error *plan_check(const struct plan *plan);

// The same for the contexts alone.
MUST_USE struct error *plan_check_contexts(const struct plan *plan);

// The same for one event, as request_label() names it. It also refuses a function that an earlier
// event has, as that can have only one pair of events.
MUST_USE struct error *plan_check_event(const struct plan *plan, const char *event);

// Adds a sentence for each of the event's patterns that has matched nothing in any object, with the
// nearest names. NULL stands for every event.
void plan_list_misses(struct plan *plan, const char *event, struct strings *sentences);
// Adds a sentence for each of its patterns that has matched, but less than was evidently meant.
void plan_list_losses(struct plan *plan, const char *event, struct strings *sentences);
// For a run in which nothing was hit: adds a sentence for each pattern that hints at why.
void plan_list_silences(struct plan *plan, struct strings *sentences);
// Adds a sentence if a filter tests the sign of a value whose type is not known.
void plan_list_missing_casts(struct plan *plan, struct strings *sentences);
// How many patterns have matched nothing; SIZE_MAX if it has met no object.
size_t plan_count_misses(const struct plan *plan, const char *event);
// Adds what else had to wait until all objects were known.
void plan_list_late_notes(const struct plan *plan, struct strings *sentences);
// Adds both, for all events.
void plan_list_unmatched(struct plan *plan, struct strings *sentences);
// Adds a sentence for each idle --exclude, --under or --prune that is no one event's.
void plan_list_common_misses(struct plan *plan, struct strings *sentences);
void plan_list_unused_prototypes(struct plan *plan, struct strings *sentences);

// For a listing, whose objects have no notes: a sentence for each name that was taken as a suffix.
void plan_list_suffixes(struct plan *plan, struct strings *sentences);

// How many variables nm's output had among the functions, and the first of them.
size_t plan_count_data(const struct plan *plan, const char **first);
