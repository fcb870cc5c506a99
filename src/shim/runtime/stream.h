// One thread's two files. It writes events straight into the last packet of `stream_N_tail`, which
// is mapped, so they outlast a crash, an exec or a kill with no help from the process. When that
// packet is full it is appended to `stream_N`, and starts again. Each file is a valid stream at all
// times, but for the moment in which it grows.
//
// The mapping holds a lock on the tail. When that is free, another process takes the pair over, so
// there are only as many files as threads ran at one time.
//
// No descriptor stays open. Signals must be held, and failures are negated errnos.
#pragma once

#include "abi/trace.h"
#include "shim/runtime/folder.h"

struct stream {
    struct trace_packet_header *packet; // the one being filled; NULL unless the stream is open
    uint32_t capacity;                  // of that, with its header
    uint32_t number;
    uint64_t inode;        // of the tail
    uint64_t reserved_end; // of the other file's blocks, or 0
    char *name;            // within `path`
    char path[FOLDER_PATH_BYTES];
};

// Leaves it to stream_restart() to begin the first packet.
long stream_open(struct stream *stream);

// Makes the packet larger, if it can.
bool stream_grow(struct stream *stream);
// Stores the packet, whose first `used` bytes count, and begins an empty one. Events that can't be
// stored are counted in the new packet.
void stream_restart(struct stream *stream, uint32_t used);
// Gives back the room after the first `used` bytes.
void stream_trim(struct stream *stream, uint32_t used);

// Has other threads wait before they change a file's size, so that the process's end cuts none.
void stream_stop_others(void);
