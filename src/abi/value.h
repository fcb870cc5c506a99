// The words in which values are described, and how each kind is stored in an event.
//
// A payload is its fields, one after another, byte-packed and little-endian. The agent writes it
// once; the same bytes are the CTF payload on disk. The numbers of `enum value_state` are part of
// the trace format.
#pragma once

// One byte. It says what became of a value that may be missing.
enum value_state {
    VALUE_OK = 0,
    VALUE_CUT = 1,         // the first part of the value follows
    VALUE_NULL = 2,        // a null pointer or an empty optional
    VALUE_UNREADABLE = 3,  // the memory is not mapped
    VALUE_UNAVAILABLE = 4, // the compiler dropped it, or reading it was not safe
};

enum layout_kind {
    LAYOUT_INTEGER,     // `size` bytes: 1, 2, 4, 8 or 16; a bit-field is extended to them
    LAYOUT_BOOL,        // as an integer
    LAYOUT_ENUM,        // as an integer
    LAYOUT_ADDRESS,     // 8 bytes: a pointer that is not followed, or a register
    LAYOUT_FLOAT,       // `size` bytes: 4 or 8
    LAYOUT_EXTENDED,    // an 80-bit float: the nearest double, u64 significand, u16 sign, exponent
    LAYOUT_CHARS,       // `count` bytes of a char array; the text ends at its first NUL
    LAYOUT_STRUCT,      // each member; a union is a struct whose members overlap
    LAYOUT_ARRAY,       // `count` elements
    LAYOUT_STRING,      // state, then text and a NUL; no text unless the state is OK or CUT
    LAYOUT_TEXT,        // state, u32 length, that many bytes, NULs allowed
    LAYOUT_SEQUENCE,    // state, u32 count, that many elements
    LAYOUT_POINTER,     // state, u64 address, then the element if the state is OK
    LAYOUT_OPTIONAL,    // state, then the element if the state is OK
    LAYOUT_UNAVAILABLE, // the state VALUE_UNAVAILABLE alone
    LAYOUT_PROCNAME,    // the thread's name, stored as a string
    LAYOUT_BACKTRACE,   // state, u32 count, that many u64 places in code, innermost first
    LAYOUT_VARIANT,     // state, u8 index, then that alternative's value if the state is OK
};

// The index of a LAYOUT_VARIANT whose state is not OK.
enum { NO_ALTERNATIVE = 255, MAX_ALTERNATIVES = NO_ALTERNATIVE };

// A LAYOUT_BACKTRACE that has room for one place holds that of the caller alone. Its `size` is 8
// where the return address is on top of the stack, and 0 where it takes a step of unwinding.
enum { CALLER_PLACES = 1 };

// How the agent finds the elements of a sequence. All are stored alike.
enum sequence_listing {
    LISTING_COUNTED,
    LISTING_BOUNDED,        // only in a program: its `length` is the address past the last one
    LISTING_UP_TO_NULL,     // up to one that is all zeros, among no more than its length
    LISTING_WALKED,         // by following links or looking through slots: see abi/walk.h
    LISTING_FORMATTED,      // what a format of printf names: see abi/varargs.h
    LISTING_STRING_VARARGS, // the same, for strings up to a null pointer
};

// A place in code is an address of its object's file. Above that is a number for the object, so
// that it can be named even after the process has ended, and below that number a bit for a return
// address.
enum { CODE_RETURN_BIT = 48, CODE_OBJECT_SHIFT = 49, CODE_OBJECT_COUNT = 1 << 15 };
#define CODE_ADDRESS_MASK ((1ULL << CODE_RETURN_BIT) - 1)

// An expression gives 64 bits, or fails as unreadable or unavailable. A float is the bits of a
// double. A comparison gives 0 or 1. `a`, `b` and `c` are the operands.
enum expr_op {
    EXPR_CONSTANT,     // `value`
    EXPR_ADDRESS,      // where the probed object's file address `value` is loaded
    EXPR_REGISTER,     // 8 bytes of DWARF register `value`, from its byte `size` on
    EXPR_SELF,         // `size` bytes, zero-extended, at offset `value` of the object being stored
    EXPR_SELF_ADDRESS, // where that object is; unavailable if it is in registers
    EXPR_SAVED,        // at a return: saved value number `value` of the call's entry
    EXPR_CONTEXT,      // `value` is an `enum context_kind`
    EXPR_LOAD,         // `size` bytes, zero-extended, at address a
    EXPR_SIGN_EXTEND,  // the low `value` bits of a
    EXPR_ZERO_EXTEND,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE, // signed; unavailable if b is 0
    EXPR_REMAINDER,
    EXPR_AND,
    EXPR_OR,
    EXPR_XOR,
    EXPR_SHIFT_LEFT,
    EXPR_SHIFT_RIGHT,
    EXPR_SHIFT_RIGHT_SIGNED,
    EXPR_EQUAL,
    EXPR_LESS,
    EXPR_LESS_SIGNED,
    EXPR_FLOAT_EQUAL,
    EXPR_FLOAT_LESS,
    EXPR_FLOAT_FROM_SINGLE,   // a holds the bits of a 4-byte float
    EXPR_FLOAT_FROM_EXTENDED, // a is the significand, b the sign and exponent
    EXPR_FLOAT_FROM_SIGNED,
    EXPR_FLOAT_FROM_UNSIGNED,
    EXPR_NOT,    // a == 0
    EXPR_BOTH,   // a && b
    EXPR_EITHER, // a || b; true if either is, even where the other fails
    EXPR_SELECT, // a ? b : c
    // Whether the text at address a matches `pattern`, in which `*` stands for any run and `\`
    // quotes the next character. The text has b bytes or, without b, ends at a NUL. With a
    // `size` of 2 or 4 it has b units of that size, each of which is a character of the pattern.
    EXPR_MATCH,
    EXPR_MATCH_PROCNAME,
    // At an entry: whether an object with the key `value` made the call (abi/callers.h). With a
    // `size`, a tail call of a traced call does not count.
    EXPR_CALLED_FROM,
    EXPR_HASH_TEXT, // of the string at address a; unavailable unless it ends within HASH_MOST_BYTES
    EXPR_WALKED,    // in a walk or a search: `value` is an `enum walk_variable` (abi/walk.h)
    EXPR_SEARCH,    // what `search` finds for the key b in the container at address a
    EXPR_COMPARE,   // -1, 0 or 1, as the b bytes at address a sort against the plain `pattern`
};

enum context_kind {
    CONTEXT_PID,
    CONTEXT_TID,
    CONTEXT_VPID,
    CONTEXT_VTID,
    CONTEXT_CPU_ID,
    CONTEXT_ERRNO,
    CONTEXT_THREAD_POINTER,
    CONTEXT_GOROUTINE,
    CONTEXT_DURATION, // at a return: in nanoseconds, or DURATION_UNKNOWN; it needs ACTION_TIME
    CONTEXT_IS_KEPT,  // at a return: whether ACTION_SNAPSHOT needs the event
};

#define DURATION_UNKNOWN 0xffffffffffffffffULL

// A probe is a filter and a set of actions, which it takes for each hit that passes the filter
// (agent/actions.h). An entry and its return have the same set.
enum probe_action {
    ACTION_RECORD = 1 << 0, // write an event
    ACTION_TIME = 1 << 1,   // work out the call's duration inside the process
    ACTION_TALLY = 1 << 2,  // in place of an event, add to counters (abi/tally.h)
    // Take the other actions only in some scopes (abi/scope.h). A return goes by its entry, and
    // lacks this one.
    ACTION_TEST_SCOPE = 1 << 6,
    ACTION_OPEN_SCOPE = 1 << 7, // put the thread inside some scopes, for as long as the call lasts
    // Have the flight recorder written if the return meets the probe's condition (abi/triggers.h).
    // It needs the first two.
    ACTION_SNAPSHOT = 1 << 8,
};

// The numbers that ACTION_TALLY may take from a call, beside its duration.
enum measure_use { MEASURE_SUM, MEASURE_HISTOGRAM, MEASURE_COUNT };

enum {
    MAX_SAVED_VALUES = 3,      // what a call can carry from its entry to its return
    MAX_PIECES_BYTES = 64,     // the size of an object that is put together from pieces
    MAX_WIDE_BYTES = 248,      // of one that Go passes in registers, none of which is ever missing
    MAX_PAYLOAD_BYTES = 16384, // strings and sequences are cut to keep an event within this
    MAX_EXPR_DEPTH = 32,       // the agent recurses on the traced thread's own stack
    MAX_LAYOUT_DEPTH = 12,
    MATCH_FIRST_BYTES = 128, // of a text that EXPR_MATCH reads at first
    MATCH_MOST_BYTES = 8192, // and at most
    HASH_MOST_BYTES = 1024,
};
