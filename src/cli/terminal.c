#include "cli/terminal.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_PROGRESS_NS = 500 * NS_PER_MS, NEXT_PROGRESS_NS = 100 * NS_PER_MS };

bool terminal_is_capable(int fd)
{
    const char *type = getenv("TERM");
    return isatty(fd) && !(type && strcmp(type, "dumb") == 0);
}

struct error *terminal_choose_color(const char *when, struct output *output)
{
    const char *no_color = getenv("NO_COLOR");
    if (!when || strcmp(when, "auto") == 0)
        output->has_color = terminal_is_capable(output->fd) && !(no_color && *no_color);
    else if (!*when || strcmp(when, "always") == 0)
        output->has_color = true;
    else if (strcmp(when, "never") != 0)
        return error_usage("--color takes auto, always or never, not '%s'", when);
    return NULL;
}

static const char *choose_pager(void)
{
    const char *command = getenv("GRAFT_PAGER");
    if (!command)
        command = getenv("PAGER");
    if (command)
        return *command ? command : NULL;
    scoped_free char *less = file_find_command("less");
    return less ? "less" : NULL;
}

pid_t terminal_start_pager(struct output *output)
{
    const char *command = terminal_is_capable(output->fd) ? choose_pager() : NULL;
    int ends[2];
    if (!command || pipe2(ends, O_CLOEXEC) < 0)
        return 0;
    scoped_fd reading = ends[0];
    scoped_fd writing = ends[1];

    setenv("LESS", "FRX", 0); // pass colour on, and leave at once if it all fits
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, reading, STDIN_FILENO);
    pid_t pager = 0;
    int failure = posix_spawn(&pager, "/bin/sh", &actions, NULL,
                              (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        return 0;
    output->fd = take_fd(&writing);
    output->owns_fd = true;
    return pager;
}

void terminal_wait_for_pager(pid_t pager)
{
    if (!pager)
        return;
    signal(SIGINT, SIG_IGN); // Ctrl-C is for the pager now
    TEMP_FAILURE_RETRY(waitpid(pager, NULL, 0));
}

void terminal_show_progress(void *context, double share)
{
    struct progress *progress = context;
    uint64_t now_ns = clock_now_ns();
    if (share >= 1 && progress->is_shown) {
        fputs("\r\033[K", stderr);
        progress->is_shown = false;
    } else if (!progress->due_ns) {
        progress->due_ns =
            terminal_is_capable(STDERR_FILENO) ? now_ns + FIRST_PROGRESS_NS : UINT64_MAX;
    } else if (share < 1 && now_ns >= progress->due_ns) {
        fprintf(stderr, "\rgraft: reading, %d%%\033[K", (int)(100 * share));
        *progress = (struct progress){now_ns + NEXT_PROGRESS_NS, true};
    }
}
