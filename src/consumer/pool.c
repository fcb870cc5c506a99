#include "consumer/pool.h"

#include "consumer/thread_buffer.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { NEW_THREAD_BUFFERS_PER_CHECK = 64, DEAD_THREAD_BUFFERS_KEPT = 256 };

size_t pool_bytes(const struct pool_geometry *geometry)
{
    return sizeof(struct pool) + (size_t)geometry->buffer_bytes * geometry->buffer_count;
}

// A limit on file sizes is meant for the disk, yet it binds memory files too.
static int resize(int fd, size_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    int cause = ftruncate(fd, (off_t)size) < 0 ? errno : 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return cause;
}

// The process's other threads run on, and may have put any file under that number. Whoever graft
// runs as, it must open nothing but the empty memory file that the agent has just made. So it pins
// the file without opening it, and asks first what needs no help from the file's own file system.
static struct error *open_memory_file(pid_t tid, int remote_fd, int *fd, struct stat *status)
{
    static const char wanted[] = "/memfd:" POOL_FILE_NAME " (deleted)";
    scoped_free char *path = xformat("/proc/%d/fd/%d", tid, remote_fd);
    scoped_fd pinned = open(path, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return error_os(errno, "cannot find the shared memory");
    scoped_free char *own_path = xformat("/proc/self/fd/%d", pinned);
    char name[sizeof wanted + 1] = "";
    struct statfs system;
    if (readlink(own_path, name, sizeof name - 1) < 0 || strcmp(name, wanted) != 0 ||
        fstatfs(pinned, &system) < 0 || system.f_type != TMPFS_MAGIC || fstat(pinned, status) < 0 ||
        !S_ISREG(status->st_mode) || status->st_nlink || status->st_size)
        return error_new("it has put another file in the place of graft's shared memory");
    *fd = open(own_path, O_RDWR | O_CLOEXEC);
    return *fd < 0 ? error_os(errno, "cannot open the shared memory") : NULL;
}

struct error *pool_reader_new(pid_t pid, pid_t tid, int remote_fd,
                              const struct pool_geometry *geometry, struct pool_reader **reader)
{
    scoped_fd fd = -1;
    struct stat status;
    TRY(open_memory_file(tid, remote_fd, &fd, &status));
    // Were it to shrink, graft would die of SIGBUS. Only a memory file takes a seal.
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return error_os(errno, "cannot seal the shared memory");
    int cause = resize(fd, pool_bytes(geometry));
    if (cause)
        return error_os(cause, "cannot size the shared memory");
    struct pool *pool =
        mmap(NULL, pool_bytes(geometry), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (pool == MAP_FAILED)
        return error_os(errno, "cannot map the shared memory");
    madvise(pool, pool_bytes(geometry), MADV_DONTFORK);
    pool->canary = POOL_CANARY;
    pool->buffer_limit = geometry->spare_buffers;

    *reader = xcalloc(1, sizeof **reader);
    **reader = (struct pool_reader){.fd = take_fd(&fd),
                                    .inode = status.st_ino,
                                    .first_pid = pid,
                                    .first_start_time = proc_start_time(pid),
                                    .program = proc_program(tid),
                                    .pool = pool,
                                    .geometry = *geometry,
                                    .own_pid_namespace = proc_pid_namespace(0)};
    return NULL;
}

void pool_reader_free(struct pool_reader *reader)
{
    vec_each (thread_buffer, &reader->thread_buffers)
        thread_buffer_reader_fini(thread_buffer);
    vec_fini(&reader->thread_buffers);
    goroutine_filter_fini(&reader->goroutine_filter);
    munmap(reader->pool, pool_bytes(&reader->geometry));
    close(reader->fd);
    free(reader->program);
    free(reader);
}

bool pool_is_used(const struct pool_reader *reader)
{
    return flock(reader->fd, LOCK_EX | LOCK_NB) < 0;
}

bool pool_has_unanswered(const struct pool_reader *reader)
{
    return reader->is_closed ? reader->had_unanswered : reader->pool->unanswered;
}

void pool_close(struct pool_reader *reader)
{
    reader->had_unanswered = pool_has_unanswered(reader);
    reader->is_closed = true;
    __atomic_store_n(&reader->pool->is_closed, 1, __ATOMIC_RELAXED);
}

void pool_scan(struct pool_reader *reader)
{
    for (uint32_t word = 0; word < COUNT_OF(reader->thread_buffers_seen); word++) {
        // Pairs with the release in the agent's set_up().
        uint64_t fresh =
            __atomic_load_n(&reader->pool->thread_buffers_used[word], __ATOMIC_ACQUIRE) &
            ~reader->thread_buffers_seen[word];
        reader->thread_buffers_seen[word] |= fresh;
        for (; fresh; fresh &= fresh - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(fresh);
            vec_push(&reader->thread_buffers,
                     (struct thread_buffer_reader){
                         .index = index, .thread_buffer = &reader->pool->thread_buffers[index]});
        }
    }
}

static void identify(struct pool_reader *reader, struct thread_buffer_reader *thread_buffer)
{
    struct thread_buffer seen = *thread_buffer->thread_buffer;
    if (!seen.state)
        return;
    bool is_near = seen.pid_namespace == reader->own_pid_namespace;
    thread_buffer->thread =
        (struct thread_ids){is_near ? seen.vpid : seen.pid, is_near ? (int32_t)seen.key : seen.tid,
                            seen.vpid, (int32_t)seen.key};
    thread_buffer->is_known = true;
}

static void free_thread_buffer(struct pool_reader *reader,
                               struct thread_buffer_reader *thread_buffer)
{
    struct pool *pool = reader->pool;
    uint64_t bit = 1ULL << thread_buffer->index % 64;
    thread_buffer_free_chain(reader, thread_buffer);
    reader->thread_buffers_seen[thread_buffer->index / 64] &= ~bit;
    __atomic_fetch_and(&pool->thread_buffers_used[thread_buffer->index / 64], ~bit,
                       __ATOMIC_RELAXED);
    memset(&thread_buffer->thread_buffer->cursor, 0,
           sizeof *thread_buffer->thread_buffer - offsetof(struct thread_buffer, cursor));
    __atomic_store_n(&thread_buffer->thread_buffer->key, 0,
                     __ATOMIC_RELEASE); // pairs with the agent's claim()
    if (thread_buffer->go)
        goroutine_filter_remove_queue(&reader->goroutine_filter, thread_buffer->go);
    thread_buffer_reader_fini(thread_buffer);
}

static size_t check_threads(struct pool_reader *reader)
{
    size_t dead = 0;
    vec_each (thread_buffer, &reader->thread_buffers) {
        if (!thread_buffer->is_dead && thread_buffer->is_known && thread_buffer->thread.tid > 0)
            thread_buffer->is_dead =
                !proc_thread_exists(thread_buffer->thread.pid, thread_buffer->thread.tid);
        dead += thread_buffer->is_dead;
    }
    return dead;
}

static void report_unbuffered(struct pool_reader *reader, struct packetizer *packetizer)
{
    uint64_t lost = __atomic_load_n(&reader->pool->lost, __ATOMIC_RELAXED);
    reader->is_damaged |= !thread_buffer_is_plausible(lost, reader->lost);
    if (lost == reader->lost || reader->is_damaged)
        return;
    packetizer_begin(packetizer, (struct thread_ids){0}, 0);
    packetizer_add_loss(packetizer, lost - reader->lost);
    packetizer_end(packetizer);
    reader->lost = lost;
}

// Goroutines move between thread buffers, so whenever one thread buffer is read, all are read to
// their ends.
static size_t drain_together(struct pool_reader *reader, struct packetizer *packetizer,
                             enum sweep sweep, uint64_t start_ticks)
{
    bool is_due = sweep != SWEEP_FULL_BUFFERS;
    vec_each (thread_buffer, &reader->thread_buffers)
        is_due =
            is_due ||
            (thread_buffer->is_known && thread_buffer->is_dead && !thread_buffer->is_read_out) ||
            thread_buffer_has_full(reader, thread_buffer);
    if (!is_due)
        return 0;
    bool is_filtered = packetizer->has_call_limits || reader->geometry.on_full == ON_FULL_OVERWRITE;
    size_t freed = 0;
    vec_each (thread_buffer, &reader->thread_buffers) {
        if (!thread_buffer->is_known || reader->is_damaged)
            continue;
        if (is_filtered && !thread_buffer->go)
            thread_buffer->go =
                goroutine_filter_add_queue(&reader->goroutine_filter, thread_buffer->thread.pid);
        thread_buffer->is_read_out = thread_buffer->is_dead || sweep == SWEEP_LAST;
        freed += thread_buffer_drain(reader, thread_buffer, packetizer,
                                     thread_buffer->is_read_out ? SWEEP_LAST : SWEEP_ALL);
    }
    bool is_last = sweep == SWEEP_LAST || reader->is_damaged;
    struct segment segment;
    if (is_filtered && (is_last || clock_sync_find(&packetizer->clock_sync, start_ticks, &segment)))
        goroutine_filter_judge(&reader->goroutine_filter, packetizer,
                               is_last ? UINT64_MAX : clock_sync_convert(&segment, start_ticks));
    vec_each (thread_buffer, &reader->thread_buffers)
        if (thread_buffer->go)
            thread_buffer_take_passed(reader, thread_buffer, packetizer);
    return freed;
}

size_t pool_sweep(struct pool_reader *reader, struct packetizer *packetizer, enum sweep sweep)
{
    struct pool *pool = reader->pool;
    reader->is_damaged |= pool->canary != POOL_CANARY;
    if (reader->is_damaged) {
        pool_close(reader);
        return 0;
    }
    uint64_t ticks = clock_sync_ticks(&packetizer->clock_sync);
    __atomic_store_n(&pool->heartbeat, ticks, __ATOMIC_RELAXED);
    pool_scan(reader);
    vec_each (thread_buffer, &reader->thread_buffers)
        if (!thread_buffer->is_known)
            identify(reader, thread_buffer);

    bool is_flight_recorder = reader->geometry.on_full == ON_FULL_OVERWRITE;
    bool checks = sweep != SWEEP_FULL_BUFFERS ||
                  reader->thread_buffers.count >=
                      reader->thread_buffers_at_last_check + NEW_THREAD_BUFFERS_PER_CHECK;
    size_t dead = checks ? check_threads(reader) : 0;
    bool keeps_events = is_flight_recorder && sweep < SWEEP_SNAPSHOT;
    size_t freed = 0, kept = 0;
    if (packetizer->has_goroutines && !keeps_events)
        freed = drain_together(reader, packetizer, sweep, ticks);
    vec_each (thread_buffer, &reader->thread_buffers) {
        bool is_over = thread_buffer->is_dead || sweep == SWEEP_LAST;
        bool is_read = thread_buffer->is_known && !reader->is_damaged;
        bool is_held = thread_buffer->go && !goroutine_queue_is_empty(thread_buffer->go);
        if (keeps_events) {
            // It remembers only so many threads that have ended.
            is_over = thread_buffer->is_dead && !is_held && dead > DEAD_THREAD_BUFFERS_KEPT;
            dead -= is_over;
            if (is_read && is_over)
                thread_buffer_discard(reader, thread_buffer, packetizer);
        } else if (is_read && !packetizer->has_goroutines) {
            freed += thread_buffer_drain(reader, thread_buffer, packetizer,
                                         is_over ? SWEEP_LAST : sweep);
        }
        if (is_over && thread_buffer->is_dead && !is_held && !reader->is_damaged) {
            free_thread_buffer(reader, thread_buffer);
            freed++;
        } else {
            reader->thread_buffers.items[kept++] = *thread_buffer;
        }
    }
    reader->thread_buffers.count = kept;
    if (checks) {
        reader->thread_buffers_at_last_check = kept;
        report_unbuffered(reader, packetizer);
    }
    __atomic_store_n(&pool->buffer_limit, reader->geometry.spare_buffers + (uint32_t)kept,
                     __ATOMIC_RELAXED);
    return freed;
}
