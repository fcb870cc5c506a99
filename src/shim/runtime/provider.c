// The output that feeds LTTng. Signals are held while an event is made, as LTTng-UST calls
// functions that may be traced, and a handler's calls could not be told from those.
#include "agent/withdrawal.h"
#include "shim/runtime/loader.h"
#include "shim/runtime/payload.h"
#include "shim/runtime/ust.h"

enum { MAX_SEATS = 1024 };

// A thread takes a seat for one event. The thread buffer is kept here, and not in thread-local
// storage, because a withdrawal may look at it after the thread has ended.
static struct seat {
    struct scratch *scratch;
    bool is_taken;
    uint64_t user; // the `serial` of the thread that had the seat last
    struct thread_buffer thread_buffer;
} seats[MAX_SEATS];
static uint32_t seat_count; // none beyond has ever been taken

static PER_THREAD struct {
    uint64_t generation, serial;
    int32_t tid;
    uint32_t call_count, last_seat;
} self;

struct thread_buffer *withdrawal_next_thread_buffer(const struct agent *agent, uint64_t *position)
{
    (void)agent;
    while (*position < load_acquire(&seat_count)) {
        struct thread_buffer *thread_buffer = &seats[(*position)++].thread_buffer;
        if (load_relaxed(&thread_buffer->vpid) == process.own.pid)
            return thread_buffer;
    }
    return NULL;
}

void output_start(const struct program_start *start)
{
    (void)start;
}

static PER_THREAD uint64_t mask_before_fork;

static void before_fork(void)
{
    mask_before_fork = process_hold_signals();
    process_call_out(ust_before_fork, NULL);
}

static void after_fork(bool is_child)
{
    process_call_out(ust_after_fork, &is_child);
    process_release_signals(&mask_before_fork);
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
        process_say((const char *[]){"events are being lost before they reach LTTng", NULL}, 0);
}

static bool meet_thread(void)
{
    static uint64_t serials;
    if (self.generation && self.generation == process.own.generation)
        return true;
    int32_t tid = process_may(CALL_USE_FILES) && !process.is_stopped ? process_meet_thread() : 0;
    if (!tid)
        return false;
    self.tid = tid;
    self.serial = add_atomic(&serials, 1);
    self.call_count = 0;
    self.generation = process.own.generation;
    return true;
}

// The thread's last seat comes first, since its thread buffer has the bounds of the stack.
static struct seat *take_any_seat(void)
{
    if (swap_atomic(&seats[self.last_seat].is_taken, false, true))
        return &seats[self.last_seat];
    for (uint32_t i = 0; i < MAX_SEATS; i++) {
        if (swap_atomic(&seats[i].is_taken, false, true)) {
            self.last_seat = i;
            return &seats[i];
        }
    }
    return NULL;
}

static struct seat *take_seat(void)
{
    struct seat *seat = take_any_seat();
    if (!seat)
        return NULL;
    if (!seat->scratch && process_may(CALL_MAP_DATA))
        seat->scratch = (struct scratch *)runtime_map_data(sizeof(struct scratch));
    if (!seat->scratch) {
        self.last_seat = 0;
        store_release(&seat->is_taken, false);
        return NULL;
    }
    if (seat->user != self.serial) {
        seat->user = self.serial;
        payload_init_thread_buffer(&seat->thread_buffer, self.tid);
        uint32_t index = (uint32_t)(seat - seats);
        for (uint32_t count; (count = load_relaxed(&seat_count)) <= index;)
            swap_atomic(&seat_count, count, index + 1);
    }
    return seat;
}

static bool emit(struct seat *seat, const struct occurrence *occurrence)
{
    struct scratch *scratch = seat->scratch;
    uint64_t cursor = payload_open_thread_buffer(&seat->thread_buffer);
    bool passes = payload_passes_filter(scratch, &seat->thread_buffer, occurrence);
    bool is_enabled = passes && ust_is_enabled(occurrence->event->id);
    uint32_t size = is_enabled ? payload_make(scratch, occurrence) : 0;
    payload_close_thread_buffer(&seat->thread_buffer, cursor);
    if (!is_enabled)
        return passes;
    const struct hit *hit = occurrence->hit;
    uint32_t call = occurrence->record ? occurrence->record->call : 0;
    struct tracepoint_trailer trailer = tracepoint_trailer(
        hit->frame, occurrence->is_tail_call, call, seat->thread_buffer.vpid, self.tid);
    runtime_copy(scratch->payload + size, &trailer, sizeof trailer);
    struct ust_event event = {occurrence->event->id, scratch->payload,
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
        occurrence->record->call = ++self.call_count;
    if (!ust_is_enabled(occurrence->event->id) && !(on_return && ust_is_enabled(on_return->id)))
        return false;
    // LTTng-UST's calls are not the program's, and it may hold a lock that an event needs.
    if (occurrence->event != on_return && ust_is_own_code(*(void **)occurrence->hit->frame))
        return false;
    HOLD_SIGNALS;
    struct seat *seat = meet_thread() ? take_seat() : NULL;
    if (!seat) {
        output_count_loss();
        return false;
    }
    bool is_wanted = emit(seat, occurrence);
    store_release(&seat->is_taken, false);
    return is_wanted;
}
