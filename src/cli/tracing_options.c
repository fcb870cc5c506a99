// The options that say which processes and threads to trace, and how to buffer their events.
#include "cli/tracing.h"

#include <ctype.h>
#include <stddef.h>
#include <string.h>

enum { SMALLEST_BUFFER_BYTES = 4096, LARGEST_BUFFER_BYTES = 16 << 20, MOST_SPARE_BUFFERS = 8192 };

static struct error *add_pids(void *settings, const char *value)
{
    return process_options_add_ids(&((struct where *)settings)->pids, value);
}

static struct error *add_tids(void *settings, const char *value)
{
    return process_options_add_ids(&((struct where *)settings)->tids, value);
}

static struct error *add_thread_name(void *settings, const char *value)
{
    vec_push(&((struct where *)settings)->thread_names, value);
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

static struct error *set_snapshot_rate(void *settings, const char *value)
{
    struct buffering *buffering = settings;
    const char *slash = strchr(value, '/');
    if (!slash)
        return error_hint(error_usage("'%s' is not N/TIME", value), "give a rate such as 5/1m");
    scoped_free char *number = xformat("%.*s", (int)(slash - value), value);
    uint64_t count;
    TRY(options_number(number, 1, TRIGGER_SLOTS, &count));
    buffering->most_snapshots = (uint32_t)count;
    // A bare unit stands for one of it.
    scoped_free char *period =
        xformat("%s%s", isalpha((unsigned char)slash[1]) ? "1" : "", slash + 1);
    return options_duration(period, &buffering->snapshot_period_ns);
}

static const struct option_row buffering_rows[] = {
    {"on-full", 0, "wait|drop|overwrite",
     "What a thread does with no buffer left (a command waits, others drop)", set_on_full, 0},
    {"subbuf-size", 0, "SIZE", "The size of one buffer (64k)", set_buffer_size, 0},
    {"num-subbuf", 0, "N",
     "Spare buffers that a process's threads share (128); to overwrite, for each (4)",
     set_buffer_count, 0},
    {"snapshot-rate", 0, "N/TIME", "Let --snapshot-on take at most N in any TIME (10/10s)",
     set_snapshot_rate, 0},
    {0},
};

const struct option_group buffering_options = {"Buffers", buffering_rows};
