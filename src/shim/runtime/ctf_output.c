// The output that writes CTF: it gives each event to its thread's writer, and takes back the entry
// of a call that is not to be kept.
#include "agent/withdrawal.h"
#include "shim/runtime/cost.h"
#include "shim/runtime/loader.h"
#include "shim/runtime/writer_pool.h"

// Where an entry is that its return may take back. It is packed into the record's id.
struct mark {
    uint64_t offset, size, serial;
};
enum { MARK_SIZE_SHIFT = 19, MARK_SERIAL_SHIFT = 64 - WRITER_SERIAL_BITS };

void output_start(const struct program_start *start)
{
    clock_start();
    folder_start(start);
}

void output_construct(void)
{
}

void output_count_loss(void)
{
    folder_count_loss(1);
}

struct thread_buffer *withdrawal_next_thread_buffer(const struct agent *agent, uint64_t *position)
{
    (void)agent;
    const struct writer *last = (const struct writer *)*position;
    struct writer *writer = last ? last->next : load_acquire(&process.own.writers);
    *position = (uint64_t)writer;
    return writer ? &writer->thread_buffer : NULL;
}

static struct packet_event describe(const struct occurrence *occurrence, uint64_t time_ns)
{
    return (struct packet_event){time_ns, occurrence->hit->frame, occurrence->event->id,
                                 occurrence->is_tail_call};
}

static bool is_entry(const struct occurrence *occurrence)
{
    return occurrence->event == occurrence->function->on_entry;
}

static bool is_sifted(const struct shim_function *function)
{
    return function->slower_than_ns || function->on_return->program->filter;
}

// The entry and the event after it have extended headers, so neither depends on the one before.
static bool take_back(struct writer *writer, const struct occurrence *exit, bool passes,
                      uint64_t time_ns)
{
    uint64_t id = exit->record->id;
    struct mark mark = {id % (1ULL << MARK_SIZE_SHIFT),
                        id % (1ULL << MARK_SERIAL_SHIFT) >> MARK_SIZE_SHIFT,
                        id >> MARK_SERIAL_SHIFT};
    uint8_t *start = (uint8_t *)writer->stream.packet + mark.offset, *end = start + mark.size;
    struct packet_event entry = {0};
    if (!mark.size || mark.serial != writer->packet_serial || end > writer->at ||
        !packet_get_header(start, end, &entry) || entry.frame != exit->hit->frame ||
        entry.id != exit->function->on_entry->id)
        return false;
    if (passes && (int64_t)(time_ns - entry.time_ns) >= (int64_t)exit->function->slower_than_ns)
        return false;
    size_t later = (size_t)(writer->at - end);
    struct trace_packet_header *packet = writer->stream.packet;
    writer_forget_last(writer);
    writer->at = start;
    store_release(&packet->content_bits, mark.offset * 8);
    against_handlers();
    runtime_copy(start, end, later);
    packet->event_count -= 2;
    writer_commit(writer, start + later);
    return true;
}

// The clock is read once the payload is in place. That takes a header of a known size, which is
// worth it for a large payload.
static void put_entry(struct writer *writer, const struct occurrence *entry, uint32_t size)
{
    enum { FEW_BYTES = 128 };
    const uint8_t *payload = writer->scratch.payload;
    writer_touch(writer, size);
    if (size <= FEW_BYTES) {
        writer_put(writer, describe(entry, clock_now_ns(&writer->clock)), payload, size);
        return;
    }
    runtime_copy(writer->at + sizeof(struct packet_extended_header), payload, size);
    writer_forget_last(writer);
    writer_commit(writer,
                  writer_begin(writer, describe(entry, clock_now_ns(&writer->clock))) + size);
}

static void put_marked(struct writer *writer, const struct occurrence *entry, uint32_t size)
{
    uint32_t offset = writer_used_bytes(writer);
    writer_forget_last(writer);
    put_entry(writer, entry, size);
    writer_forget_last(writer);
    struct mark mark = {offset, writer_used_bytes(writer) - offset, writer->packet_serial};
    entry->record->id =
        mark.offset | mark.size << MARK_SIZE_SHIFT | mark.serial << MARK_SERIAL_SHIFT;
}

// The shim's own work falls outside the call: before the entry's time, and after the return's.
static bool record_held(struct writer *writer, const struct occurrence *occurrence)
{
    uint64_t time_ns = is_entry(occurrence) ? 0 : clock_now_ns(&writer->clock);
    bool passes = payload_passes_filter(&writer->scratch, &writer->thread_buffer, occurrence);
    if (time_ns ? take_back(writer, occurrence, passes, time_ns) : !passes)
        return false;
    uint32_t size = payload_make(&writer->scratch, occurrence);
    if (!writer_reserve(writer, size))
        return true;
    if (time_ns)
        writer_put(writer, describe(occurrence, time_ns), writer->scratch.payload, size);
    else if (occurrence->record && is_sifted(occurrence->function))
        put_marked(writer, occurrence, size);
    else
        put_entry(writer, occurrence, size);
    return true;
}

static bool record_sampled(struct writer *writer, const struct occurrence *occurrence)
{
    if (cpu_count_down(&writer->thread_buffer.cost_countdown.untimed))
        return cost_record_timed(record_held, writer, occurrence);
    return record_held(writer, occurrence);
}

// The holder is a struct hit on a stack. It is gone for sure if this one has taken its place, or if
// it no longer points just beyond itself.
static bool is_abandoned(const struct writer *writer, const struct hit *hit)
{
    uint64_t holder = (uint64_t)writer->holder, size = hit->frame - (uint64_t)hit, frame;
    return holder - (uint64_t)hit + size < 2 * size ||
           (runtime_read(&process.agent, (int32_t)writer->thread_buffer.key, &frame, holder,
                         sizeof frame) &&
            frame != holder + size);
}

static bool record_in_handler(struct writer *writer, const struct occurrence *occurrence)
{
    struct scratch *scratch = &writer->handler_scratch;
    if (!payload_passes_filter(scratch, &writer->thread_buffer, occurrence) && is_entry(occurrence))
        return false;
    uint32_t size = payload_make(scratch, occurrence);
    if (!writer_can_queue(writer, size)) {
        // The holder may yet resume, so the writer stays its own, and the thread takes another.
        struct writer *fresh = writer_pool_claim();
        if (!fresh) {
            folder_count_loss(1);
            return true;
        }
        writer_move_queue(writer, fresh);
        writer = fresh;
    }
    writer_queue(writer, describe(occurrence, clock_monotonic_ns()), scratch->payload, size);
    if (!writer->holder)
        writer_move_queue(writer, writer);
    return true;
}

static inline bool
record_with_open_cursor(bool (*record)(struct writer *, const struct occurrence *),
                        struct writer *writer, const struct occurrence *occurrence)
{
    uint64_t cursor = payload_open_thread_buffer(&writer->thread_buffer);
    bool is_recorded = record(writer, occurrence);
    payload_close_thread_buffer(&writer->thread_buffer, cursor);
    return is_recorded;
}

static struct writer *own_writer(void)
{
    struct writer *writer = writer_of_thread;
    return writer && writer->generation == process.own.generation ? writer : NULL;
}

bool output_record(const struct occurrence *occurrence)
{
    struct writer *writer = own_writer();
    if (!writer && !(writer = writer_pool_claim())) {
        folder_count_loss(1);
        return true;
    }
    if (writer->holder) {
        HOLD_SIGNALS;
        if (!is_abandoned(writer, occurrence->hit))
            return record_with_open_cursor(record_in_handler, writer, occurrence);
        writer_settle(writer);
    }
    writer_hold(writer, occurrence->hit);
    bool is_recorded = record_with_open_cursor(record_sampled, writer, occurrence);
    writer_release(writer);
    return is_recorded;
}

void output_stock_up(void)
{
    struct writer *writer = own_writer();
    if (!writer && loader_has_library())
        writer = writer_pool_claim();
    HOLD_SIGNALS;
    while (writer && !writer->holder && stream_grow(&writer->stream))
        writer->end = (uint8_t *)writer->stream.packet + writer->stream.capacity;
}

static void trim(struct writer *writer)
{
    writer_settle(writer);
    stream_trim(&writer->stream, writer_used_bytes(writer));
    writer->end = (uint8_t *)writer->stream.packet + writer->stream.capacity;
}

void output_finish(void)
{
    if (!process.own.writers || !process_may(CALL_USE_FILES) ||
        process.own.pid != system_call(getpid, 0))
        return;
    HOLD_SIGNALS;
    stream_stop_others();
    if (own_writer())
        trim(own_writer());
    writer_pool_each_ended(trim);
}
