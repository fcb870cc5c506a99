// Tells when another program is opening a trace. Babeltrace reads the metadata, lists the streams,
// indexes each, and then opens them all again; it fails if any has changed or gone meanwhile. Once
// it has them all open, nothing that happens to the folder disturbs it.
#pragma once

#include "base/map.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct reader_watch {
    int fd;            // of inotify; -1 if that can't be had, and no reader is ever seen
    uint64_t first_ns; // since when readers have been opening the trace; else 0
    uint64_t last_ns;  // when one last opened a file
    // The hashes of the names of the streams that the latest reader has open. A count would not do,
    // as inotify merges equal events.
    struct map open_streams;
};

void reader_watch_init(struct reader_watch *watch, const char *folder);
void reader_watch_fini(struct reader_watch *watch);

// Whether the folder should be left as it is for now. That never lasts more than a few seconds.
bool reader_watch_is_opening(struct reader_watch *watch, size_t stream_count);
