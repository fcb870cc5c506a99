#include "plan/fold_probes.h"

#include "arch/calls.h"
#include "plan/callers.h"
#include "plan/thunks.h"
#include "types/dwarf_folds.h"
#include "types/source_names.h"

#include <string.h>

void fold_probes_list_others(const struct fold_member *member, size_t most, struct strings *names)
{
    const struct fold *fold = member->fold;
    for (uint32_t i = 0; i < fold->member_count && names->count < most; i++)
        if (i != member->number)
            vec_push(names, fold->members[i].name);
}

static void print_types(const struct call_values *call, struct strbuf *text)
{
    for (size_t i = 0; i < call->parameter_count; i++) {
        type_print(call->parameters[i].type, NULL, text);
        strbuf_add_char(text, ',');
    }
    if (call->result)
        type_print(call->result->type, NULL, text);
}

static bool have_same_types(struct job *job, const struct fold_member *member,
                            const struct call_values *call, struct declarations *declarations)
{
    scoped_strbuf own = {0};
    print_types(call, &own);
    const struct fold *fold = member->fold;
    for (uint32_t i = 0; i < fold->member_count; i++) {
        const struct function *function = &fold->members[i].function;
        if (i == member->number)
            continue;
        const struct call_values *other =
            function->symbol_count ? values_of_function(job->values, declarations, function, NULL)
                                   : NULL;
        if (!other)
            return false;
        scoped_strbuf text = {0};
        print_types(other, &text);
        if (strcmp(strbuf_text(&own), strbuf_text(&text)) != 0)
            return false;
    }
    return true;
}

static bool is_also_thunk(const struct function *function, const struct symbol *symbol)
{
    struct thunk_name name;
    for (uint32_t i = 0; function->symbol_count > 1 && i < function->symbol_count; i++)
        if (source_names_read_thunk(function->symbols[i]->name, &name))
            return symbol && !source_names_read_thunk(symbol->name, &name);
    return false;
}

const struct call_values *fold_probes_settle_values(struct job *job,
                                                    const struct probe_target *target,
                                                    struct declarations *declarations,
                                                    const struct call_values *call)
{
    const struct function *function = target->method ?: target->function;
    const struct fold_member *member = target->member;
    if (member && !call)
        call = values_as_guessed(
            job->arena, values_of_function(job->values, declarations, member->fold->code, NULL));
    else if (member && target->is_ambiguous && !have_same_types(job, member, call, declarations))
        call = values_as_guessed(job->arena, call);
    // Thunks that share their code may differ in how they would adjust what it does not use.
    if (target->thunk && target->function->symbol_count > 1)
        call = thunks_adjust(job->arena, call, NULL);
    return target->thunk || is_also_thunk(function, target->symbol)
               ? thunks_adjust(job->arena, call, target->thunk)
               : call;
}

struct routes {
    VEC_OF(struct route);
};

struct router {
    struct job *job;
    struct folds *folds;
    struct map routes; // a fold -> its struct routes
    struct map relocated;
};

static void router_fini(struct router *router)
{
    map_each (entry, &router->routes)
        vec_fini((struct routes *)entry->value);
    map_fini(&router->routes);
    map_fini(&router->relocated);
}

static void add_route(struct router *router, const struct fold_member *member, uint64_t key)
{
    struct routes *routes = map_get(&router->routes, (uintptr_t)member->fold);
    vec_push(routes, (struct route){key, member->number + 1});
}

static const struct fold_member *find_only_jump(const struct fold *fold, uint64_t address)
{
    const struct fold_member *found = NULL;
    for (uint32_t i = 0; i < fold->member_count; i++) {
        if (fold->members[i].jump == address && found)
            return NULL;
        found = fold->members[i].jump == address ? &fold->members[i] : found;
    }
    return found;
}

// What a call names is no evidence if the caller is itself several functions, which may each have
// called another, or if the compiler has redirected it.
static const struct fold_member *find_callee(struct router *router, const struct direct_call *call)
{
    struct folds *folds = router->folds;
    const struct fold *fold = folds_find(folds, image_function_at(folds->image, call->target));
    const struct function *caller = image_function_at(folds->image, call->return_address - 1);
    if (!fold || !caller)
        return NULL;
    folds_search(folds, caller);
    if (folds_find(folds, caller))
        return NULL;
    if (call->target != fold->code->address)
        return find_only_jump(fold, call->target);
    if (fold->is_redirected && debug_info_find_gcc_unit(folds->info, caller->address) ==
                                   debug_info_find_gcc_unit(folds->info, call->target))
        return NULL;
    const char *name = map_get(&router->relocated, call->return_address);
    name = name ? name : debug_info_find_callee(folds->info, call->return_address);
    return name ? folds_find_member(folds, fold, name) : NULL;
}

static void add_exported_routes(struct router *router, const struct fold_member *member)
{
    for (uint32_t i = 0; i < member->function.symbol_count; i++) {
        const struct symbol *symbol = member->function.symbols[i];
        if (!symbol->is_dynamic)
            continue;
        add_route(router, member, callers_name_key(symbol->name));
        vec_push(&router->job->result.routed_names, symbol->name);
    }
}

static bool can_route(const struct job *job, const struct probe_target *target)
{
    return target->is_ambiguous && !target->refusal && !target->is_for_libcalls &&
           !job->rules->interposes;
}

static void find_routes(struct router *router, const struct targets *targets)
{
    scoped_vec struct addresses entries = {0};
    vec_each (target, targets) {
        if (!can_route(router->job, target))
            continue;
        const struct fold *fold = target->member->fold;
        map_put(&router->routes, (uintptr_t)fold, arena_new(router->job->arena, struct routes));
        for (uint32_t i = 0; i < fold->member_count; i++) {
            add_exported_routes(router, &fold->members[i]);
            if (!fold->is_merged)
                vec_push(&entries, fold->members[i].jump ?: fold->code->address);
        }
    }
    addresses_sort(&entries);
    scoped_vec struct direct_calls calls = {0};
    calls_find(router->job->image, &entries, &calls);
    calls_find_relocated(router->job->image, &calls, &router->relocated);
    vec_each (call, &calls) {
        const struct fold_member *member = find_callee(router, call);
        if (member && map_get(&router->routes, (uintptr_t)member->fold))
            add_route(router, member, call->return_address);
    }
}

static bool is_routed_to(const struct routes *routes, const struct fold_member *member)
{
    for (size_t i = 0; routes && i < routes->count; i++)
        if (routes->items[i].choice == member->number + 1)
            return true;
    return false;
}

static bool is_traced(const struct probe_target *target)
{
    return !target->refusal && !target->is_part_alone && !target->is_outer_variant;
}

// `target` is the ambiguous one, and those of the members follow it. They come first here, so that
// they get the plain event names.
static bool add_fold(struct job *job, const struct probe_target *target,
                     const struct probe_target *end, struct routes *routes, probe_maker *make)
{
    scoped_vec vec(struct probe) choices = {0};
    struct probe_target ambiguous = *target;
    ambiguous.has_twin = is_routed_to(routes, target->member);
    const struct probe_target *last = target;
    while (last + 1 < end && last[1].member && last[1].member->fold == target->member->fold)
        last++;
    for (const struct probe_target *own = target + 1; own <= last; own++) {
        struct probe probe;
        if (!is_traced(own) || !is_routed_to(routes, own->member) || !make(job, own, &probe))
            continue;
        probe.choice = own->member->number + 1;
        vec_push(&choices, probe);
    }
    // A filter may fit the types of one member, and not those of the first.
    struct probe probe;
    for (const struct probe_target *own = target; !make(job, &ambiguous, &probe);) {
        do
            own++;
        while (own <= last && (!is_traced(own) || own->member == target->member));
        if (own > last)
            return false;
        job->result.skipped.count -= ambiguous.has_twin; // whose own probe has said it
        ambiguous = *own;
        ambiguous.is_ambiguous = true;
        ambiguous.has_twin = is_routed_to(routes, own->member);
    }
    if (routes && routes->count) {
        probe.routes = arena_copy(job->arena, routes->items, routes->count, sizeof *routes->items);
        probe.route_count = (uint32_t)routes->count;
    }
    vec_push(&job->result.probes, probe);
    vec_each (choice, &choices)
        vec_push(&job->result.probes, *choice);
    job->result.choice_count += choices.count;
    return true;
}

// The note names a few functions, and counts the rest.
struct fold_note {
    struct strbuf text;
    size_t named, count;
    bool has_routes;
};

static void add_name(struct strbuf *text, const char *before, const char *name)
{
    enum { MOST_BYTES = 120 };
    size_t length = strlen(name), kept = length < MOST_BYTES ? length : MOST_BYTES;
    while (kept && (name[kept] & 0xc0) == 0x80) // inside a UTF-8 character
        kept--;
    strbuf_format(text, "%s%.*s%s", before, (int)kept, name, kept < length ? "..." : "");
}

static void add_to_note(struct fold_note *note, const struct fold_member *member)
{
    enum { MOST_FOLDS = 4, MOST_NAMES = 3, ROOM = 120 };
    note->count++;
    if (note->named == MOST_FOLDS || note->text.length > ROOM)
        return;
    add_name(&note->text, note->named++ ? "; " : "", member->name);
    scoped_vec struct strings others = {0};
    fold_probes_list_others(member, MOST_NAMES, &others);
    size_t count = 0;
    for (; count < others.count && (!count || note->text.length <= ROOM); count++)
        add_name(&note->text, count ? ", " : " with ",
                 strcmp(others.items[count], member->name) != 0 ? others.items[count]
                                                                : "another of that name");
    if (count < member->fold->member_count - 1)
        strbuf_format(&note->text, " and %zu more", member->fold->member_count - 1 - count);
}

static void tell(struct job *job, struct fold_note *note)
{
    if (note->count > note->named)
        strbuf_format(&note->text, "; %zu more, which 'graft list' shows",
                      note->count - note->named);
    job_note(job, "identical functions were folded into one in %s (%s); %s marked as folded",
             image_facts(job->image)->name, note->text.bytes,
             note->has_routes
                 ? "graft tells their calls apart by where they are made, and the "
                   "rest, as through a pointer, are"
                 : "their calls cannot be told apart, so they are counted together and");
}

void fold_probes_add(struct job *job, struct targets *targets, probe_maker *make)
{
    if (!targets->folds.by_address.count)
        return;
    __attribute__((cleanup(router_fini))) struct router router = {job, &targets->folds,
                                                                  .routes = {0}};
    find_routes(&router, targets);
    struct fold_note note = {0};
    // The functions that were asked for by name are those that the note must have.
    for (int is_exact = 1; is_exact >= 0; is_exact--) {
        vec_each (target, targets) {
            if (!target->is_ambiguous || target->is_exact != is_exact || target->refusal ||
                target->is_for_libcalls)
                continue;
            struct routes *routes = map_get(&router.routes, (uintptr_t)target->member->fold);
            if (!add_fold(job, target, targets->items + targets->count, routes, make))
                continue;
            add_to_note(&note, target->member);
            note.has_routes |= routes && routes->count;
        }
    }
    if (note.count)
        tell(job, &note);
    strbuf_fini(&note.text);
}
