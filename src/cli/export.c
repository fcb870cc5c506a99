#include "views/export.h"
#include "cli/command.h"
#include "cli/reading.h"

#include <string.h>
#include <unistd.h>

static const struct format {
    const char *name;
    const char *suffix; // of a file name that implies it
    struct observer *(*make)(struct output *output);
    bool is_binary;
} formats[] = {
    {"perfetto", ".pftrace", export_perfetto_new, true},
    {"chrome", ".json", export_chrome_new, false},
    {"folded", ".folded", export_folded_new, false},
    {"flamegraph", ".svg", export_flame_graph_new, false},
};

struct export_settings {
    struct reading_settings reading;
    const char *format_name;
    const struct format *format;
};

static const struct option_group export_options = {
    "Output",
    (const struct option_row[]){
        {"format", 0, "FORMAT", "perfetto, chrome, folded or flamegraph", NULL,
         offsetof(struct export_settings, format_name)},
        {"output", 'o', "FILE", "Where to write; .pftrace, .json, .folded and .svg imply a format",
         NULL, offsetof(struct export_settings, reading.output)},
        {0},
    },
};

static struct error *choose_format(struct export_settings *settings)
{
    const char *name = settings->format_name, *path = settings->reading.output;
    const char *suffix = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (name ? !strcmp(name, formats[i].name) : suffix && !strcmp(suffix, formats[i].suffix))
            settings->format = &formats[i];
    if (!settings->format)
        return error_hint(name ? error_usage("'%s' is not a format", name)
                               : error_usage("no format was chosen"),
                          "give --format perfetto, chrome, folded or flamegraph");
    if (settings->format->is_binary && !path && isatty(STDOUT_FILENO))
        return error_hint(error_usage("that format is binary"), "name a file with -o");
    return NULL;
}

static struct observer *make_view(struct output *output, const void *context)
{
    return ((const struct export_settings *)context)->format->make(output);
}

static struct error *run(void *settings, const struct operands *operands, int *status)
{
    (void)status;
    TRY(choose_format(settings));
    return reading_run(
        settings, operands,
        &(struct reading_view){.make = make_view, .is_for_tools = true, .writes_as_it_goes = true});
}

const struct command export_command = {
    .name = "export",
    .summary = "Convert a trace to a timeline or a flame graph",
    .usage = "[OPTION...] [DIR...] --format FORMAT -o FILE",
    .examples = "  graft export -o flame.svg\n"
                "  graft export trace --format perfetto --from 2s --to 2.1s -o trace.pftrace\n",
    .options = (const struct option_use[]){{&export_options, 0}, {&selection_options, 0}, {0}},
    .settings_size = sizeof(struct export_settings),
    .settings_fini = reading_settings_fini,
    .run = run,
};
