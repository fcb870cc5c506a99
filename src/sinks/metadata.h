// The text of a CTF 1.8 `metadata` file: one head, then a block for each event class. It is for
// other tools; graft's own reader takes the catalog (sinks/catalog_writer.h).
#pragma once

#include "base/strbuf.h"
#include "event/event.h"

// `clock_offset_ns` is CLOCK_REALTIME less CLOCK_MONOTONIC. Returns where in `text` its 16 hex
// digits are, so that a writer that makes the text ahead of time can fill them in.
size_t metadata_add_head(struct strbuf *text, uint64_t clock_offset_ns);

void metadata_add_class(struct strbuf *text, uint32_t id, const struct event_class *class);

// Whether TSDL may have this enumerator. Trace Compass reads a number's digits as a Java long, and
// refuses the whole trace if they do not fit. graft's readers take the names from the catalog.
static inline bool metadata_can_name(const struct layout *layout,
                                     const struct enumerator *enumerator)
{
    return layout->is_signed ? (int64_t)enumerator->value != INT64_MIN
                             : enumerator->value <= INT64_MAX;
}
