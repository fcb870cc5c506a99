#include "sinks/bounded_catalog.h"

#include "base/vec.h"

#include <stdlib.h>
#include <string.h>

static void free_records(struct map *records)
{
    map_each (entry, records)
        free(entry->value);
    map_fini(records);
}

void bounded_catalog_fini(struct bounded_catalog *catalog)
{
    strbuf_fini(&catalog->lasting);
    catalog_writer_fini(&catalog->passing);
    free_records(&catalog->costs);
    free_records(&catalog->mappings);
    map_fini(&catalog->named_places);
}

void bounded_catalog_add_code_name(struct bounded_catalog *catalog, struct catalog_writer *writer,
                                   const struct code_name *name)
{
    if (map_get(&catalog->named_places, name->address))
        return;
    map_put(&catalog->named_places, name->address, catalog);
    struct code_name for_all = *name;
    for_all.pid = 0;
    catalog_writer_add_code_name(writer, &for_all);
}

static void remember(struct map *records, const uint64_t key[2], const void *record, size_t size)
{
    void *copy = map_get_bytes(records, key, 2 * sizeof *key);
    if (!copy)
        map_put_bytes(records, key, 2 * sizeof *key, copy = xcalloc(1, size));
    memcpy(copy, record, size);
}

static void remember_mapping(struct map *mappings, const struct object_mapping *mapping)
{
    uint64_t key[] = {(uint64_t)mapping->pid << 32 | mapping->object, mapping->from_ns};
    remember(mappings, key, mapping, sizeof *mapping);
}

void bounded_catalog_add_cost(struct bounded_catalog *catalog, const struct cost *cost)
{
    remember(&catalog->costs, (uint64_t[]){cost->kind, cost->id}, cost, sizeof *cost);
    catalog_writer_add_cost(&catalog->passing, cost);
}

void bounded_catalog_add_mapping(struct bounded_catalog *catalog,
                                 const struct object_mapping *mapping)
{
    remember_mapping(&catalog->mappings, mapping);
    catalog_writer_add_mapping(&catalog->passing, mapping);
}

struct error *bounded_catalog_store(struct bounded_catalog *catalog, struct strbuf *text,
                                    const struct folder *folder, struct folder_file *file)
{
    struct strbuf *passing = &catalog->passing.text;
    if (!text->length && !passing->length)
        return NULL;
    struct iovec parts[] = {{text->bytes, text->length}, {passing->bytes, passing->length}};
    file->is_tight = true;
    TRY(folder_append(folder, file, parts, COUNT_OF(parts)));
    strbuf_add(&catalog->lasting, strbuf_text(text));
    strbuf_truncate(text, 0);
    strbuf_truncate(passing, 0);
    return NULL;
}

static int compare_starts(const void *a, const void *b)
{
    const struct object_mapping *first = a, *second = b;
    return (first->from_ns > second->from_ns) - (first->from_ns < second->from_ns);
}

static void write_current_records(struct bounded_catalog *catalog, uint64_t begin_ns,
                                  struct catalog_writer *writer)
{
    map_each (entry, &catalog->costs)
        catalog_writer_add_cost(writer, entry->value);
    scoped_vec vec(struct object_mapping) kept = {0};
    map_each (entry, &catalog->mappings)
        if (((const struct object_mapping *)entry->value)->until_ns >= begin_ns)
            vec_push(&kept, *(const struct object_mapping *)entry->value);
    if (kept.count)
        qsort(kept.items, kept.count, sizeof *kept.items, compare_starts);
    free_records(&catalog->mappings);
    vec_each (mapping, &kept) {
        remember_mapping(&catalog->mappings, mapping);
        catalog_writer_add_mapping(writer, mapping);
    }
}

struct error *bounded_catalog_compact(struct bounded_catalog *catalog, uint64_t begin_ns,
                                      const struct folder *folder, struct folder_file *file)
{
    enum { LEAST_GROWTH_BYTES = 8192 };
    const struct strbuf *lasting = &catalog->lasting;
    if (file->size < lasting->length + catalog->compacted_bytes * 3 / 2 + LEAST_GROWTH_BYTES)
        return NULL;
    __attribute__((cleanup(catalog_writer_fini))) struct catalog_writer current = {0};
    write_current_records(catalog, begin_ns, &current);
    struct folder_file next = {.name = FOLDER_STAGED_PREFIX TRACE_CATALOG_FILE, .fd = -1};
    struct iovec parts[] = {{lasting->bytes, lasting->length},
                            {current.text.bytes, current.text.length}};
    TRY(folder_publish(folder, &next, folder_append(folder, &next, parts, COUNT_OF(parts))));
    folder_file_close(file);
    file->size = next.size;
    catalog->compacted_bytes = current.text.length;
    return NULL;
}
