// graft run asks the session to attach to this process, and then executes the command in it.
#include "base/file.h"
#include "cli/command.h"
#include "cli/deliver.h"
#include "cli/tracing.h"
#include "control/parse.h"
#include "inject/lttng_provider.h"

#include <errno.h>
#include <unistd.h>

struct run_settings {
    const char *session, *user;
};

static const struct option_group run_options = {
    "Options",
    (const struct option_row[]){
        {"session", 's', "NAME", "The session (the current LTTng session)", NULL,
         offsetof(struct run_settings, session)},
        {"user", 0, "NAME", "Run the command as that account", NULL,
         offsetof(struct run_settings, user)},
        {0},
    },
};

static struct error *request_tracing(const char *session, const char *path)
{
    scoped_free char *pid = xformat("%d", getpid());
    struct strings words = {.items = (const char *[]){"run", "--pid", pid}, .count = 3};
    scoped_session_commands commands = {0};
    vec_push(&commands, (struct session_command){0});
    TRY(parse_command(&words, NULL, commands.items));
    scoped_fd fd = -1;
    TRY(deliver_connect(session, &fd));
    if (fd < 0)
        TRY(provider_check_file(path));
    return deliver_through(fd, session, &commands);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    const struct run_settings *settings = opaque;
    if (!operands->words.count)
        return error_hint(error_usage("nothing to run"), "give a command after --");
    *status = EXIT_OWN_FAILURE;
    TRY(tracing_check_program(operands->words.items[0], status));
    scoped_free char *path = file_find_command(operands->words.items[0]);
    TRY(request_tracing(settings->session, path));
    if (settings->user)
        TRY(launch_become(settings->user));
    scoped_vec struct strings words = {0};
    vec_each (word, &operands->words)
        vec_push(&words, *word);
    vec_push(&words, NULL);
    execvp(path, (char *const *)words.items);
    *status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
    return error_os(errno, "cannot run %s", path);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a command, traced by a live session from its first instruction",
    .usage = "[OPTION...] -- COMMAND...",
    .examples = "  graft run -- ./app\n"
                "  graft run -s web --user www-data -- ./server\n",
    .options = (const struct option_use[]){{&run_options, 0}, {0}},
    .runs_command = true,
    .settings_size = sizeof(struct run_settings),
    .run = run,
};
