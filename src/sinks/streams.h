// A set of stream files (abi/trace.h), which takes packets in any order of time.
#pragma once

#include "abi/trace.h"
#include "base/vec.h"
#include "event/stream.h"
#include "sinks/folder.h"

struct ctf_stream {
    struct folder_file file;
    uint64_t end_ns;
    uint64_t discarded;

    // For sinks/rotation.c, under which `file` is a hidden copy.
    uint64_t published_bytes;
    uint64_t stale_bytes; // the last of those, which the copy lacks
    uint64_t unpublished_events;
};

// Zeroed but for the prefix of its files' names, it is empty.
struct ctf_streams {
    VEC_OF(struct ctf_stream);
    char prefix[36];
    size_t open_count;
};

// The most that a packet adds to a file beyond its events.
enum { STREAM_MOST_HEADER_BYTES = 3 * sizeof(struct trace_packet_header) };

struct trace_packet_header stream_header_of(const struct packet *packet, uint64_t discarded);
MUST_USE struct error *stream_append(const struct folder *folder, struct ctf_stream *stream,
                                     const struct packet *packet);

// The stream for a packet that begins then. It may be new, and may be opened.
struct ctf_stream *streams_choose(struct ctf_streams *streams, uint64_t begin_ns);
void streams_close(struct ctf_streams *streams);
