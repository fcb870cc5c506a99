// Styles: how a reader shows a value beyond what its layout says, such as a number by the names of
// its flags. A style changes nothing of what is stored. A trace has each by its name, and a reader
// shows a value plainly if it does not know that.
#pragma once

#include "event/event.h"

enum style_kind {
    STYLE_NAMES, // one of `names`, else the number
    STYLE_CODES, // the same, in hex
    STYLE_FLAGS, // those of `names` that it has, and the other bits in hex
    STYLE_MODE,  // the same, in octal
    STYLE_SIGNAL,
    STYLE_CHARACTER,
    STYLE_CODE_POINT, // a character of Unicode
    STYLE_WAIT_STATUS,
    STYLE_ERROR,         // a result that is 0 or an errno
    STYLE_NEGATED_ERROR, // a system call's result
    STYLE_DEPENDENT,     // `names` has the style for each value of the argument before
    STYLE_DURATION,      // its one name is the unit, of `value` / `mask` seconds
    STYLE_DATE,          // the same, since 1970

    STYLE_SIGNAL_SET,     // a struct with an array of words
    STYLE_BIT_SET,        // the same
    STYLE_SOCKET_ADDRESS, // a text
    STYLE_OPTION_VALUE,   // a text, which is a number if it is as long as an int
    STYLE_WIDE_TEXT,      // a sequence of UTF-16 or UTF-32
    STYLE_VARARG,         // a struct, as abi/varargs.h has it
    STYLE_NUMBERED,       // a struct whose members have only numbers, which the text leaves out
    STYLE_HANDLE,         // a pointer, of which the text shows only the address
    STYLE_BY_ADDRESS,     // a pointer, of which JSON has the address, and the rest as its form
    STYLE_ANNOTATED,      // a struct of addresses, and then the same as such pointers
    STYLE_REFERENCE,      // a pointer that has no `&` of its own in the text
    STYLE_MINOR,          // a member that the text leaves out
    STYLE_TUPLE,          // a struct that is shown as a list
    STYLE_ENTRY,          // the same for a map's key and value, which the text has as `key: value`
    STYLE_RESULTS,        // the same for several results, which the text has as `(1, 2)`
    STYLE_NIL,            // a pointer or an address, which is `nil` in the place of `NULL`
};

struct style_name {
    char name[32];
    int64_t value;
    int64_t mask; // of a flag that is a choice among several bits; else 0
};

struct style {
    const char *name;
    enum style_kind kind;
    const struct style_name *names;
    size_t count;
};

// NULL if there is none, and for NULL.
const struct style *style_find(const char *name);
// The duration or date whose unit is `seconds` / `parts`, or NULL.
const struct style *style_of_time(enum style_kind kind, int64_t seconds, int64_t parts);
// Whether values of that layout can be shown in the style, which may be NULL.
bool style_fits(const struct style *style, const struct layout *layout);
// The member that stands for the whole of a layout in STYLE_ANNOTATED; NULL for any other. CTF and
// LTTng have the first member under the value's own name, and this one beside it.
const struct member *style_find_annotation(const struct layout *layout);
// The first name that has this value, or NULL.
const char *style_name_of(const struct style *style, int64_t value);
// Looks for a constant, such as O_CREAT or ENOENT, in all styles.
bool style_find_constant(const char *name, int64_t *value);
