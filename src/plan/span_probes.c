#include "plan/span_probes.h"

#include "arch/analysis.h"
#include "arch/operands.h"
#include "expr/compile.h"
#include "image/unwind.h"

#include <string.h>

// Without unwind rules the stack pointer must do.
static const struct expr *frame_address(const struct job *job, uint64_t address)
{
    struct unwind_frame frame;
    if (!unwind_frame_at(job->image, address, &frame))
        return operands_stack_pointer(job->arena);
    return expr_offset(job->arena, expr_register(job->arena, frame.base_register),
                       frame.base_offset);
}

// A goroutine moves between threads, so it stands for a key. Code that is on none has its thread.
static const struct expr *goroutine_key(struct arena *arena)
{
    const struct expr *goroutine =
        expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = CONTEXT_GOROUTINE});
    const struct expr *thread =
        expr_new(arena, (struct expr){.op = EXPR_CONTEXT, .value = CONTEXT_THREAD_POINTER});
    return expr_new(arena,
                    (struct expr){.op = EXPR_SELECT, .a = goroutine, .b = goroutine, .c = thread});
}

// Returns why the key does not fit, or NULL.
static const char *find_key(struct job *job, const struct rule *rule, const struct scope *scope,
                            struct span_site *site)
{
    site->has_key = rule->key || scope->has_goroutine;
    if (!rule->key) {
        site->key = site->has_key ? goroutine_key(job->arena) : frame_address(job, scope->address);
        return NULL;
    }
    struct error *error = compile_key(scope, &rule->key->expression, &site->key);
    rule->key->diagnosis.is_met |= !error;
    return error ? diagnosis_refuse(&rule->key->diagnosis, job->arena, error) : NULL;
}

static bool is_of_span(const struct probe *probe, const char *identity)
{
    return probe->span.identity == identity;
}

// A reader takes the entries of two subjects for calls of two functions.
static void share_subject(struct job *job, const struct probe *added)
{
    vec_each (probe, &job->result.probes) {
        if (is_of_span(probe, added->span.identity) && !probe->span.is_end &&
            strcmp(probe->on_hit->subject->name, added->on_hit->subject->name) == 0) {
            ((struct event_class *)added->on_hit)->subject = probe->on_hit->subject;
            ((struct event_class *)added->on_return)->subject = probe->on_hit->subject;
            return;
        }
    }
}

// An end has no event of its own. Its class only names it in messages.
static void add_end(struct job *job, const struct rule *rule, const struct scope *scope,
                    const struct symbol *symbol, uint64_t semaphore_address)
{
    struct event_class *class = arena_new(job->arena, struct event_class);
    *class = (struct event_class){.kind = EVENT_PROBE,
                                  .name = scope->name,
                                  .subject = job_subject(job, scope->name, symbol, scope->address)};
    vec_push(&job->result.probes, (struct probe){.kind = PROBE_INSTRUCTION,
                                                 .address = scope->address,
                                                 .on_hit = class,
                                                 .semaphore_address = semaphore_address,
                                                 .selector = rule->selector});
}

static bool is_traced_function(const struct job *job, uint64_t address)
{
    vec_each (probe, &job->result.probes)
        if (probe->kind == PROBE_FUNCTION && probe->address == address)
            return true;
    return false;
}

void span_probes_add(struct job *job, struct rule *rule, const struct scope *scope,
                     const struct symbol *symbol, uint64_t semaphore_address)
{
    struct scope own = *scope;
    own.declarations = rule->declarations;
    struct span_site site = {.identity = rule->span_identity, .is_end = rule->is_span_end};
    const char *misfit = find_key(job, rule, &own, &site);
    if (misfit) {
        job_skip(job, scope->name, misfit);
        return;
    }
    own.span = site.has_key ? SCOPE_KEYED_SPAN : SCOPE_NESTED_SPAN;
    if (rule->has_rival_span ||
        (scope->kind == SCOPE_START && is_traced_function(job, scope->address)))
        own.name = arena_format(job->arena, "%s until %s", scope->name, rule->selector->until);
    scoped_vec struct rule_list rules = {0};
    vec_push(&rules, rule);
    vec_each (other, &job->rules->all)
        if ((*other)->triggering_span == rule)
            vec_push(&rules, *other);
    size_t count = job->result.probes.count;
    if (site.is_end)
        add_end(job, rule, scope, symbol, semaphore_address);
    else
        job_add_instruction(job, &rules, &own, symbol, semaphore_address);
    if (job->result.probes.count == count)
        return;
    vec_last(&job->result.probes)->span = site;
    if (!site.is_end)
        share_subject(job, vec_last(&job->result.probes));
}

static bool has_address(const struct addresses *addresses, uint64_t wanted)
{
    vec_each (address, addresses)
        if (*address == wanted)
            return true;
    return false;
}

// See struct program_span. It holds if an end can follow each start in its function, each end can
// follow a start so, and no end can follow another without a start between them.
static bool is_local(const struct job *job, const char *identity)
{
    enum { MOST_SITES = 256 };
    scoped_vec struct addresses starts = {0}, ends = {0}, all = {0}, reached = {0}, closing = {0};
    vec_each (probe, &job->result.probes) {
        if (!is_of_span(probe, identity))
            continue;
        if (!unwind_frame_at(job->image, probe->address, &(struct unwind_frame){0}))
            return false;
        vec_push(probe->span.is_end ? &ends : &starts, probe->address);
        vec_push(&all, probe->address);
    }
    if (all.count > MOST_SITES)
        return false;
    vec_each (start, &starts) {
        size_t before = closing.count;
        analysis_reach(job->image, *start, &ends, &closing);
        if (closing.count == before)
            return false;
    }
    vec_each (end, &ends) {
        reached.count = 0;
        if (!has_address(&closing, *end))
            return false;
        if (!has_address(&starts, *end) && !analysis_reach(job->image, *end, &all, &reached))
            return false;
        vec_each (next, &reached)
            if (has_address(&ends, *next))
                return false;
    }
    return true;
}

// Of the probes at one instruction, ends fire first, so that one span can follow another there. A
// span is inside a traced function that it starts with only if it also ends in it.
static int turn_of(const struct probe *probe)
{
    return !probe->span.identity ? 2 : probe->span.is_end ? 0 : probe->span.is_local ? 3 : 1;
}

void span_probes_finish(struct job *job)
{
    bool has_any = false;
    vec_each (rule, &job->rules->all) {
        if (!(*rule)->is_span_end)
            continue;
        has_any = true;
        bool is_each_local = !(*rule)->key && is_local(job, (*rule)->span_identity);
        vec_each (probe, &job->result.probes)
            if (is_of_span(probe, (*rule)->span_identity))
                probe->span.is_local = is_each_local && !probe->span.has_key;
    }
    if (!has_any)
        return;
    scoped_vec vec(struct probe) unordered = {0};
    scoped_map entries = {0}; // functions have been planned first
    vec_each (probe, &job->result.probes) {
        if (probe->kind == PROBE_FUNCTION)
            map_put(&entries, probe->address, probe);
        else if (probe->span.identity && !probe->span.is_local)
            probe->span.precedes_entry = map_get(&entries, probe->address);
        vec_push(&unordered, *probe);
    }
    job->result.probes.count = 0;
    for (int turn = 0; job->result.probes.count < unordered.count; turn++)
        vec_each (probe, &unordered)
            if (turn_of(probe) == turn)
                vec_push(&job->result.probes, *probe);
}
