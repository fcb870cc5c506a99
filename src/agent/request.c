#include "agent/request.h"

#include <linux/mman.h>

// Requests that nobody waits for take only the last few mailboxes.
enum { MAILBOXES_TO_POST = 16 };

static struct mailbox *claim(struct pool *pool, size_t first)
{
    for (struct mailbox *box = pool->mailboxes + first; box < pool->mailboxes + POOL_MAILBOXES;
         box++)
        if (swap_atomic(&box->state, MAILBOX_FREE, MAILBOX_FILLING))
            return box;
    return NULL;
}

static void map_for_tracer(const struct agent *agent, struct mailbox *box)
{
    long result = -EPERM;
    bool is_data = box->arguments[2];
    if (is_data && runtime_may(agent, CALL_MAP_DATA))
        result = (long)runtime_map_data(box->arguments[1]) ?: -ENOMEM;
    else if (!is_data && runtime_may(agent, CALL_MAP_CODE))
        result = cpu_syscall(SYS_mmap, (long)box->arguments[0], (long)box->arguments[1],
                             PROT_READ | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    box->arguments[0] = (uint64_t)result;
    swap_atomic(&box->state, MAILBOX_MAP_ASKED, MAILBOX_MAPPED);
}

static bool wait_for_tracer(struct agent *agent, struct timeout *timeout, const uint32_t *word,
                            uint32_t value)
{
    struct pool *pool = runtime_pool(agent);
    return runtime_wait(agent, timeout, word, value, load_relaxed(&pool->heartbeat),
                        &pool->gave_up_heartbeat);
}

static void ask(const struct agent *agent, struct mailbox *box, struct thread_identity self,
                enum request_kind kind, uint64_t first, uint64_t second)
{
    box->kind = kind;
    box->denied_calls = agent->settings.denied_calls;
    box->vpid = self.vpid;
    box->vtid = self.vtid;
    box->pid_namespace = thread_pid_namespace(agent, self);
    box->arguments[0] = first;
    box->arguments[1] = second;
    store_release(&box->state, MAILBOX_ASKED); // pairs with the acquire in agent_request_take()
    add_atomic(&runtime_pool(agent)->requests, 1);
}

bool request_post(const struct agent *agent, struct thread_identity self, enum request_kind kind,
                  uint64_t first, uint64_t second)
{
    struct mailbox *box = claim(runtime_pool(agent), POOL_MAILBOXES - MAILBOXES_TO_POST);
    if (box)
        ask(agent, box, self, kind, first, second);
    return box;
}

void request_send(struct agent *agent, struct thread_identity self, enum request_kind kind,
                  uint64_t first, uint64_t second)
{
    struct pool *pool = runtime_pool(agent);
    struct timeout timeout = {0};
    struct mailbox *box;
    for (;;) {
        uint32_t freed = load_acquire(&pool->mailboxes_freed); // pairs with pool_wake()
        if ((box = claim(pool, 0)))
            break;
        if (!wait_for_tracer(agent, &timeout, &pool->mailboxes_freed, freed)) {
            add_atomic(&pool->unanswered, 1);
            return;
        }
    }

    uint32_t ticket = box->ticket;
    ask(agent, box, self, kind, first, second);

    for (;;) {
        uint32_t wakeups = load_acquire(&box->wakeups); // pairs with pool_wake()
        if (load_acquire(&box->ticket) != ticket)       // pairs with the tracer's release
            return;
        if (load_acquire(&box->state) == MAILBOX_MAP_ASKED)
            map_for_tracer(agent, box);
        if (!wait_for_tracer(agent, &timeout, &box->wakeups, wakeups)) {
            // Withdraw it, so that a tracer that wakes up does not take this thread for a waiting
            // one.
            if (swap_atomic(&box->state, MAILBOX_ASKED, MAILBOX_FREE) ||
                swap_atomic(&box->state, MAILBOX_TAKEN, MAILBOX_ABANDONED))
                add_atomic(&pool->unanswered, 1);
            return;
        }
    }
}
