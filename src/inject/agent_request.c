#include "inject/agent_request.h"

#include "abi/calls.h"
#include "base/clock.h"
#include "process/denial.h"
#include "process/proc.h"

#include <errno.h>
#include <limits.h>

enum { MAP_TIMEOUT_MS = 5000, LOOK_INTERVAL_US = 10, MAX_ERRNO = 4095 };

static bool change_state(struct mailbox *box, uint32_t from, uint32_t to)
{
    return __sync_bool_compare_and_swap(&box->state, from, to);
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
    pool_wake(&box->state, INT_MAX);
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

bool agent_request_take(struct shared_pool *pool, struct mailbox *box,
                        struct agent_request *request)
{
    // Pairs with the release in the agent's request_send().
    if (__atomic_load_n(&box->state, __ATOMIC_ACQUIRE) != MAILBOX_ASKED ||
        !change_state(box, MAILBOX_ASKED, MAILBOX_TAKEN))
        return false;
    *request =
        (struct agent_request){.mapper = {map_in_thread}, .pool = pool, .box = box, .copy = *box};
    return true;
}

void agent_request_finish(struct agent_request *request)
{
    struct mailbox *box = take(request->box);
    if (!box)
        return;
    __atomic_store_n(&box->ticket, request->copy.ticket + 1,
                     __ATOMIC_RELEASE); // pairs with request_send()
    __atomic_store_n(&box->state, MAILBOX_FREE, __ATOMIC_RELEASE);
    pool_wake(&box->state, INT_MAX);
    uint32_t *freed = &request->pool->memory->mailboxes_freed;
    __atomic_fetch_add(freed, 1, __ATOMIC_RELEASE); // pairs with request_send() too
    pool_wake(freed, 1);
}

bool agent_request_is_awaited(const struct agent_request *request)
{
    return request->box && __atomic_load_n(&request->box->state, __ATOMIC_ACQUIRE) == MAILBOX_TAKEN;
}
