// What graft knows of the C library's functions beyond their types: the rows of functions.txt,
// which explains each word. The build turns them into constant arrays.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t libc_text; // for libc_text_at()

struct libc_term {
    enum { LIBC_NO_TERM, LIBC_NUMBER, LIBC_RESULT, LIBC_PARAMETER, LIBC_POINTED_TO } kind : 8;
    uint8_t number; // a parameter's counts from 0
};

enum { LIBC_MOST_EXCEPTED = 8 };

struct libc_note {
    enum { LIBC_IN, LIBC_OUT, LIBC_INOUT } direction;
    enum {
        LIBC_AS_TYPED,
        LIBC_ADDRESS,
        LIBC_LIST,
        LIBC_TEXT,
        LIBC_WIDE,
        LIBC_MESSAGE,
        LIBC_PRINTF,
        LIBC_STRINGS
    } form;
    libc_text style;
    libc_text type; // of a parameter in the `...`
    struct libc_term length, factor, limit;
    // It holds unless the bits of `mask` in it are one of `excepted`.
    struct libc_term condition;
    int64_t mask, excepted[LIBC_MOST_EXCEPTED];
    uint32_t excepted_count;
};

struct libc_parameter {
    libc_text name;
    uint16_t note;
};

enum libc_failure {
    LIBC_FAILS_UNKNOWN,
    LIBC_FAILS_MINUS_ONE,
    LIBC_FAILS_NULL,
    LIBC_FAILS_NEGATIVE,
    LIBC_FAILS_SHORT,
    LIBC_FAILS_END,
    LIBC_FAILS_ERRNO,
    LIBC_FAILS_CODE, // from here on, errno says nothing
    LIBC_FAILS_NONZERO,
    LIBC_FAILS_ZERO,
    LIBC_FAILS_BELOW_ONE,
};

struct libc_function {
    libc_text name, result_style;
    uint16_t first_parameter;
    uint8_t fixed_count, parameter_count; // without and with those in the `...`
    enum libc_failure failure : 8;
    struct libc_term failure_term;
    struct libc_term needed_size, needed_count; // a call where one of these is 0 has not failed
    bool is_glibc_only, has_changed;
};

struct libc_member {
    libc_text name, style;
    uint32_t size; // 0 for any
    bool is_brief;
};

// NULL for an empty text.
const char *libc_text_at(libc_text text);

// By the name alone: libc/identity.h tells whether a function of that name is the library's.
const struct libc_function *libc_find_function(const char *name);
// NULL if the header gives it none.
const char *libc_parameter_name(const struct libc_function *function, size_t index);
// An empty note beyond the last parameter.
const struct libc_note *libc_parameter_note(const struct libc_function *function, size_t index);

const struct libc_member *libc_find_member(const char *name, uint32_t size);
