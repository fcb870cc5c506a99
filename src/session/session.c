#include "session/session.h"

#include "arch/host.h"
#include "base/clock.h"
#include "inject/uninstall.h"
#include "process/tracee.h"
#include "session/agent_requests.h"
#include "session/attach.h"
#include "session/follow.h"
#include "session/threads.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    POOL_BUFFER_BYTES = 256 << 20,
    TICK_NS = 50 * NS_PER_MS,
    GRACE_NS = 200 * NS_PER_MS, // for a command that got the same signal as graft
    LINGER_NS = NS_PER_S,       // before graft says why it is still there
};

void session_say(struct session *session, const char *format, ...)
{
    scoped_strbuf sentence = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&sentence, format, arguments);
    va_end(arguments);
    if (session->transcript)
        strbuf_add_bytes(session->transcript, strbuf_text(&sentence), sentence.length + 1);
    session->options.say(strbuf_text(&sentence));
}

char *session_word_error(const struct error *error)
{
    if (!error->hint)
        return xstrdup(error->message);
    // One of several lines ends with a mark under the text.
    const char *joint = strchr(error->message, '\n') ? "\n       " : "; ";
    return xformat("%s%s%s", error->message, joint, error->hint);
}

void session_warn(struct session *session, struct error *error)
{
    scoped_free char *sentence = error ? session_word_error(error) : NULL;
    if (sentence)
        session_say(session, "%s", sentence);
    error_free(error);
}

void session_warn_once(struct session *session, struct error *error)
{
    if (error && map_get_text(&session->said, error->message))
        error_free(take(error));
    if (error)
        map_put_text(&session->said, error->message, session);
    session_warn(session, error);
}

void session_say_notes(struct session *session)
{
    vec_each (note, &session->injector.notes) {
        if (!map_get_text(&session->said, *note))
            session_say(session, "%s", *note);
        map_put_text(&session->said, *note, session);
    }
    session->injector.notes.count = 0;
}

static struct error *take_signals(struct session *session)
{
    launch_note_inheritance(&session->inheritance);
    sigset_t signals;
    sigemptyset(&signals);
    const int taken[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(taken); i++)
        if (taken[i] != SIGHUP || !sigismember(&session->inheritance.ignored, SIGHUP))
            sigaddset(&signals, taken[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // A command may send these to its process group, which graft is in.
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return session->signal_fd < 0 ? error_os(errno, "cannot watch for signals") : NULL;
}

static bool uses_counter(void)
{
    const char *choice = getenv("GRAFT_CLOCK");
    return !(choice && strcmp(choice, "monotonic") == 0) && host_has_counter();
}

struct error *session_new(const struct session_options *options, struct session **out)
{
    scoped(session) session = xcalloc(1, sizeof *session);
    *session = (struct session){.options = *options, .signal_fd = -1, .guardian.fd = -1};
    struct pool_geometry *geometry = &session->options.geometry;
    geometry->buffer_count = POOL_BUFFER_BYTES / geometry->buffer_bytes;
    if (geometry->buffer_count > POOL_MAX_BUFFERS)
        geometry->buffer_count = POOL_MAX_BUFFERS;
    TRY(consumer_init(&session->consumer, options->sink, uses_counter(),
                      options->flush_interval_ns));
    struct plan *plan = NULL;
    TRY(plan_new(options->request, &plan));
    injector_init(&session->injector, plan, &session->consumer, options->threads.names.count);
    if (kernel_is_wanted(&options->kernel))
        TRY(kernel_events_new(session, &options->kernel, &session->kernel_events));
    if (options->feeds_lttng)
        injector_hook_for_lttng(&session->injector);
    TRY(take_signals(session));
    *out = take(session);
    return NULL;
}

void session_free(struct session *session)
{
    consumer_fini(&session->consumer);
    guardian_dismiss(&session->guardian);
    injector_fini(&session->injector);
    if (session->kernel_events)
        kernel_events_free(session->kernel_events);
    vec_fini(&session->services);
    map_fini(&session->known_pids);
    map_fini(&session->new_names);
    map_fini(&session->said);
    rewrites_fini(&session->rewrites);
    untraced_list_fini(&session->untraced);
    fd_cleanup(&session->signal_fd);
    error_free(session->failure);
    error_free(session->damage);
    free(session);
}

struct agent_settings session_agent_settings(const struct session *session)
{
    const struct session_options *options = &session->options;
    const struct clock_sync *clock_sync = &session->consumer.packetizer.clock_sync;
    return (struct agent_settings){
        .kept_buffers = options->geometry.spare_buffers,
        .on_full = (uint8_t)options->geometry.on_full,
        .clock = clock_sync->uses_counter ? AGENT_CLOCK_COUNTER : AGENT_CLOCK_VDSO,
        .follows_children = options->follows_children,
        .has_thread_filter =
            options->is_steerable || options->threads.tids.count || options->threads.names.count,
        .reports_loads = true,
        .feeds_lttng = options->feeds_lttng,
        .vectors = host_vectors(),
        .ticks_per_ms = clock_sync_ticks_per_ms(clock_sync),
    };
}

void session_add_pool(struct session *session, struct pool_reader *pool)
{
    // Each pool takes a descriptor, and kernel events take more. A command has been started by now,
    // so it does not inherit the higher limit.
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    // It is the clock of a program that may not read the counter, which can't wait for a sweep.
    pool->pool->heartbeat = clock_sync_ticks(&session->consumer.packetizer.clock_sync);
    guardian_watch(&session->guardian, pool->first_pid, pool->inode);
    session->process_count++;
    if (session->kernel_events && !pool->is_after_exec)
        untraced_report(session, pool->first_pid, "the kernel's side",
                        kernel_events_watch(session->kernel_events, pool->first_pid));
    HOLD_CONSUMER(&session->consumer);
    vec_push(&session->consumer.pools, pool);
}

static void count_into(struct strbuf *text, size_t count, const char *noun)
{
    strbuf_format(text, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

struct error *session_go_live(struct session *session)
{
    enum { MOST_NAMES = 3 };
    if (session->is_live)
        return NULL;
    TRY(plan_check(session->injector.plan));
    session->is_live = true;
    session->started_ns = clock_now_ns();
    scoped_strbuf line = {0};
    if (session->function_count || !session->site_count)
        count_into(&line, session->function_count, "function");
    if (session->site_count) {
        strbuf_add(&line, line.length ? " and " : "");
        count_into(&line, session->site_count, "probe");
    }
    size_t named = 0;
    vec_each (object, &session->injector.all)
        if ((*object)->is_counted && (*object)->function_count + (*object)->site_count &&
            named++ < MOST_NAMES)
            strbuf_format(&line, "%s%s", named == 1 ? " in " : ", ",
                          image_facts((*object)->image)->name);
    if (named > MOST_NAMES)
        strbuf_format(&line, " and %zu more", named - MOST_NAMES);
    session_say_notes(session);
    if (session->kernel_events)
        session_say(session, "tracing %s%skernel events", named ? line.bytes : "",
                    named ? ", and " : "");
    else
        session_say(session, "tracing %s%s", line.bytes, named ? "" : " so far");
    return NULL;
}

static void remove_pool(struct session *session, size_t index)
{
    struct pool_reader *pool = session->consumer.pools.items[index];
    {
        HOLD_CONSUMER(&session->consumer);
        pool_sweep(pool, &session->consumer.packetizer, SWEEP_LAST);
        vec_swap_remove(&session->consumer.pools, index);
    }
    if (pool->is_damaged && !session->damage)
        session->damage = error_hint(error_new("process %d overwrote the memory that it shares "
                                               "with graft, so its later events are missing",
                                               pool->first_pid),
                                     "look for a wild write in the program");
    untraced_review_pool(session, pool);
    rewrites_conclude(session, pool);
    guardian_forget(&session->guardian, pool->inode);
    pool_reader_free(pool);
}

struct leaving_pool {
    struct uninstall_observer observer;
    struct session *session;
    const struct pool_reader *pool;
};

static bool is_pool_used(const struct uninstall_observer *observer)
{
    return pool_is_used(((const struct leaving_pool *)observer)->pool);
}

static void review_probes(const struct uninstall_observer *observer, struct target *target)
{
    rewrites_review(((const struct leaving_pool *)observer)->session, target);
}

static void leave_all(struct session *session)
{
    // A thread no longer waits for room in a closed pool, so it would lose events until its turn.
    vec_each (pool, &session->consumer.pools) {
        if (pool_is_used(*pool))
            uninstall_silence((*pool)->first_pid, (*pool)->inode);
        pool_close(*pool);
    }
    while (session->consumer.pools.count) {
        struct pool_reader *pool = session->consumer.pools.items[0];
        struct leaving_pool departure = {{is_pool_used, review_probes}, session, pool};
        if (pool_is_used(pool))
            session_warn(session,
                         uninstall_pool(pool->first_pid, pool->inode, &departure.observer));
        remove_pool(session, 0);
    }
}

static void reap(struct session *session)
{
    int status;
    for (pid_t pid; (pid = tracee_reap(&status));) {
        if (pid == session->command_pid) {
            session->command_status = status;
            session->has_command_ended = true;
        }
    }
}

// What the terminal sends has reached the command as well, and is the command's to act on.
static void read_signals(struct session *session)
{
    struct signalfd_siginfo info;
    while (read(session->signal_fd, &info, sizeof info) == sizeof info) {
        bool is_for_command =
            info.ssi_code == SI_KERNEL && session->command_pid && !session->has_command_ended;
        if (info.ssi_signo != SIGCHLD && !is_for_command)
            session->ending_signal = (int)info.ssi_signo;
    }
    reap(session);
}

static void wait_for_work(struct session *session, uint64_t until_ns)
{
    scoped_vec vec(struct pollfd) fds = {0};
    vec_each (service, &session->services) {
        vec_push(&fds, (struct pollfd){(*service)->fd, POLLIN, 0});
        if ((*service)->interval_ns && (*service)->due_ns < until_ns)
            until_ns = (*service)->due_ns;
    }
    size_t service_count = fds.count;
    vec_push(&fds, (struct pollfd){session->signal_fd, POLLIN, 0});
    vec_push(&fds, (struct pollfd){session->consumer.wake_fd, POLLIN, 0});
    bool had_command_ended = session->has_command_ended;
    reap(session); // a ptrace stop may have used up the signal
    if (session->has_command_ended != had_command_ended)
        until_ns = 0;
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    ppoll(fds.items, fds.count, &timeout, NULL);

    eventfd_read(session->consumer.wake_fd, &(eventfd_t){0});
    read_signals(session);
    for (size_t i = 0; i < service_count; i++) {
        struct service *service = session->services.items[i];
        if (fds.items[i].revents || (service->interval_ns && clock_now_ns() >= service->due_ns)) {
            service->run(service);
            service->due_ns = clock_now_ns() + service->interval_ns;
        }
    }
}

static void serve(struct session *session, uint64_t until_ns)
{
    wait_for_work(session, until_ns);
    for (size_t i = 0; i < session->consumer.pools.count; i++)
        agent_requests_serve(session, session->consumer.pools.items[i]);
    for (size_t i = session->consumer.pools.count; i--;)
        if (!pool_is_used(session->consumer.pools.items[i]))
            remove_pool(session, i);
    threads_review_names(session);
    rewrites_review_if_due(session);
    session_say_notes(session);
}

static bool has_sink_closed(struct session *session)
{
    HOLD_CONSUMER(&session->consumer);
    const struct error *error = session->consumer.packetizer.sink_error;
    return error && error->os_code == EPIPE;
}

static bool has_processes(const struct session *session)
{
    // A child that is not followed has its parent's pool all the same.
    vec_each (pool, &session->consumer.pools)
        if (session->options.follows_children ||
            proc_thread_exists((*pool)->first_pid, (*pool)->first_pid))
            return true;
    return session->command_pid && !session->has_command_ended;
}

static void serve_until_over(struct session *session)
{
    uint64_t end_ns = UINT64_MAX, command_end_ns = 0;
    bool has_explained = false;
    while (!session->is_over && !session->failure && !has_sink_closed(session) &&
           (has_processes(session) || session->options.is_open_ended)) {
        uint64_t now_ns = clock_now_ns();
        if (session->options.duration_ns && session->is_live &&
            session->started_ns + session->options.duration_ns < end_ns)
            end_ns = session->started_ns + session->options.duration_ns;
        bool has_command = session->command_pid && !session->has_command_ended;
        if (session->ending_signal && end_ns > now_ns + GRACE_NS * (uint64_t)has_command)
            end_ns = now_ns + GRACE_NS * (uint64_t)has_command;
        if (now_ns >= end_ns)
            return;
        if (session->has_command_ended && !command_end_ns)
            command_end_ns = now_ns;
        if (command_end_ns && now_ns - command_end_ns > LINGER_NS && !has_explained) {
            session_say(session, "the command has ended, but processes that it started run on; "
                                 "Ctrl-C stops tracing them");
            has_explained = true;
        }
        // A process lets go of its pool an instant after it is seen to end.
        uint64_t tick_ns =
            command_end_ns && now_ns - command_end_ns < TICK_NS ? NS_PER_MS : TICK_NS;
        serve(session, now_ns + tick_ns < end_ns ? now_ns + tick_ns : end_ns);
    }
}

static struct error *start_command(struct session *session)
{
    // Yama lets graft follow only its descendants, and an orphan would cease to be one.
    if (proc_yama_scope() > 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (session->pilot) // which may attach to others
        TRY(guardian_start(&session->guardian));
    TRY(follow_launch(session));
    while (!session->is_live && !session->failure && !session->has_command_ended &&
           !session->ending_signal && session->consumer.pools.count)
        serve(session, clock_now_ns() + TICK_NS);
    if (session->pilot && !session->failure)
        session_warn(session, session->pilot->start(session->pilot));
    return take(session->failure);
}

static struct error *start_attached(struct session *session)
{
    TRY(guardian_start(&session->guardian));
    TRY(consumer_start(&session->consumer));
    scoped_vec vec(struct identity) processes = {0};
    vec_each (pid, &session->options.pids) {
        vec_push(&processes, identity_of_process(*pid));
        TRY(attach_check(*pid));
    }
    TRY(threads_check(session));
    vec_each (process, &processes)
        TRY(attach_process(session, *process));
    if (session->pilot)
        TRY(session->pilot->start(session->pilot));
    return session_go_live(session);
}

struct error *session_start(struct session *session)
{
    struct error *error =
        session->options.command ? start_command(session) : start_attached(session);
    if (error)
        leave_all(session);
    return error;
}

struct error *session_run(struct session *session)
{
    serve_until_over(session);
    leave_all(session);
    consumer_stop(&session->consumer);
    consumer_flush(&session->consumer, SWEEP_LAST);
    struct packetizer *packetizer = &session->consumer.packetizer;
    packetizer_check(packetizer,
                     packetizer->sink->ops->finish(packetizer->sink, packetizer->totals.unwritten));
    if (session->failure)
        return take(session->failure);
    return packetizer->sink_error ? take(packetizer->sink_error) : take(session->damage);
}

void session_end(struct session *session)
{
    session->is_over = true;
    leave_all(session);
}

void session_await_command(struct session *session)
{
    session->services.count = 0;
    while (session->command_pid && !session->has_command_ended && !session->ending_signal)
        wait_for_work(session, clock_now_ns() + TICK_NS);
}
