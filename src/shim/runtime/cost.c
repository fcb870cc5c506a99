#include "shim/runtime/cost.h"

#include <linux/fcntl.h>
#include <linux/mman.h>

enum { ROUNDS = 3, EVENTS = 16, DIGITS = 8 };
// From the digits of a cost to those of its weight: see catalog_writer_add_open_cost().
enum { WEIGHT_AT = sizeof "00000000 0x" - 1 };

static char *records; // the catalog from `costs_at` on, or NULL

void cost_map_catalog(long folder)
{
    size_t size = graft_shim_plan.catalog.size, costs_at = graft_shim_plan.costs_at;
    size_t skipped = costs_at / CPU_PAGE_BYTES * CPU_PAGE_BYTES;
    scoped_file fd =
        system_call(openat, folder, TRACE_CATALOG_FILE, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || system_file_facts(fd).size != size)
        return;
    long mapped =
        system_call(mmap, 0, size - skipped, PROT_READ | PROT_WRITE, MAP_SHARED, fd, skipped);
    if (!runtime_failed(mapped))
        store_release(&records, (char *)mapped + (costs_at - skipped));
}

// The digits as one word, so that a kill can't come between two of them.
static uint64_t spell(uint64_t number)
{
    char digits[DIGITS + 1];
    text_put_number(digits, runtime_min(number, UINT32_MAX), 16, DIGITS);
    uint64_t word;
    __builtin_memcpy(&word, digits, DIGITS);
    return word;
}

// Of the processes that share a trace, the one whose samples stand for most events has the say.
static void publish(struct shim_cost *cost, uint64_t event_bytes)
{
    char *digits = load_acquire(&records);
    if (!digits)
        return;
    digits += cost->digits_at;
    uint64_t weight = spell(load_relaxed(&cost->mean.weight)), stored_weight;
    __builtin_memcpy(&stored_weight, digits + WEIGHT_AT, DIGITS);
    if (__builtin_bswap64(weight) < __builtin_bswap64(stored_weight))
        return;
    uint64_t storing_ns = event_bytes * cost_mean_ns(&writer_room_cost) / WRITER_ROOM_BYTES;
    uint64_t value = spell(cost_mean_ns(&cost->mean) + storing_ns);
    __builtin_memcpy(digits, &value, DIGITS);
    __builtin_memcpy(digits + WEIGHT_AT, &weight, DIGITS);
}

static void time_quick_way(const struct hit *hit, uint32_t weight)
{
    static const struct shim_event event = {.copies = {{0, 8}, {8, 8}}};
    static struct writer writer;
    static struct trace_packet_header packet;
    static uint8_t bytes[(EVENTS + 1) * WRITER_PLAIN_BYTES];
    // One thread of a process at a time. That of a parent may have had it at the fork.
    static uint64_t user_generation;
    uint64_t generation = process.own.generation, user = load_relaxed(&user_generation);
    if (user == generation || !swap_atomic(&user_generation, user, generation))
        return;
    writer.holder = NULL;
    writer.generation = generation;
    writer.clock = (struct clock){.ticks = cpu_ticks(),
                                  .ns = packet.end_ns + 1,
                                  .scale = 1ULL << CLOCK_SCALE_BITS,
                                  .length_ticks = UINT32_MAX};
    writer.stream.packet = &packet;
    writer.end = bytes + sizeof bytes;
    uint64_t best_ns = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        writer.at = bytes;
        uint64_t start_ns = clock_monotonic_ns();
        for (int i = 0; i < EVENTS; i++)
            writer_put_plain(&writer, &event, hit, i % 2);
        best_ns = runtime_min(best_ns, clock_monotonic_ns() - start_ns);
    }
    cost_mean_add(&graft_shim_plain_cost.mean, best_ns / EVENTS, weight);
    publish(&graft_shim_plain_cost, (uint64_t)(writer.at - bytes) / EVENTS);
    store_release(&user_generation, 0);
}

bool cost_record_timed(bool (*record)(struct writer *, const struct occurrence *),
                       struct writer *writer, const struct occurrence *occurrence)
{
    const uint8_t *before = writer->at;
    uint64_t start_ns = clock_monotonic_ns();
    bool is_recorded = record(writer, occurrence);
    uint64_t sample_ns = clock_monotonic_ns() - start_ns;
    uint32_t weight = cost_countdown_restart(&writer->thread_buffer.cost_countdown, start_ns);

    struct shim_cost *cost = occurrence->event->cost;
    if (clock_has_counter())
        time_quick_way(occurrence->hit, weight);
    else if (!cost || !load_relaxed(&graft_shim_plain_cost.mean.weight))
        cost = &graft_shim_plain_cost; // there is no quick way
    // Not if the event was rejected, or began a new packet.
    if (cost && writer->at > before) {
        cost_mean_add(&cost->mean, sample_ns, weight);
        publish(cost, (uint64_t)(writer->at - before));
    }
    return is_recorded;
}
