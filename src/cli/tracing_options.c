// The options that say which processes and threads to trace, and how to buffer their events.
#include "cli/tracing.h"

#include <limits.h>
#include <pwd.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { SMALLEST_BUFFER_BYTES = 4096, LARGEST_BUFFER_BYTES = 16 << 20, MOST_SPARE_BUFFERS = 8192 };

struct error *process_options_add_ids(struct pids *ids, const char *list)
{
    scoped_free char *copy = xstrdup(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));) {
        uint64_t id;
        if (!*word && ids->count)
            continue;
        TRY(options_number(word, 1, INT_MAX, &id));
        vec_push(ids, (pid_t)id);
    }
    return NULL;
}

static struct error *add_pids(void *settings, const char *value)
{
    return process_options_add_ids(&((struct where *)settings)->pids, value);
}

static struct error *add_tids(void *settings, const char *value)
{
    return process_options_add_ids(&((struct where *)settings)->threads.tids, value);
}

static struct error *add_thread_name(void *settings, const char *value)
{
    vec_push(&((struct where *)settings)->threads.names, value);
    return NULL;
}

static struct error *set_duration(void *settings, const char *value)
{
    uint64_t *duration_ns = &((struct where *)settings)->duration_ns;
    TRY(options_duration(value, duration_ns));
    return *duration_ns ? NULL : error_usage("the time must be more than 0");
}

static const struct option_row target_rows[] = {
    {"pid", 'p', "PID,...", "Attach to running processes", add_pids, 0},
    {"user", 0, "NAME", "Run the command as that account", NULL, offsetof(struct where, user)},
    {"no-follow", 0, NULL, "Leave child processes untraced", NULL,
     offsetof(struct where, ignores_children)},
    {"tid", 0, "TID,...", "Trace only these threads", add_tids, 0},
    {"thread-name", 0, "GLOB", "Trace only threads of that name", add_thread_name, 0},
    {"duration", 0, "TIME", "Stop tracing after that long, such as 5s", set_duration, 0},
    {"script", 0, "FILE", "Take enable-event, add-context and track lines from a file", NULL,
     offsetof(struct where, script)},
    {0},
};

const struct option_group target_options = {"Where to trace", target_rows};

static struct error *add_process_name(void *choice, const char *value)
{
    if (!*value || strchr(value, '/'))
        return error_hint(error_usage("'%s' is not the name of a process", value),
                          "--path chooses processes by their file");
    vec_push(&((struct process_choice *)choice)->names, value);
    return NULL;
}

static struct error *add_path(void *choice, const char *value)
{
    vec_push(&((struct process_choice *)choice)->paths, value);
    return *value ? NULL : error_usage("the path is empty");
}

static struct error *add_uids(void *choice, const char *list)
{
    scoped_free char *copy = xstrdup(list);
    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        uint64_t uid;
        if (error_discard(options_number(word, 0, UINT32_MAX - 1, &uid))) {
            const struct passwd *account = getpwnam(word);
            if (!account)
                return error_usage("'%s' is neither a uid nor the name of a user", word);
            uid = account->pw_uid;
        }
        if (geteuid() != 0 && uid != geteuid())
            return error_hint(error_new("the processes of %s belong to another user", word),
                              "run graft as that user, or as root");
        vec_push(&((struct process_choice *)choice)->uids, (uid_t)uid);
    }
    return NULL;
}

static struct error *add_variable(void *choice, const char *value)
{
    if (*value == '=' || !strchr(value, '='))
        return error_usage("'%s' is not KEY=VALUE", value);
    vec_push(&((struct process_choice *)choice)->environment, value);
    return NULL;
}

static const struct option_row process_rows[] = {
    {"processname", 0, "NAME", "Your processes of that name", add_process_name, 0},
    {"path", 0, "FILE", "Your processes that run or load that file", add_path, 0},
    {"uid", 0, "USER,...", "Those of these users instead, for root", add_uids, 0},
    {"env", 0, "KEY=VALUE", "Only those that started with this in their environment", add_variable,
     0},
    {"new-only", 0, NULL, "Only those that start from now on", NULL,
     offsetof(struct process_choice, is_new_only)},
    {0},
};

const struct option_group process_options = {"Processes, now and later", process_rows};

struct error *process_options_check(const struct process_choice *choice)
{
    if (!process_choice_is_given(choice) &&
        (choice->uids.count || choice->environment.count || choice->is_new_only))
        return error_usage("--uid, --env and --new-only narrow --processname or --path");
    return NULL;
}

static struct error *set_on_full(void *settings, const char *value)
{
    static const char *const names[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    struct buffering *buffering = settings;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            buffering->on_full = (enum on_full)i;
            buffering->has_on_full = true;
            return NULL;
        }
    }
    return error_usage("'%s' is none of wait, drop and overwrite", value);
}

static struct error *set_buffer_size(void *settings, const char *value)
{
    uint64_t bytes;
    TRY(options_size(value, &bytes));
    if (bytes < SMALLEST_BUFFER_BYTES || bytes > LARGEST_BUFFER_BYTES)
        return error_usage("%s is not from 4k to 16M", value);
    // Up to a power of two, as lttng does.
    ((struct buffering *)settings)->buffer_bytes = 2U << (31 - __builtin_clz((uint32_t)bytes - 1));
    return NULL;
}

static struct error *set_buffer_count(void *settings, const char *value)
{
    uint64_t count;
    TRY(options_number(value, 2, MOST_SPARE_BUFFERS, &count));
    ((struct buffering *)settings)->spare_buffers = (uint32_t)count;
    return NULL;
}

static const struct option_row buffering_rows[] = {
    {"on-full", 0, "wait|drop|overwrite",
     "What a thread does with no buffer left (a command waits, others drop)", set_on_full, 0},
    {"subbuf-size", 0, "SIZE", "The size of one buffer (64k)", set_buffer_size, 0},
    {"num-subbuf", 0, "N",
     "Spare buffers that a process's threads share (128); to overwrite, for each (4)",
     set_buffer_count, 0},
    {0},
};

const struct option_group buffering_options = {"Buffers", buffering_rows};
