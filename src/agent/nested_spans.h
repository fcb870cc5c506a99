// The spans that have no key. A thread has a stack of them for each kind, and an end closes the
// innermost. A start that is filtered out has its place there too, so that its end closes no other.
//
// Frame addresses only serve to notice ends that never fired. They cannot say how spans nest: the
// probes may be in helper functions, and an interpreter nests many calls in one frame of its own.
#pragma once

#include "agent/open_spans.h"

// `cfa` is the frame address at the site.
void nested_spans_start(const struct span_hit *at, uint64_t cfa);
void nested_spans_end(const struct span_hit *at, uint64_t cfa);

// An exception or a longjmp is about to set the thread's stack pointer to `landing`.
void nested_spans_unwind(const struct span_hit *at, uint64_t landing, bool is_longjmp);
