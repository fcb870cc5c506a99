#include "cli/tracing.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/command.h"
#include "control/address.h"
#include "control/script.h"
#include "image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void tracing_fini(struct tracing *tracing)
{
    request_fini(&tracing->request);
    vec_fini(&tracing->kernel.syscalls);
    vec_fini(&tracing->where.pids);
    vec_fini(&tracing->where.tids);
    vec_fini(&tracing->where.thread_names);
    vec_fini(&tracing->command);
    process_choice_fini(&tracing->where.processes);
    session_commands_fini(&tracing->commands);
    if (tracing->server)
        server_free(tracing->server);
}

// A script is traced through its interpreter, and a file that can't be read may still run.
struct error *tracing_check_program(const char *command, int *status)
{
    scoped_free char *path = file_find_command(command);
    if (!path) {
        *status = EXIT_NOT_FOUND;
        if (strchr(command, '/'))
            return error_hint(error_os(ENOENT, "cannot run %s", command), "check the path");
        return error_hint(error_new("%s: command not found", command),
                          access(command, F_OK) == 0 ? "write ./%s for the file in this folder"
                                                     : "check that %s is in the PATH",
                          command);
    }
    struct error *error = NULL;
    char start[2] = {0};
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    scoped(image) image = NULL;
    if (access(path, X_OK) < 0)
        error = error_hint(error_os(errno, "cannot run %s", path),
                           "make it executable with 'chmod +x'");
    else if (fd >= 0 && (read(fd, start, sizeof start) != sizeof start ||
                         memcmp(start, "#!", sizeof start) != 0))
        error = image_open(path, &image);
    if (error)
        *status = EXIT_NOT_RUNNABLE;
    return error;
}

static struct error *prepare_kernel(struct tracing *tracing)
{
    struct request *request = &tracing->request;
    const struct probe_settings *common = &request->common;
    if (!kernel_is_wanted(&tracing->kernel))
        return NULL;
    request->has_no_default = true;
    tracing->kernel.slower_than_ns = common->slower_than_ns;
    if (request_has_scopes(request))
        command_say("--under and --prune do not apply to --syscall and --sched, which the kernel "
                    "records; 'graft show --under' narrows those afterwards");
    tracing->kernel.keeps_failed = request_count_failed(common);
    if (common->filters.count == request_count_failed(common) && !common->fields.count &&
        !common->return_fields.count && !common->contexts.count)
        return NULL;
    const char *limit = "--filter, --field and --context do not apply to --syscall and --sched";
    if (!request->selectors.count && !tracing->session_name)
        return error_hint(error_usage("%s", limit), "trace libc's wrapper with -f instead");
    command_say("%s", limit);
    return NULL;
}

bool tracing_has_triggers(const struct tracing *tracing)
{
    size_t count = request_count_triggers(&tracing->request);
    vec_each (command, &tracing->commands)
        count += request_count_triggers(&command->request);
    return count;
}

static bool chooses_probes(const struct tracing *tracing)
{
    bool chooses = request_chooses(&tracing->request) || kernel_is_wanted(&tracing->kernel);
    vec_each (command, &tracing->commands)
        chooses |= request_chooses(&command->request);
    return chooses;
}

// Chooses the flight recorder for --snapshot-on, and refuses what contradicts that.
static struct error *prepare_triggers(struct tracing *tracing)
{
    enum { DEFAULT_MOST_SNAPSHOTS = 10, DEFAULT_PERIOD_S = 10 };
    struct buffering *buffering = &tracing->buffering;
    bool is_given = tracing_has_triggers(tracing);
    if (is_given && tracing->request.tally)
        return error_hint(error_usage("stat and top keep no events for --snapshot-on"),
                          "use 'graft record' or 'graft trace'");
    if (is_given && buffering->has_on_full && buffering->on_full != ON_FULL_OVERWRITE)
        return error_hint(
            error_usage("--snapshot-on needs the flight recorder, which is --on-full overwrite"),
            "leave --on-full out; or keep only the slow or failing calls, with -f in its place");
    if (is_given) {
        buffering->on_full = ON_FULL_OVERWRITE;
        tracing->request.keeps_default = !chooses_probes(tracing);
    }
    bool may_get_some = tracing->session_name && buffering->on_full == ON_FULL_OVERWRITE;
    if (buffering->most_snapshots && !is_given && !may_get_some)
        return error_usage("--snapshot-rate needs --snapshot-on");
    if (!buffering->most_snapshots) {
        buffering->most_snapshots = DEFAULT_MOST_SNAPSHOTS;
        buffering->snapshot_period_ns = DEFAULT_PERIOD_S * NS_PER_S;
    }
    return NULL;
}

// Without a command or -p.
static bool may_find_processes(const struct tracing *tracing)
{
    vec_each (command, &tracing->commands)
        if ((command->verb != COMMAND_UNTRACK && command->ids[ID_PID].ids.count) ||
            process_choice_is_given(&command->processes))
            return true;
    return tracing->session_name || process_choice_is_given(&tracing->where.processes);
}

// To strace and ltrace -f is a flag, so `-f ./app` may be meant as the command.
static struct error *check_last_function(const struct tracing *tracing,
                                         const struct operands *operands)
{
    const struct request *request = &tracing->request;
    if (!request->selectors.count || vec_last(&request->selectors)->kind != SELECTOR_FUNCTION ||
        tracing->where.pids.count || may_find_processes(tracing))
        return NULL;
    const char *text = vec_last(&request->selectors)->text;
    scoped_free char *program = file_find_command(text);
    if (!program || (operands->words.count && !strchr(text, '/')))
        return NULL;
    return error_hint(error_usage("nothing to trace: -f has taken '%s' for a function", text),
                      "the command goes after --, and its children are followed without -f");
}

struct error *tracing_prepare(struct tracing *tracing, const struct operands *operands, int *status)
{
    const struct where *where = &tracing->where;
    if (operands->words.count)
        *status = EXIT_OWN_FAILURE;
    TRY(prepare_kernel(tracing));
    TRY(process_options_check(&where->processes, &where->pids));
    if (operands->words.count && process_choice_is_given(&where->processes))
        return error_usage("give either a command, or --processname or --path; not both");
    if (where->script)
        TRY(script_read(where->script, &tracing->commands));
    tracing->request.has_no_default |=
        tracing->session_name || session_commands_have(&tracing->commands, COMMAND_ENABLE_EVENT);
    TRY(prepare_triggers(tracing));
    if (tracing->session_name) {
        TRY(address_check_name(tracing->session_name));
        TRY(server_new(tracing->session_name, &tracing->server));
    }
    TRY(check_last_function(tracing, operands));
    if (!operands->words.count && !where->pids.count && !may_find_processes(tracing))
        return error_hint(error_usage("nothing to trace"),
                          "give a command after --, or running processes with -p PID, "
                          "--processname NAME or --path FILE");
    if (!operands->words.count)
        return where->user ? error_usage("--user needs a command to run") : NULL;
    if (where->pids.count)
        return error_usage("give either a command or -p, not both");
    if (where->tids.count)
        return error_hint(error_usage("--tid needs a running process"),
                          "choose a command's threads with --thread-name");
    vec_each (word, &operands->words)
        vec_push(&tracing->command, *word);
    vec_push(&tracing->command, NULL);
    return tracing_check_program(tracing->command.items[0], status);
}

char *tracing_program_name(const struct tracing *tracing)
{
    if (tracing->command.count)
        return xstrdup(tracing->command.items[0]);
    const struct process_choice *choice = &tracing->where.processes;
    if (process_choice_is_given(choice))
        return xstrdup((choice->names.count ? choice->names : choice->paths).items[0]);
    if (tracing->session_name && !tracing->where.pids.count)
        return xstrdup(tracing->session_name);
    struct proc_status status = {.name = "process"};
    if (tracing->where.pids.count)
        error_free(proc_status(tracing->where.pids.items[0], &status));
    return xstrdup(status.name);
}
