#include "cli/command.h"
#include "cli/lttng_options.h"
#include "cli/tracing_run.h"
#include "lttng_session/setup.h"
#include "sinks/ctf.h"
#include "sinks/discard.h"

#include <stddef.h>

struct record_settings {
    struct tracing tracing;
    const char *output;
    bool force;
    uint64_t max_bytes;
    struct lttng_choice lttng;
};

static struct error *set_max_size(void *settings, const char *value)
{
    uint64_t *bytes = &((struct record_settings *)settings)->max_bytes;
    TRY(options_size(value, bytes));
    if (*bytes < CTF_LEAST_MAX_BYTES)
        return error_hint(error_usage("%s is below the least size, 1M", value),
                          "to keep less, use --on-full overwrite");
    return NULL;
}

static const struct option_row output_rows[] = {
    {"output", 'o', "DIR", "Where to write the trace (graft-PROGRAM-DATE-TIME)", NULL,
     offsetof(struct record_settings, output)},
    {"force", 0, NULL, "Replace a trace that is there already", NULL,
     offsetof(struct record_settings, force)},
    {"max-size", 0, "SIZE", "Keep only the newest SIZE of the trace, such as 500M", set_max_size,
     0},
    {"session", 0, "NAME", "Let enable-event and its kin change it while it runs, with -s NAME",
     NULL, offsetof(struct record_settings, tracing.session_name)},
    {0},
};

static const struct option_group output_options = {"Output", output_rows};
static const struct option_use options[] = {
    TRACING_OPTIONS(struct record_settings),
    {&output_options, 0},
    {&lttng_options, offsetof(struct record_settings, lttng)},
    {0}};

static void settings_fini(void *settings)
{
    tracing_fini(&((struct record_settings *)settings)->tracing);
}

static void remove_unused_trace(void *sink, bool has_started)
{
    if (!has_started)
        ctf_sink_remove_if_empty(sink);
}

static struct error *record_to_folder(struct record_settings *settings, int *status)
{
    struct tracing *tracing = &settings->tracing;
    if (settings->lttng.channel)
        return error_usage("--channel needs --lttng");
    scoped_free char *program = tracing_program_name(tracing);
    scoped_free char *folder =
        settings->output ? xstrdup(settings->output) : ctf_default_folder(program);
    struct tracing_run run = {.destination = folder, .tear_down = remove_unused_trace};
    TRY(ctf_sink_new(folder,
                     &(struct ctf_options){.max_bytes = settings->max_bytes,
                                           .force = settings->force,
                                           .command = tracing->command.items},
                     &run.sink));
    run.context = run.sink;
    return tracing_run(tracing, &run, status);
}

static void end_lttng_setup(void *setup, bool has_started)
{
    lttng_setup_end(setup, has_started);
}

static struct error *record_to_lttng(struct record_settings *settings, int *status)
{
    struct tracing *tracing = &settings->tracing;
    if (settings->max_bytes)
        return error_hint(
            error_usage("--max-size is LTTng's own job with --lttng"),
            "use 'lttng enable-channel -u --tracefile-size SIZE --tracefile-count N'");
    TRY(lttng_options_check(tracing));
    tracing->request.keeps_entries = true;
    scoped_free char *program = tracing_program_name(tracing);
    struct lttng_setup_options wanted = {
        .session = settings->lttng.session,
        .channel = settings->lttng.channel,
        .output = settings->output,
        .program = program,
        .replaces_trace = settings->force,
        .script = &tracing->commands,
        .has_probes = tracing->request.selectors.count || request_has_scopes(&tracing->request),
    };
    struct lttng_setup *setup = NULL;
    TRY(lttng_setup_new(&wanted, command_reporter(), &setup));
    scoped_free char *destination = lttng_setup_destination(setup);
    struct tracing_run run = {.sink = discard_sink(),
                              .tear_down = end_lttng_setup,
                              .context = setup,
                              .destination = destination,
                              .feeds_lttng = true};
    return tracing_run(tracing, &run, status);
}

static struct error *run(void *opaque, const struct operands *operands, int *status)
{
    struct record_settings *settings = opaque;
    TRY(tracing_prepare(&settings->tracing, operands, status));
    return settings->lttng.is_wanted ? record_to_lttng(settings, status)
                                     : record_to_folder(settings, status);
}

const struct command record_command = {
    .name = "record",
    .summary = "Trace a program and save the events",
    .usage = "[OPTION...] (-- COMMAND... | -p PID | --processname NAME | --path FILE)",
    .examples = "  graft record -- ./app\n"
                "  graft record -f 'sqlite3_*' -o trace -- sqlite3 :memory: 'select 1'\n"
                "  graft record -f processCommand -p 1234 --duration 5s\n",
    .options = options,
    .runs_command = true,
    .settings_size = sizeof(struct record_settings),
    .settings_fini = settings_fini,
    .run = run,
};
