#include "reader/merge.h"

#include "reader/threads.h"

#include <inttypes.h>

struct pending_packet {
    uint64_t next_ns;  // of what it has next: its start, and then the cursor's event
    uint64_t sequence; // breaks ties, so that a thread's packets stay in order
    struct packet packet;
    struct origin origin;
    struct cursor cursor;
    struct thread *thread; // NULL until it has started
    bool is_cut;
};

static bool is_before(const struct pending_packet *a, const struct pending_packet *b)
{
    return a->next_ns < b->next_ns || (a->next_ns == b->next_ns && a->sequence < b->sequence);
}

// The earlier of the two below `index`; the count of the heap if there are none.
static size_t first_child(const struct merge *merge, size_t index)
{
    size_t child = 2 * index + 1, count = merge->heap.count;
    if (child >= count)
        return count;
    return child +
           (child + 1 < count && is_before(merge->heap.items[child + 1], merge->heap.items[child]));
}

static void sink_first(struct merge *merge)
{
    struct pending_packet **heap = merge->heap.items, *moved = heap[0];
    size_t at = 0;
    for (size_t child; (child = first_child(merge, at)) < merge->heap.count; at = child) {
        if (is_before(moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

void merge_add(struct merge *merge, const struct origin *origin, const struct packet *packet,
               bool is_cut)
{
    struct pending_packet *pending = xcalloc(1, sizeof *pending);
    *pending = (struct pending_packet){
        .next_ns = packet->begin_ns + origin->shift_ns,
        .sequence = merge->packet_count++,
        .packet = *packet,
        .origin = *origin,
        .cursor = cursor_start(packet, origin->classes, origin->shift_ns),
        .is_cut = is_cut,
    };
    merge->held_bytes += sizeof *pending + packet->size;
    vec_push(&merge->heap, pending);
    struct pending_packet **heap = merge->heap.items;
    size_t at = merge->heap.count - 1;
    for (; at && is_before(pending, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = pending;
}

static void pending_free(struct pending_packet *pending)
{
    free((void *)pending->packet.bytes);
    free(pending);
}

// Tells what came before the packet's events, and says whether it has any.
static bool start(struct merge *merge, struct pending_packet *pending)
{
    struct pairing *pairing = &merge->pairing;
    const struct packet *packet = &pending->packet;
    uint64_t time_ns = pending->next_ns;
    if (!pairing->threads.count)
        pairing->observer->first_ns = time_ns;
    pending->thread = threads_find(pairing, pending->origin.index, &packet->thread, time_ns);
    pending->thread->packet_count++;
    if (packet->is_after_exec)
        pairing_exec(pairing, pending->thread, time_ns);
    pairing->lacks_start |= packet->overwritten && !packet->thread.tid;
    if (packet->lost && !packet->is_kernel)
        pairing_break(pairing, pending->thread, time_ns);
    observer_tell_loss(pairing->observer, pending->thread, time_ns,
                       packet->lost - packet->overwritten, false);
    observer_tell_loss(pairing->observer, pending->thread, time_ns, packet->overwritten, true);
    if (packet->is_snapshot && pairing->observer->ops->snapshot)
        pairing->observer->ops->snapshot(pairing->observer, pending->thread, time_ns);
    if (!cursor_next(&pending->cursor))
        return false;
    if (packet->starts_with_stray)
        pairing_give_up(pairing, pending->thread, pending->cursor.header.frame, time_ns);
    return true;
}

static void end_first(struct merge *merge)
{
    struct pending_packet *pending = merge->heap.items[0];
    bool is_malformed = pending->cursor.at != pending->cursor.end;
    if (is_malformed && !pending->packet.is_kernel)
        pairing_break(&merge->pairing, pending->thread, pending->cursor.event.time_ns);
    if (is_malformed && !pending->is_cut && !merge->damage)
        merge->damage = error_new("the events of thread %d are damaged after %" PRIu64 " ns",
                                  pending->packet.thread.tid, pending->cursor.event.time_ns);
    pending->thread->packet_count--;
    merge->held_bytes -= sizeof *pending + pending->packet.size;
    pending_free(pending);
    vec_swap_remove(&merge->heap, 0);
}

void merge_advance(struct merge *merge, uint64_t until_ns, size_t keep_bytes)
{
    while (merge->held_bytes > keep_bytes && !merge->pairing.observer->is_done) {
        struct pending_packet *first = merge->heap.items[0];
        if (first->next_ns >= until_ns)
            return;
        uint64_t last_ns = until_ns - 1;
        size_t second = first_child(merge, 0);
        if (second < merge->heap.count && merge->heap.items[second]->next_ns < last_ns)
            last_ns = merge->heap.items[second]->next_ns;

        bool has_more = first->thread
                            ? pairing_feed(&merge->pairing, first->thread, &first->cursor, last_ns)
                            : start(merge, first);
        first->next_ns = first->cursor.event.time_ns;
        if (!has_more) {
            if (merge->now_ns < first->next_ns)
                merge->now_ns = first->next_ns;
            end_first(merge);
        }
        if (merge->heap.count)
            sink_first(merge);
    }
}

struct error *merge_finish(struct merge *merge)
{
    struct observer *observer = merge->pairing.observer;
    merge_advance(merge, UINT64_MAX, 0);
    pairing_finish(&merge->pairing, merge->now_ns);
    return observer->ops->finish ? observer->ops->finish(observer) : NULL;
}

void merge_fini(struct merge *merge)
{
    vec_each (pending, &merge->heap)
        pending_free(*pending);
    vec_fini(&merge->heap);
    pairing_fini(&merge->pairing);
    error_free(take(merge->damage));
}
