#include "control/signals.h"

#include "base/memory.h"
#include "process/tracee.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

void signals_list_ending(sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, SIGINT);
    sigaddset(set, SIGQUIT);
    sigaddset(set, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // as under nohup
        sigaddset(set, SIGHUP);
}

static void run(struct service *service, struct session *session)
{
    struct signalfd_siginfo info;
    while (read(service->fd, &info, sizeof info) == sizeof info)
        if (info.ssi_signo != SIGCHLD)
            session_note_signal(session, (int)info.ssi_signo, info.ssi_code == SI_KERNEL);
    int status;
    for (pid_t pid; (pid = tracee_reap(&status));)
        session_note_exit(session, pid, status);
}

struct error *signals_take(struct signals *signals)
{
    launch_note_inheritance(&signals->inheritance);
    sigset_t taken;
    signals_list_ending(&taken);
    sigaddset(&taken, SIGCHLD);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    // A command may send these to its process group, which graft is in.
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    signals->service =
        (struct service){.fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK), .run = run};
    return signals->service.fd < 0 ? error_os(errno, "cannot watch for signals") : NULL;
}

void signals_fini(struct signals *signals)
{
    fd_cleanup(&signals->service.fd);
}

void signals_give_back(void)
{
    sigset_t ending;
    signals_list_ending(&ending);
    while (sigtimedwait(&ending, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_UNBLOCK, &ending, NULL);
}
