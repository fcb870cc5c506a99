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

static bool has_loader_hook(const struct loadout *loadout)
{
    vec_each (loaded, loadout)
        if (loaded->object->has_loader_hook && !loaded->object->role.is_main)
            return true;
    return false;
}

static struct error *enter_new_program(struct session *session, struct tracee *tracee,
                                       uint32_t denied_calls)
{
    scoped(target) target = NULL;
    TRY(target_open(tracee->pid, tracee->tid, &target));
    scoped_loadout loadout = {0};
    refuse(session, tracee->pid, loadout_survey(session, target, &loadout));
    if (session->failure)
        return NULL;
    struct error *refusal = provider_check(session, &loadout, false);
    if (refusal && (session->is_live || tracee->pid != session->command_pid))
        return refusal;
    refuse(session, tracee->pid, refusal);
    if (session->failure)
        return NULL;
    struct agent_settings settings = session_agent_settings(session);
    settings.denied_calls = denied_calls;
    settings.is_go = loadout.is_go;
    struct pool_reader *pool = NULL;
    TRY(enter_process(target, tracee, settings, session->options.geometry, &pool));
    pool->is_after_exec = session->process_count;
    session_add_pool(session, pool);

    struct errand_mapper mapper = enter_mapper(target, tracee);
    TRY(loadout_watch_loader(target, &loadout));
    TRY(loadout_prepare(session, target, pool, &loadout, &mapper.mapper, false));
    loadout_plant(session, target, &loadout, NULL);
    recorder_expect_request(&session->recorder);
    if (has_loader_hook(&loadout))
        return NULL;
    TRY(loadout_describe(session, target, &loadout, true));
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
    refuse(session, launch.pid, recorder_start(&session->recorder));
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
static int locate(const struct letter *letter, const char *path)
{
    int directory_fd = (int)letter->request.arguments[0];
    if (path[0] == '/' || directory_fd == AT_FDCWD)
        return process_find_file(letter->tid, path);
    scoped_free char *reachable =
        xformat("/proc/%d/fd/%d%s%s", letter->tid, directory_fd, path[0] ? "/" : "", path);
    return root_find(ROOT_OWN, reachable);
}

// The file that a thread is about to execute.
struct exec_file {
    char path[PATH_MAX];
    bool is_absent; // as in a search of the PATH, so the exec will fail
};

static struct error *follow_exec_of(struct session *session, struct letter *letter,
                                    struct exec_file *file)
{
    scoped_fd memory_fd = -1;
    TRY(memory_open(letter->tid, &memory_fd));
    if (!target_maps_pool(letter->tid, letter->pool->inode))
        return NULL;
    if (session->pilot) // while its pool still tells whose child it is
        error_free(session->pilot->choose_plan(session->pilot, letter->pid));
    memory_read_text(memory_fd, letter->request.arguments[1], file->path, sizeof file->path);
    errno = 0;
    scoped_fd program = locate(letter, file->path);
    // These two lead elsewhere for the thread than for graft.
    file->is_absent = program < 0 && (errno == ENOENT || errno == ENOTDIR) &&
                      !strstr(file->path, "/proc/") && !strstr(file->path, "/dev/");
    scoped_free char *reachable = xformat("/proc/self/fd/%d", program);
    TRY(check_privileges(letter->tid, reachable));
    scoped_tracee tracee = {0};
    TRY(tracee_seize(&tracee, letter->pid, letter->tid));
    TRY(tracee_await_stop(&tracee));
    if (!mail_is_awaited(letter))
        return NULL;
    mail_finish(letter);
    {
        // The thread keeps its id, and its events must reach the sink in order.
        HOLD_RECORDER(&session->recorder);
        pool_sweep(letter->pool, &session->recorder.packer, SWEEP_ALL);
    }
    file->is_absent = false; // from here on graft sees what comes of it
    return cross_exec(session, &tracee, letter->request.denied_calls);
}

void follow_exec(struct session *session, struct letter *letter)
{
    struct exec_file file = {0};
    scoped(error) error = follow_exec_of(session, letter, &file);
    if (!file.is_absent)
        untraced_report(session, letter->pid, file.path[0] ? file.path : "a new program",
                        take(error));
}

static struct error *plant_new_objects(struct session *session, struct letter *letter)
{
    scoped(target) target = NULL;
    TRY(target_open(letter->pid, letter->tid, &target));
    if (target->ledger.pool_inode != letter->pool->inode)
        return NULL;
    TRY(target_check_foothold(target));
    scoped_loadout loadout = {0};
    refuse(session, letter->pid, loadout_survey(session, target, &loadout));
    if (session->failure)
        return NULL;
    TRY(loadout_forget_unloaded(target, &loadout));
    TRY(loadout_prepare(session, target, letter->pool, &loadout, &letter->mapper, false));
    if (!mail_is_awaited(letter))
        return NULL; // the new code may be running by now
    // So may that of a library whose loading graft missed, which need not stay loaded either.
    bool has_missed = letter->pool->pool->unanswered;
    scoped_pause pause = {0};
    if (has_missed)
        TRY(go_pause_begin(&pause, target, &loadout));
    loadout_plant(session, target, &loadout, has_missed ? &pause : NULL);
    pause_end(&pause);
    if (target->ledger.has_loaded)
        return NULL;
    TRY(loadout_describe(session, target, &loadout, !has_missed));
    if (session->options.feeds_lttng)
        refuse(session, letter->pid, provider_check(session, &loadout, true));
    else
        refuse(session, letter->pid, session_go_live(session));
    return NULL;
}

void follow_provider(struct session *session, struct letter *letter)
{
    scoped(target) target = NULL;
    if (error_discard(target_open(letter->pid, letter->tid, &target)) ||
        target->ledger.pool_inode != letter->pool->inode)
        return;
    refuse(session, letter->pid, provider_read_failure(target));
    if (!session->failure)
        refuse(session, letter->pid, session_go_live(session));
}

void follow_load(struct session *session, struct letter *letter)
{
    untraced_report(session, letter->pid, "a new library", plant_new_objects(session, letter));
}
