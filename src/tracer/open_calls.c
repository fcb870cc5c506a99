#include "tracer/open_calls.h"

#include "process/memory.h"

static struct error *retire_chunk(const struct target *target, uint64_t chunk_addr, size_t count)
{
    scoped_free struct record *records = xrealloc(NULL, count, sizeof *records);
    TRY(memory_read(target->memory_fd, chunk_addr, records, count * sizeof *records));
    size_t first = count, end = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = &records[i];
        uint64_t on_thunk = record->on_thunk ? target->foothold.plain_return : 0;
        if (record->return_address || record->on_thunk != on_thunk) {
            first = i < first ? i : first;
            end = i + 1;
        }
        record->return_address = record->tail_address = 0;
        record->on_thunk = on_thunk;
    }
    return end ? memory_write(target->memory_fd, chunk_addr + first * sizeof *records,
                              records + first, (end - first) * sizeof *records)
               : NULL;
}

struct error *open_calls_retire(const struct target *target)
{
    struct record_chunks chunks = {0};
    if (target->foothold.note.records)
        TRY(memory_read(target->memory_fd,
                        target->foothold.note.records + offsetof(struct records, chunks), &chunks,
                        sizeof chunks));
    for (size_t i = 0; i < chunks.count && i < RECORDS_MAX_CHUNKS; i++)
        TRY(retire_chunk(target, chunks.supplies[i] % (1ULL << SUPPLY_COUNT_SHIFT),
                         chunks.supplies[i] >> SUPPLY_COUNT_SHIFT));
    return NULL;
}
