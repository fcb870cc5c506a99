#include "process/launch.h"

#include "base/file.h"
#include "base/lazy_range.h"
#include "process/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { EXIT_NOT_RUN = 127 };

struct failure {
    int os_code;
    bool is_exec;
};

void launch_note_inheritance(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
    sigemptyset(&inheritance->ignored);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance->ignored, signal);
    }
    lazy_range_add_inherited_signal(&inheritance->blocked, &inheritance->ignored);
}

static bool become(const struct passwd *account)
{
    // These would lead the program to the caller's files and services.
    static const char *const personal[] = {
        "MAIL",          "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME",
        "XDG_DATA_HOME", "XDG_STATE_HOME",  "SSH_AUTH_SOCK",  "DBUS_SESSION_BUS_ADDRESS"};
    if (account->pw_uid != geteuid()) {
        if (initgroups(account->pw_name, account->pw_gid) < 0 || setgid(account->pw_gid) < 0 ||
            setuid(account->pw_uid) < 0)
            return false;
        for (size_t i = 0; i < COUNT_OF(personal); i++)
            unsetenv(personal[i]);
    }
    return setenv("HOME", account->pw_dir, 1) == 0 && setenv("USER", account->pw_name, 1) == 0 &&
           setenv("LOGNAME", account->pw_name, 1) == 0 &&
           setenv("SHELL", account->pw_shell, 1) == 0;
}

static __attribute__((noreturn)) void run_child(const char *const *words,
                                                const struct passwd *account,
                                                const struct inheritance *inheritance, int go_fd,
                                                int failure_fd)
{
    struct failure failure = {.is_exec = !account || become(account)};
    if (failure.is_exec) {
        scoped_free char *path = file_find_command(words[0]);
        for (int signal = 1; signal < NSIG; signal++)
            sigaction(signal,
                      &(struct sigaction){
                          .sa_handler =
                              sigismember(&inheritance->ignored, signal) == 1 ? SIG_IGN : SIG_DFL},
                      NULL);
        char byte;
        if (TEMP_FAILURE_RETRY(read(go_fd, &byte, 1)) <= 0) {
            sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
            execvp(path ? path : words[0], (char *const *)words);
        }
    }
    failure.os_code = errno;
    _exit(write(failure_fd, &failure, sizeof failure) > 0 ? EXIT_NOT_RUN : EXIT_FAILURE);
}

static struct error *find_account(const char *user, const struct passwd **account)
{
    *account = getpwnam(user);
    char *end;
    uid_t number = (uid_t)strtoul(user, &end, 10);
    if (!*account && *user && !*end)
        *account = getpwuid(number);
    if (!*account)
        return error_hint(error_new("there is no account named '%s'", user),
                          "'getent passwd' lists the accounts");
    if (geteuid() != 0 && (*account)->pw_uid != geteuid())
        return error_hint(error_new("only root can run a command as %s", user),
                          "run graft with sudo, or as that user");
    return NULL;
}

struct error *launch_become(const char *user)
{
    const struct passwd *account = NULL;
    TRY(find_account(user, &account));
    return become(account) ? NULL : error_os(errno, "cannot take on the identity of %s", user);
}

struct error *launch_start(const char *const *words, const char *user,
                           const struct inheritance *inheritance, struct launch *launch)
{
    const struct passwd *account = NULL;
    if (user)
        TRY(find_account(user, &account));
    int go[2], failure[2];
    if (pipe2(go, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    scoped_fd go_reader = go[0];
    scoped_fd go_writer = go[1];
    if (pipe2(failure, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    scoped_fd failure_reader = failure[0];
    scoped_fd failure_writer = failure[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_os(errno, "cannot start %s", words[0]);
    if (pid == 0) {
        close(go_writer);
        run_child(words, account, inheritance, go_reader, failure_writer);
    }
    *launch = (struct launch){pid, take_fd(&go_writer), take_fd(&failure_reader)};
    return NULL;
}

void launch_let_go(struct launch *launch)
{
    if (launch->go_fd >= 0)
        close(take_fd(&launch->go_fd));
}

struct error *launch_finish(struct launch *launch, const char *command)
{
    launch_let_go(launch);
    scoped_fd fd = take_fd(&launch->failure_fd);
    struct failure failure;
    if (TEMP_FAILURE_RETRY(read(fd, &failure, sizeof failure)) != sizeof failure)
        return NULL;
    if (!failure.is_exec)
        return error_new("cannot take on the user's identity: %s", strerror(failure.os_code));
    return error_os(failure.os_code, "cannot run %s", command);
}

bool launch_raises_privileges(pid_t tid, const char *path)
{
    struct stat file;
    struct statvfs system;
    struct proc_status status;
    if (stat(path, &file) < 0 || statvfs(path, &system) < 0 || (system.f_flag & ST_NOSUID) ||
        error_discard(proc_status(tid, &status)) || status.has_no_new_privileges)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != status.effective_uid) ||
           ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) &&
            file.st_gid != status.effective_gid) ||
           (status.effective_uid != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}
