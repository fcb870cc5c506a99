// What a function does with each byte of an object whose address it is given, by itself and through
// the functions that it calls.
#pragma once

#include "args/state.h"

// Bytes further into an object are taken to be filled.
enum { MAX_JUDGED_BYTES = 4096 };

struct byte_use {
    uint8_t written_bits;
    bool is_read : 1;    // before it was written
    bool is_handed : 1;  // before it was written, to code that may do anything with it
    bool may_change : 1; // in code that is not seen
    bool starts_run : 1; // an array that holds it is gone through
    bool is_zero : 1;    // as written
    bool is_cleared : 1; // along with all that the same instruction writes
};

struct object_use {
    struct values *values;
    struct byte_use *bytes;
    int64_t size;
    bool is_in_frame; // what lies before it may then be another object
    // How many of the last bytes have been handed on, or may have been.
    int64_t handed_tail, passed_tail;
    unsigned visits; // of functions
    bool has_joins;  // among their paths, so what stores 0 on the first may store anything
};

struct object_use object_use_new(struct values *values, int64_t size, bool is_in_frame);
void object_use_fini(struct object_use *use);

#define scoped_object_use __attribute__((cleanup(object_use_fini))) struct object_use

// Adds what `function` does, to which the object is at `start`.
void object_use_add_function(struct object_use *use, const struct function *function,
                             struct rooted start);
// Adds one access of such a function.
void object_use_add_access(struct object_use *use, const struct access *access,
                           struct rooted start);
