#include "cli/tracing_run.h"

#include "base/clock.h"
#include "base/heap.h"
#include "cli/command.h"
#include "cli/messages.h"
#include "cli/summary.h"
#include "cli/triggers.h"
#include "control/signals.h"
#include "control/status.h"
#include "session/apply.h"
#include "session/status.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 * 1024, SPARE_BUFFERS = 128, KEPT_BUFFERS = 4, SIGNAL_STATUS = 128 };

static struct session_options make_options(const struct tracing *tracing,
                                           const struct tracing_run *run)
{
    const struct buffering *buffering = &tracing->buffering;
    struct pool_geometry geometry = {
        .on_full = tracing->command.count ? ON_FULL_WAIT : ON_FULL_DROP,
        .buffer_bytes = buffering->buffer_bytes ? buffering->buffer_bytes : BUFFER_BYTES,
        .spare_buffers = buffering->spare_buffers,
        .most_snapshots = buffering->most_snapshots,
        .snapshot_period_ns = buffering->snapshot_period_ns,
    };
    if (buffering->has_on_full || tracing_has_triggers(tracing))
        geometry.on_full = buffering->on_full;
    if (!geometry.spare_buffers)
        geometry.spare_buffers =
            geometry.on_full == ON_FULL_OVERWRITE ? KEPT_BUFFERS : SPARE_BUFFERS;
    return (struct session_options){
        .sink = run->sink,
        .reporter = command_reporter(),
        .kernel = tracing->kernel,
        .command = tracing->command.items,
        .user = tracing->where.user,
        .follows_children = !tracing->where.ignores_children,
        .feeds_lttng = run->feeds_lttng,
        .has_live_reader = run->is_live_view,
        .accepts_track_commands = tracing->session_name,
        .is_open_ended =
            tracing->session_name && !tracing->command.count && !tracing->where.pids.count,
        .duration_ns = tracing->where.duration_ns,
        .geometry = geometry,
        .flush_interval_ns = (run->is_live_view ? 25 : 100) * (uint64_t)NS_PER_MS,
        .tally_interval_ns = run->tally_interval_ns,
        .announce_snapshot = triggers_announce,
    };
}

// The batch borrows all that it holds.
static struct error *apply_command_line(const struct tracing *tracing, struct session *session)
{
    const struct where *where = &tracing->where;
    scoped_vec struct session_commands batch = {0};
    vec_push(&batch, (struct session_command){.verb = COMMAND_TRACE, .request = tracing->request});
    vec_push(&batch, (struct session_command){.verb = COMMAND_ATTACH,
                                              .processes = where->processes,
                                              .ids[ID_PID].ids = where->pids,
                                              .ids[ID_TID].ids = where->tids,
                                              .thread_names = where->thread_names});
    return session_apply(session, command_reporter(), &batch);
}

// What the clients of `record --session` are told beyond the session's own answer.
struct named_session {
    const char *name, *destination;
    enum on_full on_full;
};

static struct error *apply_for_client(void *context, struct session *session,
                                      const struct session_commands *commands,
                                      struct reporter *reporter, struct strbuf *output)
{
    static const char *const policies[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    const struct named_session *named = context;
    bool names_channel = session_commands_have(commands, COMMAND_ENABLE_CHANNEL);
    vec_each (command, commands) {
        // A script may serve both kinds of session.
        if (command->channel && !command->origins.count)
            return error_hint(error_usage("-c names a channel, and only LTTng sessions have those"),
                              "'%s' is a running 'graft record'; leave -c out", named->name);
        names_channel |= command->channel != NULL;
    }
    if (session_commands_have(commands, COMMAND_STATUS))
        strbuf_format(output, "Session: %s\nTrace: %s\nOn full: %s\n", named->name,
                      named->destination ? named->destination : "none", policies[named->on_full]);
    if (names_channel)
        reporter_say(reporter,
                     "enable-channel and -c are left out: only LTTng sessions have channels");
    TRY(session_apply(session, reporter, commands));
    return status_answer(session, commands, output);
}

static struct error *start(const struct tracing *tracing, struct session *session,
                           struct signals *signals)
{
    // Until here Ctrl-C simply ends graft, as while it reads a list of functions from a terminal.
    TRY(apply_command_line(tracing, session));
    TRY(signals_take(signals));
    messages_stop_blocking();
    TRY(session_apply(session, command_reporter(), &tracing->commands));
    return session_start(session, &signals->service, &signals->inheritance);
}

static struct error *run_to_end(struct tracing *tracing, const struct tracing_run *run,
                                const struct session_options *options, struct session *session)
{
    struct named_session named = {tracing->session_name, run->destination,
                                  options->geometry.on_full};
    if (tracing->server)
        session_add_service(
            session,
            server_service(tracing->server,
                           (struct server_handler){apply_for_client, &named, command_reporter()}));
    session_run(session);
    struct error *error = session_finish(session);
    if (error && error->os_code == EPIPE)
        error_free(take(error)); // the reader has seen enough
    else
        summary_print(session, options, run->destination);
    return error;
}

static int command_status(const struct session_outcome *outcome)
{
    if (!outcome->has_command_ended)
        return SIGNAL_STATUS + outcome->ending_signal;
    int status = outcome->command_status;
    return WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}

// Waits for the command first, if there is one.
static void settle_status(struct session *session, const char *const *command, bool has_error,
                          int *status)
{
    // What the host stood in the way of has been said, with the remedy.
    bool has_failed = has_error || session_met_hosts_fault(session);
    if (!command) {
        *status = has_failed && !has_error ? EXIT_FAILURE : *status;
        return;
    }
    const struct session_outcome *outcome = session_outcome(session);
    session_await_command(session);
    if (!outcome->has_command_ended)
        command_say("%s (process %d) runs on, untraced", command[0], outcome->command_pid);
    if (!has_failed || command_status(outcome))
        *status = command_status(outcome);
}

static void release_sink(const struct tracing_run *run, bool has_started)
{
    if (run->tear_down)
        run->tear_down(run->context, has_started);
    sink_free(run->sink);
}

// The consumer's thread is stuck inside the sink, so nothing may be freed under it.
static __attribute__((noreturn)) void exit_now(const struct error *error, int status)
{
    command_say_error(error);
    messages_finish();
    _exit(status ? status : EXIT_FAILURE);
}

struct error *tracing_run(struct tracing *tracing, const struct tracing_run *run, int *status)
{
    heap_use_huge_pages();
    struct session_options options = make_options(tracing, run);
    struct session *session = NULL;
    struct error *error = session_new(&options, &session);
    if (error) {
        release_sink(run, false);
        return error;
    }
    const struct session_outcome *outcome = session_outcome(session);
    __attribute__((cleanup(signals_fini))) struct signals signals = {.service.fd = -1};
    error = start(tracing, session, &signals);
    heap_use_small_pages();
    bool has_started = !error;
    if (has_started)
        error = run_to_end(tracing, run, &options, session);
    else
        error_free(session_finish(session));
    if (!has_started && outcome->has_command_ended && error->os_code)
        *status = error->os_code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    if (tracing->server)
        server_free(take(tracing->server));
    if (!outcome->has_given_up_output)
        release_sink(run, has_started);
    else if (has_started && run->tear_down)
        run->tear_down(run->context, true);
    if (has_started)
        settle_status(session, options.command, error, status);
    if (outcome->ending_signal)
        messages_hurry();
    if (outcome->has_given_up_output)
        exit_now(error, *status);
    session_free(session);
    return error;
}
