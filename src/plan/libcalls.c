#include "plan/libcalls.h"

#include "arch/analysis.h"
#include "event/program.h"
#include "image/imports.h"
#include "plan/callers.h"
#include "plan/exclusions.h"
#include "plan/function_probes.h"
#include "types/demangle.h"

#include <string.h>

// A library, opened for its types. Callers share it, and the events of its functions.
struct library_copy {
    struct image *image;
    const char *name; // as a process that has loaded it knows it
    struct job job;
    struct exclusions excluded;
    struct folds folds;
    struct map chosen; // the addresses of the functions that other options trace
    struct map probes; // by symbol and rules; one without events is left to the library
};

struct import_planner {
    struct plan *plan;
    struct job *job;
    struct rule_list rules;
    struct libraries needed;
    struct map copies; // one of those -> its copy
    struct map probes; // by the index of the caller's symbol
};

static bool is_same_file(const struct image *a, const struct image *b)
{
    const struct image_facts *x = image_facts(a), *y = image_facts(b);
    return x->build_id_size && x->build_id_size == y->build_id_size &&
           memcmp(x->build_id, y->build_id, x->build_id_size) == 0 &&
           strcmp(x->path, y->path) == 0 && !image_is_stale(a);
}

static struct library_copy *new_copy(struct plan *plan, struct image *image)
{
    struct library_copy *copy = arena_new(&plan->arena, struct library_copy);
    *copy = (struct library_copy){.image = image, .job = job_start(plan, image, false)};
    values_dynamic_types(copy->job.values)->addressing = ADDRESSING_NONE;
    scoped_free char *path = image_facts(image)->soname ? NULL : image_real_path(image, NULL);
    copy->name = path ? arena_strdup(&plan->arena, basename(path)) : image_facts(image)->name;
    copy->folds =
        (struct folds){image, values_debug_info(copy->job.values), &plan->arena, .by_address = {0}};
    exclusions_find(&copy->excluded, &plan->rules, image, false, &copy->folds);
    __attribute__((cleanup(targets_fini))) struct targets targets = {0};
    targets_find(&plan->rules, &(struct rule_list){0}, image, false,
                 values_debug_info(copy->job.values), &targets);
    vec_each (target, &targets)
        if (!target->refusal)
            map_put(&copy->chosen, target->function->address, copy);
    vec_push(&plan->library_copies, copy);
    return copy;
}

static struct library_copy *find_copy(struct import_planner *planner, struct image *library)
{
    struct library_copy *found = map_get(&planner->copies, (uintptr_t)library);
    vec_each (copy, &planner->plan->library_copies)
        if (!found && is_same_file((*copy)->image, library))
            found = *copy;
    found = found ? found : new_copy(planner->plan, library);
    map_put(&planner->copies, (uintptr_t)library, found);
    return found;
}

// Whether the library's own probes will be in each function that the slot may lead to.
static bool is_watched(const struct library_copy *copy, const struct rule_list *rules,
                       const struct addresses *functions)
{
    vec_each (rule, rules) {
        bool has_all = functions->count && !callers_include(*rule, copy->image, false);
        vec_each (address, functions)
            has_all &= !exclusions_have(&copy->excluded, *address, *rule);
        if (has_all)
            return true;
    }
    return false;
}

// A function whose return may go unseen is left to the library's probe, which knows more.
static bool is_plain(struct image *image, const struct function *function)
{
    const char *reason;
    scoped_vec struct function_exits exits = {0};
    return analysis_entry_kind(image, function, &reason) == ENTRY_CALL &&
           !exits_find(image, function->address, NULL, &exits);
}

struct address_search {
    struct program_host host;
    bool is_found;
};

static void note_leaf(struct program_host *host, struct program_expr *leaf)
{
    ((struct address_search *)host)->is_found |= leaf->op == EXPR_ADDRESS;
}

// Only a probe in the library itself knows where that has its variables.
static bool reads_variable(const struct probe *probe)
{
    struct address_search search = {.host.resolve = note_leaf};
    scoped_strbuf program = {0};
    program_build(probe->on_hit, ROLE_ENTRY, &search.host, &program);
    program_build(probe->on_return, ROLE_RETURN, &search.host, &program);
    return search.is_found;
}

// NULL unless the function is folded. A slot tells which one is meant.
static const struct fold_member *find_member(struct library_copy *copy, const struct symbol *symbol)
{
    const struct function *function = image_function_at(copy->image, symbol->address);
    const struct fold *fold = function && function->address == symbol->address
                                  ? folds_find(&copy->folds, function)
                                  : NULL;
    return fold ? folds_find_member(&copy->folds, fold, symbol->name) : NULL;
}

static void make_probe(struct library_copy *copy, const struct symbol *symbol,
                       struct probe_target *target, struct probe *probe)
{
    bool is_ifunc = symbol->type == STT_GNU_IFUNC;
    scoped_vec struct addresses functions = {0};
    if (!is_ifunc)
        vec_push(&functions, symbol->address);
    else if (analysis_find_implementations(copy->image, symbol->address, &functions))
        functions.count = 0;
    vec_each (address, &functions)
        if (map_get(&copy->chosen, *address))
            return;
    // For code that is not in the file, as the vDSO's, the name alone gives the types.
    struct arena *arena = copy->job.arena;
    struct function elsewhere = {.symbols = arena_copy(arena, &symbol, 1, sizeof(void *)),
                                 .symbol_count = 1};
    target->function = functions.count ? image_function_at(copy->image, functions.items[0])
                                       : arena_copy(arena, &elsewhere, 1, sizeof elsewhere);
    if (!target->function || (functions.count && target->function->address != functions.items[0]) ||
        (!is_ifunc && !is_plain(copy->image, target->function)))
        return;
    target->member = find_member(copy, symbol);
    if (target->member)
        target->function = &target->member->function;
    struct demangled name = demangle(arena, symbol->name);
    target->symbol = symbol;
    target->name = name.name;
    target->name_with_parameters = name.with_parameters;
    target->is_implementation = is_ifunc;
    target->deciding_count = target->rules.count;
    if (!function_probes_make(&copy->job, target, probe))
        return;
    ((struct subject *)probe->on_hit->subject)->object = copy->name;
    if (reads_variable(probe))
        probe->on_hit = NULL;
    probe->kind = PROBE_IMPORT;
    probe->hands_over = is_watched(copy, &target->rules, &functions);
}

// NULL if the import gets no probe.
static const struct probe *plan_import(struct import_planner *planner, uint32_t index)
{
    struct import import;
    if (!imports_describe(planner->job->image, index, &import) ||
        targets_is_runtime_call(import.name))
        return NULL;
    imports_resolve(&planner->needed, &import);
    if (!import.library)
        return NULL;
    struct library_copy *copy = find_copy(planner, import.library);
    imports_resolve(&(struct libraries){.items = &copy->image, .count = 1}, &import);
    const struct symbol *symbol = import.symbol;
    if (!symbol || !matcher_is_code(copy->image, symbol))
        return NULL;

    struct probe_target target = {.reach = import.is_shared_stub ? REACH_SHARED_IMPORT
                                                                 : REACH_OWN_IMPORT};
    scoped_strbuf key = {0};
    strbuf_format(&key, "%p %d", (const void *)symbol, target.reach);
    uint64_t place = exclusions_place(find_member(copy, symbol), symbol->address);
    vec_each (rule, &planner->rules) {
        if (exclusions_have(&copy->excluded, place, *rule))
            continue;
        vec_push(&target.rules, *rule);
        strbuf_format(&key, " %zu", (*rule)->number);
    }
    struct probe *probe = map_get_text(&copy->probes, key.bytes);
    if (!probe && target.rules.count) {
        map_put_text(&copy->probes, key.bytes, probe = arena_new(copy->job.arena, struct probe));
        make_probe(copy, symbol, &target, probe);
    }
    vec_fini(&target.rules);
    return probe && probe->on_hit && !image_is_stale(copy->image) ? probe : NULL;
}

static void add_use(struct import_planner *planner, const struct import_use *use)
{
    static const struct probe none;
    const struct probe *shared = map_get(&planner->probes, use->symbol);
    if (!shared) {
        shared = plan_import(planner, use->symbol) ?: &none;
        map_put(&planner->probes, use->symbol, (void *)shared);
    }
    if (!shared->on_hit)
        return;
    struct probe probe = *shared;
    probe.address = use->jump.address;
    probe.import = arena_copy(planner->job->arena, use, 1, sizeof *use);
    // The executable may define a function that a library imports.
    probe.hands_over &= planner->job->is_main;
    vec_push(&planner->job->result.probes, probe);
    planner->job->result.import_count++;
}

// What was learnt of the copy is said along with the caller's notes.
static void take_notes(struct import_planner *planner, struct library_copy *copy)
{
    struct job *job = &copy->job;
    // A filter is meant for some of a program's library calls, and the rest are no loss.
    struct note_count misfits = {0};
    vec_each (skipped, &job->result.skipped)
        job_count(&misfits, skipped->function);
    if (misfits.count)
        job_note(job, "the filter leaves out %s in %s, which it does not fit (%s)",
                 job_describe_count(job, &misfits), copy->name, job->result.skipped.items->reason);
    const struct object_plan *result = job_finish(planner->plan, job);
    vec_each (note, &result->notes)
        vec_push(&planner->job->result.notes, *note);
    *job = job_restart(job);
}

static void note_dependencies(struct import_planner *planner)
{
    struct image *program = planner->job->image;
    if (image_imports(program, "dlsym") || image_imports(program, "dlvsym"))
        return;
    vec_each (library, &planner->needed) {
        scoped_free char *key = xformat("%p %s", (void *)program, image_facts(*library)->name);
        if (!imports_has_any(program, *library))
            map_put_text(&planner->plan->dependencies, key, program);
    }
}

bool libcalls_is_dependency(const struct plan *plan, const struct image *program,
                            const struct image *library)
{
    if (!plan->dependencies.count)
        return false;
    scoped_free char *key = xformat("%p %s", (const void *)program, image_facts(library)->name);
    return map_get_text(&plan->dependencies, key);
}

static void planner_fini(struct import_planner *planner)
{
    vec_each (library, &planner->needed) {
        const struct library_copy *copy = map_get(&planner->copies, (uintptr_t)*library);
        if (!copy || copy->image != *library)
            image_free(*library);
    }
    vec_fini(&planner->needed);
    vec_fini(&planner->rules);
    map_fini(&planner->copies);
    map_fini(&planner->probes);
}

void libcalls_add_imports(struct plan *plan, struct job *job)
{
    __attribute__((cleanup(planner_fini))) struct import_planner planner = {plan, job,
                                                                            .rules = {0}};
    vec_each (rule, &plan->rules.all)
        if ((*rule)->is_libcalls && callers_include(*rule, job->image, job->is_main))
            vec_push(&planner.rules, *rule);
    if (!planner.rules.count)
        return;
    vec_each (rule, &planner.rules)
        (*rule)->first_caller = (*rule)->first_caller ? (*rule)->first_caller : job->image;
    const struct image_facts *facts = image_facts(job->image);
    if (job->is_main && !facts->interpreter)
        job_note(job,
                 "%s is linked statically, so --libcalls can't tell a library's code from its own; "
                 "name the functions with -f, or trace its system calls with --syscall",
                 facts->name);
    libraries_open_needed(job->image, &planner.needed);
    if (job->is_main)
        note_dependencies(&planner);
    // Go's calls have their records by goroutine, where a library's exits would not find them.
    if (facts->is_go)
        return;
    scoped_vec struct import_uses uses = {0};
    imports_find_uses(job->image, &uses);
    vec_each (use, &uses)
        add_use(&planner, use);
    vec_each (library, &planner.needed) {
        struct library_copy *copy = map_get(&planner.copies, (uintptr_t)*library);
        if (copy)
            take_notes(&planner, copy);
    }
}

void libcalls_fini(struct plan *plan)
{
    vec_each (item, &plan->library_copies) {
        struct library_copy *copy = *item;
        exclusions_fini(&copy->excluded);
        folds_fini(&copy->folds);
        map_fini(&copy->chosen);
        map_fini(&copy->probes);
        image_free(copy->image);
    }
    vec_fini(&plan->library_copies);
    map_fini(&plan->dependencies);
}
