// The catalog of a trace with a limit on its size, which must grow neither with time nor with the
// number of processes. Records are appended as usual, and now and then the file is replaced by one
// without those that are outdated.
#pragma once

#include "sinks/catalog_writer.h"
#include "sinks/folder.h"

// Zeroed, it is ready.
struct bounded_catalog {
    struct strbuf lasting;         // all stored records but costs and mappings
    struct catalog_writer passing; // those two, until they are stored
    struct map costs, mappings;    // the latest record of each
    struct map named_places;
    uint64_t compacted_bytes; // of costs and mappings, after the last compaction
};

void bounded_catalog_fini(struct bounded_catalog *catalog);

// A place has the same name in all processes of a session, so `writer` gets one record for all.
void bounded_catalog_add_code_name(struct bounded_catalog *catalog, struct catalog_writer *writer,
                                   const struct code_name *name);
void bounded_catalog_add_cost(struct bounded_catalog *catalog, const struct cost *cost);
void bounded_catalog_add_mapping(struct bounded_catalog *catalog,
                                 const struct object_mapping *mapping);

// Appends `text`, which it empties, and its own new records.
MUST_USE struct error *bounded_catalog_store(struct bounded_catalog *catalog, struct strbuf *text,
                                             const struct folder *folder, struct folder_file *file);
// Replaces the file if that is due. All is stored, and no event before `begin_ns` is left.
MUST_USE struct error *bounded_catalog_compact(struct bounded_catalog *catalog, uint64_t begin_ns,
                                               const struct folder *folder,
                                               struct folder_file *file);
