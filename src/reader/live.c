#include "reader/live.h"

#include "base/clock.h"
#include "event/tally.h"
#include "reader/merge.h"
#include "reader/threads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

// Packets wait for a flush, which proves that no earlier ones will come. Beyond this they go on
// regardless: an idle thread's events may then be told late, but memory and pauses stay small.
enum { MAX_HELD_BYTES = 16 << 20 };
// They wait this much longer for the event of a thread that was preempted inside a probe.
enum { STRAGGLER_NS = 50 * NS_PER_MS };

struct live_sink {
    struct sink sink;
    struct observer *observer;
    struct registry registry;
    struct class_table classes;
    struct merge merge;
};

static struct error *live_declare(struct sink *sink, uint32_t id, const struct event_class *class)
{
    struct live_sink *live = (struct live_sink *)sink;
    if (id != live->classes.count)
        return error_new("event class %u was declared out of turn", id);
    registry_declare(&live->registry, &live->classes, class);
    return NULL;
}

static struct error *live_write(struct sink *sink, const struct packet *packet)
{
    struct live_sink *live = (struct live_sink *)sink;
    struct packet copy = *packet;
    uint8_t *bytes = xrealloc(NULL, packet->size + 1, 1);
    copy.bytes = packet->size ? memcpy(bytes, packet->bytes, packet->size) : bytes;
    if (live->observer->is_done) {
        free(bytes);
        return NULL;
    }
    merge_add(&live->merge, &(struct origin){.classes = &live->classes}, &copy, false);
    merge_advance(&live->merge, UINT64_MAX, MAX_HELD_BYTES);
    return NULL;
}

static struct error *live_skip(struct sink *sink, const struct skipped *skipped)
{
    registry_skip(&((struct live_sink *)sink)->registry, skipped);
    return NULL;
}

static struct error *live_note_untraced(struct sink *sink, const struct untraced *untraced)
{
    struct live_sink *live = (struct live_sink *)sink;
    live->registry.live_untraced_count++;
    if (live->observer->lists_untraced) // the session reports each, so most views need no list
        registry_note_untraced(&live->registry, untraced);
    return NULL;
}

static struct error *live_name_code(struct sink *sink, const struct code_name *name)
{
    registry_name_code(&((struct live_sink *)sink)->registry, name);
    return NULL;
}

static struct error *live_name_symbol(struct sink *sink, const struct symbol_name *symbol)
{
    address_names_add_symbol(&((struct live_sink *)sink)->registry.address_names, symbol);
    return NULL;
}

static struct error *live_note_mapping(struct sink *sink, const struct object_mapping *mapping)
{
    address_names_add_mapping(&((struct live_sink *)sink)->registry.address_names, mapping);
    return NULL;
}

static struct error *live_note_cost(struct sink *sink, const struct cost *cost)
{
    struct live_sink *live = (struct live_sink *)sink;
    registry_note_cost(&live->registry, &live->classes, cost);
    return NULL;
}

static struct error *live_tally(struct sink *sink, const struct tally *tally)
{
    // A return that borrows from a class with no fields has none of its values.
    static const struct event_class no_fields;
    static const struct known_class no_values = {.class = &no_fields};
    struct live_sink *live = (struct live_sink *)sink;
    const struct known_class *class = live->classes.items[tally->id];
    struct event entry = {.class = class, .payload = tally->entry_key};
    struct event back = {.class = class->return_class,
                         .payload = tally->return_key,
                         .lender = tally->return_key ? NULL : &no_values};
    live->observer->ops->tally(live->observer, tally, &entry, back.class ? &back : NULL);
    return NULL;
}

static struct error *live_end_interval(struct sink *sink, const struct interval *interval)
{
    struct live_sink *live = (struct live_sink *)sink;
    merge_advance(&live->merge, interval->to_ns, 0); // kernel events and losses
    return live->observer->ops->end_interval(live->observer, interval);
}

// Signal 0 is never delivered: it only asks whether the id is in use.
static uint64_t find_end(int32_t pid, int32_t tid)
{
    enum { CLOCK_ERROR_NS = NS_PER_MS }; // the times of events are converted from a counter
    bool has_ended = (tid ? tgkill(pid, tid, 0) : kill(pid, 0)) < 0 && errno == ESRCH;
    return has_ended ? clock_now_ns() + CLOCK_ERROR_NS : 0;
}

static struct error *live_flush(struct sink *sink, uint64_t until_ns)
{
    struct live_sink *live = (struct live_sink *)sink;
    until_ns = elapsed_ns(STRAGGLER_NS, until_ns);
    merge_advance(&live->merge, until_ns, 0);
    threads_reap(&live->merge.pairing, until_ns, find_end);
    address_names_purge(&live->registry.address_names, until_ns);
    return live->observer->ops->flush ? live->observer->ops->flush(live->observer, until_ns) : NULL;
}

static struct error *live_finish(struct sink *sink, uint64_t unwritten)
{
    (void)unwritten; // only a failed output leaves any, and that could not tell of them
    struct live_sink *live = (struct live_sink *)sink;
    TRY(merge_finish(&live->merge));
    return take(live->merge.damage);
}

static void live_free(struct sink *sink)
{
    struct live_sink *live = (struct live_sink *)sink;
    observer_free(live->observer);
    merge_fini(&live->merge);
    vec_fini(&live->classes);
    registry_fini(&live->registry);
    free(live);
}

struct sink *live_sink_new(struct observer *observer)
{
    static const struct sink_ops ops = {
        .declare = live_declare,
        .write = live_write,
        .skip = live_skip,
        .note_untraced = live_note_untraced,
        .name_code = live_name_code,
        .name_symbol = live_name_symbol,
        .note_mapping = live_note_mapping,
        .note_cost = live_note_cost,
        .tally = live_tally,
        .end_interval = live_end_interval,
        .flush = live_flush,
        .finish = live_finish,
        .free = live_free,
    };
    struct live_sink *live = xcalloc(1, sizeof *live);
    live->sink.ops = &ops;
    live->observer = live->merge.pairing.observer = observer;
    live->registry.shares_code_names = true;
    observer->registry = &live->registry;
    return &live->sink;
}
