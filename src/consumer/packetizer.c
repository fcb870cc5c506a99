#include "consumer/packetizer.h"

#include "base/clock.h"
#include "event/tally.h"

#include <string.h>

enum { PACKET_BYTES = 512 * 1024, COPY_BYTES = 16 };

void packetizer_init(struct packetizer *packetizer, struct sink *sink, bool uses_counter)
{
    *packetizer = (struct packetizer){
        .sink = sink, .bytes = xrealloc(NULL, PACKET_BYTES + 3 * LARGEST_EVENT_BYTES, 1)};
    packetizer->packet_bytes =
        sink->packet_bytes && sink->packet_bytes < PACKET_BYTES ? sink->packet_bytes : PACKET_BYTES;
    packetizer->costs = (struct costs){
        .sink = sink, .raw_classes = &packetizer->classes, .clock_sync = &packetizer->clock_sync};
    class_registry_init(&packetizer->registry);
    clock_sync_init(&packetizer->clock_sync, uses_counter);
}

void packetizer_fini(struct packetizer *packetizer)
{
    error_free(packetizer->sink_error);
    clock_sync_fini(&packetizer->clock_sync);
    vec_each (class, &packetizer->classes)
        if (class->scan)
            address_scan_free(class->scan);
    vec_fini(&packetizer->classes);
    class_registry_fini(&packetizer->registry);
    symbolizer_fini(&packetizer->symbolizer);
    costs_fini(&packetizer->costs);
    free(packetizer->bytes);
}

uint64_t packetizer_time_ns(struct packetizer *packetizer, uint64_t ticks)
{
    struct segment segment;
    return ticks && clock_sync_find(&packetizer->clock_sync, ticks, &segment)
               ? clock_sync_convert(&segment, ticks)
               : packetizer->clock_sync.first_ns;
}

void packetizer_tell_unloads(struct packetizer *packetizer)
{
    packetizer_check(packetizer,
                     pointer_names_tell_ends(&packetizer->symbolizer.pointers,
                                             packetizer->sink_error ? NULL : packetizer->sink));
}

void packetizer_update(struct packetizer *packetizer)
{
    if (!class_registry_has_news(&packetizer->registry))
        return;
    size_t known = packetizer->classes.count;
    scoped_vec struct load_changes loads = {0};
    class_registry_take_news(&packetizer->registry, &packetizer->classes,
                             &packetizer->symbolizer.images, &loads);
    vec_each (change, &loads)
        address_spaces_change(&packetizer->symbolizer.pointers.spaces, change,
                              packetizer_time_ns(packetizer, change->ticks),
                              packetizer_time_ns(packetizer, change->unload_ticks));
    packetizer_tell_unloads(packetizer);
    for (size_t id = known; id < packetizer->classes.count; id++) {
        const struct raw_class *class = &packetizer->classes.items[id];
        const struct call_limits *limits = &class->limits;
        packetizer->has_call_limits |=
            limits->slower_than_ns || limits->max_depth || limits->has_return_filter;
        packetizer->costs.has_filters |=
            packetizer->has_call_limits || class->class->filter || class->class->tests_scope;
        // Go's hooks are there even if none of its functions is traced.
        packetizer->has_goroutines |= class->has_goroutine && class->has_return;
    }
}

uint32_t packetizer_register(struct packetizer *packetizer, const struct probe *probe)
{
    uint32_t id = class_registry_add(&packetizer->registry, probe);
    packetizer_update(packetizer);
    return id;
}

void packetizer_check(struct packetizer *packetizer, struct error *error)
{
    if (packetizer->sink_error)
        error_free(error);
    else
        packetizer->sink_error = error;
}

// An entry and its return are declared together, so that a reader can supply the return of a tail
// call.
static void declare(struct packetizer *packetizer, uint32_t raw_id)
{
    struct raw_class *first = &packetizer->classes.items[raw_id];
    first -= first->class->kind == EVENT_RETURN;
    for (struct raw_class *raw = first; raw <= first + first->has_return; raw++) {
        raw->stored_id = packetizer->stored_count++;
        raw->scan = address_scan_new(raw->class);
        packetizer->has_scans |= raw->scan != NULL;
        if (raw->stored_id < PACKET_EXTENDED_ID)
            raw->quick_id = raw->stored_id;
        if (!packetizer->sink_error)
            packetizer_check(packetizer, packetizer->sink->ops->declare(
                                             packetizer->sink, raw->stored_id, raw->class));
    }
}

uint32_t packetizer_declare(struct packetizer *packetizer, uint32_t raw_id)
{
    if (packetizer->classes.items[raw_id].stored_id == UINT32_MAX)
        declare(packetizer, raw_id);
    return packetizer->classes.items[raw_id].stored_id;
}

static void name_values(struct packetizer *packetizer, int32_t pid, const struct raw_class *class,
                        uint64_t time_ns, const uint8_t *payload, size_t size)
{
    if (!class->scan || packetizer->sink_error)
        return;
    struct naming naming = symbolizer_begin(&packetizer->symbolizer, packetizer->sink, pid);
    symbolizer_scan(&naming, class->scan, time_ns, payload, size);
    packetizer_check(packetizer, naming.error);
}

void packetizer_name_values(struct packetizer *packetizer, int32_t pid,
                            const struct raw_class *class, const uint8_t *payload, size_t size)
{
    name_values(packetizer, pid, class, ANY_TIME, payload, size);
}

void packetizer_add_tally(struct packetizer *packetizer, const struct tally *tally, uint32_t raw_id)
{
    if (packetizer->sink_error)
        return;
    packetizer_check(packetizer, packetizer->sink->ops->tally(packetizer->sink, tally));
    if (tally->kind != TALLY_OF_CLASS)
        return;
    packetizer->totals.events += tally->counts.calls + tally->counts.returns;
    packetizer->totals.calls +=
        packetizer->classes.items[raw_id].is_entry ? tally->counts.calls : 0;
}

static void send(struct packetizer *packetizer)
{
    struct packet *packet = &packetizer->packet;
    if (!packet->event_count && !packet->lost)
        return;
    if (packet->event_count)
        packet->end_ns = packetizer->last.time_ns;
    else
        packet->begin_ns = packet->end_ns =
            packetizer->floor_ns > 1 ? packetizer->floor_ns : clock_now_ns();
    packet->bytes = packetizer->bytes;
    if (!packetizer->sink_error)
        packetizer_check(packetizer, packetizer->sink->ops->write(packetizer->sink, packet));
    packetizer->totals.lost += packet->lost;
    packetizer->totals.overwritten += packetizer->sink_error ? 0 : packet->overwritten;
    packetizer->totals.unwritten += packetizer->sink_error ? packet->event_count + packet->lost : 0;
    packetizer->totals.events += packetizer->sink_error ? 0 : packet->event_count;
    packetizer->totals.calls += packetizer->sink_error ? 0 : packet->call_count;
    packetizer->totals.lost += packetizer->sink_error ? packet->event_count : 0;
    packetizer_begin(packetizer, packet->thread, packet->end_ns);
}

void packetizer_begin(struct packetizer *packetizer, struct thread_ids thread, uint64_t last_ns)
{
    packetizer->packet = (struct packet){.thread = thread};
    packetizer->last = (struct packet_event){0};
    packetizer->floor_ns = last_ns + 1;
}

// Adds an event, and returns its payload as stored.
static const uint8_t *append(struct packetizer *packetizer, struct packet_event next,
                             const uint8_t *payload, size_t size)
{
    struct packet *packet = &packetizer->packet;
    // The clock is read just before the event's place is taken, and a signal may come between.
    uint64_t floor_ns = packet->event_count ? packetizer->last.time_ns : packetizer->floor_ns;
    next.time_ns = next.time_ns > floor_ns ? next.time_ns : floor_ns;
    uint8_t *stored = packet_put_header(packetizer->bytes + packet->size, &packetizer->last, &next);
    packet->size = (size_t)((uint8_t *)mempcpy(stored, payload, size) - packetizer->bytes);
    packet->begin_ns = packet->event_count++ ? packet->begin_ns : next.time_ns;
    packetizer->last = next;
    return stored;
}

// Packs any one event. Returns its end, or NULL if it makes no sense.
static const uint8_t *pack_one(struct packetizer *packetizer, const uint8_t *raw,
                               const uint8_t *end)
{
    struct raw_event event;
    uint32_t size;
    const struct raw_class *class =
        packetizer_peek(packetizer, raw, (size_t)(end - raw), &event, &size);
    if (!class || size - class->least > class->spread ||
        (event.ticks - packetizer->segment.ticks >= packetizer->segment.length_ticks &&
         !clock_sync_find(&packetizer->clock_sync, event.ticks, &packetizer->segment)))
        return NULL;
    if (class->stored_id == UINT32_MAX)
        declare(packetizer, event.id & RAW_ID_MASK);
    struct packet_event next = {clock_sync_convert(&packetizer->segment, event.ticks),
                                event.frame_and_size, class->stored_id, event.id & RAW_TAIL_CALL};
    const uint8_t *payload = append(packetizer, next, raw + sizeof event, size - sizeof event);
    packetizer->packet.call_count += class->is_entry;
    name_values(packetizer, packetizer->packet.thread.pid, class, packetizer->last.time_ns, payload,
                size - sizeof event);
    return raw + size;
}

// Packs the events that follow as long as they are ordinary, and returns where it stopped. This
// loop is most of what graft does while a program runs flat out, so it calls nothing, and copies in
// whole steps. The packet must have an event already, and room for all up to `end`. With
// `naming` it also has addresses named, which takes a call unless they are settled.
static inline __attribute__((always_inline)) const uint8_t *pack_run(struct packetizer *packetizer,
                                                                     const uint8_t *raw,
                                                                     const uint8_t *end,
                                                                     struct naming *naming)
{
    const struct segment segment = packetizer->segment;
    const struct raw_class *classes = packetizer->classes.items;
    const size_t class_count = packetizer->classes.count;
    uint64_t last_ns = packetizer->last.time_ns, last_frame = packetizer->last.frame;
    uint64_t counts = 0; // of calls above, and of events below
    uint8_t *out = packetizer->bytes + packetizer->packet.size;
    while (end - raw >= (long)sizeof(struct raw_event) + COPY_BYTES) {
        __builtin_prefetch(raw + 2048);
        const volatile struct raw_event *event = (const volatile struct raw_event *)raw;
        uint64_t ticks = event->ticks, frame_and_size = event->frame_and_size;
        uint32_t id = event->id, size = (uint32_t)(frame_and_size >> RAW_FRAME_BITS);
        if ((id & RAW_ID_MASK) >= class_count || ticks - segment.ticks >= segment.length_ticks)
            break;
        const struct raw_class *class = &classes[id & RAW_ID_MASK];
        uint64_t time_ns = clock_sync_convert(&segment, ticks);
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
        if (naming && class->scan && !symbolizer_is_settled(naming, class->scan, time_ns, out))
            symbolizer_scan(naming, class->scan, time_ns, out, payload);
        out += payload;
        raw += size;
        last_ns = time_ns;
        last_frame = frame;
        counts += ((uint64_t) class->is_entry << 32) + 1;
    }
    packetizer->packet.event_count += (uint32_t)counts;
    packetizer->packet.size = (size_t)(out - packetizer->bytes);
    packetizer->packet.call_count += counts >> 32;
    packetizer->last = (struct packet_event){.time_ns = last_ns, .frame = last_frame};
    return raw;
}

static __attribute__((noinline)) const uint8_t *
pack_plain_run(struct packetizer *packetizer, const uint8_t *raw, const uint8_t *end)
{
    return pack_run(packetizer, raw, end, NULL);
}

static __attribute__((noinline)) const uint8_t *
pack_named_run(struct packetizer *packetizer, const uint8_t *raw, const uint8_t *end)
{
    struct naming naming =
        symbolizer_begin(&packetizer->symbolizer, packetizer->sink, packetizer->packet.thread.pid);
    raw = pack_run(packetizer, raw, end, &naming);
    packetizer_check(packetizer, naming.error);
    return raw;
}

bool packetizer_add(struct packetizer *packetizer, const uint8_t *raw, size_t size, uint64_t *count)
{
    for (const uint8_t *end = raw + size; raw < end;) {
        uint64_t before = packetizer->packet.event_count;
        raw = pack_one(packetizer, raw, end);
        if (!raw)
            return false;
        // A compact event is smaller than a raw one.
        const uint8_t *run_end = end - raw < LARGEST_EVENT_BYTES ? end : raw + LARGEST_EVENT_BYTES;
        raw = packetizer->has_scans && !packetizer->sink_error
                  ? pack_named_run(packetizer, raw, run_end)
                  : pack_plain_run(packetizer, raw, run_end);
        *count += packetizer->packet.event_count - before;
        if (packetizer->packet.size >= packetizer->packet_bytes)
            send(packetizer);
    }
    return true;
}

void packetizer_add_kernel(struct packetizer *packetizer, const struct event_class *class,
                           uint64_t time_ns, const uint8_t *payload, size_t size)
{
    uint32_t id = packetizer_register(packetizer, &(struct probe){.on_hit = class});
    append(packetizer,
           (struct packet_event){.time_ns = time_ns, .id = packetizer_declare(packetizer, id)},
           payload, size);
    name_values(packetizer, packetizer->packet.thread.pid, &packetizer->classes.items[id], time_ns,
                payload, size);
    packetizer->packet.is_kernel = true;
    if (packetizer->packet.size >= packetizer->packet_bytes)
        send(packetizer);
}

void packetizer_add_loss(struct packetizer *packetizer, uint64_t count)
{
    if (count && packetizer->packet.event_count)
        send(packetizer);
    packetizer->packet.lost += count;
}

void packetizer_add_overwritten(struct packetizer *packetizer, uint64_t count)
{
    packetizer_add_loss(packetizer, count);
    packetizer->packet.overwritten += count;
}

uint64_t packetizer_end(struct packetizer *packetizer)
{
    send(packetizer);
    return packetizer->floor_ns - 1;
}

void packetizer_mark_snapshot(struct packetizer *packetizer, struct thread_ids thread,
                              uint64_t time_ns)
{
    struct packet mark = {
        .thread = thread, .begin_ns = time_ns, .end_ns = time_ns, .is_snapshot = true};
    if (!packetizer->sink_error)
        packetizer_check(packetizer, packetizer->sink->ops->write(packetizer->sink, &mark));
}
