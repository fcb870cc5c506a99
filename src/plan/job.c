#include "plan/job.h"

#include "plan/go_returns.h"
#include "plan/matching.h"
#include "plan/scopes.h"

#include <string.h>

enum { MAX_PROBES = 1000000 }; // in one object

struct error *job_check_room(const struct job *job, size_t more)
{
    size_t count = job->result.probes.count + more;
    if (count <= MAX_PROBES)
        return NULL;
    return error_hint(error_usage("%zu probes in %s are more than the limit of %d", count,
                                  image_facts(job->image)->name, MAX_PROBES),
                      "choose fewer with -f, or leave some out with -x");
}

void job_skip(struct job *job, const char *name, const char *reason)
{
    vec_push(&job->result.skipped, (struct skipped){name, image_facts(job->image)->name, reason});
}

void job_note(struct job *job, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vec_push(&job->result.notes, arena_vformat(job->arena, format, arguments));
    va_end(arguments);
}

void job_count(struct note_count *count, const char *name)
{
    if (!count->count++)
        count->first = name;
}

const char *job_describe_count(const struct job *job, const struct note_count *count)
{
    if (count->count == 1)
        return count->first;
    return arena_format(job->arena, "%s and %zu more", count->first, count->count - 1);
}

static void note_counts(struct job *job)
{
    const char *object = image_facts(job->image)->name;
    if (job->untyped.count && image_facts(job->image)->is_go)
        job_note(job,
                 "no types are known for %s in %s, so no values are recorded; %s; --field "
                 "'n=$arg0' reads a register",
                 job_describe_count(job, &job->untyped), object,
                 image_dwarf(job->image)
                     ? "Go's assembly code has none, and C code needs -g or --prototype"
                     : "Go leaves them out with -ldflags=-s or -w");
    else if (job->untyped.count)
        job_note(job,
                 "no types are known for %s in %s, so %s; install its debug "
                 "information, or give --header FILE or --prototype 'int f(const char *path)'",
                 job_describe_count(job, &job->untyped), object,
                 job->has_registers ? "values are guessed from registers"
                                    : "no values are recorded");
    for (enum declaration_miss miss = MISS_NONE + 1; miss < MISS_COUNT; miss++)
        if (job->undeclared[miss].count)
            job_note(job, "--header and --prototype give no names to %s in %s: %s",
                     job_describe_count(job, &job->undeclared[miss]), object,
                     declarations_explain(miss));
    if (job->guessed.count)
        job_note(job, "the filter of %s in %s uses a value whose type or place is guessed",
                 job_describe_count(job, &job->guessed), object);
    if (job->unread.count)
        job_note(job,
                 "a return takes at most %d values from its entry, so the reading of outputs stops "
                 "before %s in %s; those of filters and fields come first, so use fewer there, or "
                 "choose with --return-field",
                 MAX_SAVED_VALUES, job_describe_count(job, &job->unread), object);
    if (job->inlined.count)
        job_note(job,
                 "%s in %s %s also inlined, and those copies are not seen; --inlined or "
                 "--probe FILE:LINE reaches each copy",
                 job_describe_count(job, &job->inlined), object,
                 job->inlined.count == 1 ? "is" : "are");
    if (job->thunkless.count)
        job_note(job,
                 "%s has no symbols for its thunks, so a call of %s through a second or a virtual "
                 "base class is not seen if the thunk holds a copy of the method; install its "
                 "debug information",
                 object, job_describe_count(job, &job->thunkless));
    if (job->mergeable.count)
        job_note(job,
                 "the calls of %s in %s include those of any function that rustc has optimised to "
                 "the same code",
                 job_describe_count(job, &job->mergeable), object);
    if (job->shared_places.count)
        job_note(job,
                 "identical functions were folded into one in %s (%s), and a --probe there fires "
                 "for all of them; -f tells their calls apart where it can",
                 object, job_describe_count(job, &job->shared_places));
    if (job->wrappers.count)
        job_note(job,
                 "direct calls pass by the wrappers that Go has made in %s (%s); trace what they "
                 "stand for",
                 object, job_describe_count(job, &job->wrappers));
    if (job->looping.count)
        job_note(job,
                 "an inlined copy of %s in %s starts where a loop does, so each round may count as "
                 "a call; its values are marked as guessed",
                 job_describe_count(job, &job->looping), object);
    if (job->renamed.count)
        job_note(job, "several named events trace %s in %s; a function has only the first name",
                 job_describe_count(job, &job->renamed), object);
}

// The note on a clause that has fitted no probe yet is held back. If it never fits, an error gives
// the same reason.
static void note_omissions(struct plan *plan, struct job *job)
{
    if (!job->incomplete.count)
        return;
    job_note(job, "a field or context does not fit %s in %s, and is left out there (%s)",
             job_describe_count(job, &job->incomplete), image_facts(job->image)->name,
             job->first_omission.reason);
    if (!job->first_omission.clause->diagnosis.is_met)
        vec_push(&plan->late_notes, job->result.notes.items[--job->result.notes.count]);
}

struct job job_start(struct plan *plan, struct image *image, bool is_main)
{
    struct values *values = values_new(image);
    if (plan->rules.interposes)
        values_dynamic_types(values)->addressing = ADDRESSING_CHECKED;
    // An OBJECT counts as loaded even if nothing in it is looked at.
    map_each (entry, &plan->rules.store.objects)
        pattern_object_matches(entry->value, image);
    plan->rules.program = is_main ? image : plan->rules.program;
    vec_push(&plan->images, (struct searched_image){image, values, is_main});
    return (struct job){.image = image,
                        .is_main = is_main,
                        .has_goroutines =
                            !plan->rules.interposes && go_returns_has_goroutines(image),
                        .values = values,
                        .arena = &plan->arena,
                        .rules = &plan->rules,
                        .names = &plan->names};
}

struct job job_restart(const struct job *job)
{
    return (struct job){.image = job->image,
                        .is_main = job->is_main,
                        .has_goroutines = job->has_goroutines,
                        .is_dependency = job->is_dependency,
                        .values = job->values,
                        .arena = job->arena,
                        .rules = job->rules,
                        .names = job->names};
}

const struct object_plan *job_finish(struct plan *plan, struct job *job)
{
    if (image_symbols_warning(job->image))
        job_note(job, "%s", image_symbols_warning(job->image));
    matching_list_suffixes(job->rules, &job->result.notes);
    note_counts(job);
    note_omissions(plan, job);
    vec_push(&plan->results, arena_copy(&plan->arena, &job->result, 1, sizeof job->result));
    return *vec_last(&plan->results);
}

struct scope job_scope(const struct job *job, enum scope_kind kind, const char *name,
                       uint64_t address)
{
    return (struct scope){.kind = kind,
                          .arena = job->arena,
                          .image = job->image,
                          .values = job->values,
                          .name = name,
                          .address = address,
                          .has_goroutine = job->has_goroutines};
}

void job_find_arguments(struct job *job, const struct function *function,
                        const struct symbol *symbol, const struct rule_list *rules,
                        struct declarations *declarations, struct scope *scope)
{
    if (!classes_need_types(rules))
        return;
    scope_set_call(scope, values_of_function(job->values, declarations, function,
                                             symbol ? symbol->name : NULL));
    if (!scope->call || scope->call->signature->source == SOURCE_MANGLED_NAME) {
        enum declaration_miss miss =
            values_find_miss(job->values, declarations, function, symbol ? symbol->name : NULL);
        job_count(&job->undeclared[miss], scope->name);
    }
}

bool job_make_classes(struct job *job, const struct scope *scope, const struct rule_list *rules,
                      size_t deciding_count, struct classes *classes)
{
    const char *refusal = classes_make(scope, rules, deciding_count, classes);
    if (refusal) {
        job_skip(job, scope->name, refusal);
        return false;
    }
    scopes_add_test(job->rules, rules, deciding_count, classes);
    bool has_signature = scope->kind == SCOPE_CALL || scope->kind == SCOPE_START;
    if (has_signature && classes->wants_arguments && !scope->call && !job->rules->tally)
        job_count(&job->untyped, scope->name);
    job->has_registers |= classes->has_registers;
    if (classes->omission.reason && !job->incomplete.count)
        job->first_omission = classes->omission;
    if (classes->omission.reason)
        job_count(&job->incomplete, scope->name);
    if (classes->unread_output)
        job_count(&job->unread,
                  arena_format(job->arena, "'%s' of %s", classes->unread_output, scope->name));
    if (classes->has_guessed_filter)
        job_count(&job->guessed, scope->name);
    return true;
}

struct subject *job_subject(const struct job *job, const char *name, const struct symbol *symbol,
                            uint64_t address)
{
    struct subject *subject = arena_new(job->arena, struct subject);
    *subject = (struct subject){.name = name,
                                .symbol = symbol ? symbol->name : NULL,
                                .object = image_facts(job->image)->name,
                                .address = address};
    return subject;
}

void job_add_instruction(struct job *job, const struct rule_list *rules, const struct scope *scope,
                         const struct symbol *symbol, uint64_t semaphore_address)
{
    const struct rule *rule = rules->items[0];
    struct classes classes;
    if (!job_make_classes(job, scope, rules, rules->count, &classes))
        return;
    const char *name = rule->selector->event_name ? rule->selector->event_name : scope->name;
    const struct subject *subject = job_subject(job, name, symbol, scope->address);
    classes.on_hit->subject = subject;
    if (classes.on_return) {
        classes.on_return->subject = subject;
        event_names_claim_pair(job->names, job->arena, name, subject, &classes.on_hit->name,
                               &classes.on_return->name);
    } else {
        classes.on_hit->name = event_names_claim(job->names, job->arena, name, subject);
        classes.slower_than_ns = classes.max_depth = 0;
    }
    vec_push(&job->result.probes, (struct probe){.kind = PROBE_INSTRUCTION,
                                                 .address = scope->address,
                                                 .on_hit = classes.on_hit,
                                                 .on_return = classes.on_return,
                                                 .slower_than_ns = classes.slower_than_ns,
                                                 .max_depth = classes.max_depth,
                                                 .semaphore_address = semaphore_address,
                                                 .selector = rule->selector});
}
