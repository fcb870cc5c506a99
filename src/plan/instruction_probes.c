#include "plan/instruction_probes.h"

#include "arch/analysis.h"
#include "plan/exclusions.h"
#include "plan/folds.h"
#include "plan/inlined.h"
#include "plan/matching.h"
#include "plan/place_names.h"
#include "plan/span_probes.h"
#include "types/demangle.h"

#include <inttypes.h>
#include <string.h>

static struct error *check_instruction(struct job *job, const char *text, uint64_t address)
{
    const char *object = image_facts(job->image)->name;
    const struct region *region = image_region_at(job->image, address);
    if (!region || !region->is_code)
        return error_hint(error_usage("'%s' is not in the code of %s", text, object),
                          "give the address as nm or objdump -d prints it");
    uint64_t before, after;
    if (analysis_is_instruction(job->image, address, &before, &after))
        return NULL;
    scoped_strbuf suggestions = {0};
    const uint64_t boundaries[] = {before, after};
    for (size_t i = 0; i < COUNT_OF(boundaries); i++) {
        if (!boundaries[i])
            continue;
        const char *name = place_names_find(job->arena, job->image, boundaries[i]);
        const struct function *function = image_function_at(job->image, boundaries[i]);
        bool is_named = function && function->symbol_count;
        strbuf_format(&suggestions, "%s%s%s", suggestions.length ? " and " : "", name,
                      is_named && function->address == boundaries[i] ? "+0x0" : "");
        if (is_named)
            strbuf_format(&suggestions, " (0x%" PRIx64 ")", boundaries[i]);
    }
    if (!suggestions.length)
        return error_usage("no known instruction of %s starts at '%s'", object, text);
    return error_usage("'%s' is inside an instruction; the nearest boundaries are %s", text,
                       suggestions.bytes);
}

static void refuse(struct job *job, struct pattern *pattern, struct error *error)
{
    job_skip(job, pattern->text, diagnosis_refuse(&pattern->diagnosis, job->arena, error));
}

static bool is_as_passed(const struct value *now, const struct value *passed)
{
    for (uint32_t i = 0; i < now->place.piece_count; i++)
        if (now->place.pieces[i].value->op != EXPR_REGISTER)
            return false;
    return now->place.address || !(value_registers(now) & ~value_registers(passed));
}

// Statements without code of their own may have changed a parameter before a line that starts at
// the function's first instruction.
static void update_arguments(struct job *job, struct scope *scope)
{
    struct value *arguments =
        arena_copy(job->arena, scope->arguments, scope->argument_count, sizeof *arguments);
    for (struct value *value = arguments; value < arguments + scope->argument_count; value++) {
        struct value now;
        if (!debug_info_find_variable(values_debug_info(job->values), scope->from, value->name,
                                      &now))
            continue;
        now.sibling_count = value->sibling_count;
        if (now.place.kind == PLACE_NONE || is_as_passed(&now, value))
            value->is_guessed |= now.place.kind == PLACE_NONE || now.is_guessed;
        else
            *value = now;
    }
    scope->arguments = arguments;
}

// At a function's first instruction it has the arguments, unless the line is of an inlined copy.
static struct scope make_scope(struct job *job, struct rule *rule, const char *name,
                               const struct symbol *symbol, struct line_site site)
{
    const struct function *function = image_function_at(job->image, site.from.address);
    bool is_start = function && function->address == site.from.address && !site.from.is_inlined &&
                    !analysis_refuse_entry(job->image, function);
    struct scope scope =
        job_scope(job, is_start ? SCOPE_START : SCOPE_INSTRUCTION, name, site.from.address);
    scope.from = site.from;
    scope.from.is_jump_target =
        site.from.has_view && function &&
        analysis_jumps_to(job->image, function->address, function->address + function->size,
                          site.from.address);
    scope.declarations = rule->declarations;
    if (is_start)
        job_find_arguments(job, function, symbol, &(struct rule_list){.items = &rule, .count = 1},
                           rule->declarations, &scope);
    if (site.from.view && scope.argument_count)
        update_arguments(job, &scope);
    return scope;
}

// `symbol` is what the user called the place, or NULL.
static void add_site(struct job *job, struct pattern *pattern, const char *name,
                     const struct symbol *symbol, struct line_site site)
{
    struct error *error = check_instruction(job, pattern->text, site.from.address);
    if (error) {
        refuse(job, pattern, error);
        return;
    }
    pattern->diagnosis.is_met = true;
    struct scope scope =
        make_scope(job, pattern->rule, name, pattern->offset ? NULL : symbol, site);
    if (job->places)
        vec_push(job->places, scope);
    struct rule_list rules = {.items = &pattern->rule, .count = 1};
    if (pattern->rule->span_identity)
        span_probes_add(job, pattern->rule, &scope, symbol, 0);
    else
        job_add_instruction(job, &rules, &scope, symbol, 0);
}

static void add_place(struct job *job, struct pattern *pattern, const char *name,
                      const struct symbol *symbol, uint64_t address)
{
    add_site(job, pattern, name, symbol, (struct line_site){.from.address = address});
}

static void add_address(struct job *job, struct pattern *pattern, uint64_t address)
{
    pattern->best = MATCH_EXACT;
    add_place(job, pattern, matcher_name_for_address(job->arena, address), NULL, address);
}

static void add_ifunc(struct job *job, const struct match *match, const char *name)
{
    scoped_vec struct addresses found = {0};
    const char *reason = match->pattern->offset
                             ? "it is an IFUNC, so an offset would be in one of several "
                               "implementations; name that one, or give its address"
                             : analysis_find_implementations(job->image, match->address, &found);
    if (reason)
        refuse(job, match->pattern, error_usage("%s: %s", match->pattern->text, reason));
    vec_each (address, &found)
        add_place(job, match->pattern, name, match->symbol, *address);
}

// An instruction is not told apart by its caller, as a function's entry is.
static void note_folding(struct job *job, const struct symbol *symbol, const char *name)
{
    const struct function *function = image_function_at(job->image, symbol->address);
    __attribute__((cleanup(folds_fini))) struct folds folds = {
        job->image, values_debug_info(job->values), job->arena, .by_address = {0}};
    const struct fold *fold = function ? folds_find(&folds, function) : NULL;
    const struct fold_member *member = fold ? folds_find_member(&folds, fold, symbol->name) : NULL;
    if (member)
        job_count(&job->shared_places, arena_format(job->arena, "%s with %s", name,
                                                    fold->members[!member->number].name));
}

static void add_symbol(struct job *job, const struct match *match)
{
    struct pattern *pattern = match->pattern;
    const struct symbol *symbol = match->symbol;
    struct demangled shown = demangle(job->arena, symbol->name);
    const char *name = shown.name;
    if (shown.clone_suffix && match->is_spelled_out)
        name = arena_format(job->arena, "%s%s", name, shown.clone_suffix);
    if (pattern->offset)
        name = arena_format(job->arena, "%s+0x%" PRIx64, name, pattern->offset);

    note_folding(job, symbol, name);
    if (symbol->type == STT_GNU_IFUNC)
        add_ifunc(job, match, name);
    else if (symbol->size && pattern->offset >= symbol->size)
        refuse(job, pattern,
               error_usage("'%s' is beyond the end of %s, which has 0x%" PRIx64 " bytes",
                           pattern->text, shown.name, symbol->size));
    else
        add_place(job, pattern, name, symbol, match->address + pattern->offset);
}

static void add_matches(struct job *job)
{
    scoped_vec struct matches matches = {0};
    matching_find(job->rules, &job->rules->instructions, job->image, job->is_main, NULL, &matches);
    scoped_exclusions excluded = {0};
    if (matches.count)
        exclusions_find(&excluded, job->rules, job->image, job->is_main, NULL);
    scoped_map seen = {0};
    vec_each (match, &matches) {
        const uint64_t key[] = {match->address, match->pattern->rule->number};
        bool is_fragment =
            match->symbol && !match->is_spelled_out && matcher_is_fragment(match->symbol->name);
        if (is_fragment ||
            exclusions_apply(&excluded, match->address, match,
                             match->rank > MATCH_GLOB ? match->symbol : NULL, job->arena) ||
            map_get_bytes(&seen, key, sizeof key))
            continue;
        map_put_bytes(&seen, key, sizeof key, match);
        if (match->symbol)
            add_symbol(job, match);
        else
            add_address(job, match->pattern, match->address);
    }
}

static void add_line(struct job *job, const struct rule *rule)
{
    struct pattern *place = rule->place;
    uint64_t address;
    if (rule->file_as_object && pattern_object_matches(rule->file_as_object, job->image) &&
        pattern_parse_number(strrchr(place->text, ':') + 1, &address)) {
        add_address(job, place, address);
        return;
    }
    if ((rule->file_as_object && rule->file_as_object->is_seen) ||
        !pattern_covers(place, job->image, job->is_main))
        return;

    struct debug_info *info = values_debug_info(job->values);
    scoped_vec struct line_sites sites = {0};
    scoped(error) error = debug_info_find_line(info, rule->file, rule->line, &sites);
    if (error) {
        if (place->object)
            diagnosis_refuse(&place->diagnosis, job->arena, take(error));
        else if (job->is_main)
            place->why_unmatched = arena_strdup(job->arena, error->message);
        return;
    }
    place->best = MATCH_EXACT;
    const char *name = arena_format(job->arena, "%s:%u", rule->file, rule->line);
    if (sites.count && sites.items->from.line != rule->line)
        job_note(job, "%s has no code, so the probe is at line %u", name, sites.items->from.line);
    vec_each (site, &sites)
        add_site(job, place, name, NULL, *site);
}

void instruction_probes_add(struct job *job)
{
    scoped_vec struct inlined_choices inlined = {0};
    inlined_choose(job, &job->rules->instructions, &inlined);
    add_matches(job);
    inlined_add_probes(job, &inlined);
    vec_each (rule, &job->rules->all)
        if ((*rule)->file)
            add_line(job, *rule);
}
