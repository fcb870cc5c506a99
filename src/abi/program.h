// An event's description (event/event.h), flattened for the agent. A reference is an offset from
// the start of the program, or 0 for none, so a program works wherever it is put.
#pragma once

#include "abi/scope.h"
#include "abi/value.h"
#include "abi/walk.h"

#include <stdint.h>

typedef uint32_t program_ref;

struct program_expr {
    uint8_t op, size;
    uint16_t unused;
    program_ref a, b, c;
    uint64_t value; // REGISTER: an offset into hit.registers. MATCH: refers to the pattern
};
_Static_assert(sizeof(struct program_expr) == 24, "shared layout");

struct program_member {
    program_ref layout;
    uint32_t offset;
    uint16_t bit_offset, bit_count;
};
_Static_assert(sizeof(struct program_member) == 12, "shared layout");

// The `members` of a LAYOUT_VARIANT, whose `length` is the selector.
struct program_alternative {
    uint64_t key;
    program_ref layout, address;
    uint32_t offset, is_default;
};
_Static_assert(sizeof(struct program_alternative) == 24, "shared layout");

struct program_layout {
    uint8_t kind, is_signed;
    uint8_t is_verbatim; // the stored bytes are the object's first `least` bytes
    uint8_t listing;     // enum sequence_listing
    uint32_t size, count, element_offset;
    uint32_t least; // the fewest bytes that a stored value takes
    uint32_t span;  // how many bytes of the object are looked at
    union {
        program_ref members;
        program_ref walk; // for LISTING_WALKED
    };
    program_ref element, address, length;
};
_Static_assert(sizeof(struct program_layout) == 40, "shared layout");

struct program_walk {
    uint32_t shape, is_computed;
    struct walk_node node;
    program_ref exprs[WALK_EXPR_COUNT];
};
_Static_assert(sizeof(struct program_walk) == 64, "shared layout");

// The `value` of an EXPR_SEARCH refers to this.
struct program_search {
    program_ref walk, test, result;
    uint32_t size, is_ordered;
};
_Static_assert(sizeof(struct program_search) == 20, "shared layout");

struct program_piece {
    program_ref value;
    uint16_t offset, size;
};
_Static_assert(sizeof(struct program_piece) == 8, "shared layout");

enum program_place { PROGRAM_NOWHERE, PROGRAM_PIECES, PROGRAM_STACK, PROGRAM_MEMORY };

struct program_field {
    uint8_t place, is_checked;
    uint16_t piece_count;
    program_ref layout;
    program_ref source; // the pieces, or the expression for the address
};
_Static_assert(sizeof(struct program_field) == 12, "shared layout");

enum copy_kind {
    COPY_REGISTER,  // its low `size` bytes
    COPY_TEXT,      // the string that it points to, which has at most `count` bytes
    COPY_POINTER,   // it, and then the object that it points to, by the next `count` rows
    COPY_PART,      // `count` bytes of that object
    COPY_PART_TEXT, // as COPY_TEXT, for a pointer in that object
    // The head of the variant that `count` refers to, if that object is of its first class, which
    // adds no member. See program_first_class().
    COPY_PART_CLASS,
    COPY_BACKTRACE, // a caller, or one that repeats (abi/backtrace.h); `count` refers to its layout
    COPY_IF_TEXT,   // the whole filter, in the first row: the register points to the `count` bytes
    COPY_UNLESS_TEXT, // that fill the next rows, or does not
};

enum { COPY_MOST_COMPARED = 64 };

// Most payloads are a few registers, C strings and plain structs, which need no interpreter. A list
// of these ends with one of no size.
struct program_copy {
    int16_t offset; // of a register or the goroutine, from hit.registers; of a part, in its object
    uint8_t size, kind;
    uint32_t count;
};
_Static_assert(sizeof(struct program_copy) == 8, "shared layout");

// What a site is to the calls that pass it.
enum probe_role {
    ROLE_EVENT,  // an instruction, or an entry whose return is not seen
    ROLE_ENTRY,  // also opens the call in its record
    ROLE_RETURN, // a rejected one still leaves a mark

    ROLE_SILENT_ENTRY, // of an untraced function whose exits have probes
    ROLE_EXIT,         // closes the call, and goes on to its ROLE_RETURN
    ROLE_HAND_OVER,    // a jump to a function whose exits have probes
    ROLE_JUMP,         // to any code; it records an event if it can't be followed
    ROLE_DIVERT,       // the same, but just after the entry of a function whose exits have none

    ROLE_SPAN_START, // these two run the entry and the return of a span: see abi/spans.h
    ROLE_SPAN_END,

    ROLE_ON_CALLER_CHECK, // a function looks at its return address, which the thunk must not have
    ROLE_ON_EXCEPTION,    // these two record an event if they leave a traced call
    ROLE_ON_LONGJMP,
    ROLE_ON_PANIC,        // Go's; it records nothing
    ROLE_ON_DEFER_RETURN, // where a recovered panic resumes; these two are as for an exception
    ROLE_ON_GOEXIT,

    ROLE_ON_SYSCALL, // the rest record nothing
    ROLE_ON_LOADER,
    ROLE_ON_RENAME,
    ROLE_ON_LIBC_START,
    ROLE_ON_FIND_OBJECT, // if the agent returns anything but NULL, the function returns 0 at once
};

enum program_flag {
    PROGRAM_DIVERTS = 1,          // the thunk may take over the return
    PROGRAM_RETURN_MOVED = 2,     // at an exit or a jump, the return address may have left its slot
    PROGRAM_SCRAMBLED = 4,        // a jmp_buf is glibc's
    PROGRAM_ASKS = 8,             // the operand is the address of _Unwind_GetCFA()
    PROGRAM_CROSSES_THREADS = 16, // a span that pairs by a key, and so is on no thread's stack
    PROGRAM_JUMP_DIVERTS = 32, // at an entry: the thunk may take over at a jump that ends the call
    PROGRAM_REPEATS_BACKTRACE = 64, // the tracer may take the entry back: see abi/backtrace.h
    PROGRAM_GENERATED = 128,        // generated code records most of its events alone
};

// How to find the current goroutine (arch/go_runtime.h). It is zeroed outside Go.
struct program_go {
    uint64_t g_offset_addr; // where the loader puts `g_offset`, or 0
    int32_t g_offset;
    uint32_t id_offset;
};

enum tally_flag {
    TALLY_HAS_KEYS = 1,       // the entry, its return or both have fields
    TALLY_KEYS_LATE = 2,      // the return has
    TALLY_COUNTS_LATE = 4,    // only the return decides whether the call counts
    TALLY_FINDS_CALLER = 8,   // calls are linked, for their depth or because they are Go's
    TALLY_HAS_MEASURES = 16,  // the entry or the return has
    TALLY_READS_VECTORS = 32, // the probe must have passed more than the general registers
};

struct program_measure {
    program_ref value; // 0 if this end of the call does not read it
    uint32_t is_signed;
};

// For ACTION_TALLY. The program's fields are its keys.
struct program_tally {
    uint32_t flags, max_depth;
    uint64_t slower_than_ns;
    struct program_measure measures[MEASURE_COUNT];
    int32_t on_return; // from an entry's program to its return's
    uint32_t unused;
};
_Static_assert(sizeof(struct program_tally) == 40, "shared layout");

struct program {
    uint8_t role, flags;
    uint16_t field_count;
    program_ref fields, filter, saved[MAX_SAVED_VALUES];
    uint32_t least, most;        // bounds on the payload's size
    uint32_t copied;             // the most memory that is read through pointers, or 0
    program_ref copies;          // the same as `filter` and `fields`, if they are that plain
    int32_t on_return, on_thunk; // from here to the code for a record's members of those names
    uint64_t operand; // for ROLE_ON_EXCEPTION: where an unwinder's context has its stack pointer
    struct program_go go;
    struct scope_rule scope;
    program_ref tally;
    program_ref condition; // for ACTION_SNAPSHOT, at a return
    uint32_t actions;      // enum probe_action
    uint8_t is_of_span;
    uint8_t unused[7];
};
_Static_assert(sizeof(struct program) == 104, "shared layout");

// For a COPY_PART_CLASS: the pointer to the virtual table. The selector subtracts the bias from it.
static inline uint64_t program_first_class(const struct program *program,
                                           const struct program_copy *row)
{
    const char *bytes = (const char *)program;
    const struct program_layout *variant = (const void *)(bytes + row->count);
    const struct program_alternative *first = (const void *)(bytes + variant->members);
    const struct program_expr *selector = (const void *)(bytes + variant->length);
    const struct program_expr *difference = (const void *)(bytes + selector->b);
    const struct program_expr *bias = (const void *)(bytes + difference->b);
    return first->key + bias->value;
}

// What a probe passes to the agent.
struct hit {
    uint64_t frame;
    uint64_t record; // at a return, and for LTTng at an entry too: the call's record
    union {
        uint64_t bias;      // in a shim, for EXPR_ADDRESS
        uint64_t goroutine; // in Go: its id, which open_calls_place() sets
        uint64_t span;      // for the events of a span: its number
    };
    uint32_t id;          // with RAW_TAIL_CALL
    uint32_t interrupted; // the cursor at which a signal handler overtook generated code, or 0
    uint8_t registers[];
};
_Static_assert(sizeof(struct hit) == 32, "shared layout");
