#include "cli/tracing.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/helm.h"
#include "cli/summary.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUFFER_BYTES = 64 * 1024, SPARE_BUFFERS = 128, KEPT_BUFFERS = 4, SIGNAL_STATUS = 128 };

void tracing_fini(struct tracing *tracing)
{
    request_fini(&tracing->request);
    vec_fini(&tracing->kernel.syscalls);
    vec_fini(&tracing->where.pids);
    vec_fini(&tracing->where.threads.tids);
    vec_fini(&tracing->where.threads.names);
    vec_fini(&tracing->command);
    helm_fini(tracing);
}

// A script is traced through its interpreter, and a file that can't be read may still run.
struct error *tracing_check_program(const char *command, int *status)
{
    scoped_free char *path = file_find_command(command);
    if (!path) {
        *status = EXIT_NOT_FOUND;
        if (strchr(command, '/'))
            return error_hint(error_os(ENOENT, "cannot run %s", command), "check the path");
        return error_hint(error_new("%s: command not found", command),
                          access(command, F_OK) == 0 ? "write ./%s for the file in this folder"
                                                     : "check that %s is in the PATH",
                          command);
    }
    struct error *error = NULL;
    char start[2] = {0};
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    scoped(image) image = NULL;
    if (access(path, X_OK) < 0)
        error = error_hint(error_os(errno, "cannot run %s", path),
                           "make it executable with 'chmod +x'");
    else if (fd >= 0 && (read(fd, start, sizeof start) != sizeof start ||
                         memcmp(start, "#!", sizeof start) != 0))
        error = image_open(path, &image);
    if (error)
        *status = EXIT_NOT_RUNNABLE;
    return error;
}

static struct error *prepare_kernel(struct tracing *tracing)
{
    struct request *request = &tracing->request;
    const struct probe_settings *common = &request->common;
    if (!kernel_is_wanted(&tracing->kernel))
        return NULL;
    request->has_no_default = true;
    tracing->kernel.slower_than_ns = common->slower_than_ns;
    if (!common->filters.count && !common->fields.count && !common->contexts.count)
        return NULL;
    const char *limit = "--filter, --field and --context do not apply to --syscall and --sched";
    if (!request->selectors.count && !tracing->session_name)
        return error_hint(error_usage("%s", limit), "trace libc's wrapper with -f instead");
    command_say("%s", limit);
    return NULL;
}

struct error *tracing_prepare(struct tracing *tracing, const struct operands *operands, int *status)
{
    const struct where *where = &tracing->where;
    if (operands->words.count)
        *status = EXIT_OWN_FAILURE;
    TRY(prepare_kernel(tracing));
    TRY(helm_prepare(tracing, operands->words.count));
    if (!operands->words.count && !where->pids.count && !helm_finds_processes(tracing))
        return error_hint(error_usage("nothing to trace"),
                          "give a command after --, or running processes with -p PID, "
                          "--processname NAME or --path FILE");
    if (!operands->words.count)
        return where->user ? error_usage("--user needs a command to run") : NULL;
    if (where->pids.count)
        return error_usage("give either a command or -p, not both");
    if (where->threads.tids.count)
        return error_hint(error_usage("--tid needs a running process"),
                          "choose a command's threads with --thread-name");
    vec_each (word, &operands->words)
        vec_push(&tracing->command, *word);
    vec_push(&tracing->command, NULL);
    return tracing_check_program(tracing->command.items[0], status);
}

char *tracing_program_name(const struct tracing *tracing)
{
    if (tracing->command.count)
        return xstrdup(tracing->command.items[0]);
    const struct process_choice *choice = &tracing->where.processes;
    if (process_choice_is_given(choice))
        return xstrdup((choice->names.count ? choice->names : choice->paths).items[0]);
    if (tracing->session_name && !tracing->where.pids.count)
        return xstrdup(tracing->session_name);
    struct proc_status status = {.name = "process"};
    if (tracing->where.pids.count)
        error_free(proc_status(tracing->where.pids.items[0], &status));
    return xstrdup(status.name);
}

static struct session_options make_options(const struct tracing *tracing,
                                           const struct tracing_run *run)
{
    const struct buffering *buffering = &tracing->buffering;
    struct pool_geometry geometry = {
        .on_full = tracing->command.count ? ON_FULL_WAIT : ON_FULL_DROP,
        .buffer_bytes = buffering->buffer_bytes ? buffering->buffer_bytes : BUFFER_BYTES,
        .spare_buffers = buffering->spare_buffers,
    };
    if (buffering->has_on_full)
        geometry.on_full = buffering->on_full;
    if (!geometry.spare_buffers)
        geometry.spare_buffers =
            geometry.on_full == ON_FULL_OVERWRITE ? KEPT_BUFFERS : SPARE_BUFFERS;
    return (struct session_options){
        .request = &tracing->request,
        .kernel = tracing->kernel,
        .sink = run->sink,
        .say = command_say_sentence,
        .feeds_lttng = run->feeds_lttng,
        .command = tracing->command.items,
        .user = tracing->where.user,
        .pids = tracing->where.pids,
        .threads = tracing->where.threads,
        .follows_children = !tracing->where.ignores_children,
        .duration_ns = tracing->where.duration_ns,
        .geometry = geometry,
        .flush_interval_ns = (run->is_live_view ? 25 : 100) * (uint64_t)NS_PER_MS,
    };
}

static int command_status(const struct session *session)
{
    if (!session->has_command_ended)
        return SIGNAL_STATUS + session->ending_signal;
    int status = session->command_status;
    return WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}

static void release_sink(const struct tracing_run *run, bool has_started)
{
    if (run->tear_down)
        run->tear_down(run->context, has_started);
    sink_free(run->sink);
}

struct error *tracing_run(struct tracing *tracing, const struct tracing_run *run, int *status)
{
    memory_use_huge_pages();
    struct session_options options = make_options(tracing, run);
    helm_adjust_options(tracing, &options);
    scoped(steering) steering = NULL; // it must outlive the session
    scoped(session) session = NULL;
    struct error *error = session_new(&options, &session);
    if (error) {
        release_sink(run, false);
        return error;
    }
    error = helm_take(tracing, session, &steering);
    if (!error)
        error = session_start(session);
    if (error && session->has_command_ended && error->os_code)
        *status = error->os_code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    bool has_started = !error;
    if (has_started) {
        helm_open(tracing, session, steering, run->destination);
        error = session_run(session);
        helm_close(tracing, steering);
        if (error && error->os_code == EPIPE)
            error_free(take(error)); // the reader has seen enough
        else
            summary_print(session, steering, run->destination);
    }
    // The sink may still look at the session's classes.
    consumer_stop(&session->consumer);
    release_sink(run, has_started);
    // What the host stood in the way of has been said, with the remedy.
    bool has_failed = error || session->untraced.is_hosts_fault;
    if (has_started && !options.command && !error && has_failed)
        *status = EXIT_FAILURE;
    if (!has_started || !options.command)
        return error;
    session_await_command(session);
    if (!session->has_command_ended)
        command_say("%s (process %d) runs on, untraced", options.command[0], session->command_pid);
    if (!has_failed || command_status(session))
        *status = command_status(session);
    return error;
}
