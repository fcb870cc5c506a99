// The options of `graft trace` that say how calls are printed, and the sink that prints them.
#pragma once

#include "control/options.h"
#include "event/stream.h"

struct live_settings {
    const char *output; // -o: a file, "-" for stdout, NULL for stderr
    const char *color;  // --color: "auto", "always" or "never"
    bool is_json, has_times;
};

// Fills a `struct live_settings`: -o, --json, --time and --color.
extern const struct option_group live_options;

// Opens the output, close-on-exec; freeing the sink closes it. Once the output is a closed pipe the
// sink fails with `os_code` EPIPE, which deserves no message. Its owner must ignore SIGPIPE.
MUST_USE struct error *live_sink_open(const struct live_settings *settings, struct sink **out);
