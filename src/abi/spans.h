// Spans: calls that begin at one probe and end at another. They are paired inside the process.
//
// An open span has a return record (abi/records.h) that belongs to no stack slot. One that nests
// finds it by its thread and its depth, and one that has a key by a hash of that. All the sites of
// one --until have the same *kind*, a number that the tracer gives; kinds never affect each other.
//
// The program of a site evaluates `saved[0]`: the key, or else the site's frame address (its CFA).
// That of a start also holds the programs of the span's events, so an end needs to know nothing of
// them, and a span that is open across a change of probes ends as it began.
#pragma once

#include "abi/program.h"

enum {
    SPAN_MOST_DEPTH = 16384,
    SPAN_MOST_KINDS = UINT16_MAX,
    SPAN_BUCKETS = 8192, // for keys
    SPAN_BUCKET_SLOTS = 32,
};

// What the `operand` of a site's program refers to.
struct program_span {
    program_ref on_start, on_end, on_abandon; // at a start: each is a whole program
    uint32_t abandon_id;
    uint16_t kind;
    // The span ends in the function call in which it starts, and one such call never has two open.
    uint16_t is_local;
};
_Static_assert(sizeof(struct program_span) == 20, "shared layout");

// A record's `span_state` is the span's number, shifted, and these. It is 0 in a free record.
enum span_flag {
    SPAN_SHOWN = 1,    // its start passed the filter, and it has not been abandoned
    SPAN_CAUGHT = 2,   // an exception or a longjmp has landed where it is the innermost span
    SPAN_LEFT = 4,     // or has passed the function that started it
    SPAN_STALE = 8,    // the tracer has removed its probes, so its end may have gone unseen
    SPAN_CLAIMED = 16, // alone: a thread is using the record
    SPAN_JUMPED = 32,  // with SPAN_CAUGHT: that was a longjmp, which runs no destructors
    SPAN_NUMBER_SHIFT = 6,
};
