// The thread that drains every pool into the sink. It polls, since a traced thread makes no system
// call to wake it, at a pace that follows the traffic.
//
// Only that thread touches the sink, which may block for as long as it likes. The session's thread
// calls the functions here. They queue a job or read a copy, and none waits. Jobs run in the order
// in which they were given.
#pragma once

#include "consumer/address_spaces.h"
#include "consumer/clock_sync.h"
#include "consumer/pool.h"
#include "consumer/thread_predicate.h"
#include "consumer/totals.h"
#include "kernel/kernel.h"
#include "plan/plan.h"

// A consumer that has used no processor time for this long is blocked in its sink.
enum { CONSUMER_BLOCKED_S = 2 };

struct consumer_options {
    struct sink *sink; // borrowed
    struct kernel_request kernel;
    bool follows_children;
    uint64_t flush_interval_ns;
    uint64_t tally_interval_ns; // 0 unless probes have ACTION_TALLY
};

struct consumer;

MUST_USE struct error *consumer_new(const struct consumer_options *options,
                                    struct consumer **consumer);
// It must have stopped. The sink may look at the consumer's classes until it is freed itself.
void consumer_free(struct consumer *consumer);

MUST_USE struct error *consumer_start(struct consumer *consumer);
// Has the thread end after the jobs so far; with `finishes_sink`, after a last sweep too.
void consumer_stop(struct consumer *consumer, bool finishes_sink);
bool consumer_has_stopped(struct consumer *consumer);

// An eventfd. It is signalled when a mailbox is filled, a pool is drained, a trigger's snapshot is
// written, the sink fails or the thread ends.
int consumer_wake_fd(const struct consumer *consumer);
// Has it look at the mailboxes more often for a while.
void consumer_expect_request(struct consumer *consumer);
// The caller may read the time from it, and nothing else.
const struct clock_sync *consumer_clock(const struct consumer *consumer);

// As class_registry_add() and class_registry_add_image().
uint32_t consumer_register_probe(struct consumer *consumer, const struct probe *probe);
uint32_t consumer_register_image(struct consumer *consumer, struct image *image);
// Whether it will name pointers that the probe stores. It then needs the next two, which are as
// class_registry_add_symbols() and class_registry_add_loads().
bool consumer_names_pointers(const struct consumer *consumer, const struct probe *probe);
void consumer_register_symbols(struct consumer *consumer, struct symbol_index *symbols);
void consumer_note_loads(struct consumer *consumer, const struct load_change *change);

// It borrows the pool until consumer_take_drained() returns it.
void consumer_add_pool(struct consumer *consumer, struct shared_pool *pool);
// What the pool holds now reaches the sink before any event of a pool that is added later.
void consumer_drain_pool(struct consumer *consumer, struct shared_pool *pool);
// Has it read the pool for the last time.
void consumer_remove_pool(struct consumer *consumer, struct shared_pool *pool);
// A removed pool that it is done with, or NULL.
struct shared_pool *consumer_take_drained(struct consumer *consumer);

// These two copy their text.
void consumer_note_skipped(struct consumer *consumer, const struct skipped *skipped);
void consumer_note_untraced(struct consumer *consumer, const struct untraced *untraced);

// These three are for kernel events, and do nothing without. It takes `filter`.
void consumer_set_thread_filter(struct consumer *consumer, struct thread_predicate *filter);
MUST_USE struct error *consumer_watch_process(struct consumer *consumer, pid_t pid,
                                              const struct thread_predicate *only);
void consumer_note_live(struct consumer *consumer, uint64_t now_ns);

// Has all events so far reach the sink; with `is_snapshot`, a flight recorder's too. Returns the
// number of that job.
uint64_t consumer_flush(struct consumer *consumer, bool is_snapshot);
bool consumer_has_done(struct consumer *consumer, uint64_t job);

// Gives the oldest snapshot of a trigger that has not been asked for yet, if there is one.
bool consumer_take_snapshot_note(struct consumer *consumer, struct snapshot_note *note);

// As of the end of its last sweep.
struct event_totals consumer_totals(struct consumer *consumer);
// The sink's first error, or NULL. It lasts as long as the consumer.
const struct error *consumer_sink_error(struct consumer *consumer);

// False while one turn of its loop takes long, as inside a slow sink. It then sees no requests.
bool consumer_is_polling(struct consumer *consumer);
// Whether it is in such a turn, and has made progress since this was last asked.
bool consumer_is_busy(struct consumer *consumer);
// It can tell only if this or consumer_is_busy() is called several times a second.
bool consumer_is_blocked(struct consumer *consumer);
