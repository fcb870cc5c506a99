#include "shim/runtime/stream.h"

#include "shim/runtime/clock.h"

#include <linux/falloc.h>
#include <linux/fcntl.h>
#include <linux/mman.h>

// A short thread costs little, and a busy one writes whole, aligned runs of pages.
enum { SMALL_BYTES = 32 << 10, LARGE_BYTES = 256 << 10, MOST_STREAMS = 1 << 16 };
enum { HEADER_BYTES = sizeof(struct trace_packet_header), TAKEN = -EAGAIN };

// The tail's first packet has no events, as Babeltrace counts a loss only from the second on. Its
// padding describes the other file.
struct tail {
    struct trace_packet_header first;
    uint64_t stored_bytes, stored_losses;
    uint8_t to_page[CPU_PAGE_BYTES - HEADER_BYTES - 2 * sizeof(uint64_t)];
    _Alignas(CPU_PAGE_BYTES) struct trace_packet_header packet;
};
enum { PACKET_AT = offsetof(struct tail, packet) };

static char zeros[LARGE_BYTES];
static uint32_t next_number;

static struct tail *tail_of(const struct stream *stream)
{
    return (struct tail *)((char *)stream->packet - PACKET_AT);
}

// If the process lives on after all, its exit may be waiting for this very thread.
static bool begin_change(void)
{
    enum { EXIT_TIMEOUT_MS = 200 };
    for (int waited_ms = 0;; waited_ms++) {
        add_atomic(&process.own.busy_files, 1);
        int32_t exiting = __atomic_load_n(&process.own.exiting_tid, __ATOMIC_SEQ_CST);
        bool may = process_may(CALL_USE_FILES);
        if (!may || !exiting || exiting == system_call(gettid, 0))
            return may;
        add_atomic(&process.own.busy_files, -1);
        system_sleep();
        if (waited_ms == EXIT_TIMEOUT_MS)
            store_relaxed(&process.own.exiting_tid, 0);
    }
}

static void end_change(const bool *unused)
{
    (void)unused;
    add_atomic(&process.own.busy_files, -1);
}

#define CHANGING_FILES(may) __attribute__((cleanup(end_change))) bool may = begin_change()

void stream_stop_others(void)
{
    enum { TIMEOUT_MS = 2000 };
    __atomic_store_n(&process.own.exiting_tid, (int32_t)system_call(gettid, 0), __ATOMIC_SEQ_CST);
    for (int waited_ms = 0; load_acquire(&process.own.busy_files) && waited_ms < TIMEOUT_MS;
         waited_ms++)
        system_sleep();
}

static long open_file(struct stream *stream, const char *suffix, int flags)
{
    char *at = text_put(stream->name, "/" TRACE_STREAM_PREFIX);
    text_put(text_put_number(at, stream->number, 10, 1), suffix);
    long fd = system_open(stream->path, flags | O_NOFOLLOW | O_NONBLOCK);
    *stream->name = '\0';
    return fd;
}

static struct trace_packet_header empty_packet(uint64_t time_ns, uint64_t bytes)
{
    return (struct trace_packet_header){.magic = TRACE_MAGIC,
                                        .begin_ns = time_ns,
                                        .end_ns = time_ns,
                                        .content_bits = HEADER_BYTES * 8UL,
                                        .packet_bits = bytes * 8};
}

static long append_whole(long fd, uint64_t size, struct iovec *parts, int count)
{
    long result = system_write(fd, size, parts, count);
    if (result)
        system_call(ftruncate, fd, size);
    return result;
}

// The zeros are written, and not left as a hole, where a store could fault on a full disk.
static long write_new_tail(long fd)
{
    uint64_t now_ns = clock_monotonic_ns();
    struct trace_packet_header first = empty_packet(now_ns, PACKET_AT);
    struct trace_packet_header second = empty_packet(now_ns, SMALL_BYTES);
    struct iovec parts[] = {{&first, HEADER_BYTES},
                            {zeros, PACKET_AT - HEADER_BYTES},
                            {&second, HEADER_BYTES},
                            {zeros, SMALL_BYTES - HEADER_BYTES}};
    folder_avoid_copy_on_write(fd);
    return append_whole(fd, 0, parts, 4);
}

static bool is_sound(const struct tail *tail, uint64_t size)
{
    const struct trace_packet_header *packet = &tail->packet;
    return size >= PACKET_AT + HEADER_BYTES && size <= PACKET_AT + LARGE_BYTES &&
           tail->first.packet_bits == PACKET_AT * 8UL && packet->magic == TRACE_MAGIC &&
           packet->packet_bits == (size - PACKET_AT) * 8 &&
           packet->content_bits >= HEADER_BYTES * 8UL &&
           packet->content_bits <= packet->packet_bits;
}

static long take_tail(struct stream *stream)
{
    long result = open_file(stream, "_tail", O_RDWR | O_CREAT | O_EXCL);
    bool is_new = result != -EEXIST;
    scoped_file fd = is_new ? result : open_file(stream, "_tail", O_RDWR);
    if (fd < 0)
        return is_new || fd == -EMFILE ? fd : TAKEN;
    // Where there are no locks, each file serves once.
    result = system_call(flock, fd, LOCK_EX | LOCK_NB);
    if (result == -EAGAIN || (result && !is_new))
        return TAKEN;
    if (!system_file_facts(fd).size && (result = write_new_tail(fd)))
        return result;

    struct file_facts facts = system_file_facts(fd);
    result = system_call(mmap, 0, PACKET_AT + LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    if (runtime_failed(result))
        return result;
    struct tail *tail = (struct tail *)result;
    if (!is_sound(tail, facts.size)) {
        system_call(munmap, tail, PACKET_AT + LARGE_BYTES);
        return TAKEN;
    }
    stream->packet = &tail->packet;
    stream->capacity = (uint32_t)(facts.size - PACKET_AT);
    stream->inode = facts.inode;
    return 0;
}

long stream_open(struct stream *stream)
{
    CHANGING_FILES(may);
    if (!may)
        return -EPERM;
    long result = folder_open(stream->path);
    stream->name = stream->path + text_length(stream->path);
    for (int tries = 0; (!tries && !result) || (result == TAKEN && tries < MOST_STREAMS); tries++) {
        stream->number = add_atomic(&next_number, 1) - 1;
        result = take_tail(stream);
    }
    if (result) {
        store_relaxed(&next_number, stream->number); // or each failure would leave a file
        folder_complain(stream->path, result);
    }
    return result;
}

// The folder may have been removed, and made again by another run.
static long reopen_tail(struct stream *stream)
{
    long fd = open_file(stream, "_tail", O_WRONLY);
    struct file_facts facts = system_file_facts(fd);
    if (fd < 0 || (facts.inode == stream->inode && facts.size == PACKET_AT + stream->capacity))
        return fd;
    system_close(&fd);
    return -ENOENT;
}

// Room is added or cut off as an empty packet of its own, so the file is valid at each step.
static struct trace_packet_header spare_packet(const struct stream *stream, uint32_t bytes)
{
    struct trace_packet_header spare = empty_packet(stream->packet->end_ns, bytes);
    spare.discarded = stream->packet->discarded;
    return spare;
}

bool stream_grow(struct stream *stream)
{
    uint32_t capacity = stream->capacity + HEADER_BYTES <= SMALL_BYTES ? SMALL_BYTES : LARGE_BYTES;
    if (stream->capacity + HEADER_BYTES > capacity)
        return false;
    CHANGING_FILES(may);
    scoped_file fd = may ? reopen_tail(stream) : -1;
    uint32_t added = capacity - stream->capacity;
    struct trace_packet_header spare = spare_packet(stream, added);
    struct iovec parts[] = {{&spare, HEADER_BYTES}, {zeros, added - HEADER_BYTES}};
    if (fd < 0 || append_whole(fd, PACKET_AT + stream->capacity, parts, 2))
        return false;
    store_release(&stream->packet->packet_bits, capacity * 8UL);
    stream->capacity = capacity;
    return true;
}

void stream_trim(struct stream *stream, uint32_t used)
{
    CHANGING_FILES(may);
    scoped_file fd = may && used + HEADER_BYTES <= stream->capacity ? reopen_tail(stream) : -1;
    if (fd < 0)
        return;
    scoped_file stored = stream->reserved_end ? open_file(stream, "", O_WRONLY) : -1;
    if (stored >= 0)
        system_call(ftruncate, stored, tail_of(stream)->stored_bytes);
    struct trace_packet_header spare = spare_packet(stream, stream->capacity - used);
    runtime_copy((char *)stream->packet + used, &spare, HEADER_BYTES);
    store_release(&stream->packet->packet_bits, used * 8UL);
    if (system_call(ftruncate, fd, PACKET_AT + used) == 0)
        stream->capacity = used;
    else
        store_release(&stream->packet->packet_bits, stream->capacity * 8UL);
}

// A write into blocks that are reserved takes a quarter less time.
static void reserve_ahead(struct stream *stream, long fd, uint64_t size)
{
    enum { RESERVED_BYTES = 16 * LARGE_BYTES };
    if (size < RESERVED_BYTES || size < stream->reserved_end || !process_may(CALL_TUNE_FILES))
        return;
    system_call(fallocate, fd, FALLOC_FL_KEEP_SIZE, size, RESERVED_BYTES);
    stream->reserved_end = size + RESERVED_BYTES;
}

static long store(struct stream *stream, struct trace_packet_header header, uint32_t used)
{
    struct tail *tail = tail_of(stream);
    scoped_file fd = open_file(stream, "", O_WRONLY | (tail->stored_bytes ? 0 : O_CREAT));
    if (fd < 0)
        return fd;
    // Any more is what a writer that was killed left of a packet, which it has counted as lost.
    uint64_t size = system_file_facts(fd).size;
    if (size != tail->stored_bytes) {
        scoped_file own = reopen_tail(stream);
        if (own < 0 || size < tail->stored_bytes || system_call(ftruncate, fd, tail->stored_bytes))
            return -ENOENT;
    }

    reserve_ahead(stream, fd, tail->stored_bytes);
    uint32_t bytes = stream->capacity - used < CPU_PAGE_BYTES ? stream->capacity : used;
    struct trace_packet_header first = empty_packet(header.begin_ns, HEADER_BYTES);
    size_t first_bytes = header.discarded && !tail->stored_bytes ? HEADER_BYTES : 0;
    header.content_bits = used * 8UL;
    header.packet_bits = bytes * 8UL;
    header.discarded += tail->stored_losses;
    struct iovec parts[] = {
        {&first, first_bytes}, {&header, HEADER_BYTES}, {stream->packet + 1, bytes - HEADER_BYTES}};
    long result = append_whole(fd, tail->stored_bytes, parts, 3);
    if (!result) {
        tail->stored_bytes += first_bytes + bytes;
        tail->stored_losses = header.discarded;
    }
    return result;
}

void stream_restart(struct stream *stream, uint32_t used)
{
    CHANGING_FILES(may); // first, as an exit may stop the thread here for good
    struct trace_packet_header *packet = stream->packet, full = *packet;
    // Until they are stored the events count as lost, so that a kill can't leave them twice.
    store_release(&packet->discarded, full.discarded + full.event_count);
    store_release(&packet->content_bits, HEADER_BYTES * 8UL);
    packet->event_count = 0;
    long result = 0;
    if (full.event_count || full.discarded)
        result = may ? store(stream, full, used) : -EPERM;
    if (!result)
        packet->discarded = packet->flags = 0;
    else
        folder_complain(stream->path, result);
    store_release(&packet->end_ns, full.end_ns + 1);
    store_release(&packet->begin_ns, full.end_ns + 1);
}
