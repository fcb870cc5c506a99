// The output that feeds LTTng. Signals are held while an event is made, as LTTng-UST calls
// functions that may be traced, and a handler's calls could not be told from those.
#include "agent/shim/loader.h"
#include "agent/shim/payload.h"
#include "agent/shim/ust.h"

enum { BENCH_COUNT = 1024 };

static struct {
    struct workbench *bench;
    bool is_taken;
} benches[BENCH_COUNT];

static PER_THREAD struct lane lane;
static PER_THREAD uint64_t lane_generation;

void output_start(const struct launch *launch)
{
    (void)launch;
}

static PER_THREAD uint64_t mask_before_fork;

static void before_fork(void)
{
    mask_before_fork = system_hold_signals();
    process_call_out(ust_before_fork, NULL);
}

static void after_fork(bool is_child)
{
    process_call_out(ust_after_fork, &is_child);
    system_release_signals(&mask_before_fork);
}

static void in_parent(void)
{
    after_fork(false);
}

static void in_child(void)
{
    after_fork(true);
}

static bool is_registered;

static void register_once(void *unused)
{
    (void)unused;
    if (swap_atomic(&is_registered, false, true))
        ust_register(before_fork, in_parent, in_child);
}

void output_construct(void)
{
    register_once(NULL);
}

// The library's constructors run before the shim's. An allocator is called too early for this.
static SELDOM void register_early(void)
{
    if (loader.library && loader_find_symbol(loader.library, "malloc", NULL))
        return;
    HOLD_SIGNALS;
    process_call_out(register_once, NULL);
}

void output_stock_up(void)
{
    process_has_records();
}

void output_finish(void)
{
}

// LTTng has no count for events that never reached it.
void output_count_loss(void)
{
    static bool has_complained;
    if (swap_atomic(&has_complained, false, true))
        system_say((const char *[]){"events are being lost before they reach LTTng", NULL}, 0);
}

static bool meet_thread(void)
{
    if (lane_generation && lane_generation == process.own.generation)
        return true;
    int32_t tid = process_may(CALL_USE_FILES) && !process.is_stopped ? process_meet_thread() : 0;
    if (!tid)
        return false;
    payload_init_lane(&lane, tid);
    lane_generation = process.own.generation;
    return true;
}

static int take_bench(void)
{
    for (int i = 0; i < BENCH_COUNT; i++) {
        if (!swap_atomic(&benches[i].is_taken, false, true))
            continue;
        if (!benches[i].bench && process_may(CALL_MAP_DATA))
            benches[i].bench = (struct workbench *)guest_map_data(sizeof(struct workbench));
        if (benches[i].bench)
            return i;
        store_release(&benches[i].is_taken, false);
        break;
    }
    return -1;
}

static bool emit(struct workbench *bench, const struct occurrence *occurrence)
{
    if (!payload_passes_filter(bench, &lane, occurrence))
        return false;
    if (!ust_is_enabled(occurrence->event->id))
        return true;
    const struct hit *hit = occurrence->hit;
    uint32_t size = payload_make(bench, occurrence);
    uint32_t call = occurrence->record ? occurrence->record->call : 0;
    struct tracepoint_trailer trailer = tracepoint_trailer(hit->frame, occurrence->is_tail_call,
                                                           call, lane.vpid, (int32_t)lane.key);
    guest_copy(bench->payload + size, &trailer, sizeof trailer);
    struct ust_event event = {occurrence->event->id, bench->payload,
                              size + (uint32_t)sizeof trailer, *(void **)hit->frame};
    process_call_out(ust_emit, &event);
    return true;
}

bool output_record(const struct occurrence *occurrence)
{
    const struct shim_event *on_return = occurrence->function->on_return;
    if (!load_relaxed(&is_registered))
        register_early();
    if (occurrence->record && occurrence->event != on_return)
        occurrence->record->call = ++lane.call_count;
    if (!ust_is_enabled(occurrence->event->id) && !(on_return && ust_is_enabled(on_return->id)))
        return false;
    // LTTng-UST's calls are not the program's, and it may hold a lock that an event needs.
    if (occurrence->event != on_return && ust_is_own_code(*(void **)occurrence->hit->frame))
        return false;
    HOLD_SIGNALS;
    int index = meet_thread() ? take_bench() : -1;
    if (index < 0) {
        output_count_loss();
        return false;
    }
    bool is_wanted = emit(benches[index].bench, occurrence);
    store_release(&benches[index].is_taken, false);
    return is_wanted;
}
