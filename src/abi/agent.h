// The agent's private memory. The tracer writes it through /proc/PID/mem, generated code reads it,
// and fork() copies it.
#pragma once

#include "abi/callers.h"
#include "abi/pool.h"
#include "abi/provider.h"
#include "abi/records.h"

#include <stdbool.h>
#include <stdint.h>

enum agent_clock { AGENT_CLOCK_COUNTER, AGENT_CLOCK_VDSO, AGENT_CLOCK_HEARTBEAT };
// Which events hold signals, so that no handler runs on a spare stack (agent/detour.h).
enum holding { HOLDING_NONE, HOLDING_NEW, HOLDING_ALL };
enum on_full { ON_FULL_WAIT, ON_FULL_DROP, ON_FULL_OVERWRITE };

enum { TICK_FRACTION_BITS = 32 };
enum { AGENT_MAX_RANGES = 64, SIDE_STACKS = 1024, SIDE_STACK_BITS = 14 };

// What glibc registers, and so what must stand before the abort handler of a restartable sequence.
#define RSEQ_SIGNATURE 0x53053053

struct range {
    uint64_t start, end;
};

enum { EVIDENCE_MAX_RANGES = 8191 };

// The code that is known to be ordinary (arch/evidence.h), in order. The tracer fills the list that
// is not in use, and then counts up.
struct evidence {
    uint64_t generation; // its lowest bit chooses the list
    struct evidence_list {
        uint64_t count;
        struct range ranges[EVIDENCE_MAX_RANGES];
    } lists[2];
};

// One that ends at or before its start is empty.
static inline bool ranges_overlap(struct range a, struct range b)
{
    return a.start < b.end && b.start < a.end && a.start < a.end && b.start < b.end;
}

enum { AGENT_MAX_OBJECTS = 512, AGENT_MAX_GO_TABLES = 8, UNWIND_TABLE_HEAD_BYTES = 12 };

// Where a loaded object keeps its unwind rules.
struct unwind_object {
    struct range code, entries; // the second is its .eh_frame
    uint64_t table;             // its .eh_frame_hdr, or 0
    uint64_t bias;
    uint32_t row_count;
    uint16_t number;    // for a place in code (abi/value.h)
    uint16_t go_number; // of its Go table, counted from 1; or 0
};
_Static_assert(sizeof(struct unwind_object) == 56, "shared layout");

// Go's table of functions (image/go_table.h), by the file's own addresses. Go's objects stay
// loaded, so one that is filled in never changes.
struct unwind_go {
    uint64_t bias;
    uint32_t names, values, rows, end;
    uint32_t code, count;
    uint16_t flags_at;     // in the details of a function
    uint16_t goroutine_at; // in a thread's `m`, or 0
    int32_t g_offset;      // these two are as in arch/go_runtime.h
    uint64_t g_offset_slot;
};
_Static_assert(sizeof(struct unwind_go) == 48, "shared layout");

static inline struct range unwind_go_range(const struct unwind_go *go)
{
    return (struct range){go->bias + go->names, go->bias + go->end};
}

enum { DIRECT_MAX_HOLES = 16, DIRECT_RECENT = 8 };
// How long a withdrawal waits for other threads' reads, and how long it may take to happen.
enum { WITHDRAWAL_TIMEOUT_MS = 1000 };

struct withdrawal {
    struct range pages;
    uint64_t ticks;
};

// What limits direct reads of the program's memory (agent/fetch.h, agent/withdrawal.h).
struct direct_reads {
    struct range vdso, vdso_data;
    struct range keyed;                   // spans all pages that have had a protection key
    struct range holes[DIRECT_MAX_HOLES]; // where unwind rules must not be read
    uint32_t hole_count;                  // if it is more than fit, that is everywhere
    uint8_t is_allowed;                   // withdrawals are heard of; the tracer sets it last
    uint8_t reads_thread_stacks;          // some thread buffer has a `stack_low`
    uint8_t unused[6];
    uint32_t recent_count;
    uint32_t cuts, settled_cuts; // they differ while a read may go by bounds that have been cut
    struct withdrawal recent[DIRECT_RECENT]; // whose system calls may be still to come
};
_Static_assert(sizeof(struct direct_reads) == 520, "shared layout");

static inline bool direct_reads_has_hole(const struct direct_reads *direct, struct range range)
{
    uint32_t count = __atomic_load_n(&direct->hole_count, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < count; i++)
        if (i == DIRECT_MAX_HOLES || ranges_overlap(direct->holes[i], range))
            return true;
    return false;
}

// What the tracer decides before the first probe fires.
struct agent_settings {
    uint32_t buffer_bytes, buffer_count;
    uint32_t kept_buffers; // sub-buffers for each thread, under ON_FULL_OVERWRITE
    uint32_t denied_calls;
    uint8_t on_full, clock;
    uint8_t is_go;
    uint8_t has_thread_pointer_register; // it can be read without a system call, even while unset
    uint8_t follows_children;
    uint8_t has_thread_filter; // the tracer chooses among threads
    uint8_t reports_loads;
    uint8_t is_ended;
    uint8_t feeds_lttng;   // events go to the provider, and sub-buffers are only scratch space
    uint8_t vectors;       // for cpu_call_outside()
    uint8_t holds_signals; // enum holding
    uint8_t thunk_landings;
    uint32_t rseq_bytes; // as the C library has registered that area
    uint64_t ticks_per_ms;
    uint64_t ns_per_tick;   // with TICK_FRACTION_BITS bits after the point
    uint64_t tally_bytes;   // of the pool's chunks (abi/tally.h), or 0
    uint64_t vdso_clock;    // the address of clock_gettime
    uint64_t pid_namespace; // the tracer's
    uint64_t thunk;         // its landings (arch/resident.h), or 0 while it must not be used
    uint64_t evidence;      // a struct evidence
    uint64_t loader_state;  // the address of r_debug.r_state, or 0
    int64_t errno_offset;   // from the thread pointer, or 0
    int64_t rseq_offset;    // from the thread pointer to the C library's struct rseq, or 0
    struct range main_stack;
    struct range resident; // the code that has the thunk
    struct range own_code; // the agent's
    uint64_t own_unwind_table, unwind_row_tables;
};
_Static_assert(sizeof(struct agent_settings) == 176, "shared layout");

enum { SPAN_USUAL_ENDS = 64 };

struct span_history {
    // By kind, modulo 64: an end has had the frame address of the innermost start, or a higher.
    uint64_t matched_kinds, outliving_kinds;
    uint64_t keyed_count;
    uint64_t usual_ends[SPAN_USUAL_ENDS]; // see agent/usual_ends.h
};

// What the tracer has seen of a process's objects (consumer/address_spaces.h). A fork copies it.
struct load_state {
    uint32_t map;          // the number of their list, or 0
    int32_t vpid;          // of the process in which it saw them
    uint64_t unload_ticks; // when the loader has since begun to unload any, or 0
};
_Static_assert(sizeof(struct load_state) == 16, "shared layout");

struct agent {
    // This page is zero again in the child of a fork.
    int64_t
        tid_offset; // where, from the thread pointer, a thread keeps its id; 0 stops generated code
    uint64_t key_base;
    int32_t vpid;
    uint32_t is_child;
    uint64_t pid_namespace;
    uint64_t heap_epoch;      // of the tags that count (agent/heap.h), or 0
    uint64_t heap_turn;       // odd while the tracer is asked for grants
    int64_t scope_tid_offset; // `tid_offset`, while the inside counts hold (abi/scope.h); or 0
    uint8_t to_page[LAYOUT_PAGE_BYTES - 64];
    uint64_t heap_misses; // since it was last asked

    uint64_t pool, buffers, records;
    uint64_t tally_area, tally_chunks; // in the pool
    uint64_t side_stacks;              // for Go, the first one; for LTTng, a struct spare_stacks
    struct agent_settings settings;
    int64_t known_tid_offset;
    struct provider_link link;
    int32_t root_vpid;
    uint32_t range_count;
    uint64_t inherited_pid_namespace;
    uint64_t side_stacks_used[SIDE_STACKS / 64];
    struct range ranges[AGENT_MAX_RANGES]; // constants, up to the first page that is withdrawn
    uint64_t code_areas;                   // the newest struct code_area, or 0
    uint64_t nameless_link_map[5];
    uint32_t object_count;
    uint32_t scopes_are_uncounted;                   // `scope_tid_offset` stays 0
    uint64_t scope_table;                            // a struct scope_table, or 0
    struct unwind_object objects[AGENT_MAX_OBJECTS]; // only where backtraces are recorded
    struct load_state loads;
    struct direct_reads direct;
    uint64_t heap_cache;       // a struct heap_cache (abi/heap.h); 0 in a shim
    uint64_t backtrace_memory; // a struct backtrace_memory, or 0
    uint64_t callers;          // a struct caller_list, or 0
    struct range caller_spans[CALLER_SPANS];
    struct span_history spans;
    struct unwind_go go_tables[AGENT_MAX_GO_TABLES];
    uint64_t named_calls; // a struct caller_table, or 0
};
_Static_assert(sizeof(struct agent) ==
                   LAYOUT_PAGE_BYTES + 3080 + AGENT_MAX_OBJECTS * 56 + AGENT_MAX_GO_TABLES * 48,
               "shared layout");

// NULL unless the object has Go code.
static inline const struct unwind_go *unwind_object_go(const struct agent *agent,
                                                       const struct unwind_object *object)
{
    return object->go_number ? &agent->go_tables[object->go_number - 1] : (void *)0;
}

// All that is read of an object to unwind through it.
static inline struct range unwind_object_rules(const struct agent *agent,
                                               const struct unwind_object *object)
{
    struct range rules = object->entries;
    uint64_t table_end =
        object->table + UNWIND_TABLE_HEAD_BYTES + object->row_count * sizeof(int32_t[2]);
    if (object->table && object->table < rules.start)
        rules.start = object->table;
    if (object->table && table_end > rules.end)
        rules.end = table_end;
    const struct unwind_go *go = unwind_object_go(agent, object);
    if (go && (unwind_go_range(go).start < rules.start || !rules.end))
        rules.start = unwind_go_range(go).start;
    if (go && unwind_go_range(go).end > rules.end)
        rules.end = unwind_go_range(go).end;
    return rules;
}

// The argument of agent_start(), which maps all of the above.
struct agent_start {
    uint64_t agent_bytes, pool_bytes;
    uint64_t records; // of an earlier session, or 0
    uint64_t pid_namespace;
    uint64_t heap_cache; // an offset from the agent's state
    int32_t vpid;
    uint32_t registers_barriers; // that is safe, and takes no time
    // Here `evidence` and `unwind_row_tables` are offsets from the agent's state.
    struct agent_settings settings;
};

// The agent's code begins with the offsets of what others call.
struct agent_exports {
    uint32_t hit;   // struct return_record *(struct agent *, const struct program *, struct hit *)
    uint32_t start; // struct agent *(struct agent_start *), or a negated errno
    uint32_t remote_call;  // runs a function for a tracer, with signals blocked
    uint32_t spawn;        // provider_spawn()
    uint32_t unwind_table; // its .eh_frame_hdr
    uint32_t provider_hit; // in place of `hit`, for probes that feed LTTng
};
