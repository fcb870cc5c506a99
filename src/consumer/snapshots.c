#include "consumer/snapshots.h"

#include "base/clock.h"
#include "consumer/sweep.h"
#include "consumer/thread_buffer.h"

// How long a thread may take to describe its trigger. It may have been killed, or have left the
// probe from a signal handler.
#define DESCRIBING_NS (2 * NS_PER_S)

static void take_counts(struct pool_reader *reader, struct event_totals *totals)
{
    const struct triggers *triggers = &reader->pool->triggers;
    uint64_t suppressed = __atomic_load_n(&triggers->suppressed, __ATOMIC_RELAXED);
    uint64_t longest_ns = __atomic_load_n(&triggers->longest_ns, __ATOMIC_RELAXED);
    reader->is_damaged |= !thread_buffer_is_plausible(suppressed, reader->suppressed_triggers);
    if (reader->is_damaged)
        return;
    totals->suppressed += suppressed - reader->suppressed_triggers;
    reader->suppressed_triggers = suppressed;
    if (longest_ns > totals->longest_candidate_ns)
        totals->longest_candidate_ns = longest_ns;
}

// Gives the oldest trigger that has not been served, unless its thread is still describing it.
static bool take_trigger(struct pool_reader *reader, const struct packetizer *packetizer,
                         bool is_last, struct trigger *trigger)
{
    struct trigger *slot = &reader->pool->triggers.slots[reader->saved_triggers % TRIGGER_SLOTS];
    uint32_t number = reader->saved_triggers + 1;
    // Pairs with the release in the agent's fire().
    if (__atomic_load_n(&slot->number, __ATOMIC_ACQUIRE) == number) {
        *trigger = *(const volatile struct trigger *)slot;
    } else {
        reader->trigger_seen_ns = reader->trigger_seen_ns ?: clock_now_ns();
        if (!is_last && clock_now_ns() - reader->trigger_seen_ns < DESCRIBING_NS)
            return false;
        *trigger =
            (struct trigger){.ticks = clock_sync_ticks(&packetizer->clock_sync), .id = UINT32_MAX};
        slot->ticks = trigger->ticks; // for the agent's limit on the rate
        __atomic_store_n(&slot->number, number, __ATOMIC_RELEASE);
    }
    reader->trigger_seen_ns = 0;
    return true;
}

static bool is_too_soon(const struct snapshots *snapshots, const struct pool_reader *reader,
                        uint64_t taken, uint64_t time_ns)
{
    const struct pool_geometry *geometry = &reader->geometry;
    if (taken < geometry->most_snapshots)
        return false;
    bool has_other_pool = false;
    for (uint64_t i = taken - geometry->most_snapshots; i < taken; i++)
        has_other_pool |= snapshots->recent[i % TRIGGER_SLOTS].pool_inode != reader->shared->inode;
    uint64_t then_ns =
        snapshots->recent[(taken - geometry->most_snapshots) % TRIGGER_SLOTS].time_ns;
    return has_other_pool &&
           (time_ns > then_ns ? time_ns - then_ns : 0) < geometry->snapshot_period_ns;
}

// Nothing was held in the other pools, so they give what they have now.
static void write_snapshot(struct pool_reader *reader, const struct map *readers,
                           struct packetizer *packetizer, const struct trigger *trigger)
{
    reader->until_ticks = trigger->ticks;
    sweep_pool(reader, packetizer, SWEEP_SNAPSHOT);
    reader->until_ticks = 0;
    map_each (entry, readers)
        if (entry->value != reader)
            sweep_pool(entry->value, packetizer, SWEEP_SNAPSHOT);
}

static void serve(struct snapshots *snapshots, struct pool_reader *reader,
                  const struct map *readers, struct packetizer *packetizer,
                  const struct trigger *trigger)
{
    struct event_totals *totals = &packetizer->totals;
    struct segment segment;
    reader->is_damaged |= !clock_sync_find(&packetizer->clock_sync, trigger->ticks, &segment);
    if (reader->is_damaged)
        return;
    uint64_t time_ns = clock_sync_convert(&segment, trigger->ticks), events = totals->events;
    if (is_too_soon(snapshots, reader, totals->snapshots, time_ns)) {
        totals->suppressed++;
        return;
    }
    write_snapshot(reader, readers, packetizer, trigger);
    packetizer_mark_snapshot(
        packetizer, (struct thread_ids){trigger->pid, trigger->tid, trigger->vpid, trigger->vtid},
        time_ns + 1);
    snapshots->recent[totals->snapshots++ % TRIGGER_SLOTS] =
        (struct taken_snapshot){time_ns, reader->shared->inode};

    const struct event_class *class = trigger->id < packetizer->classes.count
                                          ? packetizer->classes.items[trigger->id].class
                                          : NULL;
    bool is_described = class && class->trigger;
    vec_push(&snapshots->notes,
             (struct snapshot_note){.number = totals->snapshots,
                                    .time_ns = time_ns,
                                    .events = totals->events - events,
                                    .function = is_described ? class->subject->name : NULL,
                                    .filters = is_described ? class->trigger->filters : NULL,
                                    .duration_ns = trigger->duration_ns,
                                    .tid = trigger->tid});
}

void snapshots_serve(struct snapshots *snapshots, struct pool_reader *reader,
                     const struct map *readers, struct packetizer *packetizer, bool is_last)
{
    if (reader->geometry.on_full != ON_FULL_OVERWRITE)
        return;
    struct triggers *triggers = &reader->pool->triggers;
    uint32_t fired = __atomic_load_n(&triggers->fired, __ATOMIC_RELAXED);
    reader->is_damaged |=
        pool_is_damaged(reader->shared) || fired - reader->saved_triggers > TRIGGER_SLOTS;
    take_counts(reader, &packetizer->totals);
    for (struct trigger trigger; !reader->is_damaged && reader->saved_triggers != fired &&
                                 take_trigger(reader, packetizer, is_last, &trigger);) {
        serve(snapshots, reader, readers, packetizer, &trigger);
        // Pairs with the acquire in the agent's recycle().
        __atomic_store_n(&triggers->saved, ++reader->saved_triggers, __ATOMIC_RELEASE);
    }
}
