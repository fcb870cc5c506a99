#include "session/threads.h"

#include "base/clock.h"
#include "process/memory.h"

enum { NAME_BYTES = 16, REVIEW_INTERVAL_NS = 200 * NS_PER_MS };

static bool is_process(pid_t pid, const struct shared_pool *pool, uint64_t pid_namespace,
                       pid_t vpid)
{
    struct proc_status status;
    return (pid_namespace == PID_NAMESPACE_UNNAMED
                ? proc_pid_namespace(pid) != pool->own_pid_namespace &&
                      target_maps_pool(pid, pool->inode)
                : proc_pid_namespace(pid) == pid_namespace) &&
           !error_discard(proc_status(pid, &status)) && status.vpid == vpid;
}

static pid_t find_process(struct session *session, const struct shared_pool *pool,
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

void threads_resolve(struct session *session, const struct shared_pool *pool,
                     uint64_t pid_namespace, pid_t vpid, pid_t vtid, pid_t *pid, pid_t *tid)
{
    bool is_near = pid_namespace == pool->own_pid_namespace;
    *pid = is_near ? vpid : find_process(session, pool, pid_namespace, vpid);
    *tid = is_near ? vtid : *pid ? proc_find_thread(*pid, vtid) : 0;
}

static bool admits(const struct session *session, struct thread_ids thread, const char *name)
{
    return thread_filter_admits(&session->config.thread_filter, thread, name);
}

void threads_give_state(struct session *session, const struct agent_request *request)
{
    struct thread_ids thread = {request->pid, request->tid, request->copy.vpid, request->copy.vtid};
    uintptr_t promised = (uintptr_t)map_remove(&session->new_names, (uint64_t)thread.tid);
    pool_admit_thread(request->pool, (uint32_t)(request->copy.arguments[0] % POOL_THREAD_BUFFERS),
                      thread,
                      promised ? promised == THREAD_ENABLED : admits(session, thread, NULL));
}

void threads_note_new_name(struct session *session, const struct agent_request *request)
{
    const struct mailbox *copy = &request->copy;
    scoped_fd memory_fd = -1;
    // The answer would tell the program something of any memory that it names.
    if (!session->config.thread_filter.names.count ||
        error_discard(memory_open(request->tid, &memory_fd)) ||
        !target_maps_pool(request->tid, request->pool->inode))
        return;
    char name[NAME_BYTES];
    memory_read_text(memory_fd, copy->arguments[1], name, sizeof name);
    struct thread_ids named = {.vpid = copy->vpid, .vtid = (int32_t)copy->arguments[0]};
    threads_resolve(session, request->pool, copy->pid_namespace, named.vpid, named.vtid, &named.pid,
                    &named.tid);
    bool is_enabled = admits(session, named, name);

    // Until the next review, by which time /proc shows the name.
    map_put(&session->new_names, (uint64_t)named.tid,
            (void *)(uintptr_t)(is_enabled ? THREAD_ENABLED : THREAD_DISABLED));
    session->names_reviewed_ns = clock_now_ns();
    scoped_vec struct pool_threads threads = {0};
    pool_list_threads(request->pool, &threads);
    vec_each (thread, &threads)
        if (thread->ids.tid == named.tid)
            pool_enable_thread(request->pool, thread, is_enabled);
}

void threads_review(struct session *session)
{
    vec_each (pool, &session->injector.pools) {
        scoped_vec struct pool_threads threads = {0};
        pool_list_threads(*pool, &threads);
        vec_each (thread, &threads)
            pool_enable_thread(*pool, thread, admits(session, thread->ids, NULL));
    }
}

void threads_review_names(struct session *session)
{
    if (!session->config.thread_filter.names.count ||
        clock_now_ns() - session->names_reviewed_ns < REVIEW_INTERVAL_NS)
        return;
    map_fini(&session->new_names);
    threads_review(session);
    session->names_reviewed_ns = clock_now_ns();
}
