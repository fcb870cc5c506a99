#include "inject/rewrites.h"

#include "abi/code_change.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/root.h"
#include "process/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    REVIEW_INTERVAL_NS = 250 * NS_PER_MS,
    REVIEW_REST_FACTOR = 200, // reviews take one part in this many of graft's time
};

static enum rewrite_cause explain_loss(const struct unit *unit)
{
    if (unit->is_changed)
        return CAUSE_OVERWRITTEN;
    return unit_is_whole(unit) ? CAUSE_DEPENDENT : CAUSE_DISCARDED;
}

static enum rewrite_cause explain_suspension(const struct unit *unit)
{
    return unit->is_changed ? CAUSE_OVERWRITTEN : CAUSE_SUSPENDED;
}

static enum rewrite_cause explain_replacement(const struct unit *unit)
{
    return unit->is_changed ? CAUSE_OVERWRITTEN : CAUSE_DISCARDED;
}

static bool open_units(const struct injector *injector, const struct target *target, size_t number,
                       struct units *units)
{
    const struct patch_batch *batch = &target->batches.items[number];
    if (!batch->is_live || batch->object_key - 1 >= injector->objects.count)
        return false;
    const struct object *object = injector->objects.items[batch->object_key - 1];
    return !error_discard(patches_read_units(target, number, object, units));
}

// Where graft does not hear of unloads, another library may have taken the object's place.
static bool may_be_unloaded(const struct units *units)
{
    if (units->object->role.is_main || units->object->function_count || units->object->site_count)
        return false;
    vec_each (unit, units)
        if (!unit->is_changed && !unit->is_absent)
            return false;
    return true;
}

static void note(struct injector *injector, struct reporter *reporter, const struct target *target,
                 const struct units *units, enum rewrite_cause (*explain)(const struct unit *unit))
{
    if (injector_follows(injector, target))
        rewrite_log_note(&injector->rewrite_log, reporter, target, units, explain);
}

static void mark_rewritten(struct target *target)
{
    if (target->ledger.is_rewritten)
        return;
    target->ledger.is_rewritten = true;
    error_free(target_store_ledger(target));
}

// Marks the units that are not whole as out, and says whether there are any.
static bool find_losses(struct units *units, const struct target *target)
{
    units_inspect(units, target);
    bool has_loss = false;
    vec_each (unit, units) {
        unit->is_out = !unit_is_whole(unit) && !unit->is_absent;
        has_loss |= unit->is_out;
    }
    return has_loss && !may_be_unloaded(units);
}

// Whether the library has left its place, which it or something else may have taken again.
static bool was_unloaded(const struct target *target, const struct patch_batch *batch,
                         const struct units *units)
{
    bool is_changed = false;
    vec_each (unit, units) {
        if (unit->installed_count)
            return false;
        is_changed |= unit->is_changed;
    }
    const struct mapping *mapping = maps_at(&target->maps, batch->patched.start);
    return !is_changed || !mapping || !mapping->is_executable ||
           (mapping->inode && mapping->inode != batch->inode);
}

// The loader no longer waits for graft once the pool is closed, so a library may come and go even
// as it is inspected. Only a stopped process shows what has happened.
static bool confirm_losses(const struct injector *injector, struct target *target, size_t number,
                           struct units *units)
{
    const struct shared_pool *pool = injector_find_pool(injector, target->ledger.pool_inode);
    if (!pool || !pool->is_closing || units->object->role.is_main)
        return true;
    scoped_stop_all stopped = {0};
    if (error_discard(stop_all_begin(&stopped, target->pid, target->memory_fd, &target->maps)) ||
        error_discard(maps_read(target->tid, &target->maps)))
        return true;
    return find_losses(units, target) &&
           !was_unloaded(target, &target->batches.items[number], units);
}

static void review(struct injector *injector, struct reporter *reporter, struct target *target,
                   size_t number, struct units *units)
{
    if (!find_losses(units, target) || !confirm_losses(injector, target, number, units))
        return;
    mark_rewritten(target);
    units_close(units);
    note(injector, reporter, target, units, explain_loss);
}

static enum rewrite_cause explain_second_view(const struct unit *unit)
{
    (void)unit;
    return CAUSE_SECOND_VIEW;
}

static void note_second_views(struct injector *injector, struct reporter *reporter,
                              const struct target *target, const struct patch_batch *batch,
                              struct units *units)
{
    const struct image *image = units->object->image;
    vec_each (mapping, &target->maps) {
        uint64_t bias;
        if (mapping->inode != batch->inode || !maps_bias(mapping, image, &bias) ||
            !maps_is_second_view(&target->maps, mapping, image))
            continue;
        uint64_t start = mapping->address - bias + units->bias;
        vec_each (unit, units)
            unit->is_out =
                unit->has_probe && unit->address - start < mapping->end - mapping->address;
        note(injector, reporter, target, units, explain_second_view);
    }
}

void rewrites_review(struct injector *injector, struct reporter *reporter, struct target *target)
{
    for (size_t number = 0; number < target->batches.count; number++) {
        scoped_units units = {0};
        if (!open_units(injector, target, number, &units))
            continue;
        review(injector, reporter, target, number, &units);
        note_second_views(injector, reporter, target, &target->batches.items[number], &units);
    }
}

void rewrites_review_if_due(struct injector *injector, struct reporter *reporter)
{
    uint64_t start_ns = clock_now_ns();
    struct rewrite_log *log = &injector->rewrite_log;
    if (start_ns < log->next_review_ns)
        return;
    for (size_t i = 0; log->next_review_ns && i < injector->pools.count; i++) {
        const struct shared_pool *pool = injector->pools.items[i];
        scoped(target) target = NULL;
        if (!error_discard(target_open(pool->first_pid, pool->first_pid, &target)) &&
            target->ledger.pool_inode == pool->inode)
            rewrites_review(injector, reporter, target);
    }
    uint64_t now_ns = clock_now_ns();
    log->next_review_ns = now_ns + REVIEW_INTERVAL_NS + (now_ns - start_ns) * REVIEW_REST_FACTOR;
}

static bool overlaps(struct range range, uint64_t start, uint64_t end)
{
    return start < range.end && end > range.start;
}

// A change, and where the bytes are that it maps over the code.
struct pending_change {
    struct code_change change;
    int source_fd; // borrowed, or -1
};

// A copy of the patched code, as is made for huge pages, brings the probes along.
static bool survives_replacement(const struct units *units, const struct unit *unit,
                                 const struct pending_change *pending)
{
    struct range range = pending->change.range;
    for (size_t i = unit->first; i < unit->first + unit->count; i++) {
        const struct patch_write *write = &units->writes.items[units->places.items[i].write];
        uint64_t start = write->remote_addr, end = start + write->size;
        if (!overlaps(range, start, end))
            continue;
        start = start > range.start ? start : range.start;
        size_t size = (end < range.end ? end : range.end) - start;
        uint8_t incoming[PATCH_MAX_WRITE];
        if (error_discard(memory_read(pending->source_fd,
                                      pending->change.source + (start - range.start), incoming,
                                      size)) ||
            memcmp(incoming, write->bytes + (start - write->remote_addr), size) != 0)
            return false;
    }
    return true;
}

// The hooks stay in writable code, or nothing would tell when it is safe again.
static bool must_be_out(const struct units *units, const struct unit *unit,
                        const struct pending_change *pending)
{
    struct range range = pending->change.range;
    bool is_touched = overlaps(range, unit->address, unit->end);
    bool is_missing = !unit_is_whole(unit);
    switch (pending->change.kind) {
    case CODE_UNPROTECT:
        return is_missing || (is_touched && !unit->has_hook);
    case CODE_DISCARD:
        return is_missing || is_touched;
    case CODE_REPLACE:
        return is_missing || (is_touched && !survives_replacement(units, unit, pending));
    default:
        return is_missing && unit->is_writable && !unit->has_hook;
    }
}

static bool stays_writable(const struct maps *maps, const struct unit *unit, struct range protected)
{
    uint64_t page = (uint64_t)getpagesize();
    for (uint64_t address = unit->address & -page; address < unit->end; address += page) {
        const struct mapping *mapping = maps_at(maps, address);
        if (mapping && mapping->is_writable && !overlaps(protected, address, address + page))
            return true;
    }
    return false;
}

// Says whether any code must change.
static bool decide(struct units *units, struct target *target, const struct pending_change *pending)
{
    const struct code_change *change = &pending->change;
    units_inspect(units, target);
    bool has_work = false;
    vec_each (unit, units) {
        if (unit->is_shared && unit->installed_count)
            return false;
        if (change->kind == CODE_PROTECT && unit->is_writable)
            unit->is_writable = stays_writable(&target->maps, unit, change->range);
        unit->is_out |= must_be_out(units, unit, pending);
    }
    units_close(units);
    vec_each (unit, units)
        has_work |= unit->is_out ? unit->installed_count != 0 : !unit_is_whole(unit);
    return has_work;
}

static struct error *adapt(struct injector *injector, struct reporter *reporter,
                           struct target *target, size_t number, struct agent_request *request,
                           const struct pending_change *pending)
{
    const struct code_change *change = &pending->change;
    scoped_units units = {0};
    if (!open_units(injector, target, number, &units))
        return NULL;
    // What is about to be put back may have been missing for a while.
    if (change->kind != CODE_DISCARDED)
        review(injector, reporter, target, number, &units);
    bool has_work = decide(&units, target, pending);
    if (may_be_unloaded(&units))
        return NULL;
    mark_rewritten(target);
    if (!has_work)
        return NULL;

    scoped_stop_all stopped = {0};
    TRY(stop_all_begin(&stopped, target->pid, target->memory_fd, &target->maps));
    if (!agent_request_is_awaited(request))
        return NULL; // the thread has gone on to change the code
    TRY(maps_read(target->tid, &target->maps));
    if (!decide(&units, target, pending))
        return NULL;
    TRY(patches_settle(target, number, &units, &stopped));
    bool misses_nothing = change->will_report && stopped.threads.count == 1;
    stop_all_end(&stopped);
    if (!misses_nothing)
        note(injector, reporter, target, &units,
             change->kind == CODE_REPLACE ? explain_replacement : explain_suspension);
    return NULL;
}

static struct error *answer(struct injector *injector, struct reporter *reporter,
                            struct agent_request *request)
{
    scoped(target) target = NULL;
    TRY(target_open(request->pid, request->tid, &target));
    if (target->ledger.pool_inode != request->pool->inode)
        return NULL;
    struct pending_change pending = {.source_fd = target->memory_fd};
    const struct code_change *change = &pending.change;
    TRY(memory_read(target->memory_fd, request->copy.arguments[0], &pending.change,
                    sizeof pending.change));
    if (change->kind == CODE_UNLOAD || change->kind == CODE_END) {
        rewrites_review(injector, reporter, target);
        if (change->kind == CODE_END)
            rewrite_log_conclude(&injector->rewrite_log, &injector->omissions, request->pool->inode,
                                 request->pid);
        return NULL;
    }
    // Blank memory is about to be filled, most likely with a copy of what it replaces.
    if (change->kind == CODE_REPLACE && change->fd < 0 && !change->source) {
        mark_rewritten(target);
        return NULL;
    }
    scoped_fd file = -1;
    if (change->kind == CODE_REPLACE && change->fd >= 0) {
        scoped_free char *path = xformat("/proc/%d/fd/%d", request->tid, change->fd);
        scoped_fd found = root_find(ROOT_OWN, path);
        pending.source_fd = file = found < 0 ? -1 : root_open_found(found);
    }
    for (size_t number = 0; number < target->batches.count; number++) {
        struct range patched = target->batches.items[number].patched;
        if (overlaps(change->range, patched.start, patched.end))
            TRY(adapt(injector, reporter, target, number, request, &pending));
    }
    if (change->kind == CODE_DISCARDED)
        rewrites_review(injector, reporter, target);
    return NULL;
}

void rewrites_answer(struct injector *injector, struct reporter *reporter,
                     struct agent_request *request)
{
    scoped(error) error = answer(injector, reporter, request);
    // A review in the middle of the change would take the probes for lost.
    uint64_t quiet_until_ns = clock_now_ns() + REVIEW_INTERVAL_NS;
    if (injector->rewrite_log.next_review_ns < quiet_until_ns)
        injector->rewrite_log.next_review_ns = quiet_until_ns;
    if (error && error->os_code != ESRCH)
        reporter_warn_once(reporter,
                           error_context(take(error),
                                         "process %d changes its own code, and graft cannot "
                                         "move its probes out of the way",
                                         request->pid));
}
