#include "session/launch.h"

#include "base/file.h"
#include "process/denial.h"
#include "session/follow.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static struct error *hold_for_launch(struct launch *launch, const char *path, struct tracee *tracee)
{
    TRY(denial_check_kernel());
    TRY(follow_check_privileges(launch->pid, path));
    struct error *error = tracee_seize(tracee, launch->pid, launch->pid);
    if (error && !error->hint) // only a tracer of graft's can have got there first
        error = error_hint(error, "run graft outside any debugger or tracer");
    if (error) {
        error->is_hosts_fault = true;
        return error;
    }
    return tracee_await_stop(tracee);
}

static void enter(struct session *session, struct launch *launch)
{
    const char *command = session->options.command[0];
    scoped_free char *path = file_find_command(command);
    scoped_tracee tracee = {0};
    struct error *error = hold_for_launch(launch, path ? path : command, &tracee);
    if (error)
        tracee_release(&tracee);
    launch_let_go(launch);
    // execvp() tries each folder of the PATH, and then the shell.
    while (!error && !session->process_count && !session->failure)
        error = follow_across_exec(session, &tracee, 0);
    omissions_report_untraced(&session->injector.omissions, session->options.reporter, launch->pid,
                              command, error);
}

struct error *launch_command(struct session *session, const struct inheritance *inheritance)
{
    // Yama lets graft follow only its descendants, and an orphan would cease to be one.
    if (proc_yama_scope() > 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    const char *const *command = session->options.command;
    struct launch launch;
    TRY(launch_start(command, session->options.user, inheritance, &launch));
    session->failure = consumer_start(session->consumer);
    if (session->failure) {
        kill(launch.pid, SIGKILL);
        waitpid(launch.pid, NULL, 0);
    } else {
        session->outcome.command_pid = launch.pid;
        session->injector.launches = true;
        enter(session, &launch);
        session->injector.launches = false;
    }
    struct error *error = launch_finish(&launch, command[0]);
    if (error) {
        waitpid(launch.pid, NULL, 0);
        session->outcome.has_command_ended = true;
    }
    return error;
}
