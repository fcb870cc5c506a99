#include "session/agent_requests.h"

#include "abi/calls.h"
#include "base/clock.h"
#include "process/denial.h"
#include "session/follow.h"
#include "session/threads.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAP_TIMEOUT_MS = 5000, LOOK_INTERVAL_US = 10, MAX_ERRNO = 4095 };

static bool change_state(struct mailbox *box, uint32_t from, uint32_t to)
{
    return __sync_bool_compare_and_swap(&box->state, from, to);
}

static void wake(struct mailbox *box)
{
    syscall(SYS_futex, &box->state, FUTEX_WAKE, INT_MAX);
}

static struct error *map_in_thread(struct mapper *mapper, uint64_t remote_addr, uint64_t size,
                                   bool is_data, uint64_t *mapped)
{
    struct agent_request *request = (struct agent_request *)mapper;
    struct mailbox *box = request->box;
    if (request->copy.denied_calls & CALL_MAP_CODE)
        return error_new("its seccomp filter forbids mapping more code");
    box->arguments[0] = remote_addr;
    box->arguments[1] = size;
    box->arguments[2] = is_data;
    if (!change_state(box, MAILBOX_TAKEN, MAILBOX_MAP_ASKED))
        return error_new("it did not wait for graft");
    wake(box);
    uint64_t deadline_ns = clock_now_ns() + MAP_TIMEOUT_MS * NS_PER_MS;
    while (!change_state(box, MAILBOX_MAPPED, MAILBOX_TAKEN)) {
        if (!proc_thread_exists(request->pid, request->tid))
            return error_os(ESRCH, "thread %d has ended", request->tid);
        if (clock_now_ns() > deadline_ns)
            return error_new("thread %d does not answer", request->tid);
        clock_sleep_ns(LOOK_INTERVAL_US * NS_PER_US);
    }
    int64_t result = (int64_t)box->arguments[0];
    if (result < 0 && result >= -MAX_ERRNO)
        return denial_of_executable_memory((int)-result);
    *mapped = (uint64_t)result;
    return NULL;
}

void agent_request_finish(struct agent_request *request)
{
    struct mailbox *box = take(request->box);
    if (!box)
        return;
    __atomic_store_n(&box->ticket, request->copy.ticket + 1,
                     __ATOMIC_RELEASE); // pairs with request_send()
    __atomic_store_n(&box->state, MAILBOX_FREE, __ATOMIC_RELEASE);
    wake(box);
}

bool agent_request_is_awaited(const struct agent_request *request)
{
    return request->box && __atomic_load_n(&request->box->state, __ATOMIC_ACQUIRE) == MAILBOX_TAKEN;
}

static void answer(struct session *session, struct agent_request *request)
{
    const struct mailbox *copy = &request->copy;
    threads_resolve(session, request->pool, copy->pid_namespace, copy->vpid, copy->vtid,
                    &request->pid, &request->tid);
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
        rewrites_answer(session, request);
}

static void serve(struct session *session, struct pool_reader *pool, bool leaves_loads)
{
    for (struct mailbox *box = pool->pool->mailboxes; box < pool->pool->mailboxes + POOL_MAILBOXES;
         box++) {
        // Pairs with the release in the agent's request_send().
        if (session->failure || pool->is_damaged ||
            __atomic_load_n(&box->state, __ATOMIC_ACQUIRE) != MAILBOX_ASKED ||
            (leaves_loads && box->kind == REQUEST_LOADED) ||
            !change_state(box, MAILBOX_ASKED, MAILBOX_TAKEN))
            continue;
        struct agent_request request = {
            .mapper = {map_in_thread}, .pool = pool, .box = box, .copy = *box};
        answer(session, &request);
        agent_request_finish(&request);
        consumer_expect_request(&session->consumer);
    }
}

void agent_requests_serve(struct session *session, struct pool_reader *pool)
{
    serve(session, pool, false);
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
        for (size_t i = 0; i < session->consumer.pools.count; i++)
            serve(session, session->consumer.pools.items[i], true);
        clock_sleep_ns(NS_PER_MS);
    }
}
