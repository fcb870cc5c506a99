#include "sinks/rotation.h"

#include "base/file.h"
#include "sinks/reader_watch.h"
#include "sinks/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SEGMENTS = 8,
    PACKETS_PER_SEGMENT = 8,
    BLOCK_BYTES = 4096,
    SMALL_FILES = 4, // the folder, its closing stream, and two of TRACE_REMOVED_FILE
    MOST_QUEUED_BYTES = 64 << 20,
};

// What some packets hold, and report as missing.
struct packet_counts {
    uint64_t events, calls, lost, overwritten; // no event is in both of the last two
};

struct trace_segment {
    struct packet_counts counts;
    uint64_t begin_ns;
    uint64_t bytes, disk_bytes; // these three are set as it is sealed
    size_t file_count;
};

struct rotation {
    const struct folder *folder;
    struct sink *sink;
    const struct strbuf *metadata;
    uint64_t max_bytes, catalog_bytes;
    size_t published_metadata_bytes;

    uint64_t first_number;            // of the oldest segment
    vec(struct trace_segment) sealed; // oldest first
    struct trace_segment current;
    struct ctf_streams streams; // the current segment's
    struct packet_counts removed;
    uint64_t removed_file_bytes;
    uint64_t begin_ns;
    vec(char *) obsolete; // files that are out of the trace, and still there

    // Packets wait here while a reader is opening the trace.
    struct reader_watch watch;
    vec(struct packet) queue;
    size_t queue_start;
    uint64_t queued_bytes;
    struct packet_counts skipped; // those that newer ones have pushed out of the queue
    bool has_skipped;
};

static void add_counts(struct packet_counts *sum, struct packet_counts more)
{
    *sum = (struct packet_counts){sum->events + more.events, sum->calls + more.calls,
                                  sum->lost + more.lost, sum->overwritten + more.overwritten};
}

static struct packet_counts counts_of(const struct packet *packet)
{
    return (struct packet_counts){packet->event_count, packet->call_count,
                                  packet->lost - packet->overwritten, packet->overwritten};
}

static uint64_t on_disk(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static struct error *cannot(const struct rotation *rotation, const char *verb, const char *name)
{
    return error_os(errno, "cannot %s %s/%s", verb, rotation->folder->path, name);
}

static struct error *publish_metadata(struct rotation *rotation)
{
    const struct strbuf *text = rotation->metadata;
    if (text->length == rotation->published_metadata_bytes)
        return NULL;
    struct folder_file file = {.name = FOLDER_STAGED_PREFIX TRACE_METADATA_FILE, .fd = -1};
    TRY(folder_publish(
        rotation->folder, &file,
        folder_append(rotation->folder, &file, &(struct iovec){text->bytes, text->length}, 1)));
    rotation->published_metadata_bytes = text->length;
    return NULL;
}

// This one rename takes the earlier segments out of the trace, and counts their events.
static struct error *publish_removal(struct rotation *rotation, uint64_t first_number,
                                     struct packet_counts removed, uint64_t time_ns)
{
    struct ctf_stream stream = {
        .file = {.name = FOLDER_STAGED_PREFIX TRACE_REMOVED_FILE, .fd = -1}};
    struct packet packet = {.begin_ns = time_ns, .end_ns = time_ns};
    struct trace_packet_header first = stream_header_of(&packet, 0);
    first.packet_bits += 8 * sizeof first_number;
    struct iovec parts[] = {{&first, sizeof first}, {&first_number, sizeof first_number}};
    packet.overwritten = removed.events + removed.overwritten;
    packet.lost = packet.overwritten + removed.lost;
    struct error *error = folder_append(rotation->folder, &stream.file, parts, COUNT_OF(parts));
    TRY(folder_publish(rotation->folder, &stream.file,
                       error ?: stream_append(rotation->folder, &stream, &packet)));
    rotation->removed_file_bytes = stream.file.size;
    rotation->removed = removed;
    rotation->begin_ns = first_number ? time_ns : 0;
    rotation->sink->removal.events = removed.events;
    rotation->sink->removal.calls = removed.calls;
    return NULL;
}

// The two copies of a file trade places, so that the hidden one lacks only what was new. Where the
// file system can't do that, it lacks all.
static struct error *publish_streams(struct rotation *rotation)
{
    TRY(publish_metadata(rotation));
    streams_close(&rotation->streams);
    int fd = rotation->folder->fd;
    vec_each (stream, &rotation->streams) {
        const struct folder_file *file = &stream->file;
        if (file->size == stream->published_bytes)
            continue;
        uint64_t kept_bytes = stream->published_bytes;
        if (!kept_bytes ||
            renameat2(fd, file->name, fd, folder_published_name(file), RENAME_EXCHANGE) < 0) {
            TRY(folder_rename_staged(rotation->folder, file));
            kept_bytes = 0;
        }
        stream->published_bytes = file->size;
        stream->stale_bytes = file->size - kept_bytes;
        stream->unpublished_events = 0;
    }
    return NULL;
}

// Gives the hidden copy what it lacks.
static struct error *catch_up(const struct rotation *rotation, struct ctf_stream *stream)
{
    if (!stream->stale_bytes)
        return NULL;
    const char *name = folder_published_name(&stream->file);
    scoped_fd fd = openat(rotation->folder->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    for (char chunk[64 * 1024]; stream->stale_bytes;) {
        uint64_t offset = stream->published_bytes - stream->stale_bytes;
        size_t size = stream->stale_bytes < sizeof chunk ? stream->stale_bytes : sizeof chunk;
        if (fd < 0 || !file_read_at(fd, chunk, size, offset))
            return cannot(rotation, "read", name);
        TRY(folder_overwrite(rotation->folder, &stream->file, offset, chunk, size));
        stream->stale_bytes -= size;
    }
    return NULL;
}

static void begin_segment(struct rotation *rotation)
{
    rotation->current = (struct trace_segment){.begin_ns = UINT64_MAX};
    rotation->streams.count = 0;
    snprintf(rotation->streams.prefix, sizeof rotation->streams.prefix,
             FOLDER_STAGED_PREFIX TRACE_STREAM_PREFIX "%" PRIu64 "_",
             rotation->first_number + rotation->sealed.count);
}

static struct error *seal_segment(struct rotation *rotation)
{
    if (!rotation->streams.count)
        return NULL;
    TRY(publish_streams(rotation));
    struct trace_segment *segment = &rotation->current;
    vec_each (stream, &rotation->streams) {
        unlinkat(rotation->folder->fd, stream->file.name, 0);
        segment->bytes += stream->file.size;
        segment->disk_bytes += on_disk(stream->file.size);
    }
    segment->file_count = rotation->streams.count;
    vec_push(&rotation->sealed, *segment);
    begin_segment(rotation);
    return NULL;
}

// `skipped` events go with them. The next packet begins at `next_ns`.
static struct error *remove_segments(struct rotation *rotation, size_t count,
                                     struct packet_counts skipped, uint64_t next_ns)
{
    struct packet_counts removed = rotation->removed;
    add_counts(&removed, skipped);
    uint64_t begin_ns = rotation->current.begin_ns < next_ns ? rotation->current.begin_ns : next_ns;
    struct trace_segment *segments = rotation->sealed.items;
    for (size_t i = 0; i < rotation->sealed.count; i++) {
        if (i < count)
            add_counts(&removed, segments[i].counts);
        else if (segments[i].begin_ns < begin_ns)
            begin_ns = segments[i].begin_ns;
    }
    TRY(publish_removal(rotation, rotation->first_number + count, removed, begin_ns - 1));
    for (; count--; rotation->first_number++) {
        for (size_t i = 0; i < segments->file_count; i++)
            vec_push(&rotation->obsolete,
                     xformat(TRACE_STREAM_PREFIX "%" PRIu64 "_%zu", rotation->first_number, i));
        memmove(segments, segments + 1, --rotation->sealed.count * sizeof *segments);
    }
    return NULL;
}

// Descriptions cannot be removed, so they take at most half of the room from events. Each is
// there twice while it is being replaced.
static uint64_t room_for_events(const struct rotation *rotation)
{
    uint64_t taken = 2 * (on_disk(rotation->catalog_bytes) + on_disk(rotation->metadata->length)) +
                     (uint64_t)SMALL_FILES * BLOCK_BYTES;
    return rotation->max_bytes -
           (taken < rotation->max_bytes / 2 ? taken : rotation->max_bytes / 2);
}

static struct error *make_room(struct rotation *rotation, const struct packet *packet)
{
    // The trace has no gap, so all that is older than a skipped packet goes too.
    if (rotation->has_skipped) {
        TRY(seal_segment(rotation));
        TRY(remove_segments(rotation, rotation->sealed.count, rotation->skipped, packet->begin_ns));
        rotation->skipped = (struct packet_counts){0};
        rotation->has_skipped = false;
    }
    uint64_t needed = on_disk(packet->size + STREAM_MOST_HEADER_BYTES), current = 0, copies = 0;
    vec_each (stream, &rotation->streams) {
        current += on_disk(stream->file.size);
        copies += on_disk(stream->published_bytes);
    }
    if (current + needed > rotation->max_bytes / SEGMENTS) {
        TRY(seal_segment(rotation));
        current = copies = 0;
    }
    uint64_t used = current + copies + needed, room = room_for_events(rotation);
    vec_each (segment, &rotation->sealed)
        used += segment->disk_bytes;
    size_t count = 0;
    while (used > room && count < rotation->sealed.count)
        used -= rotation->sealed.items[count++].disk_bytes;
    rotation->sink->removal.is_oversized |=
        used + rotation->catalog_bytes + rotation->metadata->length > rotation->max_bytes;
    // The count of what was removed must come before all events, even those that graft gets late.
    bool is_late = packet->begin_ns <= rotation->begin_ns;
    return count || is_late
               ? remove_segments(rotation, count, (struct packet_counts){0}, packet->begin_ns)
               : NULL;
}

static struct error *store(struct rotation *rotation, const struct packet *packet)
{
    struct ctf_stream *stream = streams_choose(&rotation->streams, packet->begin_ns);
    stream->file.is_tight = true;
    TRY(catch_up(rotation, stream));
    TRY(stream_append(rotation->folder, stream, packet));
    stream->unpublished_events += packet->event_count + packet->lost;
    add_counts(&rotation->current.counts, counts_of(packet));
    if (packet->begin_ns < rotation->current.begin_ns)
        rotation->current.begin_ns = packet->begin_ns;
    return NULL;
}

static bool must_wait(struct rotation *rotation)
{
    size_t count = rotation->obsolete.count + 2; // the closing stream, and TRACE_REMOVED_FILE
    vec_each (segment, &rotation->sealed)
        count += segment->file_count;
    vec_each (stream, &rotation->streams)
        count += stream->published_bytes > 0;
    return reader_watch_is_opening(&rotation->watch, count) &&
           rotation->queued_bytes < MOST_QUEUED_BYTES;
}

static void dequeue(struct rotation *rotation)
{
    struct packet *packets = rotation->queue.items, *oldest = &packets[rotation->queue_start++];
    rotation->queued_bytes -= sizeof *oldest + oldest->size;
    free((void *)oldest->bytes);
    if (rotation->queue_start * 2 < rotation->queue.count)
        return;
    rotation->queue.count -= rotation->queue_start;
    memmove(packets, packets + rotation->queue_start, rotation->queue.count * sizeof *packets);
    rotation->queue_start = 0;
}

static void enqueue(struct rotation *rotation, const struct packet *packet)
{
    struct packet copy = *packet;
    uint8_t *bytes = xrealloc(NULL, packet->size + 1, 1);
    copy.bytes = packet->size ? memcpy(bytes, packet->bytes, packet->size) : bytes;
    vec_push(&rotation->queue, copy);
    rotation->queued_bytes += sizeof copy + copy.size;
    while (rotation->queued_bytes > rotation->max_bytes) {
        add_counts(&rotation->skipped, counts_of(&rotation->queue.items[rotation->queue_start]));
        rotation->has_skipped = true;
        dequeue(rotation);
    }
}

// `may_wait` leaves the rest undone as soon as a reader begins to open the trace. That is asked
// again just before each file goes, since graft may not have run for long.
static struct error *store_queued(struct rotation *rotation, bool may_wait)
{
    while (rotation->queue.count && !(may_wait && must_wait(rotation))) {
        const struct packet *packet = &rotation->queue.items[rotation->queue_start];
        TRY(make_room(rotation, packet));
        for (; rotation->obsolete.count;
             free(rotation->obsolete.items[--rotation->obsolete.count])) {
            const char *name = *vec_last(&rotation->obsolete);
            if (may_wait && must_wait(rotation))
                return NULL;
            if (unlinkat(rotation->folder->fd, name, 0) < 0 && errno != ENOENT)
                return cannot(rotation, "remove", name);
        }
        TRY(store(rotation, packet));
        dequeue(rotation);
    }
    return NULL;
}

struct error *rotation_write(struct rotation *rotation, const struct packet *packet,
                             uint64_t catalog_bytes)
{
    rotation->catalog_bytes = catalog_bytes;
    enqueue(rotation, packet);
    struct error *error = store_queued(rotation, true);
    // After an error, it is the caller that counts this packet as unwritten.
    if (error)
        free((void *)rotation->queue.items[--rotation->queue.count].bytes);
    if (rotation->queue.count == rotation->queue_start)
        rotation->queue.count = rotation->queue_start = 0;
    return error;
}

struct error *rotation_flush(struct rotation *rotation)
{
    TRY(store_queued(rotation, true));
    return must_wait(rotation) ? NULL : publish_streams(rotation);
}

struct error *rotation_finish(struct rotation *rotation, uint64_t *stream_bytes,
                              uint64_t *unwritten)
{
    scoped(error) unstored = store_queued(rotation, false);
    scoped(error) unsealed = seal_segment(rotation);
    *stream_bytes += rotation->removed_file_bytes;
    vec_each (segment, &rotation->sealed)
        *stream_bytes += segment->bytes;
    vec_each (stream, &rotation->streams) {
        *stream_bytes += stream->published_bytes;
        *unwritten += stream->unpublished_events;
    }
    for (; rotation->queue.count; dequeue(rotation))
        add_counts(&rotation->skipped, counts_of(&rotation->queue.items[rotation->queue_start]));
    *unwritten += rotation->skipped.events + rotation->skipped.lost + rotation->skipped.overwritten;
    return unstored ? take(unstored) : take(unsealed);
}

uint64_t rotation_begin_ns(const struct rotation *rotation)
{
    return rotation->begin_ns;
}

struct error *rotation_start(struct rotation *rotation, uint64_t start_ns)
{
    TRY(publish_metadata(rotation));
    return publish_removal(rotation, 0, rotation->removed, start_ns);
}

struct rotation *rotation_new(const struct folder *folder, struct sink *sink,
                              const struct strbuf *metadata, uint64_t max_bytes)
{
    struct rotation *rotation = xcalloc(1, sizeof *rotation);
    *rotation = (struct rotation){
        .folder = folder, .sink = sink, .metadata = metadata, .max_bytes = max_bytes};
    sink->packet_bytes = max_bytes / SEGMENTS / PACKETS_PER_SEGMENT;
    reader_watch_init(&rotation->watch, folder->path);
    begin_segment(rotation);
    return rotation;
}

void rotation_free(struct rotation *rotation)
{
    while (rotation->queue.count)
        dequeue(rotation);
    vec_fini(&rotation->queue);
    streams_close(&rotation->streams);
    vec_fini(&rotation->streams);
    vec_fini(&rotation->sealed);
    vec_each (name, &rotation->obsolete)
        free(*name);
    vec_fini(&rotation->obsolete);
    reader_watch_fini(&rotation->watch);
    free(rotation);
}
