// Keeps the newest part of a trace within a size. Packets go to *segments*, each a set of stream
// files that takes an eighth of the size, and the oldest segment is removed to make room.
//
// The folder is a valid trace at every instant, since readers never see a file that is being
// written. A file grows under a hidden name, and is *published* by a rename.
#pragma once

#include "base/strbuf.h"
#include "event/stream.h"
#include "sinks/folder.h"

struct rotation;

// It borrows all three. `metadata` is the whole text, which may grow. It sets the sink's
// `packet_bytes`, and keeps its `removal`.
NEVER_NULL struct rotation *rotation_new(const struct folder *folder, struct sink *sink,
                                         const struct strbuf *metadata, uint64_t max_bytes);
void rotation_free(struct rotation *rotation);

MUST_USE struct error *rotation_start(struct rotation *rotation, uint64_t start_ns);
MUST_USE struct error *rotation_write(struct rotation *rotation, const struct packet *packet,
                                      uint64_t catalog_bytes);
// When the oldest events that are left begin; 0 while none have been removed.
uint64_t rotation_begin_ns(const struct rotation *rotation);
// Publishes what has been written, unless a reader is opening the trace.
MUST_USE struct error *rotation_flush(struct rotation *rotation);
// Even after an error, it adds the size of its streams to `stream_bytes`, and to `unwritten` the
// events that it has taken and could not publish.
MUST_USE struct error *rotation_finish(struct rotation *rotation, uint64_t *stream_bytes,
                                       uint64_t *unwritten);
