#include "cli/command.h"
#include "cli/live.h"
#include "cli/tracing_run.h"

#include <stddef.h>

struct trace_settings {
    struct tracing tracing;
    struct live_settings live;
};

static const struct option_use options[] = {TRACING_OPTIONS(struct trace_settings),
                                            {&live_options, offsetof(struct trace_settings, live)},
                                            {0}};

static void settings_fini(void *settings)
{
    tracing_fini(&((struct trace_settings *)settings)->tracing);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    struct trace_settings *settings = opaque;
    TRY(tracing_prepare(&settings->tracing, operands, status));
    struct tracing_run run = {.is_live_view = true};
    TRY(live_sink_open(&settings->live, &run.sink));
    return tracing_run(&settings->tracing, &run, status);
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Print the calls of a program as they happen",
    .usage = "[OPTION...] (-- COMMAND... | -p PID | --processname NAME | --path FILE)",
    .examples =
        "  graft trace --libcalls -- cat /nonexistent\n"
        "  graft trace -f 'parse_*' -- ./app\n"
        "  graft trace -f 'sqlite3_prepare*' --header sqlite3.h -- sqlite3 :memory: 'select 1'\n"
        "  graft trace -f libc.so.6:write --slower-than 1ms -p 1234\n",
    .options = options,
    .runs_command = true,
    .settings_size = sizeof(struct trace_settings),
    .settings_fini = settings_fini,
    .run = run,
};
