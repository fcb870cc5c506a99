#include "plan/listing.h"

#include "args/sdt_operands.h"
#include "plan/downloads.h"
#include "plan/fold_probes.h"
#include "plan/instruction_probes.h"
#include "plan/place_names.h"
#include "plan/sdt_probes.h"
#include "plan/targets.h"

#include <string.h>

static const char *keep(struct plan *plan, const char *text)
{
    return text ? arena_strdup(&plan->arena, text) : NULL;
}

static struct listed_function describe(struct job *job, const struct probe_target *target)
{
    const char *symbol = target->symbol ? target->symbol->name : NULL;
    struct listed_function row = {
        .name = target->name,
        .symbol = symbol,
        .aliases = {.items = arena_copy(job->arena, target->aliases.items, target->aliases.count,
                                        sizeof(char *)),
                    .count = target->aliases.count},
        .address = target->function->address,
        .size = target->function->size,
        .is_implementation = target->is_implementation,
        .refusal = target->refusal,
        .thunk = target->thunk ? target->thunk->name : NULL,
    };
    if (target->member) {
        scoped_vec struct strings others = {0};
        fold_probes_list_others(target->member, MOST_FOLDED_NAMES, &others);
        row.folded_with.items = arena_copy(job->arena, others.items, others.count, sizeof(char *));
        row.folded_with.count = others.count;
        row.folded_count = target->member->fold->member_count - 1;
    }
    // What is at the address of an IFUNC is its resolver, whose types are not the IFUNC's.
    bool is_resolver =
        symbol && target->symbol->type == STT_GNU_IFUNC && !target->is_implementation;
    struct declarations *declarations = target->rules.items[0]->declarations;
    const struct call_values *call =
        is_resolver ? NULL
                    : values_of_function(job->values, declarations,
                                         target->method ?: target->function, symbol);
    call = fold_probes_settle_values(job, target, declarations, call);
    if (call) {
        scoped_strbuf text = {0};
        signature_print(call->signature, target->name, &text);
        row.signature = arena_strdup(job->arena, text.bytes);
        row.signature_source = signature_source_name(call->signature->source);
        row.is_guessed = call->is_guessed;
    } else if (strlen(target->name_with_parameters) > strlen(target->name) &&
               strncmp(target->name_with_parameters, target->name, strlen(target->name)) == 0) {
        row.signature = target->name_with_parameters;
        row.signature_source = signature_source_name(SOURCE_MANGLED_NAME);
    }
    return row;
}

void listing_functions(struct plan *plan, struct image *image, bool is_main,
                       struct listed_functions *rows)
{
    struct job job = job_start(plan, image, is_main);
    downloads_consider(plan, &job);
    __attribute__((cleanup(targets_fini))) struct targets targets = {0};
    targets_find(&plan->rules, &(struct rule_list){0}, image, is_main,
                 values_debug_info(job.values), &targets);
    scoped_vec struct sites sites = {0};
    scoped_returns returns = {0};
    vec_each (target, &targets) {
        if (!target->function || target->is_ambiguous)
            continue;
        vec_push(rows, describe(&job, target));
        if (target->refusal || returns_find(&returns, target->function->address))
            continue;
        returns_watch(&returns, target->function->address, sites.count);
        vec_push(&sites, (struct site){target->function->address, SITE_ENTRY, 0, {0}});
    }
    if (!sites.count)
        return;
    returns_add_sites(&returns, image, &sites);
    scoped(patch_set) set = patch_set_new(image, sites.items, sites.count);
    returns_settle(&returns, image, set);
    vec_each (row, rows) {
        if (row->refusal)
            continue;
        const struct watched_function *watched = returns_find(&returns, row->address);
        row->refusal = keep(plan, patch_set_refusal(set, watched->entry_site));
        row->returns = watched->way;
        row->obstacle = watched->obstacle;
    }
}

static const char *describe_operands(struct job *job, const char *text)
{
    scoped_vec struct sdt_operands operands = {0};
    sdt_operands_parse(job->arena, job->image, text, &operands);
    scoped_strbuf list = {0};
    vec_each (operand, &operands) {
        strbuf_add(&list, list.length ? ", " : "");
        type_print(operand->type, operand->name, &list);
        strbuf_add(&list, operand->place.kind == PLACE_NONE ? " <unavailable>" : "");
    }
    return arena_format(job->arena, "(%s)", strbuf_text(&list));
}

void listing_sdt(struct plan *plan, struct image *image, bool is_main, struct listed_sites *rows)
{
    struct job job = job_start(plan, image, is_main);
    downloads_consider(plan, &job);
    scoped_vec struct sdt_notes notes = {0};
    sdt_find_notes(image, &notes);
    scoped_vec struct sites sites = {0};
    vec_each (note, &notes) {
        scoped_vec struct rule_list chosen = {0};
        sdt_probes_choose(&job, note, &chosen);
        if (!chosen.count)
            continue;
        vec_push(&sites, (struct site){note->address, SITE_INSTRUCTION, 0, {0}});
        vec_push(rows, (struct listed_site){
                           .provider = note->provider,
                           .name = note->name,
                           .operands = note->operands,
                           .signature = describe_operands(&job, note->operands),
                           .place = place_names_find(job.arena, image, note->address),
                           .address = note->address,
                           .semaphore = note->semaphore,
                       });
    }
    if (!sites.count)
        return;
    scoped(patch_set) set = patch_set_new(image, sites.items, sites.count);
    for (size_t i = 0; i < rows->count; i++)
        rows->items[i].refusal = keep(plan, patch_set_refusal(set, i));
}

static void add_variables(struct job *job, const struct scope *scope, struct listed_variables *rows)
{
    struct listed_variable row = {
        .place = place_names_find(job->arena, job->image, scope->address),
        .address = scope->address,
    };
    scoped_vec struct strings names = {0};
    debug_info_list_variables(values_debug_info(job->values), scope_viewpoint(scope), &names);
    if (!names.count)
        vec_push(rows, row);
    vec_each (name, &names) {
        struct named_value found;
        const struct node node = {.kind = NODE_NAME, .text = *name};
        if (error_discard(
                scope_find_name(scope, &(struct expr_source){"", ""}, &node, NULL, &found)))
            continue;
        scoped_strbuf type = {0};
        scoped_strbuf declaration = {0};
        type_print(found.value.type, NULL, &type);
        type_print(found.value.type, *name, &declaration);
        row.name = *name;
        row.type = arena_strdup(job->arena, strbuf_text(&type));
        row.declaration = arena_strdup(job->arena, strbuf_text(&declaration));
        row.is_available = found.value.place.kind != PLACE_NONE;
        vec_push(rows, row);
    }
}

void listing_variables(struct plan *plan, struct image *image, bool is_main,
                       struct listed_variables *rows)
{
    struct job job = job_start(plan, image, is_main);
    downloads_consider(plan, &job);
    scoped_vec struct scopes places = {0};
    job.places = &places;
    instruction_probes_add(&job);
    job_finish(plan, &job);
    vec_each (scope, &places)
        add_variables(&job, scope, rows);
}

bool listing_narrow(struct plan *plan)
{
    vec_each (pattern, &plan->rules.patterns) {
        const struct object_name *object = (*pattern)->object;
        (*pattern)->is_main_only |= !object && (*pattern)->best != MATCH_NONE;
    }
    return plan_covers_libraries(plan);
}
