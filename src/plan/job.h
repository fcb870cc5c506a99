// The inside of a plan, and the planning of one object: what the three kinds of probe share.
#pragma once

#include "plan/classes.h"
#include "plan/declaration_sets.h"
#include "plan/event_names.h"
#include "plan/probe.h"
#include "plan/unmatched.h"

// Which keys, and which measures, some probe has: a bit for each.
struct tally_fits {
    const char *example; // the fields of the first probe that has any, as a sentence
    bool has_probes;
    uint32_t keys, fields, numbers, integers;
};

struct plan {
    struct arena arena;
    struct rules rules;
    struct declaration_sets declarations;
    struct event_names names;
    struct searched_images images;
    vec(struct object_plan *) results;
    struct strings late_notes; // told with the unmatched patterns
    struct map foreseen;       // patterns that match in a library that a program needs
    size_t previewed_count;    // of the images, those that have been considered for that
    vec(struct library_copy *) library_copies; // these two are plan/libcalls.c's
    struct map dependencies;
    struct tally_fits tally_fits;
};

// Something that holds for some probes, and gets one note for all of them.
struct note_count {
    size_t count;
    const char *first;
};

struct job {
    struct image *image;
    bool is_main, has_goroutines;
    bool is_dependency; // see plan_is_dependency()
    struct values *values;
    struct object_plan result;
    struct note_count untyped, incomplete, guessed, unread, inlined, looping, renamed;
    struct note_count thunkless, mergeable, wrappers, shared_places;
    struct note_count undeclared[MISS_COUNT];
    bool has_registers; // some of the untyped have those as their values
    struct omission first_omission;
    struct scopes *places; // if set, gets the scope of each --probe

    // The plan's.
    struct arena *arena;
    struct rules *rules;
    struct event_names *names;
};

struct job job_start(struct plan *plan, struct image *image, bool is_main);
// A job for more probes of the same object, with no result yet.
struct job job_restart(const struct job *job);
// Hands the result over to the plan.
const struct object_plan *job_finish(struct plan *plan, struct job *job);

void job_skip(struct job *job, const char *name, const char *reason);
PRINTF_LIKE(2) void job_note(struct job *job, const char *format, ...);
void job_count(struct note_count *count, const char *name);
// "f", or "f and 2 more".
const char *job_describe_count(const struct job *job, const struct note_count *count);

// A scope with no arguments yet.
struct scope job_scope(const struct job *job, enum scope_kind kind, const char *name,
                       uint64_t address);
// Gives the scope the arguments of `function`, if the rules need them. Without DWARF, their types
// come from `declarations`. `symbol` may be NULL.
void job_find_arguments(struct job *job, const struct function *function,
                        const struct symbol *symbol, const struct rule_list *rules,
                        struct declarations *declarations, struct scope *scope);
// Returns false, and lists the probe as skipped, if no rule fits it.
bool job_make_classes(struct job *job, const struct scope *scope, const struct rule_list *rules,
                      size_t deciding_count, struct classes *classes);
struct subject *job_subject(const struct job *job, const char *name, const struct symbol *symbol,
                            uint64_t address);
// Adds a probe that is one instruction. Where the scope starts a span, it has a return.
void job_add_instruction(struct job *job, const struct rule_list *rules, const struct scope *scope,
                         const struct symbol *symbol, uint64_t semaphore_address);

// Refuses `more` probes if the object would then have too many.
MUST_USE struct error *job_check_room(const struct job *job, size_t more);
