#include "session/session.h"

#include "base/clock.h"
#include "inject/rewrites.h"
#include "session/agent_requests.h"
#include "session/attach.h"
#include "session/children.h"
#include "session/discovery.h"
#include "session/launch.h"
#include "session/left_out.h"
#include "session/pools.h"
#include "session/threads.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

enum {
    POOL_BUFFER_BYTES = 256 << 20,
    TICK_NS = 50 * NS_PER_MS,
    LINGER_NS = NS_PER_S, // before graft says why it is still there
};

struct error *session_new(const struct session_options *options, struct session **out)
{
    struct consumer *consumer = NULL;
    TRY(consumer_new(
        &(struct consumer_options){options->sink, options->kernel, options->follows_children,
                                   options->flush_interval_ns, options->tally_interval_ns},
        &consumer));
    struct session *session = *out = xcalloc(1, sizeof *session);
    *session = (struct session){.options = *options,
                                .consumer = consumer,
                                .guardian.fd = -1,
                                .discovery = discovery_new(),
                                .left_out = left_out_new(),
                                .may_change_threads = options->accepts_track_commands,
                                .filters_threads = options->accepts_track_commands};
    struct pool_geometry *geometry = &session->options.geometry;
    geometry->buffer_count = POOL_BUFFER_BYTES / geometry->buffer_bytes;
    if (geometry->buffer_count > POOL_MAX_BUFFERS)
        geometry->buffer_count = POOL_MAX_BUFFERS;
    geometry->tally_bytes = options->tally_interval_ns ? TALLY_MAX_CHUNKS * TALLY_CHUNK_BYTES : 0;
    injector_init(&session->injector, consumer,
                  options->tally_interval_ns ? ACTION_TALLY : ACTION_RECORD, options->feeds_lttng,
                  options->follows_children);
    event_rules_init(&session->config.rules, &session->store);
    session_add_service(session, &session->discovery->service);
    return NULL;
}

void session_free(struct session *session)
{
    consumer_free(session->consumer);
    discovery_free(session->discovery);
    plan_cache_fini(&session->plans);
    injector_fini(&session->injector);
    event_rules_fini(&session->config.rules);
    thread_filter_fini(&session->config.thread_filter);
    event_rule_store_fini(&session->store);
    if (session->command_line_filter)
        process_filter_free(session->command_line_filter);
    vec_fini(&session->services);
    vec_fini(&session->first_processes);
    vec_fini(&session->first_family);
    identities_fini(&session->before_exec);
    left_out_free(session->left_out);
    map_fini(&session->known_pids);
    map_fini(&session->new_names);
    error_free(session->failure);
    error_free(session->damage);
    free(session);
}

void session_add_service(struct session *session, struct service *service)
{
    vec_push(&session->services, service);
}

const struct session_outcome *session_outcome(const struct session *session)
{
    return &session->outcome;
}

void session_note_signal(struct session *session, int signal, bool is_from_terminal)
{
    // What the terminal sends has reached the command as well, and is the command's to act on.
    if (is_from_terminal && state_has_command(session))
        return;
    uint64_t now_ns = clock_now_ns();
    if (!session->outcome.ending_signal)
        session->signalled_ns = now_ns;
    session->last_signal_ns = now_ns;
    session->outcome.ending_signal = signal;
}

void session_note_exit(struct session *session, pid_t pid, int status)
{
    if (pid != session->outcome.command_pid)
        return;
    session->outcome.command_status = status;
    session->outcome.has_command_ended = true;
}

static void wait_for_work(struct session *session, uint64_t until_ns)
{
    // A ptrace stop may have used up the SIGCHLD of a child that has ended.
    struct session_outcome before = session->outcome;
    session->signals->run(session->signals, session);
    if (session->outcome.has_command_ended != before.has_command_ended ||
        session->outcome.ending_signal != before.ending_signal)
        until_ns = 0;

    scoped_vec vec(struct pollfd) fds = {0};
    vec_each (service, &session->services) {
        vec_push(&fds, (struct pollfd){(*service)->fd, POLLIN, 0});
        if ((*service)->interval_ns && (*service)->due_ns < until_ns)
            until_ns = (*service)->due_ns;
    }
    size_t service_count = fds.count;
    int wake_fd = consumer_wake_fd(session->consumer);
    vec_push(&fds, (struct pollfd){session->signals->fd, POLLIN, 0});
    vec_push(&fds, (struct pollfd){wake_fd, POLLIN, 0});
    uint64_t now_ns = clock_now_ns();
    struct timespec timeout = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    ppoll(fds.items, fds.count, &timeout, NULL);

    if (fds.items[service_count].revents)
        session->signals->run(session->signals, session);
    if (fds.items[service_count + 1].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
    for (size_t i = 0; i < service_count; i++) {
        struct service *service = session->services.items[i];
        if (fds.items[i].revents || (service->interval_ns && clock_now_ns() >= service->due_ns)) {
            service->run(service, session);
            service->due_ns = clock_now_ns() + service->interval_ns;
        }
    }
}

static void announce_snapshots(struct session *session)
{
    for (struct snapshot_note note; consumer_take_snapshot_note(session->consumer, &note);)
        session->options.announce_snapshot(&note);
}

static void serve(struct session *session, uint64_t until_ns)
{
    // Nobody else is looking for requests then.
    uint64_t soon_ns = clock_now_ns() + NS_PER_MS;
    if (session->injector.pools.count && !consumer_is_polling(session->consumer) &&
        soon_ns < until_ns)
        until_ns = soon_ns;
    wait_for_work(session, until_ns);
    agent_requests_serve(session);
    pools_tend(session);
    threads_review_names(session);
    if (session->is_live)
        rewrites_review_if_due(&session->injector, session->options.reporter);
    state_say_notes(session, session->options.reporter);
    announce_snapshots(session);
}

static struct error *enter_running_processes(struct session *session)
{
    session->has_started = true;
    vec_each (process, &session->first_processes)
        TRY(attach_process(session, session->options.reporter, *process));
    TRY(children_enter(session, session->options.reporter, &session->first_family));
    return discovery_look(session, NULL);
}

static struct error *start_command(struct session *session, const struct inheritance *inheritance)
{
    // A launched program keeps idle probes if graft is killed; only others need restoring.
    if (session->options.accepts_track_commands || session->first_processes.count ||
        session->discovery->process_filters.count)
        TRY(guardian_start(&session->guardian));
    TRY(launch_command(session, inheritance));
    while (!session->is_live && !session->failure && state_has_command(session) &&
           !session->outcome.ending_signal && session->injector.pools.count)
        serve(session, clock_now_ns() + TICK_NS);
    if (!session->failure)
        reporter_warn(session->options.reporter, enter_running_processes(session));
    return take(session->failure);
}

static struct error *start_attached(struct session *session)
{
    session->options.is_open_ended |= session->discovery->process_filters.count;
    TRY(guardian_start(&session->guardian));
    TRY(consumer_start(session->consumer));
    TRY(enter_running_processes(session));
    state_go_live(session);
    return NULL;
}

static void survey_left_out(struct session *session)
{
    left_out_survey(session, session->options.reporter, NULL);
    vec_each (filter, &session->store.process_filters)
        left_out_survey(session, session->options.reporter, *filter);
}

struct error *session_start(struct session *session, struct service *signals,
                            const struct inheritance *inheritance)
{
    session->signals = signals;
    struct error *error =
        session->options.command ? start_command(session, inheritance) : start_attached(session);
    session->has_started = !error;
    if (error)
        pools_leave_all(session);
    else
        survey_left_out(session);
    return error;
}

static bool has_reader_left(struct session *session)
{
    const struct error *error = consumer_sink_error(session->consumer);
    return error && error->os_code == EPIPE;
}

static bool has_processes(const struct session *session)
{
    // A child that is not followed has its parent's pool all the same.
    vec_each (pool, &session->injector.pools)
        if (session->options.follows_children ||
            proc_thread_exists((*pool)->first_pid, (*pool)->first_pid))
            return true;
    return state_has_command(session);
}

void session_run(struct session *session)
{
    uint64_t command_end_ns = 0;
    bool has_explained = false;
    while (!session->is_over && !session->failure && !has_reader_left(session) &&
           (has_processes(session) || session->options.is_open_ended)) {
        uint64_t now_ns = clock_now_ns(), end_ns = state_end_ns(session);
        if (now_ns >= end_ns)
            break;
        if (session->outcome.has_command_ended && !command_end_ns)
            command_end_ns = now_ns;
        if (command_end_ns && now_ns - command_end_ns > LINGER_NS && !has_explained) {
            reporter_say(session->options.reporter,
                         "the command has ended, but processes that it started run on; "
                         "Ctrl-C stops tracing them");
            has_explained = true;
        }
        // A process lets go of its pool an instant after it is seen to end.
        uint64_t tick_ns =
            command_end_ns && now_ns - command_end_ns < TICK_NS ? NS_PER_MS : TICK_NS;
        serve(session, now_ns + tick_ns < end_ns ? now_ns + tick_ns : end_ns);
    }
    session_end(session);
}

void session_end(struct session *session)
{
    session->is_over = true;
    pools_leave_all(session);
}

// Returns false once graft should stop waiting for the consumer, as it has done since `start_ns`.
static bool wait_for_consumer(struct session *session, uint64_t start_ns)
{
    // timeout(1) sends its signal twice in a row, and that is not impatience.
    uint64_t since_ns = session->signalled_ns > start_ns ? session->signalled_ns : start_ns;
    bool is_impatient =
        session->options.has_live_reader &&
        session->last_signal_ns > since_ns + CONSUMER_BLOCKED_S * (uint64_t)NS_PER_S;
    bool is_blocked = consumer_is_blocked(session->consumer);
    if (session->outcome.ending_signal && (is_blocked || is_impatient)) {
        session->outcome.has_given_up_output = true;
        return false;
    }
    wait_for_work(session, clock_now_ns() + TICK_NS);
    pools_free_drained(session);
    return true;
}

struct error *session_finish(struct session *session)
{
    session->services.count = 0;
    guardian_dismiss(&session->guardian);
    uint64_t start_ns = clock_now_ns();
    // What the last sweep of a pool shows must reach the sink too.
    while (session->draining_count && wait_for_consumer(session, start_ns))
        continue;
    consumer_stop(session->consumer, session->has_started);
    while (!session->outcome.has_given_up_output && !consumer_has_stopped(session->consumer))
        wait_for_consumer(session, start_ns);
    announce_snapshots(session);

    if (session->outcome.has_given_up_output)
        return error_new("the output was not being read, so the last events are missing");
    const struct error *sink_error = consumer_sink_error(session->consumer);
    if (session->failure)
        return take(session->failure);
    return sink_error ? error_copy(sink_error) : take(session->damage);
}

void session_await_command(struct session *session)
{
    while (state_has_command(session) && !session->outcome.ending_signal)
        wait_for_work(session, clock_now_ns() + TICK_NS);
}
