#include "session/pools.h"

#include "base/clock.h"
#include "inject/rewrites.h"
#include "inject/uninstall.h"

#include <sys/resource.h>

enum {
    MOST_DRAINING = 256,
    LONGEST_DELAY_NS = NS_PER_S,
    BEAT_INTERVAL_NS = 100 * NS_PER_MS,
    CHECK_REST_FACTOR = 10, // looking for unused pools takes one part in this many of graft's time
};

static struct error *watch_kernel(struct session *session, pid_t pid)
{
    const struct thread_filter *filter = &session->config.thread_filter;
    bool is_fixed =
        filter->first_tids.count && !filter->names.count && !session->may_change_threads;
    scoped(thread_predicate) only = is_fixed ? thread_filter_freeze(filter) : NULL;
    return consumer_watch_process(session->consumer, pid, only);
}

void pools_add(struct session *session, struct reporter *reporter, struct shared_pool *pool)
{
    // Each pool takes a descriptor, and kernel events take more. A command has been started by now,
    // so it does not inherit the higher limit.
    struct rlimit limit;
    if (!session->process_count++ && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    // A program that may not read the counter uses the heartbeat as its clock, from its first
    // event.
    pool_beat(pool, clock_sync_ticks(consumer_clock(session->consumer)));
    guardian_watch(&session->guardian, pool->first_pid, pool->inode);
    if (!pool->is_after_exec)
        omissions_report_untraced(&session->injector.omissions, reporter, pool->first_pid,
                                  "the kernel's side", watch_kernel(session, pool->first_pid));
    injector_add_pool(&session->injector, pool);
    consumer_add_pool(session->consumer, pool);
}

// Whether the pool's first process lives on in a program that graft has neither entered nor named.
static bool has_escaped(const struct injector *injector, const struct shared_pool *pool)
{
    pid_t pid = pool->first_pid;
    // graft closes a pool that it leaves.
    if (pool->is_closing || omissions_has_untraced(&injector->omissions, pid))
        return false;
    vec_each (other, &injector->pools)
        if ((*other)->first_pid == pid)
            return false;
    return proc_start_time(pid) == pool->first_start_time &&
           proc_is_alive(proc_live_thread(pid), NULL);
}

static void report_escapes(struct session *session, const struct shared_pool *pool)
{
    struct omissions *omissions = &session->injector.omissions;
    pid_t pid = pool->first_pid;
    if (pool_has_unanswered(pool)) {
        const char *deed = "went on without waiting for graft: a library or program that it "
                           "started may be untraced";
        reporter_say(session->options.reporter, "process %d %s", pid, deed);
        scoped(error) error = error_new("it %s", deed);
        omissions_note_untraced(omissions, pid, pool->program, error);
    } else if (has_escaped(&session->injector, pool)) {
        scoped_free char *program = proc_program(pid);
        omissions_report_untraced(
            omissions, session->options.reporter, pid, program,
            error_hint(error_new("it was executed by a system call that graft does not watch, "
                                 "outside the program and its C library"),
                       "attach to it with -p"));
    }
}

static void report_scoped_coroutines(struct session *session, const struct shared_pool *pool)
{
    if (__atomic_load_n(&pool->memory->has_scoped_coroutines, __ATOMIC_RELAXED))
        reporter_say_once(session->options.reporter,
                          "a coroutine has called a function of --under or --prune; these go by "
                          "thread, so they may have taken other coroutines' calls for its own, or "
                          "missed its later ones");
}

static void remove_pool(struct session *session, size_t index)
{
    struct injector *injector = &session->injector;
    struct shared_pool *pool = injector->pools.items[index];
    injector_remove_pool(injector, index);
    if (!pool_is_damaged(pool)) {
        report_escapes(session, pool);
        report_scoped_coroutines(session, pool);
    }
    rewrite_log_conclude(&injector->rewrite_log, &injector->omissions, pool->inode, 0);
    guardian_forget(&session->guardian, pool->inode);
    pool_drop_descriptor(pool);
    session->draining_count++;
    consumer_remove_pool(session->consumer, pool);
}

static void report_damage(struct session *session, const struct shared_pool *pool)
{
    scoped(error) error = error_new("it overwrote the memory that it shares with graft");
    omissions_note_untraced(&session->injector.omissions, pool->first_pid, pool->program, error);
    if (!session->damage)
        session->damage = error_hint(error_new("process %d overwrote the memory that it shares "
                                               "with graft, so its later events are missing",
                                               pool->first_pid),
                                     "look for a wild write in the program");
}

void pools_free_drained(struct session *session)
{
    for (struct shared_pool *pool; (pool = consumer_take_drained(session->consumer));) {
        if (pool_is_damaged(pool))
            report_damage(session, pool);
        shared_pool_free(pool);
        session->draining_count--;
    }
}

// The consumer sends them far more often, but not while it is inside the sink. Threads give up
// waiting for room only if it is blocked there.
static void send_heartbeats(struct session *session)
{
    bool is_busy = consumer_is_busy(session->consumer);
    vec_each (pool, &session->injector.pools) {
        pool_beat(*pool, clock_sync_ticks(consumer_clock(session->consumer)));
        if (is_busy)
            pool_note_room((*pool)->memory, 0);
    }
}

void pools_tend(struct session *session)
{
    struct injector *injector = &session->injector;
    pools_free_drained(session);
    uint64_t start_ns = clock_now_ns();
    if (start_ns >= session->next_beat_ns) {
        send_heartbeats(session);
        session->next_beat_ns = start_ns + BEAT_INTERVAL_NS;
    }
    if (start_ns < session->next_pool_check_ns)
        return;
    uint64_t start_processor_ns = clock_thread_ns();
    for (size_t i = injector->pools.count; i--;)
        if (!pool_is_used(injector->pools.items[i]))
            remove_pool(session, i);
    // A few pools are checked in every turn, so that the end of a command is seen at once.
    enum { FEW = 16 };
    if (injector->pools.count > FEW)
        session->next_pool_check_ns =
            clock_now_ns() + (clock_thread_ns() - start_processor_ns) * CHECK_REST_FACTOR;
}

enum backlog pools_check_backlog(struct session *session)
{
    if (session->draining_count < MOST_DRAINING) {
        session->behind_since_ns = 0;
        return BACKLOG_SMALL;
    }
    if (!session->behind_since_ns)
        session->behind_since_ns = clock_now_ns();
    bool refuses = session->options.geometry.on_full == ON_FULL_WAIT
                       ? consumer_is_blocked(session->consumer)
                       : clock_now_ns() - session->behind_since_ns > LONGEST_DELAY_NS;
    return refuses ? BACKLOG_REFUSES : BACKLOG_DELAYS;
}

struct leaving_pool {
    struct uninstall_observer observer;
    struct session *session;
    const struct shared_pool *pool;
};

static bool is_pool_used(const struct uninstall_observer *observer)
{
    return pool_is_used(((const struct leaving_pool *)observer)->pool);
}

static void review_probes(const struct uninstall_observer *observer, struct target *target)
{
    struct session *session = ((const struct leaving_pool *)observer)->session;
    rewrites_review(&session->injector, session->options.reporter, target);
}

void pools_leave_all(struct session *session)
{
    struct injector *injector = &session->injector;
    // A thread no longer waits for room in a closed pool, so it would lose events until its turn.
    vec_each (pool, &injector->pools) {
        pool_begin_closing(*pool);
        if (pool_is_used(*pool))
            uninstall_silence((*pool)->first_pid, (*pool)->inode);
        pool_close(*pool);
    }
    while (injector->pools.count) {
        struct shared_pool *pool = injector->pools.items[0];
        struct leaving_pool leaving = {{is_pool_used, review_probes}, session, pool};
        if (pool_is_used(pool))
            reporter_warn(session->options.reporter,
                          uninstall_pool(pool->first_pid, pool->inode, &leaving.observer));
        remove_pool(session, 0);
    }
}
