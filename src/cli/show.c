#include "views/show.h"
#include "cli/command.h"
#include "cli/reading.h"

struct show_settings {
    struct reading_settings reading;
    bool is_json, has_times;
};

static const struct option_group show_options = {
    "Form",
    (const struct option_row[]){
        {"json", 0, NULL, "A line of JSON for each event", NULL,
         offsetof(struct show_settings, is_json)},
        {"time", 't', NULL, "Start each line with the time since the first event", NULL,
         offsetof(struct show_settings, has_times)},
        {0},
    },
};

static struct observer *make_view(struct output *output, const void *context)
{
    const struct show_settings *settings = context;
    return settings->is_json ? show_json_new(output) : show_text_new(output, settings->has_times);
}

static struct error *run(void *context, const struct operands *operands, int *status)
{
    (void)status;
    const struct show_settings *settings = context;
    return reading_run(settings, operands,
                       &(struct reading_view){.make = make_view,
                                              .is_for_people = !settings->is_json,
                                              .writes_as_it_goes = true});
}

const struct command show_command = {
    .name = "show",
    .summary = "Print the calls of a trace, nested as they happened",
    .usage = "[OPTION...] [DIR...]",
    .examples = "  graft show\n"
                "  graft show --under sqlite3_step --slower-than 10us\n"
                "  graft show --json trace | jq .function\n",
    .options =
        (const struct option_use[]){
            {&show_options, 0}, {&selection_options, 0}, {&display_options, 0}, {0}},
    .settings_size = sizeof(struct show_settings),
    .settings_fini = reading_settings_fini,
    .run = run,
};
