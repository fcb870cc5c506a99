#include "inject/probes.h"

#include "inject/callers.h"
#include "inject/install.h"
#include "inject/load_maps.h"
#include "inject/lttng_provider.h"
#include "inject/scope_table.h"
#include "inject/side_stacks.h"
#include "inject/thunk_evidence.h"
#include "inject/unwind_tables.h"

#include <errno.h>

static bool has_bias(const struct modules *modules, uint64_t bias)
{
    vec_each (module, modules)
        if (module->bias == bias)
            return true;
    return false;
}

struct error *probes_forget_unloaded(struct target *target, const struct modules *modules)
{
    bool is_changed = false;
    vec_each (batch, &target->batches) {
        if (batch->is_live && !has_bias(modules, batch->bias) &&
            !patches_are_present(target, batch)) {
            batch->is_live = false;
            is_changed = true;
        }
    }
    return is_changed ? target_store_ledger(target) : NULL;
}

static bool needs_probes(const struct target *target, const struct module *module, bool replaces)
{
    vec_each (batch, &target->batches)
        if (batch->is_live && batch->bias == module->bias &&
            (!replaces || batch->object_key == module->object->key))
            return false;
    return module->object->sites.count;
}

static void skip_site(struct injector *injector, const struct probe_site *site, const char *reason)
{
    const struct subject *subject = site->is_probe ? site->stub.on_hit->subject : NULL;
    if (subject)
        omissions_skip(&injector->omissions,
                       (struct skipped){subject->name, subject->object, reason});
}

// A process that has died or unloaded the object has no calls to miss.
static void give_up(struct injector *injector, struct reporter *reporter,
                    const struct target *target, struct module *module, struct error *error)
{
    scoped_maps now = {0};
    const struct mapping *mapping = NULL;
    if (!error_discard(maps_read(target->tid, &now)) && module->units.count)
        mapping = maps_at(&now, module->units.items[0].address);
    const struct mapping *before = mapping ? maps_at(&target->maps, mapping->address) : NULL;
    module->is_prepared = false;
    if (error->os_code == ESRCH ||
        (module->units.count && (!before || before->inode != mapping->inode))) {
        error_free(error);
        return;
    }
    vec_each (site, &module->object->sites)
        skip_site(injector, site, error->message);
    omissions_report_untraced(&injector->omissions, reporter, target->pid,
                              image_facts(module->object->image)->name, error);
}

static struct error *prepare(struct target *target, struct module *module, struct stub_target stubs,
                             struct mapper *mapper)
{
    stubs.bias = module->bias;
    stubs.has_tiny_stacks = image_facts(module->object->image)->is_go;
    go_runtime_find(module->object->image, &stubs.go);
    if (stubs.has_tiny_stacks && !module->object->role.is_main)
        TRY(side_stacks_provide(target, mapper));
    TRY(patches_prepare(target, module->object, stubs, mapper, &module->batch));
    TRY(patches_read_units(target, module->batch, module->object, &module->units));
    return image_check(module->object->image);
}

bool probes_are_outdated(const struct target *target, const struct modules *modules)
{
    vec_each (module, modules)
        if (needs_probes(target, module, true))
            return true;
    return false;
}

static void report_unplanned(struct injector *injector, struct reporter *reporter, pid_t pid,
                             const struct modules *modules)
{
    vec_each (file, &modules->unreadable)
        omissions_report_untraced(&injector->omissions, reporter, pid, (*file)->path,
                                  error_copy((*file)->failure));
    // Whoever first met such an object has said what is wrong with its plan.
    vec_each (module, modules)
        if (module->object->plan_failure)
            omissions_note_untraced(&injector->omissions, pid,
                                    image_facts(module->object->image)->name,
                                    module->object->plan_failure);
}

// Takes `failure`, which may be NULL.
static void report_unchosen(struct injector *injector, struct reporter *reporter, pid_t pid,
                            const char *what, struct error *failure)
{
    if (failure && failure->os_code != ESRCH)
        omissions_report_untraced(&injector->omissions, reporter, pid, what, failure);
    else
        error_free(failure);
}

struct error *probes_prepare(struct injector *injector, struct reporter *reporter,
                             struct target *target, const struct shared_pool *pool,
                             struct modules *modules, struct mapper *mapper, bool replaces)
{
    struct stub_target stubs = install_stub_target(target, pool, injector->feeds_lttng);
    stubs.has_counter = consumer_clock(injector->consumer)->uses_counter && !injector->feeds_lttng;
    struct error *unwinding = unwind_tables_update(injector, target, modules, mapper);
    if (unwinding && unwinding->os_code != ESRCH)
        reporter_say(reporter, "backtraces in process %d may be cut: %s", target->pid,
                     unwinding->message);
    error_free(unwinding);
    report_unchosen(injector, reporter, target->pid,
                    "the calls that --libcalls or --called-from chooses",
                    callers_update(target, modules, mapper));
    // Calls that the table lacks are marked as folded.
    error_free(callers_update_names(target, modules, mapper));
    report_unchosen(injector, reporter, target->pid, "the scopes of --under and --prune",
                    scope_table_provide(target, modules, mapper));
    error_free(load_maps_update(injector, target, modules)); // it fails if the process has gone
    report_unplanned(injector, reporter, target->pid, modules);
    error_free(thunk_evidence_update(target, modules)); // the thunk is then left unused
    vec_each (module, modules) {
        module->is_prepared = needs_probes(target, module, replaces);
        struct error *error = module->is_prepared ? prepare(target, module, stubs, mapper) : NULL;
        if (module->is_prepared && !error)
            error = provider_offer(injector, target, module, mapper, replaces);
        if (error && error->os_code == ETIMEDOUT)
            return error;
        if (error)
            give_up(injector, reporter, target, module, error);
    }
    return NULL;
}

static enum rewrite_cause explain_left_out(const struct unit *unit)
{
    if (unit->is_changed)
        return CAUSE_CHANGED_BEFORE;
    return unit->is_shared ? CAUSE_SHARED : CAUSE_DEPENDENT;
}

// Another plan may have had the same probe. Several probes of one plan may share an address, and
// `places` numbers those.
static void count_site(struct injector *injector, const struct object *object,
                       const struct probe_site *site, struct map *places)
{
    uint64_t place = site->stub.address * 2 + site->stub.is_mid_function;
    uintptr_t ordinal = (uintptr_t)map_get(places, place) + 1;
    map_put(places, place, (void *)ordinal);
    uint64_t parts[] = {(uintptr_t)object->image, place, ordinal};
    if (map_get_bytes(&injector->counted_sites, parts, sizeof parts))
        return;
    map_put_bytes(&injector->counted_sites, parts, sizeof parts, injector);
    *(site->stub.is_mid_function ? &injector->site_count : &injector->function_count) += 1;
}

static void account(struct injector *injector, struct reporter *reporter,
                    const struct target *target, const struct module *module)
{
    const struct units *units = &module->units;
    struct object *object = module->object;
    if (injector_follows(injector, target))
        rewrite_log_note(&injector->rewrite_log, reporter, target, units, explain_left_out);
    scoped_map places = {0};
    size_t new_count = object->is_counted ? 0 : object->function_count + object->site_count;
    map_reserve(&places, new_count);
    map_reserve(&injector->counted_sites, injector->counted_sites.count + new_count);
    vec_each (site, &object->sites) {
        if (!site->is_probe)
            continue;
        const struct unit *unit = units_at(units, site->stub.address + units->bias);
        if (unit->is_out && !unit->is_absent)
            skip_site(injector, site, rewrite_log_skip_reason(explain_left_out(unit)));
        else if (!object->is_counted && !site->stub.import && !site->stub.choice)
            count_site(injector, object, site, &places);
    }
    object->is_counted = true;
}

void probes_install(struct injector *injector, struct reporter *reporter, struct target *target,
                    struct modules *modules, struct stop_all *stopped)
{
    vec_each (module, modules) {
        if (!module->is_prepared)
            continue;
        struct error *error = patches_install(target, module->batch, &module->units, stopped);
        if (error)
            give_up(injector, reporter, target, module, error);
        else
            account(injector, reporter, target, module);
    }
}
