// Where events go. A shim is built with one of two outputs: ctf_output.c for CTF files, or
// provider.c for LTTng.
#pragma once

#include "shim/runtime/process.h"

struct program_start {
    const char *program;
    char **environment; // may be NULL
};

// output_start() may run before the C library has started. output_construct() runs in the shim's
// constructor.
void output_start(const struct program_start *start);
void output_construct(void);
// The calling thread is about to lose the right to open files.
void output_stock_up(void);
// The process is ending, though other threads may still run.
void output_finish(void);

// One entry or return.
struct occurrence {
    const struct shim_function *function;
    const struct shim_event *event;
    struct hit *hit;
    // NULL if the return is left alone. The record's `id` is the output's to use.
    struct return_record *record;
    bool is_tail_call;
};

// At an entry, says whether the return is wanted.
bool output_record(const struct occurrence *occurrence);
void output_count_loss(void);
