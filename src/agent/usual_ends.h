// Learns where the spans that start at one place usually end. A span that has missed its end takes
// that of a span around it, and frame addresses cannot always show this: both may have started in
// one frame, or in helpers. An unusual end is then the only sign.
//
// A *place* is a hash of a site and of the return address of the function that has it.
#pragma once

#include "agent/open_spans.h"

// In a record's `span_place`: a span around it started in the same frame, at another place.
enum { PLACE_SHARES_FRAME = 1 };

// The `span_place` for a start at `cfa`. `outer` is the span around it, or NULL.
uint32_t usual_ends_place_start(const struct span_hit *at, uint64_t cfa,
                                const struct return_record *outer);

// Notes that the span ends here. Says whether the end might rather be that of a span around it.
bool usual_ends_is_suspect(const struct span_hit *at, uint64_t cfa,
                           const struct return_record *record);
