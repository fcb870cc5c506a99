// The spans that pair by a key, on whichever threads. They are in a hash table of the process,
// whose buckets have a fixed size: a start that finds its bucket full abandons the oldest there.
#pragma once

#include "agent/open_spans.h"

// It abandons the span that has the key already.
void keyed_spans_start(const struct span_hit *at, uint64_t key);
void keyed_spans_end(const struct span_hit *at, uint64_t key);

// For a start whose key cannot be read: no end could find it, so it is abandoned at once.
void keyed_spans_start_keyless(const struct span_hit *at);
