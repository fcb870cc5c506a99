// The text of a trace's catalog: what graft's reader needs beyond the packets. It is a line for
// each record, in plain ASCII, and only ever grows. docs/trace-format.md lists the records.
#pragma once

#include "base/map.h"
#include "base/strbuf.h"
#include "event/stream.h"

// A zeroed writer is ready. Its owner may empty `text` between calls. What it is given must last as
// long as it does, since layouts and subjects are known by their addresses, and written once.
struct catalog_writer {
    struct strbuf text;
    struct map layouts, subjects;
};

struct catalog_head {
    uint64_t clock_offset_ns;   // CLOCK_REALTIME less CLOCK_MONOTONIC
    const char *const *command; // ends in NULL; may be NULL
};

// Comes first. Returns where in the text the 16 hex digits of the clock's offset are.
size_t catalog_writer_add_head(struct catalog_writer *writer, const struct catalog_head *head);

// Adds a "size" record of TRACE_SIZE_UNKNOWN and returns where its 16 hex digits are, for the final
// size of the streams. Without one, readers cannot tell whether the trace is complete.
size_t catalog_writer_add_size(struct catalog_writer *writer);

// Ids count up from 0.
void catalog_writer_add_class(struct catalog_writer *writer, uint32_t id,
                              const struct event_class *class);
void catalog_writer_add_skipped(struct catalog_writer *writer, const struct skipped *skipped);
void catalog_writer_add_untraced(struct catalog_writer *writer, const struct untraced *untraced);
void catalog_writer_add_code_name(struct catalog_writer *writer, const struct code_name *name);
void catalog_writer_add_symbol(struct catalog_writer *writer, const struct symbol_name *symbol);
void catalog_writer_add_mapping(struct catalog_writer *writer,
                                const struct object_mapping *mapping);
void catalog_writer_add_cost(struct catalog_writer *writer, const struct cost *cost);
// For a shim, which fills the cost in as it runs. Returns where its 8 hex digits are. A second such
// number follows, the weight, which readers skip.
size_t catalog_writer_add_open_cost(struct catalog_writer *writer, enum cost_kind kind,
                                    uint32_t id);

void catalog_writer_fini(struct catalog_writer *writer);
