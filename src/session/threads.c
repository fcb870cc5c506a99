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
static enum lane_verdict judge(struct session *session, struct thread_ids thread, const char *name)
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
    return is_chosen ? LANE_RECORDING : LANE_MUTED;
}

bool threads_is_chosen(struct session *session, struct thread_ids thread, const char *name)
{
    return judge(session, thread, name) == LANE_RECORDING;
}

void threads_give_verdict(struct session *session, const struct letter *letter)
{
    struct lane *lane = &letter->pool->pool->lanes[letter->request.arguments[0] % POOL_LANES];
    struct thread_ids thread = {letter->pid, letter->tid, letter->request.vpid,
                                letter->request.vtid};
    lane->pid = thread.pid;
    lane->tid = thread.tid;
    uint8_t promised = (uint8_t)(uintptr_t)map_remove(&session->new_names, (uint64_t)thread.tid);
    __atomic_store_n(&lane->verdict, promised ? promised : (uint8_t)judge(session, thread, NULL),
                     __ATOMIC_RELEASE);
}

// The lanes that a verdict was given for. The recorder must be held, or it might free one.
static bool is_judged(const struct lane *lane)
{
    return lane->key && lane->tid > 0;
}

void threads_note_new_name(struct session *session, const struct letter *letter)
{
    const struct mailbox *request = &letter->request;
    scoped_fd memory_fd = -1;
    // The verdict would tell the program something of any memory that it names.
    if (!session->options.threads.names.count ||
        error_discard(memory_open(letter->tid, &memory_fd)) ||
        !target_maps_pool(letter->tid, letter->pool->inode))
        return;
    char name[NAME_BYTES];
    memory_read_text(memory_fd, request->arguments[1], name, sizeof name);
    struct thread_ids thread = {.vpid = request->vpid, .vtid = (int32_t)request->arguments[0]};
    threads_resolve(session, letter->pool, request->pid_namespace, thread.vpid, thread.vtid,
                    &thread.pid, &thread.tid);
    enum lane_verdict verdict = judge(session, thread, name);

    // Until the next review, by which time /proc shows the name.
    map_put(&session->new_names, (uint64_t)thread.tid, (void *)(uintptr_t)verdict);
    session->names_reviewed_ns = clock_now_ns();
    HOLD_RECORDER(&session->recorder);
    pool_scan(letter->pool);
    vec_each (reader, &letter->pool->lanes)
        if (is_judged(reader->lane) && reader->lane->tid == thread.tid)
            __atomic_store_n(&reader->lane->verdict, (uint8_t)verdict, __ATOMIC_RELAXED);
}

void threads_review(struct session *session)
{
    HOLD_RECORDER(&session->recorder);
    vec_each (pool, &session->recorder.pools) {
        pool_scan(*pool);
        vec_each (reader, &(*pool)->lanes) {
            struct lane *lane = reader->lane;
            if (is_judged(lane) && !reader->is_dead)
                __atomic_store_n(&lane->verdict,
                                 (uint8_t)judge(session,
                                                (struct thread_ids){lane->pid, lane->tid,
                                                                    lane->vpid, (int32_t)lane->key},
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
