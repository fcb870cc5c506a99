#include "session/threads.h"

#include "base/clock.h"
#include "process/memory.h"

#include <fnmatch.h>

enum { NAME_BYTES = 16, REVIEW_INTERVAL_NS = 200 * NS_PER_MS };

struct error *threads_check(const struct session *session)
{
    const struct session_options *options = &session->options;
    vec_each (tid, &options->threads.tids) {
        bool is_found = !options->pids.count;
        vec_each (pid, &options->pids)
            is_found |= proc_thread_exists(*pid, *tid);
        if (!is_found)
            return error_hint(error_new("%d is not a thread of the traced process", *tid),
                              "'ls /proc/%d/task' lists its threads", options->pids.items[0]);
    }
    return NULL;
}

static bool is_process(pid_t pid, const struct pool_reader *pool, uint64_t pid_namespace,
                       pid_t vpid)
{
    struct proc_status status;
    return (pid_namespace == PID_NAMESPACE_UNNAMED
                ? proc_pid_namespace(pid) != pool->own_pid_namespace &&
                      target_maps_pool(pid, pool->inode)
                : proc_pid_namespace(pid) == pid_namespace) &&
           !error_discard(proc_status(pid, &status)) && status.vpid == vpid;
}

static pid_t find_process(struct session *session, const struct pool_reader *pool,
                          uint64_t pid_namespace, pid_t vpid)
{
    uint64_t key = pid_namespace << 32 ^ (uint32_t)vpid;
    pid_t known = (pid_t)(uintptr_t)map_get(&session->known_pids, key);
    if (known && is_process(known, pool, pid_namespace, vpid))
        return known;
    scoped_vec struct pids pids = {0};
    proc_list_processes(&pids);
    for (size_t i = pids.count; i--;) {
        if (is_process(pids.items[i], pool, pid_namespace, vpid)) {
            map_put(&session->known_pids, key, (void *)(uintptr_t)pids.items[i]);
            return pids.items[i];
        }
    }
    return 0;
}

void threads_resolve(struct session *session, const struct pool_reader *pool,
                     uint64_t pid_namespace, pid_t vpid, pid_t vtid, pid_t *pid, pid_t *tid)
{
    bool is_near = pid_namespace == pool->own_pid_namespace;
    *pid = is_near ? vpid : find_process(session, pool, pid_namespace, vpid);
    *tid = is_near ? vtid : *pid ? proc_find_thread(*pid, vtid) : 0;
}

// `name` may be NULL, and is then looked up.
static enum thread_state judge(struct session *session, struct thread_ids thread, const char *name)
{
    const struct thread_choice *choice = &session->options.threads;
    bool is_chosen = !choice->tids.count && !choice->names.count;
    vec_each (tid, &choice->tids)
        is_chosen |= *tid == thread.tid;
    struct proc_status status;
    if (!is_chosen && !name && choice->names.count &&
        !error_discard(proc_status(thread.tid, &status)))
        name = status.name;
    vec_each (glob, &choice->names) {
        if (name && fnmatch(*glob, name, 0) == 0) {
            is_chosen = true;
            __atomic_store_n(&session->has_met_thread_name, true, __ATOMIC_RELAXED);
        }
    }
    if (session->pilot)
        is_chosen = session->pilot->admits(session->pilot, thread, is_chosen);
    return is_chosen ? THREAD_ENABLED : THREAD_DISABLED;
}

bool threads_is_chosen(struct session *session, struct thread_ids thread, const char *name)
{
    return judge(session, thread, name) == THREAD_ENABLED;
}

void threads_give_state(struct session *session, const struct agent_request *request)
{
    struct thread_buffer *thread_buffer =
        &request->pool->pool->thread_buffers[request->copy.arguments[0] % POOL_THREAD_BUFFERS];
    struct thread_ids thread = {request->pid, request->tid, request->copy.vpid, request->copy.vtid};
    thread_buffer->pid = thread.pid;
    thread_buffer->tid = thread.tid;
    uint8_t promised = (uint8_t)(uintptr_t)map_remove(&session->new_names, (uint64_t)thread.tid);
    __atomic_store_n(&thread_buffer->state,
                     promised ? promised : (uint8_t)judge(session, thread, NULL), __ATOMIC_RELEASE);
}

// The thread buffers that a state was given for. The consumer must be held, or it might free one.
static bool is_judged(const struct thread_buffer *thread_buffer)
{
    return thread_buffer->key && thread_buffer->tid > 0;
}

void threads_note_new_name(struct session *session, const struct agent_request *request)
{
    const struct mailbox *copy = &request->copy;
    scoped_fd memory_fd = -1;
    // The state would tell the program something of any memory that it names.
    if (!session->options.threads.names.count ||
        error_discard(memory_open(request->tid, &memory_fd)) ||
        !target_maps_pool(request->tid, request->pool->inode))
        return;
    char name[NAME_BYTES];
    memory_read_text(memory_fd, copy->arguments[1], name, sizeof name);
    struct thread_ids thread = {.vpid = copy->vpid, .vtid = (int32_t)copy->arguments[0]};
    threads_resolve(session, request->pool, copy->pid_namespace, thread.vpid, thread.vtid,
                    &thread.pid, &thread.tid);
    enum thread_state state = judge(session, thread, name);

    // Until the next review, by which time /proc shows the name.
    map_put(&session->new_names, (uint64_t)thread.tid, (void *)(uintptr_t)state);
    session->names_reviewed_ns = clock_now_ns();
    HOLD_CONSUMER(&session->consumer);
    pool_scan(request->pool);
    vec_each (reader, &request->pool->thread_buffers)
        if (is_judged(reader->thread_buffer) && reader->thread_buffer->tid == thread.tid)
            __atomic_store_n(&reader->thread_buffer->state, (uint8_t)state, __ATOMIC_RELAXED);
}

void threads_review(struct session *session)
{
    HOLD_CONSUMER(&session->consumer);
    vec_each (pool, &session->consumer.pools) {
        pool_scan(*pool);
        vec_each (reader, &(*pool)->thread_buffers) {
            struct thread_buffer *thread_buffer = reader->thread_buffer;
            if (is_judged(thread_buffer) && !reader->is_dead)
                __atomic_store_n(
                    &thread_buffer->state,
                    (uint8_t)judge(session,
                                   (struct thread_ids){thread_buffer->pid, thread_buffer->tid,
                                                       thread_buffer->vpid,
                                                       (int32_t)thread_buffer->key},
                                   NULL),
                    __ATOMIC_RELAXED);
        }
    }
}

void threads_review_names(struct session *session)
{
    if (!session->options.threads.names.count ||
        clock_now_ns() - session->names_reviewed_ns < REVIEW_INTERVAL_NS)
        return;
    map_fini(&session->new_names);
    threads_review(session);
    session->names_reviewed_ns = clock_now_ns();
}
