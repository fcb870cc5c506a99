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

enum { OBEDIENCE_TIMEOUT_MS = 5000, LOOK_INTERVAL_US = 10, MAX_ERRNO = 4095 };

static bool change_state(struct mailbox *box, uint32_t from, uint32_t to)
{
    return __sync_bool_compare_and_swap(&box->state, from, to);
}

static void wake(struct mailbox *box)
{
    syscall(SYS_futex, &box->state, FUTEX_WAKE, INT_MAX);
}

static struct error *map_by_order(struct mapper *mapper, uint64_t remote_addr, uint64_t size,
                                  bool is_data, uint64_t *mapped)
{
    struct letter *letter = (struct letter *)mapper;
    struct mailbox *box = letter->box;
    if (letter->request.denied_calls & CALL_MAP_CODE)
        return error_new("its seccomp filter forbids mapping more code");
    box->arguments[0] = remote_addr;
    box->arguments[1] = size;
    box->arguments[2] = is_data;
    if (!change_state(box, MAILBOX_TAKEN, MAILBOX_ORDERED))
        return error_new("it did not wait for graft");
    wake(box);
    uint64_t deadline_ns = clock_now_ns() + OBEDIENCE_TIMEOUT_MS * NS_PER_MS;
    while (!change_state(box, MAILBOX_OBEYED, MAILBOX_TAKEN)) {
        if (!proc_thread_exists(letter->pid, letter->tid))
            return error_os(ESRCH, "thread %d has ended", letter->tid);
        if (clock_now_ns() > deadline_ns)
            return error_new("thread %d does not answer", letter->tid);
        clock_sleep_ns(LOOK_INTERVAL_US * NS_PER_US);
    }
    int64_t result = (int64_t)box->arguments[0];
    if (result < 0 && result >= -MAX_ERRNO)
        return denial_of_executable_memory((int)-result);
    *mapped = (uint64_t)result;
    return NULL;
}

void mail_finish(struct letter *letter)
{
    struct mailbox *box = take(letter->box);
    if (!box)
        return;
    __atomic_store_n(&box->ticket, letter->request.ticket + 1,
                     __ATOMIC_RELEASE); // pairs with request_send()
    __atomic_store_n(&box->state, MAILBOX_FREE, __ATOMIC_RELEASE);
    wake(box);
}

bool mail_is_awaited(const struct letter *letter)
{
    return letter->box && __atomic_load_n(&letter->box->state, __ATOMIC_ACQUIRE) == MAILBOX_TAKEN;
}

static void answer(struct session *session, struct letter *letter)
{
    const struct mailbox *request = &letter->request;
    threads_resolve(session, letter->pool, request->pid_namespace, request->vpid, request->vtid,
                    &letter->pid, &letter->tid);
    if (request->kind == REQUEST_VERDICT)
        threads_give_verdict(session, letter);
    // The ids are the program's word, and graft must not touch a process on that alone.
    else if (!letter->tid || !proc_thread_exists(letter->pid, letter->tid))
        return;
    else if (request->kind == REQUEST_RENAME)
        threads_note_new_name(session, letter);
    else if (request->kind == REQUEST_LOADED)
        follow_load(session, letter);
    else if (request->kind == REQUEST_PROVIDED)
        follow_provider(session, letter);
    else if (request->kind == REQUEST_EXEC)
        follow_exec(session, letter);
    else if (request->kind == REQUEST_CODE_CHANGE)
        rewrites_answer(session, letter);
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
        struct letter letter = {
            .mapper = {map_by_order}, .pool = pool, .box = box, .request = *box};
        answer(session, &letter);
        mail_finish(&letter);
        recorder_expect_request(&session->recorder);
    }
}

void mail_serve(struct session *session, struct pool_reader *pool)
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

void mail_release_vforks(struct session *session, pid_t pid)
{
    enum { MOST_ROUNDS = 200 };
    for (int round = 0; round < MOST_ROUNDS && may_be_in_vfork(pid); round++) {
        for (size_t i = 0; i < session->recorder.pools.count; i++)
            serve(session, session->recorder.pools.items[i], true);
        clock_sleep_ns(NS_PER_MS);
    }
}
