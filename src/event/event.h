// The one description of an event. It drives the generated code, the agent, the CTF metadata and
// the printing. A field says where an object is (its place) and how to store it (its layout).
//
// Descriptions live in their maker's arena and never change, so fields share layouts. A reader
// rebuilds them without places and expressions, which only a probe needs.
#pragma once

#include "abi/scope.h"
#include "event/walk.h"

#include <stddef.h>

struct enumerator {
    const char *name;
    uint64_t value; // sign-extended if the layout is signed
};

struct member {
    const char *name; // unique among its siblings
    const struct layout *layout;
    uint32_t offset;
    uint8_t bit_offset, bit_count; // a bit-field, counted from `offset`; else bit_count is 0
};

// How a reader shows one alternative of a variant. The examples are of one named N.
enum alternative_showing {
    //                      Text         JSON
    ALTERNATIVE_HELD,    // 5            5
    ALTERNATIVE_NULL,    // N            null                 it has no data
    ALTERNATIVE_NAME,    // N            "N"                  it has no data
    ALTERNATIVE_WRAPPED, // N(5)         {"N": 5}
    ALTERNATIVE_TUPLE,   // N(5, 6)      {"N": [5, 6]}        a struct, less its members' names
    ALTERNATIVE_RECORD,  // N{x=5}       {"N": {"x": 5}}      a struct
    ALTERNATIVE_TYPED,   // N{x=5}, N(5) {"x": 5}, 5          with N under "text"
    ALTERNATIVE_PRESENT, // N(5)         5
    // The next two are structs from which the reader works out a C++ type (types/dynamic.h).
    // The mangled name of a class that is N or derives from it, and its virtual table's address.
    ALTERNATIVE_BASE,
    // An address whose symbol names what a std::function calls, and the first word of that.
    ALTERNATIVE_CALLEE,
};

// When a variant holds the member of the same index. types/variant.h explains these.
struct alternative {
    uint64_t key;
    bool is_default;
    const struct expr *address;
    enum alternative_showing showing;
};

struct layout {
    enum layout_kind kind;
    uint32_t size; // of the object in the traced program, and the stride of arrays of it
    bool is_signed;
    bool is_char; // INTEGER: written as a character in source
    bool is_cut;  // STRUCT, ARRAY, CHARS: members or elements were left out
    // POINTER: a C pointer to a record that is not const, nor a string, a vector or the like. It
    // stands for that very object, such as a lock, more than for what the object holds.
    bool is_object;

    // ARRAY, CHARS: how many are stored. STRING, TEXT, SEQUENCE, BACKTRACE: how many at most.
    // STRUCT, VARIANT: of `members`. ENUM: of `enumerators`.
    // POINTER: in a key, 1 if the address counts.
    uint32_t count;
    const struct member *members;
    const struct alternative *alternatives; // VARIANT: one for each member
    const struct enumerator *enumerators;
    const struct layout *element; // ARRAY, SEQUENCE, POINTER, OPTIONAL
    uint32_t element_offset;      // OPTIONAL: where in the object the element is
    enum sequence_listing listing;
    const struct walk *walk; // for LISTING_WALKED, in place of `address` and `length`

    // These see the object through EXPR_SELF.
    const struct expr *address;  // STRING, TEXT, SEQUENCE, POINTER; NULL: the first 8 bytes
    const struct expr *length;   // TEXT, SEQUENCE: in elements. OPTIONAL: 0 if it is empty
    const struct expr *selector; // VARIANT

    const struct style *style; // see event/style.h; NULL for none
};

enum place_kind {
    PLACE_NONE,   // needs no object (PROCNAME, BACKTRACE, UNAVAILABLE)
    PLACE_PIECES, // put together from values, such as registers
    PLACE_STACK,  // surely on the stack, `stack_offset` above the stack pointer at the probe
    PLACE_MEMORY, // at `address`, which may be wild
};

struct piece {
    const struct expr *value;
    uint8_t offset, size; // its low `size` bytes, at most 8, go to `offset` of the object
};

struct place {
    enum place_kind kind;
    const struct piece *pieces;
    uint32_t piece_count;
    int32_t stack_offset;
    const struct expr *address;
};

enum field_role {
    FIELD_ARGUMENT, // a parameter, an SDT operand or a --field
    FIELD_RESULT,   // named "retval"
    FIELD_CONTEXT,
    FIELD_GOROUTINE, // see event/goroutine.h
    FIELD_SPAN,      // see event/span.h
    FIELD_KEYED_SPAN,
    FIELD_ERRNO,    // at a return: an int, which is 0 unless the call has failed
    FIELD_VARARGS,  // see abi/varargs.h
    FIELD_DURATION, // at a return that may trigger: a u64 of nanoseconds, or DURATION_UNKNOWN
};

// How an argument is shown.
enum field_showing {
    SHOWN_NAMED,
    SHOWN_UNNAMED,    // the text has no name before it
    SHOWN_IF_PRESENT, // the same, and it is left out everywhere if it is unavailable
    SHOWN_AS_OUTPUT,  // left out likewise; the text has it in place of the entry's of that name
    SHOWN_NEVER,      // in the text, as a later field says the same better
};

struct field {
    const char *name; // unique in its event
    enum field_role role;
    const struct layout *layout;
    struct place place;
    bool is_guessed;
    // A state byte comes first, and the value follows only if it is VALUE_OK. Whoever makes a
    // field sets this to place_can_fail().
    bool is_checked;
    const struct value *source; // the typed value that it stores (types/value.h), or NULL
    enum field_showing shown;
};

enum event_kind {
    EVENT_ENTRY,
    EVENT_RETURN,
    EVENT_PROBE,   // an instruction or an SDT site
    EVENT_SYSCALL, // at its start; the fields are its arguments, "retval" and "duration_ns"
    EVENT_OFF_CPU, // at its start; the fields are "duration_ns" and "preempted"
    EVENT_JUMP,    // the call at its frame has ended in a jump that can't be followed
    EVENT_UNWIND,  // the calls up to the frame "to" are being left; "exception" is a mangled type
};

// A line of JSON names no more of the functions that one is folded with.
enum { MOST_FOLDED_NAMES = 16 };

// What is traced. The entry and the return of a function share one.
struct subject {
    const char *name;   // as shown: "geo::grow", "python:gc__start", "futex"
    const char *symbol; // as in the file, or NULL
    const char *object; // the file name of the executable or library, or NULL
    uint64_t address;   // the file's own
    const char *const *aliases;
    uint32_t alias_count;
    // The other functions that have its code. Each of its calls may be a call of one of those.
    const char *const *folded_with;
    uint32_t folded_count;
    bool is_entry_only; // a function whose returns are not recorded
    bool is_inlined;    // one inlined copy of the function, which starts at `address`
};

// A number for `--sum` or `--histogram`.
struct measure {
    const struct expr *value; // NULL if this end of the call does not read it
    bool is_signed, is_guessed;
};

// How ACTION_TALLY counts a class. The class's fields are then its keys, and are named after them.
struct tally_class {
    uint32_t flags; // enum tally_flag; an entry and its return have the same
    uint32_t max_depth;
    uint64_t slower_than_ns;
    struct measure measures[MEASURE_COUNT];
};

// When ACTION_SNAPSHOT fires.
struct trigger_class {
    const struct expr *condition; // evaluated at the return
    const char *filters;          // what the user wrote of it, or NULL
};

struct event_class {
    enum event_kind kind;
    const char *name; // without the provider: "work_entry"; unique in a session
    const struct subject *subject;
    const struct field *fields;
    uint32_t field_count;

    // A false or failed filter drops the event. At an entry it drops the return too; at a return
    // the tracer takes the entry back.
    const struct expr *filter;
    const struct trigger_class *trigger; // of a return with ACTION_SNAPSHOT
    // Evaluated at an entry, for EXPR_SAVED at the return.
    const struct expr *saved[MAX_SAVED_VALUES];
    uint32_t actions; // enum probe_action; 0 stands for ACTION_RECORD
    const struct tally_class *tally;
    // These two add the actions on scopes.
    struct scope_rule scope;
    bool tests_scope;
};

static inline uint32_t event_class_actions(const struct event_class *class)
{
    return (class->actions ? class->actions : ACTION_RECORD) |
           (class->tests_scope ? ACTION_TEST_SCOPE : 0) |
           (class->scope.opens ? ACTION_OPEN_SCOPE : 0);
}

static inline bool field_is_register(const struct field *field)
{
    return field->role == FIELD_CONTEXT && field->layout->kind == LAYOUT_ADDRESS;
}

static inline bool layout_is_caller(const struct layout *layout)
{
    return layout->kind == LAYOUT_BACKTRACE && layout->count == CALLER_PLACES;
}

static inline uint32_t layout_member_count(const struct layout *layout)
{
    return layout->kind == LAYOUT_STRUCT || layout->kind == LAYOUT_VARIANT ? layout->count : 0;
}

// The one member of an ALTERNATIVE_BASE that is the object's own, if it is a standard exception.
#define EXCEPTION_MESSAGE "what"

static inline bool layout_is_class(const struct layout *layout)
{
    return layout->kind == LAYOUT_VARIANT && layout->count &&
           layout->alternatives[layout->count - 1].showing == ALTERNATIVE_BASE;
}

// An object that may be of a derived class is a struct with the members of its base, and then this
// one: a variant of the classes, each with its further members. NULL for any other layout.
static inline const struct member *layout_class_member(const struct layout *layout)
{
    const struct member *last =
        layout->kind == LAYOUT_STRUCT && layout->count ? &layout->members[layout->count - 1] : NULL;
    return last && layout_is_class(last->layout) ? last : NULL;
}

bool place_can_fail(const struct place *place);

// The bounds on the size of a stored value or payload. They are equal where the size is fixed.
struct extent {
    size_t least, most;
};

struct extent layout_extent(const struct layout *layout);
struct extent event_class_extent(const struct event_class *class);
bool event_class_has_backtrace(const struct event_class *class); // or a caller
// The index of the backtrace that is more than a caller, or the number of fields.
uint32_t event_class_find_walk(const struct event_class *class);

// Whether a value is stored as the first bytes of its object, unchanged.
bool layout_is_verbatim(const struct layout *layout);
