#include "inject/rewrites.h"

#include "abi/code_change.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/root.h"
#include "process/memory.h"
#include "session/agent_requests.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_NAMES_SAID = 3,
    MOST_MESSAGES = 3, // about one object of one process
    MOST_NAMES_LISTED = 200,
    REVIEW_INTERVAL_NS = 250 * NS_PER_MS,
    REVIEW_REST_FACTOR = 200, // reviews take one part in this many of graft's time
};

// Of two causes for one function, the earlier is reported.
enum cause {
    CAUSE_CHANGED_BEFORE,
    CAUSE_SHARED,
    CAUSE_OVERWRITTEN,
    CAUSE_SUSPENDED,
    CAUSE_DISCARDED,
    CAUSE_DEPENDENT,
    CAUSE_SECOND_VIEW,
    CAUSES
};

static const struct {
    const char *before, *after; // the names
    const char *skip_reason;
} wordings[CAUSES] = {
    [CAUSE_CHANGED_BEFORE] = {"the code of ", " is not that of its file",
                              "its code is not that of its file, as if the program, a debugger or "
                              "another tracer had changed it"},
    [CAUSE_SHARED] = {"the code of ", " is in shared memory",
                      "its code is in memory that other processes may share"},
    [CAUSE_OVERWRITTEN] = {"the probes of ", " were overwritten", NULL},
    [CAUSE_SUSPENDED] = {"the probes of ", " were out while the program could change their code",
                         NULL},
    [CAUSE_DISCARDED] = {"the probes of ", " were discarded, or overwritten from the file", NULL},
    [CAUSE_DEPENDENT] = {"the probes of ", " depend on code that has changed",
                         "its probe depends on code that is not that of its file"},
    [CAUSE_SECOND_VIEW] = {"the code of ", " is mapped a second time, without probes", NULL},
};

struct finding {
    const char *name;
    enum cause cause;
};

struct rewritten_object {
    pid_t pid;
    uint64_t pool_inode;
    const struct image *image;
    vec(struct finding) findings;
    struct map numbers; // a name -> one more than the index of its finding
    size_t message_count;
};

static void rewritten_object_free(struct rewritten_object *record)
{
    vec_fini(&record->findings);
    map_fini(&record->numbers);
    free(record);
}

void rewrites_fini(struct rewrites *rewrites)
{
    vec_each (record, rewrites)
        rewritten_object_free(*record);
    vec_fini(rewrites);
}

static struct rewritten_object *find_record(struct rewrites *rewrites, const struct target *target,
                                            const struct image *image)
{
    uint64_t pool_inode = target->ledger.pool_inode;
    vec_each (record, rewrites)
        if ((*record)->pid == target->pid && (*record)->pool_inode == pool_inode &&
            (*record)->image == image)
            return *record;
    struct rewritten_object *record = xcalloc(1, sizeof *record);
    *record = (struct rewritten_object){target->pid, pool_inode, .image = image};
    vec_push(rewrites, record);
    return record;
}

// Says whether that is news.
static bool add_finding(struct rewritten_object *record, struct finding finding)
{
    size_t number = (uintptr_t)map_get_text(&record->numbers, finding.name);
    if (!number) {
        vec_push(&record->findings, finding);
        map_put_text(&record->numbers, finding.name, (void *)record->findings.count);
        return true;
    }
    struct finding *known = &record->findings.items[number - 1];
    if (finding.cause != CAUSE_OVERWRITTEN || known->cause <= CAUSE_OVERWRITTEN)
        return false;
    known->cause = finding.cause;
    return true;
}

static void word_findings(const struct finding *findings, size_t count, size_t most_names,
                          struct strbuf *text)
{
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        size_t named = 0;
        for (size_t i = 0; i < count; i++) {
            if (findings[i].cause != cause || named++ >= most_names)
                continue;
            if (named == 1)
                strbuf_format(text, "%s%s", text->length ? "; " : "", wordings[cause].before);
            strbuf_format(text, "%s%s", named == 1 ? "" : ", ", findings[i].name);
        }
        if (named > most_names)
            strbuf_format(text, " and %zu more", named - most_names);
        if (named)
            strbuf_add(text, wordings[cause].after);
    }
}

static bool is_followed(const struct session *session, const struct target *target)
{
    vec_each (pool, &session->consumer.pools)
        if ((*pool)->inode == target->ledger.pool_inode)
            return session->options.follows_children || (*pool)->first_pid == target->pid;
    return false;
}

// NULL for the exits of a function that its own probe names.
static const char *name_of(const struct units *units, const struct unit *unit,
                           const struct probe_site *site)
{
    if (site->is_probe)
        return site->stub.on_hit->subject->name;
    if (site->stub.action >= ACTION_ON_CALLER_CHECK)
        return "graft's hooks";
    if (unit->has_probe)
        return NULL;
    // Traced calls return through it, as through a cold part or the target of a tail call.
    const struct function *function = image_function_at(units->object->image, site->stub.address);
    return function && function->symbol_count ? function->symbols[0]->name : "a nameless function";
}

// Records the probes of the units that are out.
static void note(struct session *session, const struct target *target, const struct units *units,
                 enum cause (*explain)(const struct unit *unit))
{
    if (!is_followed(session, target))
        return;
    const struct image *image = units->object->image;
    struct rewritten_object *record = NULL;
    scoped_vec vec(struct finding) news = {0};
    vec_each (site, &units->object->sites) {
        const struct unit *unit = units_at(units, site->stub.address + units->bias);
        // Code that is not there, as during a dlclose(), has no calls to miss.
        if (!unit->is_out || unit->is_absent)
            continue;
        struct finding finding = {name_of(units, unit, site), explain(unit)};
        if (!finding.name)
            continue;
        record = record ? record : find_record(&session->rewrites, target, image);
        if (add_finding(record, finding))
            vec_push(&news, finding);
    }
    scoped_strbuf text = {0};
    word_findings(news.items, news.count, MOST_NAMES_SAID, &text);
    if (news.count && record->message_count++ < MOST_MESSAGES)
        session_warn_once(session, error_new("%s (process %d) runs partly untraced: %s",
                                             image_facts(image)->name, target->pid, text.bytes));
}

// With a `pid`, only of that process.
static void conclude(struct session *session, uint64_t pool_inode, pid_t pid)
{
    struct rewrites *rewrites = &session->rewrites;
    size_t kept = 0;
    vec_each (each, rewrites) {
        struct rewritten_object *record = *each;
        if (record->pool_inode != pool_inode || (pid && record->pid != pid)) {
            rewrites->items[kept++] = record;
            continue;
        }
        scoped_strbuf text = {0};
        word_findings(record->findings.items, record->findings.count, MOST_NAMES_LISTED, &text);
        untraced_note_part(session, record->pid, image_facts(record->image)->name,
                           strbuf_text(&text));
        rewritten_object_free(record);
    }
    rewrites->count = kept;
}

void rewrites_conclude(struct session *session, const struct pool_reader *pool)
{
    conclude(session, pool->inode, 0);
}

static enum cause explain_uninstalled(const struct unit *unit)
{
    if (unit->is_changed)
        return CAUSE_CHANGED_BEFORE;
    return unit->is_shared ? CAUSE_SHARED : CAUSE_DEPENDENT;
}

void rewrites_note_uninstalled(struct session *session, const struct target *target,
                               const struct units *units, size_t *function_count,
                               size_t *site_count)
{
    note(session, target, units, explain_uninstalled);
    *function_count = *site_count = 0;
    vec_each (site, &units->object->sites) {
        const struct unit *unit = units_at(units, site->stub.address + units->bias);
        if (!unit->is_out || unit->is_absent || !site->is_probe)
            continue;
        *(site->stub.is_mid_function ? site_count : function_count) += 1;
        struct object single = {.sites = {site, 1, 1}};
        injector_skip_object(&session->injector, &single,
                             wordings[explain_uninstalled(unit)].skip_reason);
    }
}

static enum cause explain_loss(const struct unit *unit)
{
    if (unit->is_changed)
        return CAUSE_OVERWRITTEN;
    return unit_is_whole(unit) ? CAUSE_DEPENDENT : CAUSE_DISCARDED;
}

static enum cause explain_suspension(const struct unit *unit)
{
    return unit->is_changed ? CAUSE_OVERWRITTEN : CAUSE_SUSPENDED;
}

static enum cause explain_replacement(const struct unit *unit)
{
    return unit->is_changed ? CAUSE_OVERWRITTEN : CAUSE_DISCARDED;
}

static bool open_units(const struct session *session, const struct target *target, size_t number,
                       struct units *units)
{
    const struct patch_batch *batch = &target->batches.items[number];
    if (!batch->is_live || batch->object_key - 1 >= session->injector.all.count)
        return false;
    const struct object *object = session->injector.all.items[batch->object_key - 1];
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

// A closed pool takes no requests, so a library may have been unloaded and loaded again unheard.
static bool may_be_reloaded(const struct session *session, const struct target *target,
                            const struct units *units)
{
    vec_each (unit, units)
        if (unit->installed_count || unit->is_changed)
            return false;
    vec_each (pool, &session->consumer.pools)
        if ((*pool)->inode == target->ledger.pool_inode)
            return (*pool)->is_closed && !units->object->role.is_main;
    return false;
}

static void mark_rewritten(struct target *target)
{
    if (target->ledger.is_rewritten)
        return;
    target->ledger.is_rewritten = true;
    error_free(target_store_ledger(target));
}

static void review(struct session *session, struct target *target, struct units *units)
{
    units_inspect(units, target);
    if (may_be_unloaded(units) || may_be_reloaded(session, target, units))
        return;
    bool has_loss = false;
    vec_each (unit, units) {
        unit->is_out = !unit_is_whole(unit) && !unit->is_absent;
        has_loss |= unit->is_out;
    }
    if (!has_loss)
        return;
    mark_rewritten(target);
    units_close(units);
    note(session, target, units, explain_loss);
}

static enum cause explain_second_view(const struct unit *unit)
{
    (void)unit;
    return CAUSE_SECOND_VIEW;
}

static void note_second_views(struct session *session, const struct target *target,
                              const struct patch_batch *batch, struct units *units)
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
        note(session, target, units, explain_second_view);
    }
}

void rewrites_review(struct session *session, struct target *target)
{
    for (size_t number = 0; number < target->batches.count; number++) {
        scoped_units units = {0};
        if (!open_units(session, target, number, &units))
            continue;
        review(session, target, &units);
        note_second_views(session, target, &target->batches.items[number], &units);
    }
}

void rewrites_review_if_due(struct session *session)
{
    uint64_t start_ns = clock_now_ns();
    struct rewrites *rewrites = &session->rewrites;
    if (!session->is_live || start_ns < rewrites->next_review_ns)
        return;
    for (size_t i = 0; rewrites->next_review_ns && i < session->consumer.pools.count; i++) {
        const struct pool_reader *pool = session->consumer.pools.items[i];
        scoped(target) target = NULL;
        if (!error_discard(target_open(pool->first_pid, pool->first_pid, &target)) &&
            target->ledger.pool_inode == pool->inode)
            rewrites_review(session, target);
    }
    uint64_t now_ns = clock_now_ns();
    rewrites->next_review_ns =
        now_ns + REVIEW_INTERVAL_NS + (now_ns - start_ns) * REVIEW_REST_FACTOR;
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

static struct error *adapt(struct session *session, struct target *target, size_t number,
                           struct agent_request *request, const struct pending_change *pending)
{
    const struct code_change *change = &pending->change;
    scoped_units units = {0};
    if (!open_units(session, target, number, &units))
        return NULL;
    // What is about to be put back may have been missing for a while.
    if (change->kind != CODE_DISCARDED)
        review(session, target, &units);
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
        note(session, target, &units,
             change->kind == CODE_REPLACE ? explain_replacement : explain_suspension);
    return NULL;
}

static struct error *answer(struct session *session, struct agent_request *request)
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
        rewrites_review(session, target);
        if (change->kind == CODE_END)
            conclude(session, request->pool->inode, request->pid);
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
            TRY(adapt(session, target, number, request, &pending));
    }
    if (change->kind == CODE_DISCARDED)
        rewrites_review(session, target);
    return NULL;
}

void rewrites_answer(struct session *session, struct agent_request *request)
{
    scoped(error) error = answer(session, request);
    // A review in the middle of the change would take the probes for lost.
    uint64_t quiet_until_ns = clock_now_ns() + REVIEW_INTERVAL_NS;
    if (session->rewrites.next_review_ns < quiet_until_ns)
        session->rewrites.next_review_ns = quiet_until_ns;
    if (error && error->os_code != ESRCH)
        session_warn_once(session,
                          error_context(take(error),
                                        "process %d changes its own code, and graft cannot "
                                        "move its probes out of the way",
                                        request->pid));
}
