// Downloads debug files from the servers in $DEBUGINFOD_URLS, for one thread at a time. The traced
// program may be waiting meanwhile, so the wait is announced, and it ends at a signal or when the
// servers stay silent. After that nothing more is downloaded.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// `say` gets a sentence about each download as it goes. Without it they are silent.
void debuginfod_report_to(void (*say)(const char *sentence));

// Whether there are servers, and no wait has been given up.
bool debuginfod_is_usable(void);

// Returns a descriptor, or -1. `object` names what the file is for.
int debuginfod_download(const uint8_t *build_id, size_t build_id_size, const char *object);
