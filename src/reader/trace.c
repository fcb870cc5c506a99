#include "reader/trace.h"

#include "abi/trace.h"
#include "base/file.h"
#include "reader/foreign.h"
#include "reader/merge.h"
#include "reader/source.h"

#include <sys/stat.h>

// Offsets this close were taken on one boot of one machine, whose traces already share a clock.
#define SAME_CLOCK_NS UINT64_C(5000000)

struct supply {
    struct source *source;
    const char *folder;
    bool is_foreign;
    struct origin origin;
    struct packet packet; // the next one
    bool has_packet, is_cut;
};

struct pass {
    struct trace *trace;
    struct registry registry;
    vec(struct supply) supplies;
    struct merge merge;
    uint64_t lost, overwritten;
    bool has_events;
};

static void pass_fini(struct pass *pass)
{
    merge_fini(&pass->merge);
    vec_each (supply, &pass->supplies) {
        if (supply->has_packet)
            free((void *)supply->packet.bytes);
        supply->source->ops->free(supply->source);
    }
    vec_fini(&pass->supplies);
    registry_fini(&pass->registry);
}

#define scoped_pass __attribute__((cleanup(pass_fini))) struct pass

static void add_supply(struct pass *pass, struct supply supply)
{
    supply.origin =
        (struct origin){.index = (uint32_t)pass->supplies.count, .classes = supply.source->classes};
    vec_push(&pass->supplies, supply);
}

// Parts of one foreign trace may be in several folders, so all are searched before any is opened.
static struct error *open_folders(struct pass *pass, const struct strings *folders)
{
    scoped_foreign_sessions sessions = {0};
    vec_each (folder, folders) {
        struct supply supply = {.folder = *folder};
        if (foreign_find(*folder, &sessions))
            continue;
        TRY(source_open_native(*folder, &pass->registry, &supply.source));
        add_supply(pass, supply);
    }
    vec_each (session, &sessions) {
        struct supply supply = {.folder = session->folder, .is_foreign = true};
        TRY(source_open_babeltrace(session, &pass->registry, &supply.source));
        add_supply(pass, supply);
        pass->registry.event_cost_ns = 0;
    }
    return NULL;
}

static void fetch(struct supply *supply)
{
    supply->has_packet =
        supply->source->ops->next(supply->source, &supply->packet, &supply->is_cut);
}

// The common clock is that of the machine that started first, so that no time is shifted below 0.
static struct error *open_sources(struct pass *pass)
{
    TRY(open_folders(pass, pass->trace->folders));
    uint64_t base_ns = UINT64_MAX;
    vec_each (supply, &pass->supplies) {
        fetch(supply); // Babeltrace tells the clock with the first event
        if ((supply->has_packet || !supply->is_foreign) &&
            supply->source->clock_offset_ns < base_ns)
            base_ns = supply->source->clock_offset_ns;
    }
    vec_each (supply, &pass->supplies) {
        uint64_t shift_ns = supply->source->clock_offset_ns - base_ns;
        supply->origin.shift_ns = shift_ns > SAME_CLOCK_NS ? shift_ns : 0;
        if (supply->origin.shift_ns)
            address_names_shift(&pass->registry.address_names, supply->source->clock_offset_ns,
                                shift_ns);
    }
    return NULL;
}

static uint64_t begin_ns(const struct supply *supply)
{
    return supply->packet.begin_ns + supply->origin.shift_ns;
}

static bool take_packet(struct pass *pass)
{
    struct supply *first = NULL;
    uint64_t done = 0, total = 1;
    vec_each (supply, &pass->supplies) {
        if (supply->has_packet && (!first || begin_ns(supply) < begin_ns(first)))
            first = supply;
        done += supply->source->done;
        total += supply->source->total;
    }
    if (!first)
        return false;
    merge_advance(&pass->merge, begin_ns(first), 0);
    const struct packet *packet = &first->packet;
    pass->has_events |= packet->size;
    pass->lost += packet->lost - packet->overwritten;
    pass->overwritten += packet->overwritten;
    if (packet->size || packet->lost || packet->is_after_exec || packet->is_snapshot)
        merge_add(&pass->merge, &first->origin, packet, first->is_cut);
    else
        free((void *)packet->bytes);
    fetch(first);
    if (pass->trace->progress)
        pass->trace->progress(pass->trace->progress_context, (double)done / (double)total);
    return true;
}

static void keep_damage(struct trace *trace, struct error **damage, const char *folder)
{
    if (!trace->damage && *damage)
        trace->damage = error_hint(
            take(*damage), "the rest was read; 'graft repair %s' makes it a whole trace", folder);
}

static struct error *run_pass(struct pass *pass, struct observer *observer)
{
    struct trace *trace = pass->trace;
    TRY(open_sources(pass));
    observer->registry = &pass->registry;
    pass->merge.pairing.observer = observer;
    while (!observer->is_done && take_packet(pass))
        continue;
    if (trace->progress)
        trace->progress(trace->progress_context, 1);
    TRY(merge_finish(&pass->merge));

    trace->lost = pass->lost;
    trace->overwritten = pass->overwritten;
    trace->has_calls = pass->merge.pairing.call_count;
    vec_each (traced, &pass->registry.traced)
        trace->has_notes |=
            pass->has_events && (*traced)->kind >= EVENT_PROBE && (*traced)->kind <= EVENT_OFF_CPU;
    trace->untraced_count = pass->registry.untraced.count;
    vec_each (supply, &pass->supplies) {
        const char *folder = supply->folder;
        if (supply->is_foreign && !trace->damage)
            trace->damage = take(supply->source->damage); // which graft cannot repair
        trace->has_nameless_frames |= supply->source->has_nameless_frames;
        if (supply->source->is_incomplete)
            trace->incomplete = folder;
        keep_damage(trace, &supply->source->damage, folder);
    }
    keep_damage(trace, &pass->merge.damage,
                trace->folders->count == 1 ? trace->folders->items[0] : "FOLDER");
    return NULL;
}

static const struct call_set *foresee(void *context)
{
    struct trace *trace = context;
    if (!trace->has_late_returns) {
        struct observer silent = {.ops = &(struct observer_ops){0}};
        scoped_pass ahead = {.trace = trace, .merge.pairing.late_returns = &trace->late_returns};
        error_discard(run_pass(&ahead, &silent)); // the main pass reports the same error
        trace->has_late_returns = true;
    }
    return &trace->late_returns;
}

struct error *trace_read(struct trace *trace, struct observer *observer)
{
    scoped_pass pass = {.trace = trace,
                        .merge.pairing = {.foresee = foresee, .foresee_context = trace}};
    return run_pass(&pass, observer);
}

struct error *trace_check(const struct trace *trace)
{
    scoped_pass pass = {0};
    return open_folders(&pass, trace->folders);
}

void trace_fini(struct trace *trace)
{
    error_free(take(trace->damage));
    call_set_fini(&trace->late_returns);
}

struct error *trace_find_newest(char **folder)
{
    scoped_arena arena = {0};
    scoped_vec struct strings names = {0};
    TRY(file_list_folder(".", &arena, &names));
    const char *newest = NULL;
    struct timespec latest = {0};
    vec_each (name, &names) {
        struct stat status;
        if (stat(arena_format(&arena, "%s/" TRACE_CATALOG_FILE, *name), &status) < 0 &&
            stat(arena_format(&arena, "%s/ust", *name), &status) < 0)
            continue;
        struct timespec time = status.st_mtim;
        if (time.tv_sec != latest.tv_sec ? time.tv_sec > latest.tv_sec
                                         : time.tv_nsec >= latest.tv_nsec) {
            newest = *name;
            latest = time;
        }
    }
    if (!newest)
        return error_hint(error_new("there is no trace in the current folder"),
                          "name a trace's folder, or make one with 'graft record'");
    *folder = xstrdup(newest);
    return NULL;
}
