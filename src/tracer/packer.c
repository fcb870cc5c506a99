#include "tracer/packer.h"

#include "base/clock.h"

#include <string.h>

enum { PACKET_BYTES = 512 * 1024, LARGEST_EVENT_BYTES = 65536, SHORT_COPY_BYTES = 32 };

void packer_init(struct packer *packer, struct sink *sink, bool uses_counter)
{
    *packer = (struct packer){.sink = sink,
                              .bytes = xrealloc(NULL, PACKET_BYTES + 2 * LARGEST_EVENT_BYTES, 1)};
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
        .stored_id = UINT32_MAX,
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

// Packs events until the packet is full or one needs attention, and returns where it stopped. This
// loop is most of what graft does while a program runs flat out.
static const uint8_t *pack(struct packer *packer, const uint8_t *raw, const uint8_t *end)
{
    const struct segment segment = packer->segment;
    struct packet_event last = packer->last;
    uint64_t floor_ns = last.time_ns ? last.time_ns : packer->floor_ns;
    uint8_t *out = packer->bytes + packer->packet.size;
    const uint8_t *full = packer->bytes + PACKET_BYTES;
    uint64_t count = 0, calls = 0;
    for (uint32_t size; out < full; raw += size, count++) {
        __builtin_prefetch(raw + 1024);
        struct raw_event event;
        const struct raw_class *class =
            packer_peek(packer, raw, (size_t)(end - raw), &event, &size);
        if (!class || class->stored_id == UINT32_MAX || size - class->least > class->spread ||
            event.ticks - segment.ticks >= segment.length_ticks)
            break;
        // The clock is read just before the event's place is taken, and a signal may come between.
        uint64_t time_ns = timebase_convert(&segment, event.ticks);
        floor_ns = time_ns > floor_ns ? time_ns : floor_ns;
        struct packet_event next = {floor_ns, event.frame_and_size, class->stored_id,
                                    event.id & RAW_TAIL_CALL};
        out = packet_put_header(out, &last, &next);
        last = next;
        calls += class->is_entry;

        size_t payload = size - sizeof event;
        if (payload <= SHORT_COPY_BYTES && end - raw >= (long)sizeof event + SHORT_COPY_BYTES)
            memcpy(out, raw + sizeof event, SHORT_COPY_BYTES);
        else
            memcpy(out, raw + sizeof event, payload);
        if (__builtin_expect(class->has_backtrace, 0) && !packer->sink_error)
            packer_check(packer, namer_scan(&packer->namer, packer->sink, packer->packet.thread.pid,
                                            class->class, out, payload));
        out += payload;
    }
    if (count && !packer->packet.event_count)
        packer->packet.begin_ns = ((const struct packet_extended_header *)packer->bytes)->time_ns;
    packer->packet.event_count += count;
    packer->packet.size = (size_t)(out - packer->bytes);
    packer->calls += calls;
    packer->last = last;
    return raw;
}

bool packer_add(struct packer *packer, const uint8_t *raw, size_t size, uint64_t *count)
{
    for (const uint8_t *end = raw + size;;) {
        uint64_t before = packer->packet.event_count;
        raw = pack(packer, raw, end);
        *count += packer->packet.event_count - before;
        if (packer->packet.size >= PACKET_BYTES)
            send(packer);
        if (raw == end)
            return true;
        struct raw_event event;
        uint32_t event_size;
        const struct raw_class *class =
            packer_peek(packer, raw, (size_t)(end - raw), &event, &event_size);
        if (!class || event_size - class->least > class->spread)
            return false;
        if (event.ticks - packer->segment.ticks >= packer->segment.length_ticks &&
            !timebase_find(&packer->timebase, event.ticks, &packer->segment))
            return false;
        if (class->stored_id == UINT32_MAX)
            declare(packer, event.id & RAW_ID_MASK);
    }
}

void packer_add_kernel(struct packer *packer, const struct event_class *class, uint64_t time_ns,
                       const uint8_t *payload, size_t size)
{
    uint32_t id = packer_register(packer, &(struct probe){.on_hit = class});
    if (packer->classes.items[id].stored_id == UINT32_MAX)
        declare(packer, id);
    struct packet *packet = &packer->packet;
    uint64_t floor_ns = packet->event_count ? packer->last.time_ns : packer->floor_ns;
    struct packet_event next = {.time_ns = time_ns > floor_ns ? time_ns : floor_ns,
                                .id = packer->classes.items[id].stored_id};
    uint8_t *out = packet_put_header(packer->bytes + packet->size, &packer->last, &next);
    packet->size = (size_t)((uint8_t *)mempcpy(out, payload, size) - packer->bytes);
    packet->begin_ns = packet->event_count++ ? packet->begin_ns : next.time_ns;
    packet->is_kernel = true;
    packer->last = next;
    if (packet->size >= PACKET_BYTES)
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
