#include "inject/guardian.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "inject/uninstall.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_SLEEPS = 5000 };

struct message {
    uint64_t pool_inode;
    int64_t pid; // 0 to forget the pool
};

// It keeps stderr open, so whoever reads that to its end knows that the processes are restored.
static __attribute__((noreturn)) void stand_guard(int fd, pid_t parent)
{
    setsid();
    prctl(PR_SET_NAME, TRACEE_GUARDIAN_NAME);
    dup2(fd, STDIN_FILENO);
    close(STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    struct map pools = {0};
    for (struct message message;
         TEMP_FAILURE_RETRY(read(STDIN_FILENO, &message, sizeof message)) == sizeof message;)
        map_put(&pools, message.pool_inode, (void *)(intptr_t)message.pid);
    // A dying graft closes the pipe before it lets go of any thread that it holds.
    for (int tries = 0; pools.count && getppid() == parent && tries < MAX_SLEEPS; tries++)
        clock_sleep_ns(NS_PER_MS);
    map_each (entry, &pools)
        error_free(uninstall_pool((pid_t)(intptr_t)entry->value, entry->number, NULL));
    _exit(0);
}

struct error *guardian_start(struct guardian *guardian)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    scoped_fd reader = ends[0];
    scoped_fd writer = ends[1];
    pid_t parent = getpid();
    guardian->pid = fork();
    if (guardian->pid < 0)
        return error_os(errno, "cannot start graft's guardian process");
    if (guardian->pid == 0)
        stand_guard(reader, parent);
    guardian->fd = take_fd(&writer);
    return NULL;
}

void guardian_watch(struct guardian *guardian, pid_t pid, uint64_t pool_inode)
{
    if (guardian->fd >= 0)
        error_free(file_write_fd(guardian->fd, "the guardian", &(struct message){pool_inode, pid},
                                 sizeof(struct message)));
}

void guardian_forget(struct guardian *guardian, uint64_t pool_inode)
{
    guardian_watch(guardian, 0, pool_inode);
}

void guardian_dismiss(struct guardian *guardian)
{
    if (guardian->fd < 0)
        return;
    close(take_fd(&guardian->fd));
    waitpid(guardian->pid, NULL, 0);
}
