// Return records: what a probe remembers of a call from its entry to its exit.
//
// Each stack slot that has held a traced call's return address has a record of its own. So a call
// needs no allocation and no lock, ends on whichever thread runs its exit, and is inherited by a
// fork. A record lies beside the program's state, and changes none of it.
//
// An entry may find a call still open in its slot. That one has either been left unseen, or lives
// on in a stack that was copied away, as a greenlet's is. Nothing tells which, so it is *displaced*
// to a list. An exit that does not match the open call looks there, and a return that could be a
// displaced call's is marked RAW_DOUBTFUL.
#pragma once

#include "abi/scope.h"
#include "abi/value.h"

#include <stdint.h>

// What ACTION_TALLY has read of a call, and has yet to count.
struct tally_reading {
    uint64_t magnitudes[MEASURE_COUNT];
    uint32_t key;                 // the number of a row (abi/tally.h)
    uint8_t signs[MEASURE_COUNT]; // agent/tally_rows.h's
    uint8_t is_keyless;           // its key has found no room
    uint8_t unused;
};

struct tallied_call {
    uint64_t owner; // the key of the thread buffer at the entry, perhaps with TALLIED_IN_DETAIL
    uint64_t covered_ns, total_ns; // the thread's and the row's at the entry; in Go, its callees'

    // For generated code: where those two are.
    const uint64_t *covered;
    const struct tally_row *row;

    // These hold only with TALLIED_IN_DETAIL, which keeps generated code from ending the call.
    const struct program *program; // of the entry, or NULL if the call has no keys or measures
    struct tally_reading reading;
    struct return_record *caller;
    uint32_t depth;
    uint8_t tail_count;
    uint8_t is_goroutine, is_recursive, was_unwound;

    struct return_record *tail; // a list that stays; its first `tail_count` are open tail calls
};

#define TALLIED_IN_DETAIL (1ULL << 63)

// What ACTION_SNAPSHOT remembers of a call.
struct trigger_call {
    uint32_t id;                        // of its return; the rest holds if that is the record's
    uint32_t entry_end, entry_sequence; // the sub-buffer that keeps its entry; the first may be 0
    uint8_t is_tail_call;
    uint8_t is_kept; // for CONTEXT_IS_KEPT
    uint16_t unused;
};

struct return_record {
    union {
        uint64_t return_address; // of the call that is open here, or 0
        uint64_t span_state;     // the members that are named so serve a span: see abi/spans.h
    };
    union {
        // An entry that finds this in the slot is a tail call. It is the return address from a
        // jump up to that entry, and a landing of the thunk for as long as that stands in.
        uint64_t tail_address;
        uint64_t caller_register; // in a shim: the one that now points here
        uint64_t count;           // in a list of displaced calls: how many are alike
        uint64_t span_key, span_cfa;
    };
    union {
        uint64_t on_return;              // the code that records the return
        const struct program *span_site; // of the start
    };
    uint64_t id;    // of that event, with RECORD_UNWOUND and RAW_DOUBTFUL
    uint64_t frame; // see abi/packet.h
    // The list. A member with no `return_address` is free; one with no `id` counts untraced calls.
    struct return_record *displaced;
    uint64_t saved[MAX_SAVED_VALUES];
    uint8_t saved_states[4];
    union {
        uint32_t call; // for LTTng: see struct tracepoint_trailer
        uint32_t span_kind;
    };

    // A count, and then the return address that each landing of the thunk stands for in this slot.
    // None ever changes, as a stack that was copied away may return through it at any time, and
    // more than once.
    union {
        uint64_t *callers;
        uint64_t span_owner; // the `key_base` of its process
    };
    uint64_t on_thunk; // the code that the thunk goes on to
    struct trigger_call trigger;

    // For ACTION_OPEN_SCOPE: the scopes that the call holds open, perhaps with SCOPE_SILENT. Other
    // entries leave these alone, so they count only while the first is the same as `on_return`.
    uint64_t scope_owner;
    uint32_t scopes;
    uint32_t span_place; // see agent/usual_ends.h

    // For ACTION_TIME. The first is 0 if the entry was not timed; the return sets the second.
    uint64_t entry_ticks, duration_ns;
    struct tallied_call tally;
};
_Static_assert(sizeof(struct return_record) == 240, "shared layout");

// In place of `entry_ticks`: generated code has set the duration, and left the rest to the agent.
enum { RECORD_TIMED = 1 };

// Whether the call is open only for the sake of its scopes, and has no events.
static inline bool return_record_is_silent(const struct return_record *record)
{
    return record->scopes & SCOPE_SILENT && record->scope_owner == record->on_return;
}

// The tracer has been told of an exception or a longjmp that passed the call.
#define RECORD_UNWOUND (1ULL << 32)
// The record is a span's.
#define RECORD_SPAN (1ULL << 40)

// A record's key is its slot's address. Those of spans count from here, and Go's from 1 << 63.
#define RECORD_KEYS_OF_NESTED_SPANS (1ULL << 62)
#define RECORD_KEYS_OF_KEYED_SPANS (1ULL << 61)

enum {
    STACK_PAGE_BITS = 12,
    STACK_SLOT_MASK = (1 << STACK_PAGE_BITS) - 8,
    RECORD_INDEX_BITS = 18,
    RECORD_HASH = 0x61c88647,   // index = (u32)(page * this) >> (32 - RECORD_INDEX_BITS)
    RECORD_ENTRIES_TRIED = 256, // from that index on
    RECORD_SHORTCUTS = 1 << 16,
    RECORDS_MAX_CHUNKS = 4088,
    SUPPLY_COUNT_SHIFT = 47, // a supply is an address, and above it how many items are left there
};

struct slot_page {
    uint64_t page;  // of a stack; 0 if the entry is free
    uint64_t slots; // the address of a page that has each slot's record at the slot's own offset
};

struct record_chunks {
    uint64_t count;
    uint64_t supplies[RECORDS_MAX_CHUNKS]; // as each was when new
};

// Records outlive a session, since a call may return through the thunk long after it.
struct records {
    struct slot_page pages[(1 << RECORD_INDEX_BITS) + RECORD_ENTRIES_TRIED];
    uint64_t page_supply, record_supply, caller_supply;
    struct record_chunks chunks;
    // For generated code, by the slot's number modulo their count: the record of the first such
    // slot that had a call opened. Its `frame` tells which one that was.
    struct return_record *shortcuts[RECORD_SHORTCUTS];
};
