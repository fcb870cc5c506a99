// Reads a trace's catalog, the file that describes its classes (docs/trace-format.md).
#pragma once

#include "reader/registry.h"

struct catalog {
    struct class_table classes;
    uint64_t clock_offset_ns; // CLOCK_REALTIME less CLOCK_MONOTONIC

    // The size of all the streams, as the writer left them; else TRACE_SIZE_UNKNOWN.
    uint64_t stream_bytes;
    size_t size_digits_at; // where in the file that number is; 0 if the writer keeps none
    size_t whole_bytes;    // of the lines that could be read

    struct error *damage; // why the later lines could not be
};

// Adds what the catalog in `folder` says to `registry`. The catalog starts zeroed, and needs
// catalog_fini() even after an error.
MUST_USE struct error *catalog_read(const char *folder, struct registry *registry,
                                    struct catalog *catalog);

// Adds the one class that `lines` describe, whose id is 0. NULL if they make no sense. It changes
// them.
struct known_class *catalog_parse_class(char *lines, struct registry *registry);

void catalog_fini(struct catalog *catalog);

#define scoped_catalog __attribute__((cleanup(catalog_fini))) struct catalog
