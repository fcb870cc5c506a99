// What the views that write to an output as the events come have in common.
#pragma once

#include "reader/observer.h"
#include "views/output.h"
#include "views/values.h"

struct printer {
    struct observer observer;
    struct output output;
};

// Makes a zeroed view of `size` bytes that starts with a printer, and moves `output` into it.
NEVER_NULL void *printer_new(size_t size, const struct observer_ops *ops, struct output *output);

// Call after each whole record.
static inline void printer_drain(struct printer *printer)
{
    printer->observer.is_done = !output_drain(&printer->output);
}

static inline struct value_writer printer_values(const struct printer *printer, struct strbuf *out,
                                                 enum value_syntax syntax,
                                                 const struct thread *thread)
{
    return (struct value_writer){.out = out,
                                 .syntax = syntax,
                                 .registry = printer->observer.registry,
                                 .pid = thread->ids.pid};
}

// How a call ended, for people; NULL if it returned.
const char *printer_ending_words(const struct ending *ending);
// The type of an ending's exception, as people write it.
const char *printer_exception(struct arena *arena, const struct ending *ending);

// These fit `struct observer_ops`.
struct error *printer_flush(struct observer *observer, uint64_t now_ns);
struct error *printer_finish(struct observer *observer);
void printer_free(struct observer *observer);
