// The files of a trace, for whoever writes or reads them. docs/trace-format.md explains them.
//
// A stream file is a run of packets, each a header and then events (abi/packet.h). No packet of a
// file begins before the one before it ended. The packets of a thread may be in any of the files.
#pragma once

#include <stdint.h>

#define TRACE_METADATA_FILE "metadata"
#define TRACE_CATALOG_FILE ".graft"
#define TRACE_STREAM_PREFIX "stream_"
// A trace with a limit on its size has this stream, which counts the events that were removed. Its
// first packet is padded with a u64: the number of the first segment that is left. The files of a
// segment are named stream_SEGMENT_N.
#define TRACE_REMOVED_FILE TRACE_STREAM_PREFIX "removed"
#define TRACE_SIGNATURE "graft-trace" // the catalog's first word; the version follows

#define TRACE_MAGIC 0xc1fc1fc1u
// The catalog's "size" until the writer has finished.
#define TRACE_SIZE_UNKNOWN UINT64_MAX

enum { TRACE_FIRST_VERSION = 1, TRACE_VERSION = 3, TRACE_MAX_PACKET_BYTES = 1 << 30 };

enum trace_packet_flag {
    TRACE_PACKET_KERNEL = 1,      // kernel events, which overlap the thread's other packets
    TRACE_PACKET_AFTER_EXEC = 2,  // the calls that were open in this process are over
    TRACE_PACKET_OVERWRITTEN = 4, // the increase in `discarded` made way for newer events
    TRACE_PACKET_SNAPSHOT = 8,    // it is empty; the thread's last return has triggered a snapshot
};

struct trace_packet_header {
    uint32_t magic;
    uint32_t stream_class; // 0
    uint32_t flags;
    uint32_t event_count;
    uint64_t begin_ns, end_ns; // CLOCK_MONOTONIC
    uint64_t content_bits;     // with this header
    uint64_t packet_bits;      // with any padding, which only a shim leaves
    // Events lost in this file so far. The increase belongs to this packet's thread, and came
    // before its events. Babeltrace cannot count a loss in a file's first packet, so keep that 0.
    uint64_t discarded;
    int32_t pid, tid, vpid, vtid;
};
_Static_assert(sizeof(struct trace_packet_header) == 72, "stored format");
