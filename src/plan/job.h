// The planning of one object: what the three kinds of probe share.
#pragma once

#include "plan/classes.h"
#include "plan/event_names.h"
#include "plan/plan.h"

// Something that holds for some probes, and gets one note for all of them.
struct tally {
    size_t count;
    const char *first;
};

struct job {
    struct image *image;
    bool is_main;
    struct values *values;
    struct object_plan result;
    struct tally untyped, incomplete, guessed, inlined, renamed;
    const char *first_omission;

    // The plan's.
    struct arena *arena;
    struct rules *rules;
    struct event_names *names;
};

void job_skip(struct job *job, const char *name, const char *reason);
PRINTF_LIKE(2) void job_note(struct job *job, const char *format, ...);
void job_count(struct tally *tally, const char *name);
void job_note_tallies(struct job *job);

// A scope with no arguments yet.
struct scope job_scope(const struct job *job, enum scope_kind kind, const char *name,
                       uint64_t address);
// Gives the scope the arguments of `function`, if the rules need them. `symbol` may be NULL.
void job_find_arguments(struct job *job, const struct function *function,
                        const struct symbol *symbol, const struct rule_list *rules,
                        struct scope *scope);
// Returns false, and lists the probe as skipped, if no rule fits it.
bool job_make_classes(struct job *job, const struct scope *scope, const struct rule_list *rules,
                      size_t deciding_count, struct classes *classes);
struct subject *job_subject(const struct job *job, const char *name, const struct symbol *symbol,
                            uint64_t address);
// Adds a probe that is one instruction.
void job_add_instruction(struct job *job, const struct rule_list *rules, const struct scope *scope,
                         const struct symbol *symbol, uint64_t semaphore_address);

void function_probes_add(struct job *job);
void instruction_probes_add(struct job *job);
void sdt_probes_add(struct job *job);
