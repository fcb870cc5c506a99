#include "sinks/streams.h"

#include <stdio.h>

enum { MAX_OPEN_STREAMS = 32 };

struct trace_packet_header stream_header_of(const struct packet *packet, uint64_t discarded)
{
    uint64_t bits = (sizeof(struct trace_packet_header) + packet->size) * 8;
    return (struct trace_packet_header){
        .magic = TRACE_MAGIC,
        .flags = (packet->is_kernel ? TRACE_PACKET_KERNEL : 0u) |
                 (packet->is_after_exec ? TRACE_PACKET_AFTER_EXEC : 0u) |
                 (packet->overwritten ? TRACE_PACKET_OVERWRITTEN : 0u) |
                 (packet->is_snapshot ? TRACE_PACKET_SNAPSHOT : 0u),
        .event_count = (uint32_t)packet->event_count,
        .begin_ns = packet->begin_ns,
        .end_ns = packet->end_ns,
        .content_bits = bits,
        .packet_bits = bits,
        .discarded = discarded,
        .pid = packet->thread.pid,
        .tid = packet->thread.tid,
        .vpid = packet->thread.vpid,
        .vtid = packet->thread.vtid,
    };
}

struct error *stream_append(const struct folder *folder, struct ctf_stream *stream,
                            const struct packet *packet)
{
    struct trace_packet_header
        headers[STREAM_MOST_HEADER_BYTES / sizeof(struct trace_packet_header)];
    size_t count = 0;
    struct packet empty = {
        .thread = packet->thread, .begin_ns = packet->begin_ns, .end_ns = packet->begin_ns};
    // A loss is counted from the packet before it, and a stored packet reports one kind of loss.
    if (packet->lost && !stream->file.size)
        headers[count++] = stream_header_of(&empty, 0);
    if (packet->overwritten && packet->overwritten < packet->lost)
        headers[count++] =
            stream_header_of(&empty, stream->discarded + packet->lost - packet->overwritten);
    headers[count++] = stream_header_of(packet, stream->discarded + packet->lost);
    struct iovec parts[] = {{headers, count * sizeof *headers},
                            {(void *)packet->bytes, packet->size}};
    TRY(folder_append(folder, &stream->file, parts, COUNT_OF(parts)));
    stream->discarded += packet->lost;
    stream->end_ns = packet->end_ns;
    return NULL;
}

// Time must not go back within a file. Of the files that allow a packet, taking the one that ended
// last leaves the others for earlier packets, so there are only as many files as packets overlap.
struct ctf_stream *streams_choose(struct ctf_streams *streams, uint64_t begin_ns)
{
    struct ctf_stream *best = NULL;
    vec_each (stream, streams)
        if (stream->end_ns <= begin_ns && (!best || stream->end_ns > best->end_ns))
            best = stream;
    if (!best) {
        vec_push(streams, (struct ctf_stream){.file.fd = -1});
        best = vec_last(streams);
        snprintf(best->file.name, sizeof best->file.name, "%s%u", streams->prefix,
                 (unsigned)streams->count - 1);
    }
    if (best->file.fd < 0) {
        if (streams->open_count == MAX_OPEN_STREAMS)
            streams_close(streams);
        streams->open_count++;
    }
    return best;
}

void streams_close(struct ctf_streams *streams)
{
    vec_each (stream, streams)
        folder_file_close(&stream->file);
    streams->open_count = 0;
}
