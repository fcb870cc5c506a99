// What may refer to each address of the code. scan.c fills it in, references.c answers from it, and
// struct code owns it.
#pragma once

#include "arch/x86_64/marks.h"
#include "base/vec.h"

enum { SCAN_BUCKET_SIZE = 64 };

// Four bytes of the code that may be the distance of a branch or of a LEA.
struct far_reference {
    uint32_t field;    // as an offset from the start of the code
    uint32_t previous; // the number of the one before it in its bucket, or 0
    uint32_t target : 31, is_lea : 1;
};

struct reference_index {
    vec(struct far_reference) far; // numbered from 1
    uint32_t *buckets;             // by target: the number of the last one
    struct marks starts;           // of functions
    struct marks called;           // starts that a call leads to; see references_lists_calls()
    struct marks pinned;           // by symbols and by data
    struct marks cases;            // starts that a table of distances leads to
    struct marks table_loops;      // starts that the function's own jump table leads to
    struct marks immediates;       // what the code spells out; made on demand
};

void reference_index_free(struct reference_index *references);
