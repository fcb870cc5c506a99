// Reads the packets of one stream file (abi/trace.h), checking their headers.
#pragma once

#include "abi/trace.h"
#include "base/vec.h"
#include "event/stream.h"

enum stream_status {
    STREAM_PACKET,
    STREAM_CUT_PACKET, // the file ends inside the packet's events
    STREAM_CUT_HEADER,
    STREAM_DAMAGED,
    STREAM_END,
};

struct stream_file {
    const char *path;
    int fd; // -1 while it is closed; any read opens it
    uint64_t size;
    // By these a file is known again, since `record --force` may put another in its place.
    uint64_t inode;
    struct trace_packet_header first_header;
    bool is_replaced;
    bool is_removed; // its events count as overwritten already, so it reads as empty

    // The packet at hand.
    enum stream_status status;
    uint64_t offset;
    struct trace_packet_header header;
    uint64_t lost;
    int os_code; // why it is damaged, if a read failed
};

struct stream_files {
    VEC_OF(struct stream_file);
};

// Finds the streams of a trace, each at its first packet. Their paths live in `arena`. They are
// closed, but for those of a trace with a limit on its size, whose writer may remove them.
MUST_USE struct error *stream_files_list(const char *folder, struct arena *arena,
                                         struct stream_files *files);

static inline bool stream_file_has_packet(const struct stream_file *file)
{
    return file->status == STREAM_PACKET || file->status == STREAM_CUT_PACKET;
}

// Reads the packet at hand, or as much as there is. The caller frees its bytes.
struct packet stream_file_read(struct stream_file *file);
// Moves on from a whole packet.
void stream_file_advance(struct stream_file *file);
// Says what is wrong with the packet at hand; NULL if nothing is.
struct error *stream_file_problem(const struct stream_file *file);
void stream_file_close(struct stream_file *file);
