#include "inject/sites.h"

#include "abi/spans.h"
#include "arch/analysis.h"
#include "image/go_table.h"
#include "image/unwind.h"
#include "inject/libc.h"
#include "inject/prefetch.h"
#include "inject/syscall_hooks.h"
#include "plan/go_returns.h"

#include <string.h>

// Sites on their way into a patch set.
struct site_draft {
    struct injector *injector;
    struct object *object;
    struct sites sites;
    vec(struct stub_request) stubs;
    vec(const struct probe *) probes; // NULL for a site that is not the user's
    size_t entry_only_count;
    const char *first_entry_only, *first_obstacle;
    bool has_idle_option; // one that needs their returns
    bool has_goroutines, has_backtraces;
    bool has_functions; // the plan may trace calls, in this object or another
    bool needs_scope;   // it records nothing in a thread that is in no scope
};

static void describe_site(struct site_draft *draft, struct stub_request stub,
                          const struct probe *probe)
{
    struct site *site = &draft->sites.items[draft->stubs.count];
    struct image *image = draft->object->image;
    // In a Go object, only the C code has unwind entries.
    stub.lacks_red_zone = image_facts(image)->is_go && !unwind_entry_at(image, site->address);
    stub.address = site->address;
    // A compiler may split a function anywhere, and a jump to the next part looks like a tail call.
    const struct function *function = probe ? image_own_function_at(image, site->address) : NULL;
    stub.may_be_part = stub.role == ROLE_SILENT_ENTRY ||
                       (probe && !stub.import && (!function || !function->symbol_count));
    stub.is_idle_outside =
        draft->needs_scope && stub.role <= ROLE_DIVERT && !(probe && probe->on_hit->scope.opens);
    stubs_describe_prelude(site, &stub);
    vec_push(&draft->stubs, stub);
    vec_push(&draft->probes, probe);
}

static void add_site(struct site_draft *draft, uint64_t address, enum site_kind kind,
                     struct stub_request stub, const struct probe *probe)
{
    vec_push(&draft->sites, (struct site){.address = address, .kind = kind});
    stub.is_mid_function = (kind != SITE_ENTRY && !stub.import) || stub.span;
    describe_site(draft, stub, probe);
}

// Several names may lead to one function.
static void hook_functions(struct site_draft *draft, const char *const *names,
                           struct stub_request stub)
{
    scoped_vec struct addresses found = {0};
    for (; *names; names++) {
        const struct symbol *symbol = image_find_symbol(draft->object->image, *names);
        if (symbol && symbol->type == STT_FUNC)
            vec_push(&found, symbol->address);
    }
    addresses_sort(&found);
    vec_each (address, &found)
        add_site(draft, *address, SITE_ENTRY, stub, NULL);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_hooks(struct site_draft *draft)
{
    const struct injector *injector = draft->injector;
    const struct object *object = draft->object;
    if (object->role.is_loader)
        hook_functions(draft, NAMES("_dl_debug_state"),
                       (struct stub_request){.role = ROLE_ON_LOADER});
    uint64_t libc_start = injector->feeds_lttng ? libc_find_constructor(object->image) : 0;
    if (libc_start)
        add_site(draft, libc_start, SITE_ENTRY, (struct stub_request){.role = ROLE_ON_LIBC_START},
                 NULL);
    hook_functions(draft, NAMES("_dl_find_object"),
                   (struct stub_request){.role = ROLE_ON_FIND_OBJECT});
    if (injector->hooks_names)
        hook_functions(draft, NAMES("pthread_setname_np"),
                       (struct stub_request){.role = ROLE_ON_RENAME});
    // Untraced code may pass a diverted call on to these, through a pointer.
    if (draft->has_functions && libc_is_in(object->image))
        hook_functions(
            draft, NAMES("dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr"),
            (struct stub_request){.role = ROLE_ON_CALLER_CHECK, .on_hit = injector->endings.jump});
    scoped_vec struct addresses found = {0};
    syscall_hooks_find(object->image, object->role.is_main, injector->feeds_lttng, &found);
    vec_each (address, &found)
        add_site(draft, *address, SITE_SYSCALL,
                 (struct stub_request){.role = ROLE_ON_SYSCALL, .on_hit = &injector->syscall_hook},
                 NULL);
}

// They come after the user's probes, so that a reader sees where one of these functions is traced.
static void add_unwinding_hooks(struct site_draft *draft)
{
    const struct ending_classes *endings = &draft->injector->endings;
    struct image *image = draft->object->image;
    if (libc_is_in(image))
        hook_functions(draft, NAMES("longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"),
                       (struct stub_request){.role = ROLE_ON_LONGJMP,
                                             .flags = image_find_region(image, ".note.ABI-tag")
                                                          ? PROGRAM_SCRAMBLED
                                                          : 0,
                                             .on_hit = endings->longjmp});

    const struct symbol *getter = image_find_symbol(image, "_Unwind_GetCFA");
    if (!getter)
        return;
    struct stub_request stub = {.role = ROLE_ON_EXCEPTION,
                                .operand = analysis_getter_offset(image, getter->address),
                                .on_hit = endings->exception};
    if (!stub.operand) {
        if (draft->object->plan->probes.count) // the agent's own call might be recorded
            return;
        stub.flags = PROGRAM_ASKS;
        stub.operand = getter->address;
    }
    hook_functions(draft, NAMES("_Unwind_SetGR"), stub);
}

static void hook_go_function(struct site_draft *draft, const char *name, enum probe_role role,
                             const struct event_class *on_hit)
{
    struct go_table table = go_table_open(draft->object->image);
    struct go_function function;
    for (uint64_t next = 0; go_table_find(&table, name, &next, &function);)
        add_site(draft, function.address, SITE_ENTRY,
                 (struct stub_request){.role = role, .on_hit = on_hit}, NULL);
}

// They come before the user's probes, or they would end the calls of these very functions.
static void add_goroutine_hooks(struct site_draft *draft)
{
    const struct ending_classes *endings = &draft->injector->endings;
    hook_go_function(draft, "runtime.gopanic", ROLE_ON_PANIC, NULL);
    hook_go_function(draft, "runtime.deferreturn", ROLE_ON_DEFER_RETURN, endings->panic);
    hook_go_function(draft, "runtime.goexit1", ROLE_ON_GOEXIT, endings->goexit);
    hook_go_function(draft, "runtime.coroexit", ROLE_ON_GOEXIT, endings->goexit);
}

// 0 if none is left.
static uint16_t find_span_kind(struct injector *injector, const char *identity)
{
    struct map *kinds = &injector->span_kinds;
    if (!map_get_text(kinds, identity) && kinds->count < SPAN_MOST_KINDS)
        map_put_text(kinds, identity, (void *)(kinds->count + 1));
    return (uint16_t)(uintptr_t)map_get_text(kinds, identity);
}

static struct stub_request request_span(const struct site_draft *draft, const struct probe *probe)
{
    const struct ending_classes *endings = &draft->injector->endings;
    const struct span_site *span = &probe->span;
    return (struct stub_request){.role = span->is_end ? ROLE_SPAN_END : ROLE_SPAN_START,
                                 .flags = span->has_key ? PROGRAM_CROSSES_THREADS : 0,
                                 .on_hit = probe->on_hit,
                                 .on_return = probe->on_return,
                                 .span = span,
                                 .on_abandon = span->has_key ? endings->keyed_span : endings->span,
                                 .span_kind = find_span_kind(draft->injector, span->identity)};
}

static void add_probes(struct site_draft *draft)
{
    const struct object_plan *plan = draft->object->plan;
    vec_each (probe, &plan->probes) {
        if (probe->import)
            continue;
        const struct subject *subject = probe->on_hit->subject;
        const char *refusal = resume_hook_refusal(&draft->object->resume_hook, probe->address);
        if (probe->span.identity && !find_span_kind(draft->injector, probe->span.identity))
            refusal = "the session has had 65,535 different spans";
        if (refusal) {
            vec_push(&draft->object->skipped,
                     (struct skipped){subject->name, subject->object, refusal});
            continue;
        }
        if (probe->span.identity) {
            add_site(draft, probe->address,
                     probe->span.precedes_entry ? SITE_ENTRY : SITE_INSTRUCTION,
                     request_span(draft, probe), probe);
            continue;
        }
        if (probe->on_return &&
            !(probe->choice && returns_find(&draft->object->returns, probe->address)))
            returns_watch(&draft->object->returns, probe->address, draft->sites.count);
        add_site(draft, probe->address,
                 probe->kind == PROBE_FUNCTION ? SITE_ENTRY : SITE_INSTRUCTION,
                 (struct stub_request){.role = probe->on_return ? ROLE_ENTRY : ROLE_EVENT,
                                       .on_hit = probe->on_hit,
                                       .on_return = probe->on_return,
                                       .routes = probe->routes,
                                       .route_count = probe->route_count,
                                       .choice = probe->choice},
                 probe);
    }
    vec_each (skipped, &plan->skipped)
        vec_push(&draft->object->skipped, *skipped);
    vec_each (note, &plan->notes)
        vec_push(&draft->object->notes, *note);
}

static void add_exits(struct site_draft *draft)
{
    struct returns *returns = &draft->object->returns;
    vec_each (address, &draft->object->plan->watched)
        returns_watch_silently(returns, *address, &draft->sites);
    returns_add_sites(returns, draft->object->image, &draft->sites);
    vec_reserve(&draft->stubs, draft->sites.count);
    vec_reserve(&draft->probes, draft->sites.count);
    for (const struct exit_site *next = returns->exits.items;
         draft->stubs.count < draft->sites.count;) {
        struct stub_request stub = {.role = ROLE_SILENT_ENTRY};
        if (draft->sites.items[draft->stubs.count].kind != SITE_ENTRY) {
            const struct function_exit *exit = &next++->exit;
            stub.role = exit->kind == EXIT_RETURN ? ROLE_EXIT : ROLE_JUMP;
            stub.flags = exit->is_return_moved ? PROGRAM_RETURN_MOVED : 0;
            stub.jump = exit->kind == EXIT_RETURN ? NULL : exit;
            stub.is_mid_function = stub.jump;
        }
        describe_site(draft, stub, NULL);
    }
}

// They come after the exits, one of which may hand a call over to them.
static void add_imports(struct site_draft *draft)
{
    vec_each (probe, &draft->object->plan->probes) {
        if (!probe->import)
            continue;
        struct stub_request entry = {.role = ROLE_ENTRY,
                                     .on_hit = probe->on_hit,
                                     .on_return = probe->on_return,
                                     .import = probe->import};
        struct stub_request jump = {
            .role = ROLE_HAND_OVER, .jump = &probe->import->jump, .import = probe->import};
        if (!probe->hands_over) {
            entry.flags = PROGRAM_JUMP_DIVERTS;
            jump.role = ROLE_JUMP;
            jump.flags = PROGRAM_DIVERTS;
            jump.on_hit = draft->injector->endings.jump;
        }
        add_site(draft, probe->address, SITE_INSTRUCTION, entry, probe);
        add_site(draft, probe->address, SITE_INSTRUCTION, jump, NULL);
    }
}

static uint32_t register_probe(const struct site_draft *draft, const struct probe *probe)
{
    return consumer_register_probe(draft->injector->consumer, probe);
}

static void settle_jumps(struct site_draft *draft)
{
    struct object *object = draft->object;
    prefetch_take_evidence(draft->injector->prefetch, object);
    returns_settle(&object->returns, object->image, object->patches);
    vec_each (exit, &object->returns.exits) {
        struct stub_request *stub = &draft->stubs.items[exit->site];
        if (exit->hands_over)
            stub->role = ROLE_HAND_OVER;
        else if (stub->jump)
            stub->on_hit = draft->has_goroutines ? draft->injector->endings.go_jump
                                                 : draft->injector->endings.jump;
        stub->flags |= exit->may_divert ? PROGRAM_DIVERTS : 0;
    }
}

static void leave_out_return(struct site_draft *draft, struct probe *probe, const char *obstacle)
{
    struct arena *arena = &draft->injector->arena;
    struct subject *subject = arena_copy(arena, probe->on_hit->subject, 1, sizeof *subject);
    struct event_class *entry = arena_copy(arena, probe->on_hit, 1, sizeof *entry);
    subject->is_entry_only = true;
    entry->subject = subject;
    probe->on_hit = entry;
    probe->on_return = NULL;
    // The program will hardly call the first, and another probe of the same code tells of the
    // second.
    if (probe->is_for_libcalls || probe->choice)
        return;
    if (entry->scope.opens)
        vec_push(&draft->object->notes,
                 arena_format(arena,
                              "--under and --prune do not reach the calls that %s makes, as its "
                              "return cannot be seen; name its caller or its callees instead",
                              subject->name));
    if (!draft->entry_only_count++) {
        draft->first_entry_only = subject->name;
        draft->first_obstacle = obstacle;
    }
    draft->has_idle_option |= probe->slower_than_ns || probe->max_depth;
}

static void note_backtrace(struct site_draft *draft, const struct probe *probe,
                           struct stub_request *stub)
{
    if (probe->on_return && !draft->injector->feeds_lttng && !probe->on_hit->tally &&
        (probe->slower_than_ns || probe->max_depth || probe->on_return->filter))
        stub->flags |= PROGRAM_REPEATS_BACKTRACE;
    draft->injector->has_backtraces = true;
    if (draft->injector->feeds_lttng && !draft->has_backtraces)
        vec_push(&draft->object->notes,
                 "LTTng keeps no names for backtraces or callers; plain 'graft record' does");
    draft->has_backtraces = true;
}

static bool may_divert_at_exit(const struct returns *returns,
                               const struct watched_function *watched)
{
    for (size_t i = 0; i < watched->use_count; i++)
        if (returns->exits.items[returns->uses.items[watched->first_use + i]].may_divert)
            return true;
    return false;
}

static void accept_probe(struct site_draft *draft, struct probe probe, struct probe_site *site)
{
    struct object *object = draft->object;
    struct stub_request *stub = &site->stub;
    const struct watched_function *watched = probe.on_return && probe.kind == PROBE_FUNCTION
                                                 ? returns_find(&object->returns, probe.address)
                                                 : NULL;
    if (watched && watched->way == RETURNS_NONE) {
        draft->has_idle_option |= probe.on_return->filter != NULL;
        if (probe.on_return->trigger)
            vec_push(&object->notes,
                     arena_format(&draft->injector->arena,
                                  "%s can trigger no snapshot, as its returns are not seen",
                                  probe.on_hit->subject->name));
        leave_out_return(draft, &probe, watched->obstacle);
        stub->role = ROLE_EVENT;
        stub->on_hit = probe.on_hit;
        stub->on_return = NULL;
    } else if (watched && watched->way == RETURNS_THUNK) {
        stub->flags = PROGRAM_DIVERTS;
        stub->on_jump = draft->injector->endings.jump;
        stub->jump_id = register_probe(draft, &(struct probe){.on_hit = stub->on_jump});
    } else if (watched && may_divert_at_exit(&object->returns, watched)) {
        stub->flags |= PROGRAM_JUMP_DIVERTS;
    } else if (stub->role == ROLE_SPAN_START) {
        stub->jump_id = register_probe(draft, &(struct probe){.on_hit = stub->on_abandon});
    }
    if (event_class_has_backtrace(probe.on_hit))
        note_backtrace(draft, &probe, stub);
    draft->injector->names_pointers |= consumer_names_pointers(draft->injector->consumer, &probe);
    site->is_probe = true;
    site->id = register_probe(draft, &probe);
    site->semaphore_address = probe.semaphore_address;
    *(probe.kind == PROBE_INSTRUCTION ? &object->site_count : &object->function_count) +=
        !probe.choice;
}

static void refuse(struct site_draft *draft, const struct stub_request *stub,
                   const struct probe *probe, const char *refusal)
{
    struct injector *injector = draft->injector;
    if (probe && probe->hands_over) // the library's probe records those calls
        return;
    if (probe)
        vec_push(&draft->object->skipped,
                 (struct skipped){probe->on_hit->subject->name, probe->on_hit->subject->object,
                                  refusal});
    else if (stub->role >= ROLE_ON_SYSCALL)
        vec_push(&draft->object->notes,
                 arena_format(&injector->arena,
                              "cannot watch %s+%#lx (%s): an exec, a library or a seccomp "
                              "filter may go unnoticed",
                              image_facts(draft->object->image)->name, (unsigned long)stub->address,
                              refusal));
    draft->object->lacks_hook |= stub->role == ROLE_ON_SYSCALL || stub->role == ROLE_ON_LOADER;
    draft->object->lacks_guard |= stub->role == ROLE_ON_CALLER_CHECK;
}

static void keep_accepted(struct site_draft *draft)
{
    struct object *object = draft->object;
    vec_reserve(&object->sites, draft->stubs.count);
    for (size_t i = 0; i < draft->stubs.count; i++) {
        const struct probe *probe = draft->probes.items[i];
        struct probe_site site = {.number = i, .stub = draft->stubs.items[i]};
        const char *refusal = patch_set_refusal(object->patches, i);
        if (refusal) {
            refuse(draft, &site.stub, probe, refusal);
            continue;
        }
        if (probe)
            accept_probe(draft, *probe, &site);
        else if (probe_site_records(&site))
            site.id = register_probe(draft, &(struct probe){.on_hit = site.stub.on_hit});
        object->has_loader_hook |= site.stub.role == ROLE_ON_LOADER;
        object->may_divert |= site.stub.flags & PROGRAM_DIVERTS;
        vec_push(&object->sites, site);
    }
    draft->injector->may_divert |= object->may_divert;
}

static void note_entry_only(const struct site_draft *draft)
{
    if (!draft->entry_only_count)
        return;
    struct arena *arena = &draft->injector->arena;
    size_t more = draft->entry_only_count - 1;
    vec_push(
        &draft->object->notes,
        arena_format(arena, "only entries are recorded for %s in %s (%s)%s%s",
                     draft->first_entry_only, image_facts(draft->object->image)->name,
                     draft->first_obstacle, more ? arena_format(arena, " and %zu more", more) : "",
                     draft->has_idle_option
                         ? "; --slower-than, --depth and filters on the result keep all of those"
                         : ""));
}

void sites_plan(struct injector *injector, const struct plan *plan, struct object *object,
                const struct patch_set *previous)
{
    struct site_draft draft = {
        .injector = injector, .object = object, .has_functions = plan_has_functions(plan)};
    draft.needs_scope = plan_needs_scope(plan);
    draft.has_goroutines = go_returns_has_goroutines(object->image);
    object->resume_hook = resume_hook_plan(object->image, object->role.is_main);
    add_hooks(&draft);
    if (draft.has_goroutines && draft.has_functions)
        add_goroutine_hooks(&draft);
    add_probes(&draft);
    if (draft.has_functions || plan_has_spans(plan))
        add_unwinding_hooks(&draft);
    add_exits(&draft);
    add_imports(&draft);
    if (draft.sites.count) {
        object->resume_hook.site = draft.sites.count;
        if (object->resume_hook.preemption.tail)
            vec_push(&draft.sites, go_preemption_site(&object->resume_hook.preemption));
        object->patches =
            patch_set_new_after(object->image, draft.sites.items, draft.sites.count, previous);
        settle_jumps(&draft);
        keep_accepted(&draft);
        note_entry_only(&draft);
    }
    vec_fini(&draft.sites);
    vec_fini(&draft.stubs);
    vec_fini(&draft.probes);
}
