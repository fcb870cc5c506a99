#include "consumer/packetizer.h"

#include "base/clock.h"

#include <string.h>

enum { PACKET_BYTES = 512 * 1024, LARGEST_EVENT_BYTES = 65536, COPY_BYTES = 16 };

void packer_init(struct packer *packer, struct sink *sink, bool uses_counter)
{
    *packer = (struct packer){.sink = sink,
                              .bytes = xrealloc(NULL, PACKET_BYTES + 3 * LARGEST_EVENT_BYTES, 1)};
    timebase_init(&packer->timebase, uses_counter);
}

void packer_fini(struct packer *packer)
{
    error_free(packer->sink_error);
    timebase_fini(&packer->timebase);
    vec_fini(&packer->classes);
    map_fini(&packer->ids);
    namer_fini(&packer->namer);
    free(packer->bytes);
}

static struct raw_class describe(const struct event_class *class, struct mesh mesh)
{
    struct extent extent = event_class_extent(class);
    size_t spread = extent.most - extent.least;
    bool has_backtrace = false;
    for (uint32_t i = 0; i < class->field_count; i++)
        has_backtrace |= class->fields[i].layout->kind == LAYOUT_BACKTRACE;
    return (struct raw_class){
        .has_backtrace = has_backtrace,
        .has_goroutine = goroutine_is_in(class),
        .stored_id = UINT32_MAX,
        .quick_id = PACKET_EXTENDED_ID,
        .least = (uint32_t)(sizeof(struct raw_event) + extent.least),
        .spread = spread < LARGEST_EVENT_BYTES ? (uint32_t)spread : LARGEST_EVENT_BYTES,
        .is_entry = class->kind == EVENT_ENTRY,
        .class = class,
        .mesh = mesh,
    };
}

uint32_t packer_register(struct packer *packer, const struct probe *probe)
{
    uintptr_t known = (uintptr_t)map_get(&packer->ids, (uintptr_t)probe->on_hit);
    if (known)
        return (uint32_t)known - 1;
    uint32_t id = (uint32_t)packer->classes.count;
    struct mesh mesh = {probe->slower_than_ns, probe->max_depth,
                        probe->on_return && probe->on_return->filter};
    packer->has_meshes |= mesh.slower_than_ns || mesh.max_depth || mesh.has_return_filter;
    vec_push(&packer->classes, describe(probe->on_hit, mesh));
    vec_last(&packer->classes)->has_return = probe->on_return;
    packer->has_backtraces |= vec_last(&packer->classes)->has_backtrace;
    // Go's hooks are there even if none of its functions is traced.
    packer->has_goroutines |= goroutine_is_in(probe->on_hit) && probe->on_return;
    if (probe->on_return)
        vec_push(&packer->classes, describe(probe->on_return, mesh));
    map_put(&packer->ids, (uintptr_t)probe->on_hit, (void *)((uintptr_t)id + 1));
    return id;
}

void packer_check(struct packer *packer, struct error *error)
{
    if (packer->sink_error)
        error_free(error);
    else
        packer->sink_error = error;
}

// An entry and its return are declared together, so that a reader can supply the return of a tail
// call.
static void declare(struct packer *packer, uint32_t raw_id)
{
    struct raw_class *first = &packer->classes.items[raw_id];
    first -= first->class->kind == EVENT_RETURN;
    for (struct raw_class *raw = first; raw <= first + first->has_return; raw++) {
        raw->stored_id = packer->stored_count++;
        if (raw->stored_id < PACKET_EXTENDED_ID && !raw->has_backtrace)
            raw->quick_id = raw->stored_id;
        if (!packer->sink_error)
            packer_check(packer,
                         packer->sink->ops->declare(packer->sink, raw->stored_id, raw->class));
    }
}

static void send(struct packer *packer)
{
    struct packet *packet = &packer->packet;
    if (!packet->event_count && !packet->lost)
        return;
    if (packet->event_count)
        packet->end_ns = packer->last.time_ns;
    else
        packet->begin_ns = packet->end_ns =
            packer->floor_ns > 1 ? packer->floor_ns : clock_now_ns();
    packet->bytes = packer->bytes;
    if (!packer->sink_error)
        packer_check(packer, packer->sink->ops->write(packer->sink, packet));
    packer->tally.lost += packet->lost;
    packer->tally.unwritten += packer->sink_error ? packet->event_count + packet->lost : 0;
    packer->tally.events += packer->sink_error ? 0 : packet->event_count;
    packer->tally.calls += packer->sink_error ? 0 : packer->calls;
    packer->tally.lost += packer->sink_error ? packet->event_count : 0;
    packer_begin(packer, packet->thread, packet->end_ns);
}

void packer_begin(struct packer *packer, struct thread_ids thread, uint64_t last_ns)
{
    packer->packet = (struct packet){.thread = thread};
    packer->last = (struct packet_event){0};
    packer->floor_ns = last_ns + 1;
    packer->calls = 0;
}

// Adds an event, and returns its payload as stored.
static const uint8_t *append(struct packer *packer, struct packet_event next,
                             const uint8_t *payload, size_t size)
{
    struct packet *packet = &packer->packet;
    // The clock is read just before the event's place is taken, and a signal may come between.
    uint64_t floor_ns = packet->event_count ? packer->last.time_ns : packer->floor_ns;
    next.time_ns = next.time_ns > floor_ns ? next.time_ns : floor_ns;
    uint8_t *stored = packet_put_header(packer->bytes + packet->size, &packer->last, &next);
    packet->size = (size_t)((uint8_t *)mempcpy(stored, payload, size) - packer->bytes);
    packet->begin_ns = packet->event_count++ ? packet->begin_ns : next.time_ns;
    packer->last = next;
    return stored;
}

// Packs any one event. Returns its end, or NULL if it makes no sense.
static const uint8_t *pack_one(struct packer *packer, const uint8_t *raw, const uint8_t *end)
{
    struct raw_event event;
    uint32_t size;
    const struct raw_class *class = packer_peek(packer, raw, (size_t)(end - raw), &event, &size);
    if (!class || size - class->least > class->spread ||
        (event.ticks - packer->segment.ticks >= packer->segment.length_ticks &&
         !timebase_find(&packer->timebase, event.ticks, &packer->segment)))
        return NULL;
    if (class->stored_id == UINT32_MAX)
        declare(packer, event.id & RAW_ID_MASK);
    struct packet_event next = {timebase_convert(&packer->segment, event.ticks),
                                event.frame_and_size, class->stored_id, event.id & RAW_TAIL_CALL};
    const uint8_t *payload = append(packer, next, raw + sizeof event, size - sizeof event);
    packer->calls += class->is_entry;
    if (class->has_backtrace && !packer->sink_error)
        packer_check(packer, namer_scan(&packer->namer, packer->sink, packer->packet.thread.pid,
                                        class->class, payload, size - sizeof event));
    return raw + size;
}

// Packs the events that follow as long as they are ordinary, and returns where it stopped. This
// loop is most of what graft does while a program runs flat out, so it calls nothing, and copies in
// whole steps. The packet must have an event already, and room for all up to `end`.
static __attribute__((noinline)) const uint8_t *pack_run(struct packer *packer, const uint8_t *raw,
                                                         const uint8_t *end)
{
    const struct segment segment = packer->segment;
    const struct raw_class *classes = packer->classes.items;
    const size_t class_count = packer->classes.count;
    uint64_t last_ns = packer->last.time_ns, last_frame = packer->last.frame;
    uint64_t counts = 0; // of calls above, and of events below
    uint8_t *out = packer->bytes + packer->packet.size;
    while (end - raw >= (long)sizeof(struct raw_event) + COPY_BYTES) {
        __builtin_prefetch(raw + 2048);
        const volatile struct raw_event *event = (const volatile struct raw_event *)raw;
        uint64_t ticks = event->ticks, frame_and_size = event->frame_and_size;
        uint32_t id = event->id, size = (uint32_t)(frame_and_size >> RAW_FRAME_BITS);
        if ((id & RAW_ID_MASK) >= class_count || ticks - segment.ticks >= segment.length_ticks)
            break;
        const struct raw_class *class = &classes[id & RAW_ID_MASK];
        uint64_t time_ns = timebase_convert(&segment, ticks);
        uint64_t frame = frame_and_size & ((1ULL << RAW_FRAME_BITS) - 1);
        struct packet_event last = {.time_ns = last_ns, .frame = last_frame};
        struct packet_event next = {time_ns, frame, class->quick_id, id & RAW_TAIL_CALL};
        if (size - class->least > class->spread || end - raw < size + COPY_BYTES ||
            !packet_put_compact_header(out, &last, &next))
            break;
        out += sizeof(struct packet_compact_header);
        size_t copied = 0, payload = size - sizeof *event;
        do
            memcpy(out + copied, raw + sizeof *event + copied, COPY_BYTES);
        while (__builtin_expect((copied += COPY_BYTES) < payload, 0));
        out += payload;
        raw += size;
        last_ns = time_ns;
        last_frame = frame;
        counts += ((uint64_t) class->is_entry << 32) + 1;
    }
    packer->packet.event_count += (uint32_t)counts;
    packer->packet.size = (size_t)(out - packer->bytes);
    packer->calls += counts >> 32;
    packer->last = (struct packet_event){.time_ns = last_ns, .frame = last_frame};
    return raw;
}

bool packer_add(struct packer *packer, const uint8_t *raw, size_t size, uint64_t *count)
{
    for (const uint8_t *end = raw + size; raw < end;) {
        uint64_t before = packer->packet.event_count;
        raw = pack_one(packer, raw, end);
        if (!raw)
            return false;
        // A compact event is smaller than a raw one.
        raw = pack_run(packer, raw,
                       end - raw < LARGEST_EVENT_BYTES ? end : raw + LARGEST_EVENT_BYTES);
        *count += packer->packet.event_count - before;
        if (packer->packet.size >= PACKET_BYTES)
            send(packer);
    }
    return true;
}

void packer_add_kernel(struct packer *packer, const struct event_class *class, uint64_t time_ns,
                       const uint8_t *payload, size_t size)
{
    uint32_t id = packer_register(packer, &(struct probe){.on_hit = class});
    if (packer->classes.items[id].stored_id == UINT32_MAX)
        declare(packer, id);
    append(packer,
           (struct packet_event){.time_ns = time_ns, .id = packer->classes.items[id].stored_id},
           payload, size);
    packer->packet.is_kernel = true;
    if (packer->packet.size >= PACKET_BYTES)
        send(packer);
}

void packer_add_loss(struct packer *packer, uint64_t count)
{
    if (count && packer->packet.event_count)
        send(packer);
    packer->packet.lost += count;
}

uint64_t packer_end(struct packer *packer)
{
    send(packer);
    return packer->floor_ns - 1;
}
