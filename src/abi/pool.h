// The memory that a traced program shares with the tracer. One pool serves a program from its exec
// (or the attach) on, together with every process that it forks. Neither side trusts what the other
// wrote: there are no pointers here, and every offset is checked.
//
// Each thread owns a *thread buffer*: a chain of *sub-buffers*, as LTTng calls them, to which it
// appends its events. Sub-buffers are all of one size and are taken from the pool's `buffers`; a
// name with a bare `buffer` in it means one of those. The thread buffer's cursor is the one word
// that commits anything, so a thread may be killed or take a signal at any instruction:
//
//   1. swap the cursor for itself plus CURSOR_OPEN
//   2. write the event at the cursor
//   3. swap that for the event's end
//
// Only the thread and its signal handlers write the cursor, so the swaps need no bus lock. A
// handler that finds it open pins the sub-buffer, which keeps the tracer from reusing it, and
// starts another. The interrupted writer then fails step 3, drops its pin and starts over; if it
// never resumes, nothing is amiss.
//
// Generated code leaves out step 1 in a thread that has restartable sequences (agent/restart.h),
// and step 3 is then a plain addition: the kernel lets no handler run in between.
#pragma once

#include "abi/cost.h"
#include "abi/scope.h"
#include "abi/triggers.h"

#include <stdint.h>

// Parts of the shared layouts start on multiples of this, which must be whole pages.
enum { LAYOUT_PAGE_BYTES = 4096 };

enum {
    POOL_THREAD_BUFFERS = 16384,
    POOL_MAX_BUFFERS = 16384,
    POOL_MAILBOXES = 128,
    POOL_REJECTION_STRIPES = 1024,
    THREAD_BUFFER_PINS = 4,
    THREAD_SPAN_STACKS = 7,
};

// A cursor is an offset, this bit, and above it the number of events in the sub-buffer.
#define CURSOR_OPEN (1ULL << 32)
#define CURSOR_ONE_EVENT (1ULL << 33)
// The cursor of a thread buffer that has no sub-buffer yet. It is an offset beyond any pool.
#define CURSOR_NONE 0xffffffffU

// A sub-buffer that is reused was last in the cache of the tracer's processor. A writer prefetches
// this far ahead, or it would wait for every cache line in turn.
enum { BUFFER_PREFETCH_BYTES = 1024 };

// The start of a sub-buffer. Offsets, here and in a cursor, count from the pool's `buffers`.
struct buffer_header {
    uint32_t previous_end; // where the events of the previous sub-buffer end, or CURSOR_NONE
    uint32_t sequence;     // one more than that of the previous sub-buffer
    uint64_t lost;         // the thread buffer's `lost` when this sub-buffer began

    // The rest is only for ON_FULL_OVERWRITE, under which sub-buffers leave the chain at any place.
    uint64_t preceding;    // events in all earlier sub-buffers
    uint32_t epoch;        // see abi/triggers.h
    uint32_t earlier_end;  // as `previous_end`, for the last sub-buffer of an earlier epoch
    uint32_t open_entries; // of calls that may trigger, and have yet to return
    uint32_t owner;        // one more than the thread buffer's index; 0 once it is unlinked
};
_Static_assert(sizeof(struct buffer_header) == 40, "shared layout");

enum {
    RAW_TAIL_CALL = 1 << 30,
    RAW_DOUBTFUL = RAW_TAIL_CALL, // the same bit of a return or a jump: see abi/packet.h
    RAW_REJECTED = 1 << 29, // a return that failed its filter; its only payload is its goroutine
    RAW_ID_MASK = RAW_REJECTED - 1,
    RAW_FRAME_BITS = 48,
};

// An event in a sub-buffer. Its payload follows.
struct __attribute__((packed)) raw_event {
    uint64_t ticks;
    uint64_t frame_and_size; // the frame (abi/packet.h), and above it the size of the whole event
    uint32_t id;             // with RAW_ flags
};
_Static_assert(sizeof(struct raw_event) == 20, "shared layout");

// Whether a thread's events are recorded. That is decided at its first event.
enum thread_state { THREAD_UNDECIDED, THREAD_ENABLED, THREAD_DISABLED };

// Set where a thread has cloned a task that uses its thread pointer, so that only the kernel can
// tell the two apart.
enum thread_sharing { THREAD_ALONE, THREAD_SHARED_UNTIL_EXEC, THREAD_SHARED };

// Whether the kernel aborts the thread's restartable sequences (agent/restart.h).
enum thread_restarts { RESTARTS_UNKNOWN, RESTARTS_YES, RESTARTS_NO };

// A new namespace whose inode number could not be read.
enum { PID_NAMESPACE_UNNAMED = 1 };

// The program has taken away a part of a thread's stack, which is not read directly from then on.
enum { STACK_WITHDRAWN = 1 };

// The open spans of one kind on a thread (agent/nested_spans.h). With no depth it is free.
union span_stack {
    struct {
        uint16_t kind, depth;
    };
    uint32_t word;
};

// The head of a thread's chain of sub-buffers, and what else the agent keeps for that thread. A
// zeroed one is free. The tracer frees it once its thread is dead.
struct thread_buffer {
    uint64_t key; // the process's token << 32 | vtid
    uint64_t cursor;
    uint8_t state, sharing, restarts; // generated code tests these and the next at once
    uint8_t zero;
    int32_t vpid;
    uint64_t pid_namespace; // an inode number, or PID_NAMESPACE_UNNAMED
    uint64_t lost;
    uint32_t pins[THREAD_BUFFER_PINS]; // the cursors of interrupted writers, or 0
    int32_t pid, tid;                  // the tracer's answer to REQUEST_THREAD_STATE
    uint64_t stack_low;                // the stack is known to be readable from here to `stack_top`
    uint64_t stack_floor;              // and known not to reach below here
    union {
        uint32_t call_count; // for LTTng: see struct tracepoint_trailer
        uint32_t memo_owner; // otherwise: names it in memos (abi/backtrace.h), or 0
    };
    uint8_t is_emitting;  // the thread is inside LTTng-UST
    uint8_t is_on_detour; // these are agent/detour.h's
    uint16_t last_spare_stack;
    uint64_t own_stack_start, own_stack_end;
    uint32_t own_stack_bytes;
    uint16_t next_pin;
    uint8_t restart_checks; // agent/restart.c's
    uint8_t unused;
    uint32_t inherited_load_map; // that of its process (struct load_state), if a fork gave it that
    struct cost_countdown cost_countdown;
    uint64_t stack_top; // the thread pointer, perhaps with STACK_WITHDRAWN

    // For ACTION_TALLY (abi/tally.h).
    uint64_t covered_ns;   // the time so far in calls that have ended, nested ones counting once
    uint64_t tally_cursor; // the free part of its newest chunk
    uint32_t tally_root, newest_row;
    uint8_t to_line[40];

    union span_stack span_stacks[THREAD_SPAN_STACKS];
    uint32_t span_count;
    struct scope_cache scope;
};
_Static_assert(sizeof(struct thread_buffer) == 256, "generated code needs a power of two");

enum request_kind {
    REQUEST_LOADED = 1,   // the loader has mapped or unmapped libraries
    REQUEST_EXEC,         // arguments: directory descriptor, address of the path
    REQUEST_THREAD_STATE, // arguments: the thread buffer's index
    REQUEST_RENAME,       // arguments: the vtid that is being named, address of the name
    REQUEST_PROVIDED,     // a new program has tried to load the LTTng provider
    REQUEST_CODE_CHANGE,  // arguments: the address of a struct code_change
    REQUEST_HEAP_GRANTS,  // arguments: the epoch, the turn (abi/agent.h); nobody waits for it
};

// The states of a mailbox, which carries one request. The thread that asks goes FREE -> FILLING ->
// ASKED, and waits until the ticket changes. The tracer goes ASKED -> TAKEN, and in the end ->
// FREE. In between it may go TAKEN -> MAP_ASKED, to have the thread map code at arguments[0] of
// size arguments[1], or data if arguments[2] is set; the answer comes in arguments[0], with
// MAP_ASKED -> MAPPED. A thread that gives up goes ASKED -> FREE or TAKEN -> ABANDONED.
enum mailbox_state {
    MAILBOX_FREE,
    MAILBOX_FILLING,
    MAILBOX_ASKED,
    MAILBOX_TAKEN,
    MAILBOX_MAP_ASKED,
    MAILBOX_MAPPED,
    MAILBOX_ABANDONED
};

struct mailbox {
    uint32_t state, ticket;
    uint32_t kind;
    uint32_t denied_calls; // enum agent_call bits
    int32_t vpid, vtid;
    uint64_t pid_namespace;
    uint64_t arguments[3];
    // The thread sleeps on this, as a futex. `state` would not do: while the thread is stopped,
    // another may take the mailbox and bring that back to the same value.
    uint32_t wakeups;
    uint32_t unused;
};
_Static_assert(sizeof(struct mailbox) == 64, "shared layout");

// Counts the hits that left nothing behind. A thread that has kept no event has no thread buffer,
// so it takes the stripe that its vtid gives, and adds with no bus lock. A count is lost only if
// two threads of one stripe add at the same instant. Generated code that cannot read the vtid goes
// by the stack pointer, and takes the lock.
struct rejections {
    uint64_t filtered;
    uint64_t too_quick, longest_quick_ns; // of the calls that the agent itself has timed
    uint8_t to_line[40];
};
_Static_assert(sizeof(struct rejections) == 64, "shared layout");

#define POOL_FILE_NAME "graft" // for memfd_create()
#define POOL_CANARY 0x6c6f6f7074666172ULL

struct pool {
    // The tracer writes these.
    uint64_t canary;
    uint64_t heartbeat; // the clock, when it last showed that it is alive
    // A thread that waits for a sub-buffer or a mailbox sleeps on one of these two, as a futex.
    uint32_t buffers_freed; // also changes while the tracer is busy with other events
    uint32_t mailboxes_freed;
    // Sub-buffers from this index on are kept for threads that have none yet.
    uint32_t buffer_limit;
    uint32_t is_closed; // nobody is listening any more
    uint8_t own_cache_line[96];

    // The agent writes these.
    uint32_t tokens;     // the last one given to a process
    uint32_t requests;   // changes when a mailbox is filled
    uint64_t lost;       // events of threads that found no thread buffer
    uint64_t unanswered; // requests that were given up
    // One more than the values at which a wait was given up. They are shared, or each child of a
    // shell would wait anew for a tracer that is gone.
    uint64_t gave_up_heartbeat, gave_up_buffers;
    uint32_t buffer_sleepers; // too high if one was killed, which costs only needless wake-ups
    uint32_t has_scoped_coroutines; // a call that opens a scope has been one of a coroutine
    uint8_t unused[80];

    // The agent sets these bits, and the tracer clears them.
    uint64_t thread_buffers_used[POOL_THREAD_BUFFERS / 64];
    uint64_t buffers_used[POOL_MAX_BUFFERS / 64];
    struct mailbox mailboxes[POOL_MAILBOXES];
    struct cost_ring costs;
    uint8_t to_page[LAYOUT_PAGE_BYTES - 256 - sizeof(struct cost_ring)];
    struct triggers triggers;
    uint8_t after_triggers[LAYOUT_PAGE_BYTES - sizeof(struct triggers)];
    struct rejections rejections[POOL_REJECTION_STRIPES];
    struct thread_buffer thread_buffers[POOL_THREAD_BUFFERS];
    uint8_t buffers[]; // the sub-buffers
};
_Static_assert(sizeof(struct pool) ==
                   5 * LAYOUT_PAGE_BYTES + POOL_REJECTION_STRIPES * 64 + POOL_THREAD_BUFFERS * 256,
               "shared layout");
