#include "tracer/open_calls.h"

#include "process/memory.h"

static struct error *retire_chunk(const struct target *target, uint64_t chunk_addr, size_t count)
{
    scoped_free struct record *records = xrealloc(NULL, count, sizeof *records);
    TRY(memory_read(target->memory_fd, chunk_addr, records, count * sizeof *records));
    for (size_t i = 0; i < count; i++) {
        uint64_t remote_addr = chunk_addr + i * sizeof *records;
        if (records[i].return_address)
            TRY(memory_write(target->memory_fd, remote_addr, &(struct record){0},
                             offsetof(struct record, on_return)));
        uint64_t plain_return = target->foothold.plain_return;
        if (records[i].on_thunk && records[i].on_thunk != plain_return)
            TRY(memory_write(target->memory_fd, remote_addr + offsetof(struct record, on_thunk),
                             &plain_return, sizeof plain_return));
    }
    return NULL;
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
