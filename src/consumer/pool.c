#include "consumer/pool.h"

#include "base/lock.h"
#include "process/maps.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

size_t pool_bytes(const struct pool_geometry *geometry)
{
    return sizeof(struct pool) + (size_t)geometry->buffer_bytes * geometry->buffer_count +
           tally_area_bytes(geometry->tally_bytes);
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
    static const char wanted[] = "/memfd:" POOL_FILE_NAME MAPS_DELETED_MARK;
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

struct error *shared_pool_new(pid_t pid, pid_t tid, int remote_fd,
                              const struct pool_geometry *geometry, struct shared_pool **pool)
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
    struct pool *memory =
        mmap(NULL, pool_bytes(geometry), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (memory == MAP_FAILED)
        return error_os(errno, "cannot map the shared memory");
    madvise(memory, pool_bytes(geometry), MADV_DONTFORK);
    memory->canary = POOL_CANARY;
    memory->buffer_limit = geometry->spare_buffers;
    memory->triggers.most = geometry->most_snapshots;
    memory->triggers.period_ns = geometry->snapshot_period_ns;

    *pool = xcalloc(1, sizeof **pool);
    **pool = (struct shared_pool){.fd = take_fd(&fd),
                                  .inode = status.st_ino,
                                  .first_pid = pid,
                                  .first_start_time = proc_start_time(pid),
                                  .program = proc_program(tid),
                                  .memory = memory,
                                  .geometry = *geometry,
                                  .own_pid_namespace = proc_pid_namespace(0),
                                  .state_lock = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void shared_pool_free(struct shared_pool *pool)
{
    map_fini(&pool->load_maps);
    munmap(pool->memory, pool_bytes(&pool->geometry));
    pool_drop_descriptor(pool);
    free(pool->program);
    free(pool);
}

bool pool_is_used(const struct shared_pool *pool)
{
    return flock(pool->fd, LOCK_EX | LOCK_NB) < 0;
}

void pool_drop_descriptor(struct shared_pool *pool)
{
    if (pool->fd >= 0)
        close(take_fd(&pool->fd));
}

bool pool_has_unanswered(const struct shared_pool *pool)
{
    return pool->is_closing ? pool->had_unanswered : pool->memory->unanswered;
}

void pool_wake(uint32_t *word, uint32_t count)
{
    __atomic_fetch_add(word, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, word, FUTEX_WAKE, count);
}

void pool_note_room(struct pool *memory, uint32_t count)
{
    __atomic_fetch_add(&memory->buffers_freed, 1, __ATOMIC_SEQ_CST); // see the agent's acquire()
    if (count && __atomic_load_n(&memory->buffer_sleepers, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, &memory->buffers_freed, FUTEX_WAKE, count);
}

static void release_waiters(struct shared_pool *pool)
{
    struct pool *memory = pool->memory;
    __atomic_store_n(&memory->is_closed, 1, __ATOMIC_RELAXED);
    pool_note_room(memory, INT_MAX);
    pool_wake(&memory->mailboxes_freed, INT_MAX);
    for (struct mailbox *box = memory->mailboxes; box < memory->mailboxes + POOL_MAILBOXES; box++)
        if (__atomic_load_n(&box->state, __ATOMIC_RELAXED) != MAILBOX_FREE)
            pool_wake(&box->wakeups, INT_MAX);
}

void pool_begin_closing(struct shared_pool *pool)
{
    pool->had_unanswered = pool_has_unanswered(pool);
    pool->is_closing = true;
}

void pool_close(struct shared_pool *pool)
{
    release_waiters(pool);
}

bool pool_is_damaged(const struct shared_pool *pool)
{
    return __atomic_load_n(&pool->is_damaged, __ATOMIC_RELAXED) ||
           pool->memory->canary != POOL_CANARY;
}

void pool_mark_damaged(struct shared_pool *pool)
{
    if (__atomic_exchange_n(&pool->is_damaged, true, __ATOMIC_RELAXED))
        __atomic_store_n(&pool->memory->is_closed, 1, __ATOMIC_RELAXED); // it may be overwritten
    else
        release_waiters(pool);
}

void pool_beat(struct shared_pool *pool, uint64_t ticks)
{
    __atomic_store_n(&pool->memory->heartbeat, ticks, __ATOMIC_RELAXED);
}

static void set_state(struct thread_buffer *thread_buffer, bool is_enabled)
{
    // Pairs with the acquire in the consumer's identify().
    __atomic_store_n(&thread_buffer->state, is_enabled ? THREAD_ENABLED : THREAD_DISABLED,
                     __ATOMIC_RELEASE);
}

void pool_admit_thread(struct shared_pool *pool, uint32_t index, struct thread_ids ids,
                       bool is_enabled)
{
    struct thread_buffer *thread_buffer = &pool->memory->thread_buffers[index];
    HOLD_LOCK(&pool->state_lock);
    __atomic_store_n(&thread_buffer->pid, ids.pid, __ATOMIC_RELAXED);
    __atomic_store_n(&thread_buffer->tid, ids.tid, __ATOMIC_RELAXED);
    set_state(thread_buffer, is_enabled);
}

void pool_list_threads(struct shared_pool *pool, struct pool_threads *threads)
{
    HOLD_LOCK(&pool->state_lock);
    for (uint32_t word = 0; word < COUNT_OF(pool->memory->thread_buffers_used); word++) {
        for (uint64_t used =
                 __atomic_load_n(&pool->memory->thread_buffers_used[word], __ATOMIC_ACQUIRE);
             used; used &= used - 1) {
            uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(used);
            const struct thread_buffer *seen = &pool->memory->thread_buffers[index];
            struct pool_thread thread = {
                index, seen->key, {seen->pid, seen->tid, seen->vpid, (int32_t)seen->key}};
            if (thread.key && thread.ids.tid > 0)
                vec_push(threads, thread);
        }
    }
}

void pool_enable_thread(struct shared_pool *pool, const struct pool_thread *thread, bool is_enabled)
{
    struct thread_buffer *thread_buffer = &pool->memory->thread_buffers[thread->index];
    HOLD_LOCK(&pool->state_lock);
    if (thread_buffer->key == thread->key && thread_buffer->tid == thread->ids.tid)
        set_state(thread_buffer, is_enabled);
}

void pool_free_thread(struct shared_pool *pool, uint32_t index)
{
    struct thread_buffer *thread_buffer = &pool->memory->thread_buffers[index];
    HOLD_LOCK(&pool->state_lock);
    __atomic_fetch_and(&pool->memory->thread_buffers_used[index / 64], ~(1ULL << index % 64),
                       __ATOMIC_RELAXED);
    memset(&thread_buffer->cursor, 0,
           sizeof *thread_buffer - offsetof(struct thread_buffer, cursor));
    __atomic_store_n(&thread_buffer->key, 0, __ATOMIC_RELEASE); // pairs with the agent's claim()
}
