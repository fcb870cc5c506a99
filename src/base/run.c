#include "base/run.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 256 << 20 };

static int spawn(const char *const *arguments, int output_fd, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // graft may have blocked signals, to read them from a descriptor.
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int cause =
        posix_spawnp(pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

struct error *run_program(const char *const *arguments, struct strbuf *output, bool *has_succeeded)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    pid_t pid;
    int cause = spawn(arguments, ends[1], &pid);
    close(ends[1]);
    struct error *error = cause ? error_os(cause, "cannot run %s", arguments[0])
                                : file_read_fd(ends[0], arguments[0], MAX_OUTPUT_BYTES, output);
    close(ends[0]);
    int status = -1;
    while (!cause && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        ;
    *has_succeeded = status == 0;
    return error;
}
