#include "tracer/inventory.h"

#include "tracer/provider.h"
#include "tracer/syscall_hooks.h"

#include <string.h>
#include <sys/stat.h>

void inventory_init(struct inventory *inventory, struct plan *plan, struct recorder *recorder,
                    bool hooks_names)
{
    *inventory = (struct inventory){.plan = plan, .recorder = recorder, .hooks_names = hooks_names};
    map_put(&inventory->plans, (uintptr_t)plan, plan);
    inventory->syscall_hook.filter = syscall_hooks_filter(&inventory->arena, false);
}

void inventory_hook_for_lttng(struct inventory *inventory)
{
    inventory->feeds_lttng = true;
    inventory->syscall_hook.filter = syscall_hooks_filter(&inventory->arena, true);
}

void inventory_fini(struct inventory *inventory)
{
    vec_each (object, &inventory->all) {
        if ((*object)->patches)
            patch_set_free((*object)->patches);
        vec_fini(&(*object)->plantings);
        error_free((*object)->plan_failure);
    }
    map_each (entry, &inventory->plans)
        plan_free(entry->value);
    vec_each (file, &inventory->files) {
        if ((*file)->image)
            image_free((*file)->image);
        error_free((*file)->failure);
    }
    vec_fini(&inventory->files);
    map_fini(&inventory->skipped_keys);
    map_fini(&inventory->images);
    map_fini(&inventory->objects);
    vec_fini(&inventory->all);
    map_fini(&inventory->plans);
    map_fini(&inventory->hazards);
    map_fini(&inventory->code_numbers);
    vec_fini(&inventory->skipped);
    vec_fini(&inventory->held_skips);
    vec_fini(&inventory->notes);
    arena_fini(&inventory->arena);
}

struct inventory_plan inventory_replan(struct inventory *inventory, struct inventory_plan next)
{
    struct inventory_plan last = {inventory->plan, inventory->objects, inventory->matched};
    map_put(&inventory->plans, (uintptr_t)next.plan, next.plan);
    inventory->plan = next.plan;
    inventory->objects = next.objects;
    inventory->matched = next.matched;
    return last;
}

const struct code_file *inventory_file(struct inventory *inventory, const struct maps *maps,
                                       const struct mapping *mapping)
{
    static const struct code_file own;
    if (provider_owns(mapping, inventory->feeds_lttng))
        return &own;
    // A rebuilt file may get the inode of the one that it replaces.
    scoped_free char *path = xformat("/proc/%d/root%s", maps->tid, mapping->path);
    struct stat status = {0};
    if (stat(path, &status) < 0 || status.st_ino != mapping->inode)
        status = (struct stat){0};
    uint64_t identity[] = {mapping->device, mapping->inode, (uint64_t)status.st_mtim.tv_sec,
                           (uint64_t)status.st_mtim.tv_nsec};
    struct code_file *known = map_get_bytes(&inventory->images, identity, sizeof identity);
    if (!known && !status.st_ino) // deleted since it was met
        known = map_get_bytes(&inventory->images, identity, 2 * sizeof *identity);
    if (!known) {
        known = arena_new(&inventory->arena, struct code_file);
        known->path = arena_strdup(&inventory->arena, mapping->path);
        known->failure = maps_open_image(maps, mapping, &known->image);
        vec_push(&inventory->files, known);
        map_put_bytes(&inventory->images, identity, sizeof identity, known);
        map_put_bytes(&inventory->images, identity, 2 * sizeof *identity, known);
    }
    return known;
}

bool inventory_needs_loads(const struct inventory *inventory)
{
    return inventory->watches_loads || plan_covers_libraries(inventory->plan) ||
           inventory->recorder->packer.has_backtraces;
}

static void skip(struct inventory *inventory, struct skipped skipped)
{
    if (inventory->holds_skips) {
        skipped.reason = arena_strdup(&inventory->arena, skipped.reason);
        vec_push(&inventory->held_skips, (struct held_skip){inventory->plan, skipped});
        return;
    }
    scoped_free char *key = xformat("%s\n%s\n%s", skipped.function,
                                    skipped.object ? skipped.object : "", skipped.reason);
    if (map_get_text(&inventory->skipped_keys, key))
        return;
    map_put_text(&inventory->skipped_keys, key, inventory);
    skipped.reason = arena_strdup(&inventory->arena, skipped.reason);
    vec_push(&inventory->skipped, skipped);
    struct packer *packer = &inventory->recorder->packer;
    HOLD_RECORDER(inventory->recorder);
    if (!packer->sink_error)
        packer_check(packer, packer->sink->ops->skip(packer->sink, &skipped));
}

void inventory_release_skips(struct inventory *inventory, const struct plan *rejected)
{
    inventory->holds_skips = false;
    vec_each (held, &inventory->held_skips)
        if (held->plan != rejected)
            skip(inventory, held->skipped);
    inventory->held_skips.count = 0;
}

static void skip_class(struct inventory *inventory, const struct event_class *class,
                       const char *reason)
{
    skip(inventory, (struct skipped){class->subject->name, class->subject->object, reason});
}

void inventory_skip_object(struct inventory *inventory, struct object *object, const char *reason)
{
    vec_each (planting, &object->plantings)
        if (planting->stub.action <= ACTION_RETURN)
            skip_class(inventory, planting->stub.on_hit, reason);
}

// Sites on their way into a patch set.
struct draft {
    vec(struct site) sites;
    vec(struct planting) plantings;
    vec(struct probe) probes; // for each site; zeroed for a hook
    struct site preludes[2];  // by is_mid_function
};

static void add_site(struct draft *draft, enum site_kind kind, struct stub_request stub,
                     struct probe probe)
{
    stub.is_mid_function = kind != SITE_ENTRY;
    vec_push(&draft->plantings, (struct planting){.site = draft->sites.count,
                                                  .stub = stub,
                                                  .semaphore_address = probe.semaphore_address});
    struct site site = draft->preludes[stub.is_mid_function];
    site.address = stub.address;
    site.kind = kind;
    vec_push(&draft->sites, site);
    vec_push(&draft->probes, probe);
}

static void hook_function(struct draft *draft, struct image *image, const char *name,
                          enum program_action action)
{
    const struct symbol *symbol = image_find_symbol(image, name);
    if (symbol)
        add_site(draft, SITE_ENTRY,
                 (struct stub_request){.action = action, .address = symbol->address},
                 (struct probe){0});
}

static void add_hooks(struct inventory *inventory, const struct object *object, struct draft *draft)
{
    struct image *image = object->image;
    if (object->role.is_loader)
        hook_function(draft, image, "_dl_debug_state", ACTION_ON_LOADER);
    uint64_t libc_start = inventory->feeds_lttng ? provider_find_start(image) : 0;
    if (libc_start)
        add_site(draft, SITE_ENTRY,
                 (struct stub_request){.action = ACTION_ON_LIBC_START, .address = libc_start},
                 (struct probe){0});
    hook_function(draft, image, "_dl_find_object", ACTION_ON_FIND_OBJECT);
    if (inventory->hooks_names)
        hook_function(draft, image, "pthread_setname_np", ACTION_ON_RENAME);
    scoped_vec struct addresses found = {0};
    syscall_hooks_find(image, object->role.is_main, inventory->feeds_lttng, &found);
    vec_each (address, &found)
        add_site(draft, SITE_SYSCALL,
                 (struct stub_request){.action = ACTION_ON_SYSCALL,
                                       .address = *address,
                                       .on_hit = &inventory->syscall_hook},
                 (struct probe){0});
}

static struct probe without_return(struct inventory *inventory, struct probe probe)
{
    struct subject *subject =
        arena_copy(&inventory->arena, probe.on_hit->subject, 1, sizeof *subject);
    struct event_class *entry = arena_copy(&inventory->arena, probe.on_hit, 1, sizeof *entry);
    subject->is_entry_only = true;
    entry->subject = subject;
    probe.on_hit = entry;
    probe.on_return = NULL;
    return probe;
}

static void add_probes(struct inventory *inventory, const struct object *object,
                       struct draft *draft)
{
    vec_each (planned, &object->plan->probes) {
        struct probe probe = planned->on_return && object->role.return_hazard
                                 ? without_return(inventory, *planned)
                                 : *planned;
        struct stub_request stub = {.action = probe.on_return ? ACTION_ENTRY : ACTION_EVENT,
                                    .address = probe.address,
                                    .on_hit = probe.on_hit,
                                    .on_return = probe.on_return};
        add_site(draft, probe.kind == PROBE_FUNCTION ? SITE_ENTRY : SITE_INSTRUCTION, stub, probe);
    }
    vec_each (skipped, &object->plan->skipped)
        skip(inventory, *skipped);
    vec_each (note, &object->plan->notes)
        vec_push(&inventory->notes, *note);
    if (object->role.return_hazard && object->plan->probes.count)
        vec_push(&inventory->notes,
                 arena_format(&inventory->arena, "only entries are recorded in %s: %s",
                              image_facts(object->image)->name, object->role.return_hazard));
    inventory->matched += object->plan->probes.count + object->plan->skipped.count;
}

static void keep_accepted(struct inventory *inventory, struct object *object,
                          const struct draft *draft)
{
    for (size_t i = 0; i < draft->sites.count; i++) {
        const struct probe *probe = &draft->probes.items[i];
        struct planting planting = draft->plantings.items[i];
        const char *refusal = patch_set_refusal(object->patches, i);
        if (refusal && probe->on_hit)
            skip_class(inventory, probe->on_hit, refusal);
        else if (refusal)
            vec_push(&inventory->notes,
                     arena_format(&inventory->arena,
                                  "cannot watch %s+%#lx (%s): an exec, a library or a seccomp "
                                  "filter may go unnoticed",
                                  image_facts(object->image)->name,
                                  (unsigned long)planting.stub.address, refusal));
        if (refusal)
            continue;
        if (probe->on_hit) {
            HOLD_RECORDER(inventory->recorder);
            planting.id = packer_register(&inventory->recorder->packer, probe);
            *(probe->kind == PROBE_FUNCTION ? &object->function_count : &object->site_count) += 1;
        }
        object->has_loader_hook |= planting.stub.action == ACTION_ON_LOADER;
        vec_push(&object->plantings, planting);
    }
}

// An image is planned once, even if it comes in several roles.
static struct error *plan_image(struct inventory *inventory, struct object *object)
{
    static const struct object_plan nothing;
    uint64_t identity[] = {(uintptr_t)object->image, object->role.is_main};
    object->plan = map_get_bytes(&inventory->objects, identity, sizeof identity);
    if (object->plan)
        return NULL;
    struct error *error = NULL;
    if (object->role.is_main || plan_covers_libraries(inventory->plan))
        error = plan_object(inventory->plan, object->image, object->role.is_main, &object->plan);
    if (error || !object->plan)
        object->plan = &nothing;
    map_put_bytes(&inventory->objects, identity, sizeof identity, (void *)object->plan);
    return error;
}

static const struct patch_set *find_previous_patches(const struct inventory *inventory,
                                                     const struct object *object)
{
    for (size_t i = inventory->all.count; i--;)
        if (inventory->all.items[i]->image == object->image && inventory->all.items[i]->patches)
            return inventory->all.items[i]->patches;
    return NULL;
}

struct error *inventory_object(struct inventory *inventory, struct image *image, struct role role,
                               struct object **out)
{
    uint64_t identity[] = {(uintptr_t)image, role.is_main, role.is_loader,
                           role.return_hazard != NULL};
    if ((*out = map_get_bytes(&inventory->objects, identity, sizeof identity)))
        return NULL;
    struct object *object = *out = arena_new(&inventory->arena, struct object);
    *object = (struct object){.key = inventory->all.count + 1, .image = image, .role = role};
    vec_push(&inventory->all, object);
    map_put_bytes(&inventory->objects, identity, sizeof identity, object);
    struct error *error = plan_image(inventory, object);
    object->plan_failure = error ? error_copy(error) : NULL;

    bool is_go = image_facts(image)->is_go && role.is_main;
    struct draft draft = {
        .preludes = {stubs_describe_prelude(false, is_go), stubs_describe_prelude(true, is_go)}};
    add_hooks(inventory, object, &draft);
    add_probes(inventory, object, &draft);
    if (draft.sites.count) {
        const struct patch_set *previous = find_previous_patches(inventory, object);
        object->patches =
            previous ? patch_set_new_after(image, draft.sites.items, draft.sites.count, previous)
                     : patch_set_new(image, draft.sites.items, draft.sites.count);
        keep_accepted(inventory, object, &draft);
    }
    if (inventory->feeds_lttng && inventory->recorder->packer.has_backtraces)
        vec_push(&inventory->notes,
                 "LTTng keeps no names for backtraces; plain 'graft record' does");
    vec_fini(&draft.sites);
    vec_fini(&draft.plantings);
    vec_fini(&draft.probes);
    return error;
}
