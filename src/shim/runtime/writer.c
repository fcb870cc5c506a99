#include "shim/runtime/writer.h"

struct cost_mean writer_room_cost;

// An event that a signal handler has left. Its payload follows.
struct queued {
    struct packet_event event;
    uint32_t size;
};

void writer_restart(struct writer *writer, uint32_t used)
{
    static uint32_t serials;
    stream_restart(&writer->stream, used);
    writer->at = (uint8_t *)(writer->stream.packet + 1);
    writer->end = (uint8_t *)writer->stream.packet + writer->stream.capacity;
    writer_forget_last(writer);
    writer->packet_serial = add_atomic(&serials, 1) % (1U << WRITER_SERIAL_BITS);
}

bool writer_make_room(struct writer *writer, uint32_t size)
{
    HOLD_SIGNALS;
    uint64_t start_ns = clock_monotonic_ns();
    while (!writer_has_room(writer, size) && stream_grow(&writer->stream))
        writer->end = (uint8_t *)writer->stream.packet + writer->stream.capacity;
    if (!writer_has_room(writer, size))
        writer_restart(writer, writer_used_bytes(writer));
    uint64_t bytes = (uint64_t)(writer->end - writer->at);
    if (bytes)
        cost_mean_add(&writer_room_cost,
                      (clock_monotonic_ns() - start_ns) * WRITER_ROOM_BYTES / bytes, 1);
    return writer_has_room(writer, size);
}

static uint32_t queued_size(uint32_t payload_size)
{
    return (uint32_t)(sizeof(struct queued) + payload_size + 7) & ~7U;
}

bool writer_can_queue(const struct writer *writer, uint32_t size)
{
    return writer->queued_bytes + queued_size(size) <= sizeof writer->queue;
}

void writer_queue(struct writer *writer, struct packet_event event, const void *payload,
                  uint32_t size)
{
    struct queued *item = (struct queued *)(writer->queue + writer->queued_bytes);
    *item = (struct queued){event, size};
    runtime_copy(item + 1, payload, size);
    writer->queued_bytes += queued_size(size);
}

void writer_move_queue(struct writer *from, struct writer *to)
{
    for (uint32_t at = 0; at < from->queued_bytes;) {
        const struct queued *item = (const struct queued *)(from->queue + at);
        if (writer_reserve(to, item->size))
            writer_put(to, item->event, item + 1, item->size);
        at += queued_size(item->size);
    }
    from->queued_bytes = 0;
}

void writer_empty_queue(struct writer *writer)
{
    HOLD_SIGNALS;
    writer_move_queue(writer, writer);
}

void writer_settle(struct writer *writer)
{
    writer_forget_last(writer); // it may be that of an event that was never committed
    writer_empty_queue(writer);
    payload_close_thread_buffer(&writer->thread_buffer,
                                writer->thread_buffer.cursor & ~CURSOR_OPEN);
    writer->holder = NULL;
}
