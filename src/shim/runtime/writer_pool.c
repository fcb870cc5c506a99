#include "shim/runtime/writer_pool.h"

enum { MOST_ASKED = 32, EVENTS_BETWEEN_TRIES = 4096 };

static PER_THREAD uint32_t events_to_skip;

static bool take_if_ended(struct writer *writer, int32_t tid)
{
    int32_t owner = load_relaxed(&writer->owner);
    return owner && system_call(tgkill, process.own.pid, owner, 0) == -ESRCH &&
           swap_atomic(&writer->owner, owner, tid);
}

void writer_pool_each_ended(void (*visit)(struct writer *writer))
{
    for (struct writer *writer = load_acquire(&process.own.writers); writer; writer = writer->next)
        if (take_if_ended(writer, 0))
            visit(writer);
}

// Each search goes on from where the last one stopped, so many live threads hide no ended one.
static struct writer *find_ended(int32_t tid)
{
    struct writer *first = load_acquire(&process.own.writers);
    struct writer *start = process.own.next_asked ? process.own.next_asked : first, *writer = start;
    for (int asked = 0; writer && asked < MOST_ASKED && (!asked || writer != start); asked++) {
        struct writer *next = writer->next ? writer->next : first;
        store_relaxed(&process.own.next_asked, next);
        if (take_if_ended(writer, tid))
            return writer;
        writer = next;
    }
    return NULL;
}

static struct writer *open_new(void)
{
    struct writer *writer = (struct writer *)runtime_map_data(sizeof *writer);
    if (!writer)
        return NULL;
    if (stream_open(&writer->stream)) {
        system_call(munmap, writer, sizeof *writer);
        return NULL;
    }
    do
        writer->next = load_relaxed(&process.own.writers);
    while (!swap_atomic(&process.own.writers, writer->next, writer));
    return writer;
}

static void hand_over(struct writer *writer, int32_t tid)
{
    struct trace_packet_header *packet = writer->stream.packet;
    writer_restart(writer,
                   (uint32_t)runtime_min(packet->content_bits / 8, writer->stream.capacity));
    uint64_t now_ns = clock_monotonic_ns();
    if (now_ns > packet->end_ns) {
        store_release(&packet->end_ns, now_ns);
        store_release(&packet->begin_ns, now_ns);
    }
    packet->pid = packet->vpid = process.own.pid;
    packet->tid = packet->vtid = tid;
    packet->flags =
        swap_atomic(&process.own.is_first_of_program, true, false) ? TRACE_PACKET_AFTER_EXEC : 0;
    payload_init_thread_buffer(&writer->thread_buffer, tid);
    writer->records = process.agent.records;
    writer->generation = process.own.generation;
    store_relaxed(&writer->owner, process_is_libc_thread(tid) ? tid : 0);
}

struct writer *writer_pool_claim(void)
{
    if (load_relaxed(&process.is_stopped) || !process_may(CALL_USE_FILES) ||
        (events_to_skip && --events_to_skip))
        return NULL;
    struct writer *before = writer_of_thread;
    HOLD_SIGNALS;
    if (writer_of_thread != before) // a handler got there first
        return writer_of_thread;
    int32_t tid = process_meet_thread();
    if (!tid)
        return NULL;
    clock_check_counter();
    struct writer *writer = find_ended(tid);
    if (writer)
        writer_settle(writer);
    else
        writer = open_new();
    if (!writer) {
        events_to_skip = EVENTS_BETWEEN_TRIES;
        return NULL;
    }
    hand_over(writer, tid);
    return writer_of_thread = writer;
}
