#include "consumer/goroutine_filter.h"

#include <string.h>

// A goroutine whose return was lost is never done with. Beyond this many, all are forgotten.
enum { MOST_GOROUTINES = 1 << 20 };

// An event that has been judged. One of no size only carries a loss.
struct held_event {
    struct held_event *older, *newer;
    struct go_lane *lane;
    struct goroutine_calls *caller; // of an entry whose fate is open; else NULL
    uint32_t depth;                 // of its call there
    uint32_t size;
    uint64_t time_ns;
    uint64_t lost; // just before it
    uint8_t bytes[];
};

struct goroutine_calls {
    struct sifting sifting;
    struct go_sieve *sieve;
};

void go_runs_fini(struct go_runs *runs)
{
    vec_each (run, runs)
        strbuf_fini(&run->events);
    vec_fini(runs);
}

static struct go_run *open_run(struct go_runs *runs)
{
    if (!runs->count || vec_last(runs)->lost)
        vec_push(runs, (struct go_run){0});
    return vec_last(runs);
}

static void lane_free(struct go_lane *lane)
{
    go_runs_fini(&lane->gathered);
    go_runs_fini(&lane->passed);
    free(lane);
}

struct go_lane *go_sieve_add_lane(struct go_sieve *sieve, int32_t pid)
{
    struct go_lane *lane = xcalloc(1, sizeof *lane);
    lane->pid = pid;
    vec_push(&sieve->lanes, lane);
    return lane;
}

void go_sieve_remove_lane(struct go_sieve *sieve, struct go_lane *lane)
{
    for (size_t i = sieve->lanes.count; i--;)
        if (sieve->lanes.items[i] == lane)
            vec_swap_remove(&sieve->lanes, i);
    lane_free(lane);
}

// The program may still write the buffer, so it is the copy that is checked.
bool go_sieve_gather(struct go_sieve *sieve, struct go_lane *lane, struct packer *packer,
                     const uint8_t *raw, size_t size, uint64_t *count)
{
    if (!size)
        return true;
    struct strbuf *events = &open_run(&lane->gathered)->events;
    size_t at = events->length;
    strbuf_add_bytes(events, raw, size);
    for (struct timed_event timed; at < events->length; at += timed.size, ++*count) {
        if (!packer_read(packer, &sieve->segment, (const uint8_t *)events->bytes + at,
                         events->length - at, &timed)) {
            strbuf_truncate(events, at);
            return false;
        }
        if (lane->is_after_overwriting)
            lane->overwritten_ns = timed.time_ns;
        lane->is_after_overwriting = false;
    }
    return true;
}

void go_sieve_gather_loss(struct go_lane *lane, uint64_t count, bool is_overwritten)
{
    open_run(&lane->gathered)->lost = count;
    lane->is_after_overwriting |= is_overwritten;
}

static struct held_event *hold(struct go_sieve *sieve, struct go_lane *lane, uint64_t time_ns,
                               const uint8_t *raw, uint32_t size)
{
    struct held_event *held = xrealloc(NULL, sizeof *held + size, 1);
    *held = (struct held_event){
        .older = sieve->newest, .lane = lane, .size = size, .time_ns = time_ns, .lost = lane->cut};
    lane->cut = 0;
    if (size)
        memcpy(held->bytes, raw, size);
    *(sieve->newest ? &sieve->newest->newer : &sieve->oldest) = held;
    sieve->held_bytes += sizeof *held + size;
    lane->held_count++;
    return sieve->newest = held;
}

static void let_go(struct go_sieve *sieve, struct held_event *held)
{
    *(held == sieve->oldest ? &sieve->oldest : &held->older->newer) = held->newer;
    *(held == sieve->newest ? &sieve->newest : &held->newer->older) = held->older;
    sieve->held_bytes -= sizeof *held + held->size;
    held->lane->held_count--;
    free(held);
}

static void settle(struct sifting *sifting, const struct sifted_call *call)
{
    call->held->caller = NULL;
    if (call->fate == FATE_DROPPED && call->held->lost) {
        ((struct goroutine_calls *)sifting)->sieve->held_bytes -= call->held->size;
        call->held->size = 0;
    } else if (call->fate == FATE_DROPPED) {
        let_go(((struct goroutine_calls *)sifting)->sieve, call->held);
    }
}

// Passes on all that lies before the first call which is still open at `now_ns`.
static void pass_on(struct go_sieve *sieve, struct packer *packer, uint64_t now_ns)
{
    for (struct held_event *held; (held = sieve->oldest); let_go(sieve, held)) {
        if (held->caller) {
            struct sifted_call *call = &held->caller->sifting.open.items[held->depth];
            bool is_due = sifting_is_due(call, now_ns);
            if (!is_due && sieve->held_bytes <= SIFTING_MOST_HELD_BYTES)
                return;
            packer->tally.kept_unsifted += !is_due;
            call->fate = FATE_KEPT;
        }
        if (held->lost)
            open_run(&held->lane->passed)->lost = held->lost;
        if (held->size)
            strbuf_add_bytes(&open_run(&held->lane->passed)->events, held->bytes, held->size);
    }
}

static void calls_free(struct goroutine_calls *calls)
{
    if (calls)
        sifting_fini(&calls->sifting);
    free(calls);
}

static void forget_goroutines(struct go_sieve *sieve)
{
    map_each (entry, &sieve->goroutines) {
        sifting_unwind(entry->value, UINT64_MAX);
        calls_free(entry->value);
    }
    map_fini(&sieve->goroutines);
}

static void sift(struct go_sieve *sieve, struct go_lane *lane, const struct timed_event *timed,
                 const uint8_t *raw)
{
    enum { ID_BITS = 42 }; // a process's id fits above them
    uint64_t key = timed->goroutine ^ (uint64_t)lane->pid << ID_BITS;
    struct goroutine_calls *calls = map_get(&sieve->goroutines, key);
    bool was_listed = calls;
    if (!calls)
        calls = sieve->spare ? take(sieve->spare) : xcalloc(1, sizeof *calls);
    calls->sieve = sieve;
    struct sifting *sifting = &calls->sifting;
    sifting->settle = settle;

    uint64_t to; // the field that follows the goroutine
    if (timed->class->class->kind == EVENT_UNWIND && timed->size == timed->class->least) {
        memcpy(&to, raw + timed->size - sizeof to, sizeof to);
        sifting_unwind(sifting, to);
    }
    if (sifting_add(sifting, timed->class, &timed->event, timed->time_ns)) {
        struct held_event *held = hold(sieve, lane, timed->time_ns, raw, timed->size);
        if (timed->class->has_return && vec_last(&sifting->open)->fate == FATE_OPEN) {
            vec_last(&sifting->open)->held = held;
            held->caller = calls;
            held->depth = (uint32_t)sifting->open.count - 1;
        }
    }

    if (sifting->open.count && !was_listed)
        map_put(&sieve->goroutines, key, calls);
    if (sifting->open.count)
        return;
    if (was_listed)
        map_remove(&sieve->goroutines, key);
    map_fini(&sifting->left);
    calls_free(sieve->spare);
    sieve->spare = calls;
}

// A lane's next event.
struct front {
    struct go_lane *lane;
    const uint8_t *raw;
    struct timed_event timed;
};

// Deals with the losses on the way. Says whether there is an event before `until_ns`.
static bool find_front(struct go_sieve *sieve, struct packer *packer, struct front *front,
                       uint64_t until_ns)
{
    struct go_lane *lane = front->lane;
    for (; lane->judged_runs < lane->gathered.count; lane->judged_runs++, lane->judged_bytes = 0) {
        const struct go_run *run = &lane->gathered.items[lane->judged_runs];
        size_t left = run->events.length - lane->judged_bytes;
        front->raw = (const uint8_t *)strbuf_text(&run->events) + lane->judged_bytes;
        if (packer_read(packer, &sieve->segment, front->raw, left, &front->timed))
            return front->timed.time_ns < until_ns;
        if (run->lost)
            pass_on(sieve, packer, UINT64_MAX); // the returns that would decide may be gone
        lane->cut += run->lost;
    }
    return false;
}

// Frees what has been judged.
static void tidy(struct go_sieve *sieve, struct go_lane *lane, uint64_t now_ns)
{
    if (lane->cut)
        hold(sieve, lane, now_ns, NULL, 0);
    struct go_runs left = {0};
    for (size_t i = lane->judged_runs; i < lane->gathered.count; i++, lane->judged_bytes = 0) {
        const struct go_run *run = &lane->gathered.items[i];
        vec_push(&left, (struct go_run){.lost = run->lost});
        strbuf_add_bytes(&vec_last(&left)->events, strbuf_text(&run->events) + lane->judged_bytes,
                         run->events.length - lane->judged_bytes);
    }
    go_runs_fini(&lane->gathered);
    lane->gathered = left;
    lane->judged_runs = 0;
}

struct fronts {
    VEC_OF(struct front); // a heap, with the earliest first
};

static void sink_front(struct fronts *fronts, size_t at)
{
    struct front *heap = fronts->items;
    for (size_t child; (child = 2 * at + 1) < fronts->count; at = child) {
        child +=
            child + 1 < fronts->count && heap[child + 1].timed.time_ns < heap[child].timed.time_ns;
        if (heap[at].timed.time_ns <= heap[child].timed.time_ns)
            return;
        struct front moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

void go_sieve_judge(struct go_sieve *sieve, struct packer *packer, uint64_t until_ns)
{
    // A flight recorder's lanes reach back unequally far. Where one has a gap, a goroutine's entry
    // could pair with the return of a later call, so its events count as overwritten too.
    uint64_t whole_from_ns = 0;
    scoped_vec struct fronts fronts = {0};
    vec_each (lane, &sieve->lanes) {
        if ((*lane)->overwritten_ns > whole_from_ns)
            whole_from_ns = (*lane)->overwritten_ns;
        struct front front = {.lane = *lane};
        if (find_front(sieve, packer, &front, until_ns))
            vec_push(&fronts, front);
    }
    for (size_t i = fronts.count / 2; i--;)
        sink_front(&fronts, i);

    for (; fronts.count; sink_front(&fronts, 0)) {
        struct front *front = fronts.items;
        const struct timed_event *timed = &front->timed;
        if (!timed->goroutine)
            hold(sieve, front->lane, timed->time_ns, front->raw, timed->size);
        else if (timed->time_ns < whole_from_ns)
            front->lane->cut++;
        else
            sift(sieve, front->lane, timed, front->raw);
        if (sieve->goroutines.count > MOST_GOROUTINES)
            forget_goroutines(sieve);
        pass_on(sieve, packer, timed->time_ns);
        front->lane->judged_bytes += timed->size;
        if (!find_front(sieve, packer, front, until_ns))
            vec_swap_remove(&fronts, 0);
    }
    vec_each (lane, &sieve->lanes)
        tidy(sieve, *lane, until_ns);
    pass_on(sieve, packer, until_ns);
    sieve->passed_ns = sieve->oldest ? sieve->oldest->time_ns : until_ns;
}

void go_sieve_fini(struct go_sieve *sieve)
{
    forget_goroutines(sieve);
    calls_free(sieve->spare);
    while (sieve->oldest)
        let_go(sieve, sieve->oldest);
    vec_each (lane, &sieve->lanes)
        lane_free(*lane);
    vec_fini(&sieve->lanes);
}
