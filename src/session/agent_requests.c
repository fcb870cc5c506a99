#include "session/agent_requests.h"

#include "base/clock.h"
#include "inject/heap_grants.h"
#include "inject/rewrites.h"
#include "session/follow.h"
#include "session/pools.h"
#include "session/threads.h"

static void answer(struct session *session, struct agent_request *request)
{
    const struct mailbox *copy = &request->copy;
    threads_resolve(session, request->pool, copy->pid_namespace, copy->vpid, copy->vtid,
                    &request->pid, &request->tid);
    // This thread has not waited, and may have ended.
    if (copy->kind == REQUEST_HEAP_GRANTS && !proc_thread_exists(request->pid, request->tid))
        request->tid = proc_live_thread(request->pid);
    if (copy->kind == REQUEST_THREAD_STATE)
        threads_give_state(session, request);
    // The ids are the program's word, and graft must not touch a process on that alone.
    else if (!request->tid || !proc_thread_exists(request->pid, request->tid))
        return;
    else if (copy->kind == REQUEST_RENAME)
        threads_note_new_name(session, request);
    else if (copy->kind == REQUEST_LOADED)
        follow_load(session, request);
    else if (copy->kind == REQUEST_PROVIDED)
        follow_provider(session, request);
    else if (copy->kind == REQUEST_EXEC)
        follow_exec(session, request);
    else if (copy->kind == REQUEST_CODE_CHANGE)
        rewrites_answer(&session->injector, session->options.reporter, request);
    else if (copy->kind == REQUEST_HEAP_GRANTS)
        heap_grants_answer(&session->injector, request);
}

// Says whether it has left none.
static bool serve_pool(struct session *session, struct shared_pool *pool, uint32_t deferred_kind)
{
    bool is_done = true;
    struct mailbox *boxes = pool->memory->mailboxes;
    for (struct mailbox *box = boxes; box < boxes + POOL_MAILBOXES; box++) {
        struct agent_request request;
        if (session->failure || pool_is_damaged(pool))
            break;
        if (__atomic_load_n(&box->state, __ATOMIC_ACQUIRE) != MAILBOX_ASKED)
            continue;
        if (deferred_kind && box->kind == deferred_kind) {
            is_done = false;
        } else if (agent_request_take(pool, box, &request)) {
            answer(session, &request);
            agent_request_finish(&request);
            consumer_expect_request(session->consumer);
        }
    }
    return is_done;
}

static void serve(struct session *session, uint32_t deferred_kind)
{
    // The list may grow meanwhile.
    for (size_t i = 0; i < session->injector.pools.count; i++) {
        struct shared_pool *pool = session->injector.pools.items[i];
        uint32_t requests = __atomic_load_n(&pool->memory->requests, __ATOMIC_ACQUIRE);
        if (requests != pool->served_requests && serve_pool(session, pool, deferred_kind))
            pool->served_requests = requests;
    }
}

void agent_requests_serve(struct session *session)
{
    serve(session, pools_check_backlog(session) == BACKLOG_DELAYS ? REQUEST_EXEC : 0);
}

static bool may_be_in_vfork(pid_t pid)
{
    scoped_vec struct pids tids = {0};
    proc_list_threads(pid, &tids);
    struct proc_status status;
    vec_each (tid, &tids)
        if (!error_discard(proc_status(*tid, &status)) && status.state == 'D')
            return true;
    return false;
}

void agent_requests_release_vforks(struct session *session, pid_t pid)
{
    enum { MOST_ROUNDS = 200 };
    for (int round = 0; round < MOST_ROUNDS && may_be_in_vfork(pid); round++) {
        serve(session, REQUEST_LOADED);
        clock_sleep_ns(NS_PER_MS);
    }
}
