#include "cli/live.h"

#include "cli/terminal.h"
#include "reader/live.h"
#include "views/show.h"

#include <unistd.h>

#define AT(field) NULL, offsetof(struct live_settings, field)

const struct option_group live_options = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', "FILE", "Print to a file, or with - to stdout", AT(output)},
        {"json", 0, NULL, "A line of JSON for each event", AT(is_json)},
        {"time", 't', NULL, "Start each line with the time since the first event", AT(has_times)},
        {"color", 0, "[WHEN]", "auto, always or never", AT(color)},
        {0},
    },
};

struct error *live_sink_open(const struct live_settings *settings, struct sink **out)
{
    scoped_output output = {.fd = STDERR_FILENO, .name = "the standard error"};
    if (settings->output)
        TRY(output_open(&output, settings->output));
    TRY(terminal_choose_color(settings->color, &output));
    *out = live_sink_new(settings->is_json ? show_json_new(&output)
                                           : show_text_new(&output, settings->has_times));
    return NULL;
}
