// The counters of `graft stat`, as a program that overwrites the shared memory could leave them, on
// their way to its JSON. The input is lines of "OFFSET VALUE" in hex, each a word to store over a
// sound area, and an empty line has the consumer read it.
#include "consumer/tallies.h"
#include "fuzz.h"
#include "reader/live.h"
#include "views/report.h"

#include <string.h>

enum { TALLY_BYTES = 2 * TALLY_CHUNK_BYTES, KEY_ROW = TALLY_CHUNK_BYTES + 1024 };

static const struct pool_geometry geometry = {.tally_bytes = TALLY_BYTES};
static struct row_options rows = {.order = profile_orders, .has_histograms = true};

static const struct object_plan *sample_probes(void)
{
    static const struct tally_request tally = {.grouping = &rows.grouping};
    static struct request request = {.tally = &tally};
    static struct plan *volatile kept; // for the leak checker to find
    static const struct object_plan *result;
    if (result)
        return result;
    fuzz_require(grouping_add_key(&rows.grouping, "id"));
    fuzz_require(grouping_add_key(&rows.grouping, "path"));
    fuzz_require(grouping_add_key(&rows.grouping, "return"));
    fuzz_require(grouping_set_measure(&rows.grouping, MEASURE_SUM, "id"));
    request_add(&request, SELECTOR_FUNCTION, "texts");
    request_add(&request, SELECTOR_INSTRUCTION, "wide");
    struct plan *plan = NULL;
    fuzz_require(plan_new(&request, &plan));
    kept = plan;
    fuzz_require(plan_object(kept, fuzz_sample(), true, &result));
    return result;
}

static void add_key(struct tally_area *area, uint32_t number, struct tally_key head,
                    const char *payload)
{
    area->key_offsets[number] = number * CACHE_LINE_BYTES;
    memcpy(mempcpy(area->keys + area->key_offsets[number], &head, sizeof head), payload, head.size);
}

// One call of the first probe, with a key.
static void make_sound(struct pool *pool)
{
    struct tally_area *area = (struct tally_area *)pool->buffers;
    memset(area->keys, 0, tally_area_bytes(TALLY_BYTES) - sizeof *area);
    add_key(area, 0, (struct tally_key){.size = 7}, "\1\0\0\0\0a");
    add_key(area, 1, (struct tally_key){0, TALLY_FIRST_KEY, 4, true, false}, "\2\0\0");
    uint8_t *chunks = tally_chunks(area, TALLY_BYTES);
    struct tally_row row = {5, 5, {1, 1, .total_ns = 5}, .durations = {KEY_ROW + 1024}};
    memcpy(chunks + TALLY_CHUNK_BYTES, &row, sizeof row);
    row.number = TALLY_FIRST_KEY + 1;
    row.previous = TALLY_CHUNK_BYTES;
    memcpy(chunks + KEY_ROW, &row, sizeof row);
    ((uint64_t *)(chunks + row.durations[0]))[5] = 1;
    pool->thread_buffers[0].newest_row = KEY_ROW;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pool *pool;
    pool = pool ? pool : xcalloc(1, pool_bytes(&geometry));
    make_sound(pool);
    struct tally_area *area = (struct tally_area *)pool->buffers;
    const struct object_plan *probes = sample_probes();
    struct output output = {.fd = -1};
    scoped(sink) sink = live_sink_new(
        report_new(&output, &(struct report_options){&rows, TABLE_JSON, .is_live = true}));
    struct packetizer packetizer;
    packetizer_init(&packetizer, sink, false);
    vec_each (probe, &probes->probes)
        packetizer_register(&packetizer, probe);

    struct tally_reader reader = {0};
    struct tally_source source = {pool, &geometry, 0, {1, 1, 1, 1}};
    scoped_free char *text = xstrndup((const char *)data, size);
    bool is_sound = true;
    for (char *rest = text, *line; is_sound && (line = strsep(&rest, "\n"));) {
        char *end;
        size_t offset = strtoul(line, &end, 16) % (tally_key_room(TALLY_BYTES) + TALLY_BYTES);
        if (*line)
            memcpy(area->keys + offset, &(uint32_t){(uint32_t)strtoul(end, NULL, 16)},
                   sizeof(uint32_t));
        else
            is_sound = tallies_read(&reader, &source, &packetizer, !rest);
    }
    tally_reader_fini(&reader);
    error_free(sink->ops->finish(sink, 0));
    packetizer_fini(&packetizer);
    return 0;
}
