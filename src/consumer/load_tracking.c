#include "consumer/load_tracking.h"

static struct address_spaces *spaces_of(struct packetizer *packetizer)
{
    return &packetizer->symbolizer.pointers.spaces;
}

static uint64_t now_ns(struct packetizer *packetizer)
{
    return packetizer_time_ns(packetizer, clock_sync_ticks(&packetizer->clock_sync));
}

void load_tracking_meet_thread(const struct thread_buffer_reader *thread_buffer,
                               struct packetizer *packetizer)
{
    uint32_t number =
        __atomic_load_n(&thread_buffer->thread_buffer->inherited_load_map, __ATOMIC_RELAXED);
    if (!number || thread_buffer->thread.pid <= 0)
        return;
    packetizer_update(packetizer);
    address_spaces_inherit(spaces_of(packetizer), thread_buffer->thread.pid, number,
                           packetizer_time_ns(packetizer, thread_buffer->absent_ticks));
    packetizer_tell_unloads(packetizer);
}

void load_tracking_check_requests(struct pool_reader *reader, struct packetizer *packetizer)
{
    uint64_t unanswered = __atomic_load_n(&reader->pool->unanswered, __ATOMIC_RELAXED);
    if (unanswered == reader->unanswered)
        return;
    reader->unanswered = unanswered;
    packetizer_update(packetizer);
    uint64_t since_ns = packetizer_time_ns(packetizer, reader->swept_ticks);
    address_spaces_doubt(spaces_of(packetizer), reader->shared->first_pid, since_ns);
    vec_each (thread_buffer, &reader->thread_buffers)
        address_spaces_doubt(spaces_of(packetizer), thread_buffer->thread.pid, since_ns);
    packetizer_tell_unloads(packetizer);
}

void load_tracking_leave_pool(const struct pool_reader *reader, struct packetizer *packetizer)
{
    packetizer_update(packetizer);
    address_spaces_forget_pool(spaces_of(packetizer), reader->shared->inode);
}

void load_tracking_purge(const struct map *readers, struct packetizer *packetizer)
{
    if (!address_spaces_are_many(spaces_of(packetizer)))
        return;
    scoped_map unread = {0};
    map_each (entry, readers) {
        struct pool_reader *reader = entry->value;
        vec_each (thread_buffer, &reader->thread_buffers)
            map_put(&unread, (uint32_t)thread_buffer->thread.pid, reader);
    }
    address_spaces_purge(spaces_of(packetizer), &unread, now_ns(packetizer));
    packetizer_tell_unloads(packetizer);
}

void load_tracking_end(struct packetizer *packetizer)
{
    address_spaces_end(spaces_of(packetizer), now_ns(packetizer));
    packetizer_tell_unloads(packetizer);
}
