// What the commands that read stored traces share: finding them, selecting, and the output.
#pragma once

#include "control/options.h"
#include "reader/selection.h"
#include "views/output.h"

struct reading_settings {
    struct selection selection;
    const char *output; // a file, or NULL for stdout
    const char *color;
    bool no_pager;
};

// Both fill a `struct reading_settings`. The second has -o, --color and --no-pager.
extern const struct option_group selection_options, display_options;

struct reading_view {
    // Takes the output. `settings` is what reading_run() was given.
    struct observer *(*make)(struct output *output, const void *settings);
    bool is_for_people;     // it may have colour and a pager
    bool is_for_tools;      // nobody may notice a loss in it, so that is said on stderr
    bool tells_untraced;    // or else that is said on stderr
    bool needs_calls;       // it has no place for probe hits and kernel events
    bool writes_as_it_goes; // on a terminal, that is progress enough
};

// Reads the traces that `operands` name into a view. `settings` starts with reading settings.
MUST_USE struct error *reading_run(const void *settings, const struct operands *operands,
                                   const struct reading_view *view);

// Fits `settings_fini` of a command whose settings start with reading settings.
void reading_settings_fini(void *settings);
