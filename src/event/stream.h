// What flows from a session to a sink, and from there to a reader: classes, packets and remarks.
#pragma once

#include "base/error.h"
#include "event/event.h"

// An id is 0 where it could not be learnt.
struct thread_ids {
    int32_t pid, tid;   // in graft's PID namespace
    int32_t vpid, vtid; // in the process's own
};

// A run of one thread's events, in the format of abi/packet.h. Times are CLOCK_MONOTONIC.
// A thread's packets arrive in order, and each begins later than the one before it ended.
struct packet {
    struct thread_ids thread;
    uint64_t begin_ns, end_ns; // of the first and the last event
    uint64_t lost;             // events that the thread dropped just before these
    uint64_t overwritten;      // those of the lost that made way for newer ones, as was asked for
    uint64_t event_count;      // 0 if the packet only reports a loss
    uint64_t call_count;       // of entries among the events; only a session's packets have it
    const uint8_t *bytes;
    size_t size;
    bool is_kernel; // kernel events are a sequence of their own, which overlaps the thread's calls
    bool is_after_exec;     // the first of a new program: the calls open in this process are over
    bool is_snapshot;       // it only tells that the thread's last return has triggered a snapshot
    bool starts_with_stray; // a return that is not that of the call which is open at its frame
};

struct skipped {
    const char *function, *object, *reason;
};

// A program that graft could not enter, or an object that it could not patch in one process.
struct untraced {
    int32_t pid; // 0 if it is not known
    const char *object, *reason;
};

// The name of a code address in a backtrace.
struct code_name {
    int32_t pid;
    uint64_t address;
    const char *function, *file; // either may be NULL
    uint32_t line;
    // With no `function`, what stands for it as a caller: "git+0x289700". It may be NULL too.
    const char *stand_in;
};

// A function or a global that some stored pointer points into.
struct symbol_name {
    uint32_t object;        // the number of its file
    uint64_t address, size; // the file's own; no two of one file overlap
    bool is_function;
    const char *name;
};

// A process has had a file loaded. It is told again, with the same `from_ns`, once that has ended.
struct object_mapping {
    int32_t pid;
    uint32_t object;
    uint64_t start, end;        // in the process
    uint64_t bias;              // what to add to the file's addresses
    uint64_t from_ns, until_ns; // the latter is UINT64_MAX until then
};

// Stands for the time of a value that sums up many events.
enum { ANY_TIME = 0 };

enum cost_kind {
    COST_OF_EVENT,  // one event of any class that has no cost of its own
    COST_OF_CLASS,  // one event of the class `id`
    COST_OF_WAITS,  // all waits for a sub-buffer so far
    COST_OF_UNKEPT, // all rejected events so far that could be counted; it tells of filters
};

// Time that tracing takes from the traced threads. It replaces the last of its kind and class.
struct cost {
    enum cost_kind kind;
    uint32_t id;
    uint64_t ns;
};

// The time between two readings of the counters of ACTION_TALLY.
struct interval {
    uint64_t from_ns, to_ns;
    bool is_last;
};

struct sink;
struct tally;

// Calls never overlap. Arguments are borrowed for the call, but a class lasts as long as the sink.
// After an error a sink gets nothing more but `finish`, and what it accepted stays readable.
struct sink_ops {
    // Comes before the first packet that uses `id`. Ids count up from 0.
    struct error *(*declare)(struct sink *sink, uint32_t id, const struct event_class *class);
    struct error *(*write)(struct sink *sink, const struct packet *packet);
    struct error *(*skip)(struct sink *sink, const struct skipped *skipped);
    struct error *(*note_untraced)(struct sink *sink, const struct untraced *untraced);
    struct error *(*name_code)(struct sink *sink, const struct code_name *name);
    // These two are NULL if the sink has no use for the names of pointers.
    struct error *(*name_symbol)(struct sink *sink, const struct symbol_name *symbol);
    struct error *(*note_mapping)(struct sink *sink, const struct object_mapping *mapping);
    // NULL if the sink has no use for costs, which are then not measured.
    struct error *(*note_cost)(struct sink *sink, const struct cost *cost);
    // These two are NULL unless the sink takes the counters of ACTION_TALLY (event/tally.h). All
    // that was counted in an interval has come when it ends.
    struct error *(*tally)(struct sink *sink, const struct tally *tally);
    struct error *(*end_interval)(struct sink *sink, const struct interval *interval);
    // All events before `until_ns` have been written, bar a straggler from a thread that was
    // preempted inside a probe. Comes several times a second.
    struct error *(*flush)(struct sink *sink, uint64_t until_ns);
    // `unwritten` events were dropped because this sink had failed.
    struct error *(*finish)(struct sink *sink, uint64_t unwritten);
    void (*free)(struct sink *sink);
};

// What a sink has taken, and removed again to stay within a size.
struct removal {
    uint64_t events, calls;
    bool is_oversized; // descriptions have left too little room, so the size is exceeded
};

struct sink {
    const struct sink_ops *ops;
    size_t packet_bytes; // if set, a packet should end once it has that many
    struct removal removal;
};

static inline void sink_free(struct sink *sink)
{
    sink->ops->free(sink);
}
DEFINE_SCOPED(sink)
