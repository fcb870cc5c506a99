// Names the places in backtraces (abi/value.h) for the sink, each before the first packet that has
// it. It works on the consumer's thread, so it has images of its own.
#pragma once

#include "base/map.h"
#include "event/stream.h"
#include "image/image.h"

// A zeroed one knows no objects.
struct symbolizer {
    struct map images; // by the object's number
    struct map named;  // a pid -> the places that were named for it
    size_t processes_at_last_purge;
};

void symbolizer_fini(struct symbolizer *symbolizer);

// A payload that makes no sense is left for the reader to refuse.
MUST_USE struct error *symbolizer_scan(struct symbolizer *symbolizer, struct sink *sink,
                                       int32_t pid, const struct event_class *class,
                                       const uint8_t *payload, size_t size);
