#include "session/follow.h"

#include "base/file.h"
#include "inject/go_pause.h"
#include "inject/install.h"
#include "inject/lttng_provider.h"
#include "inject/modules.h"
#include "process/denial.h"
#include "process/files.h"
#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// Until the probes are live the command has done nothing, so a mistake in the request can still end
// it. Later the program matters more.
static void refuse(struct session *session, pid_t pid, struct error *error)
{
    if (!error || session->is_live || session->failure || pid != session->command_pid) {
        session_warn(session, error);
        return;
    }
    session->failure = error;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, __WALL);
    session->command_pid = 0;
}

static bool has_loader_hook(const struct modules *modules)
{
    vec_each (module, modules)
        if (module->object->has_loader_hook && !module->object->role.is_main)
            return true;
    return false;
}

static struct error *enter_new_program(struct session *session, struct tracee *tracee,
                                       uint32_t denied_calls)
{
    scoped(target) target = NULL;
    TRY(target_open(tracee->pid, tracee->tid, &target));
    scoped_modules modules = {0};
    refuse(session, tracee->pid, modules_plan(session, target, &modules));
    if (session->failure)
        return NULL;
    struct error *refusal = provider_check(session, &modules, false);
    if (refusal && (session->is_live || tracee->pid != session->command_pid))
        return refusal;
    refuse(session, tracee->pid, refusal);
    if (session->failure)
        return NULL;
    struct agent_settings settings = session_agent_settings(session);
    settings.denied_calls = denied_calls;
    settings.is_go = modules.is_go;
    struct pool_reader *pool = NULL;
    TRY(install_agent(target, tracee, settings, session->options.geometry, &pool));
    pool->is_after_exec = session->process_count;
    session_add_pool(session, pool);

    struct remote_mapper mapper = install_mapper(target, tracee);
    TRY(modules_watch_loader(target, &modules));
    TRY(modules_prepare(session, target, pool, &modules, &mapper.mapper, false));
    modules_install(session, target, &modules, NULL);
    consumer_expect_request(&session->consumer);
    if (has_loader_hook(&modules))
        return NULL;
    TRY(modules_describe(session, target, &modules, true));
    refuse(session, tracee->pid, session_go_live(session));
    return NULL;
}

static struct error *check_privileges(pid_t tid, const char *path)
{
    if (geteuid() != 0 && launch_raises_privileges(tid, path))
        return error_hint(
            error_new("it is setuid, setgid or has capabilities, which it would lose"),
            "run graft as root to trace it");
    return NULL;
}

static struct error *cross_exec(struct session *session, struct tracee *tracee,
                                uint32_t denied_calls)
{
    bool has_executed = false;
    TRY(tracee_follow_exec(tracee, &has_executed));
    return has_executed ? enter_new_program(session, tracee, denied_calls) : NULL;
}

static struct error *hold_for_launch(struct launch *launch, const char *path, struct tracee *tracee)
{
    TRY(denial_check_kernel());
    TRY(check_privileges(launch->pid, path));
    struct error *error = tracee_seize(tracee, launch->pid, launch->pid);
    if (error && !error->hint) // only a tracer of graft's can have got there first
        error = error_hint(error, "run graft outside any debugger or tracer");
    if (error) {
        error->is_hosts_fault = true;
        return error;
    }
    return tracee_await_stop(tracee);
}

struct error *follow_launch(struct session *session)
{
    const char *const *command = session->options.command;
    struct launch launch;
    TRY(launch_start(command, session->options.user, &session->inheritance, &launch));
    session->command_pid = launch.pid;
    scoped_free char *path = file_find_command(command[0]);
    refuse(session, launch.pid, consumer_start(&session->consumer));
    if (!session->failure) {
        scoped_tracee tracee = {0};
        struct error *error = hold_for_launch(&launch, path ? path : command[0], &tracee);
        if (error)
            tracee_release(&tracee);
        launch_let_go(&launch);
        // execvp() tries each folder of the PATH, and then the shell.
        while (!error && !session->process_count && !session->failure)
            error = cross_exec(session, &tracee, 0);
        untraced_report(session, launch.pid, command[0], error);
    }
    struct error *error = launch_finish(&launch, command[0]);
    if (error) {
        waitpid(launch.pid, NULL, 0);
        session->has_command_ended = true;
    }
    return error;
}

// An O_PATH descriptor of the file that the thread is about to execute, or -1.
static int locate(const struct agent_request *request, const char *path)
{
    int directory_fd = (int)request->copy.arguments[0];
    if (path[0] == '/' || directory_fd == AT_FDCWD)
        return process_find_file(request->tid, path);
    scoped_free char *reachable =
        xformat("/proc/%d/fd/%d%s%s", request->tid, directory_fd, path[0] ? "/" : "", path);
    return root_find(ROOT_OWN, reachable);
}

// The file that a thread is about to execute.
struct exec_file {
    char path[PATH_MAX];
    bool is_absent; // as in a search of the PATH, so the exec will fail
};

static struct error *follow_exec_of(struct session *session, struct agent_request *request,
                                    struct exec_file *file)
{
    scoped_fd memory_fd = -1;
    TRY(memory_open(request->tid, &memory_fd));
    if (!target_maps_pool(request->tid, request->pool->inode))
        return NULL;
    if (session->pilot) // while its pool still tells whose child it is
        error_free(session->pilot->choose_plan(session->pilot, request->pid));
    memory_read_text(memory_fd, request->copy.arguments[1], file->path, sizeof file->path);
    errno = 0;
    scoped_fd program = locate(request, file->path);
    // These two lead elsewhere for the thread than for graft.
    file->is_absent = program < 0 && (errno == ENOENT || errno == ENOTDIR) &&
                      !strstr(file->path, "/proc/") && !strstr(file->path, "/dev/");
    scoped_free char *reachable = xformat("/proc/self/fd/%d", program);
    TRY(check_privileges(request->tid, reachable));
    scoped_tracee tracee = {0};
    TRY(tracee_seize(&tracee, request->pid, request->tid));
    TRY(tracee_await_stop(&tracee));
    if (!agent_request_is_awaited(request))
        return NULL;
    agent_request_finish(request);
    {
        // The thread keeps its id, and its events must reach the sink in order.
        HOLD_CONSUMER(&session->consumer);
        pool_sweep(request->pool, &session->consumer.packetizer, SWEEP_ALL);
    }
    file->is_absent = false; // from here on graft sees what comes of it
    return cross_exec(session, &tracee, request->copy.denied_calls);
}

void follow_exec(struct session *session, struct agent_request *request)
{
    struct exec_file file = {0};
    scoped(error) error = follow_exec_of(session, request, &file);
    if (!file.is_absent)
        untraced_report(session, request->pid, file.path[0] ? file.path : "a new program",
                        take(error));
}

static struct error *install_new_objects(struct session *session, struct agent_request *request)
{
    scoped(target) target = NULL;
    TRY(target_open(request->pid, request->tid, &target));
    if (target->ledger.pool_inode != request->pool->inode)
        return NULL;
    TRY(target_check_vdso(target));
    scoped_modules modules = {0};
    refuse(session, request->pid, modules_plan(session, target, &modules));
    if (session->failure)
        return NULL;
    TRY(modules_forget_unloaded(target, &modules));
    TRY(modules_prepare(session, target, request->pool, &modules, &request->mapper, false));
    if (!agent_request_is_awaited(request))
        return NULL; // the new code may be running by now
    // So may that of a library whose loading graft missed, which need not stay loaded either.
    bool has_missed = request->pool->pool->unanswered;
    scoped_stop_all stopped = {0};
    if (has_missed)
        TRY(go_pause_begin(&stopped, target, &modules));
    modules_install(session, target, &modules, has_missed ? &stopped : NULL);
    stop_all_end(&stopped);
    if (target->ledger.has_loaded)
        return NULL;
    TRY(modules_describe(session, target, &modules, !has_missed));
    if (session->options.feeds_lttng)
        refuse(session, request->pid, provider_check(session, &modules, true));
    else
        refuse(session, request->pid, session_go_live(session));
    return NULL;
}

void follow_provider(struct session *session, struct agent_request *request)
{
    scoped(target) target = NULL;
    if (error_discard(target_open(request->pid, request->tid, &target)) ||
        target->ledger.pool_inode != request->pool->inode)
        return;
    refuse(session, request->pid, provider_read_failure(target));
    if (!session->failure)
        refuse(session, request->pid, session_go_live(session));
}

void follow_load(struct session *session, struct agent_request *request)
{
    untraced_report(session, request->pid, "a new library", install_new_objects(session, request));
}
