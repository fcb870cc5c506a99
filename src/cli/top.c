#include "views/top.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/counting.h"
#include "cli/terminal.h"
#include "control/signals.h"
#include "views/top_table.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

enum { DEFAULT_ROWS = 20, STANDARD_FDS = 3 };

struct top_command_settings {
    struct counting counting;
    struct top_options top;
    bool is_plain;
};

static struct error *set_order(void *settings, const char *value)
{
    const struct profile_order **order = &((struct counting *)settings)->rows.order;
    *order = &top_table_by_rate;
    return strcmp(value, "rate") == 0 ? NULL : profile_find_order(value, order);
}

static struct error *set_interval(void *settings, const char *value)
{
    return counting_set_interval(settings, value);
}

#define AT(field) NULL, offsetof(struct top_command_settings, field)

static const struct option_group table_options = {
    "The table",
    (const struct option_row[]){
        {"sort", 0, "KEY", "rate (the default), calls, total, self, p50, p99, max, sum or name",
         set_order, 0},
        {"interval", 0, "TIME", "How often to show it (1s)", set_interval, 0},
        {"per-interval", 0, NULL, "Show each interval alone, not all since the start",
         AT(top.is_per_interval)},
        {"plain", 0, NULL, "Print plain tables of 20 rows, even on a terminal", AT(is_plain)},
        {0},
    },
};

// While the table has the screen, a command and graft itself must neither write to the terminal nor
// take its keys. What they write is kept in a file, and shown afterwards.
struct stderr_diversion {
    int terminal_fds[STANDARD_FDS]; // copies of those that were diverted; else -1
    FILE *kept;
    struct termios modes; // of the terminal, before the table took it
};

static struct error *divert(struct stderr_diversion *diversion)
{
    diversion->kept = tmpfile();
    if (!diversion->kept)
        return error_hint(error_os(errno, "cannot make a temporary file"), "use --plain");
    tcgetattr(STDOUT_FILENO, &diversion->modes);
    int kept_fd = fileno(diversion->kept);
    fcntl(kept_fd, F_SETFD, FD_CLOEXEC);
    fcntl(kept_fd, F_SETFL, O_APPEND);
    scoped_fd null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (int fd = 0; fd < STANDARD_FDS; fd++) {
        if (isatty(fd)) {
            diversion->terminal_fds[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_FDS);
            dup2(fd == STDIN_FILENO ? null_fd : kept_fd, fd);
        }
    }
    return NULL;
}

static void end_diversion(struct stderr_diversion *diversion)
{
    if (!diversion->kept)
        return;
    for (int fd = 0; fd < STANDARD_FDS; fd++) {
        if (diversion->terminal_fds[fd] >= 0)
            dup2(diversion->terminal_fds[fd], fd);
        fd_cleanup(&diversion->terminal_fds[fd]);
    }
    signals_give_back(); // the terminal may be paused
    rewind(diversion->kept);
    char chunk[BUFSIZ];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, diversion->kept));)
        if (error_discard(file_write_fd(STDOUT_FILENO, "the terminal", chunk, count)))
            break;
    fclose(diversion->kept);
}

// A paused terminal takes no text, but the shell must get it back with its echo and line editing.
static void restore_modes(void *context, bool has_started)
{
    const struct stderr_diversion *diversion = context;
    if (has_started && diversion->kept)
        tcsetattr(diversion->terminal_fds[STDOUT_FILENO], TCSANOW, &diversion->modes);
}

static void stop_tracing(void)
{
    kill(getpid(), SIGINT);
}

// As Ctrl-C does.
static void interrupt_command(void)
{
    kill(0, SIGINT);
}

static void settings_fini(void *settings)
{
    counting_fini(settings);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    struct top_command_settings *settings = opaque;
    struct top_options *top = &settings->top;
    struct counting *counting = &settings->counting;
    TRY(rows_settle(&counting->rows, &top_table_by_rate));
    TRY(counting_prepare(counting, operands, status));
    counting->interval_ns = counting->interval_ns ? counting->interval_ns : NS_PER_S;
    counting->rows.limit = counting->rows.limit ? counting->rows.limit : DEFAULT_ROWS;
    top->rows = &counting->rows;
    top->other_calls = &counting->other_calls;
    top->quit = counting->tracing.command.count ? interrupt_command : stop_tracing;
    top->terminal_fd = -1;

    scoped_output output = {0};
    TRY(output_open(&output, "-"));
    TRY(terminal_choose_color(NULL, &output));
    __attribute__((cleanup(end_diversion))) struct stderr_diversion diversion = {
        .terminal_fds = {-1, -1, -1}};
    if (!settings->is_plain && terminal_is_capable(STDOUT_FILENO) &&
        tcgetpgrp(STDOUT_FILENO) == getpgrp()) {
        TRY(divert(&diversion));
        output.fd = top->terminal_fd = diversion.terminal_fds[STDOUT_FILENO];
    }
    return counting_run(counting, top_new(&output, top),
                        (struct tracing_run){.tear_down = restore_modes, .context = &diversion},
                        status);
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch a live table of calls per second and latencies",
    .usage = "[OPTION...] (-- COMMAND... | -p PID | --processname NAME | --path FILE)",
    .examples = "  graft top -p 1234 -f 'libsqlite3.so.0:*'\n"
                "  graft top --sort p99 --interval 5s -- ./server > tables.txt\n",
    .options = (const struct option_use[]){TRACING_OPTIONS(struct counting),
                                           {&row_option_group, offsetof(struct counting, rows)},
                                           {&table_options, 0},
                                           {0}},
    .refused_options = (const char *const[]){"snapshot-on", "snapshot-rate", NULL},
    .runs_command = true,
    .settings_size = sizeof(struct top_command_settings),
    .settings_fini = settings_fini,
    .run = run,
};
