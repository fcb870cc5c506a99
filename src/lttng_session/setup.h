// Prepares an LTTng session for one run of `graft record --lttng`, and afterwards undoes what it
// did: it stops a session that it started, disables the rule that it enabled, and destroys a
// session that it created.
#pragma once

#include "base/reporter.h"
#include "session/command.h"

struct lttng_setup_options {
    const char *session; // NULL for the current one or, without that or with `output`, a new one
    const char *channel; // NULL for the default
    const char *output;  // the folder of a new session; NULL for one named after `program`
    const char *program;
    bool replaces_trace; // that is in `output` already
    const struct session_commands *script;
    bool has_probes; // besides those of the script
};

struct lttng_setup;

// Leaves the session active, with rules for graft's events. `reporter` must outlive the setup.
MUST_USE struct error *lttng_setup_new(const struct lttng_setup_options *options,
                                       struct reporter *reporter, struct lttng_setup **setup);

// The trace's folder or the session's name, for the summary. The caller frees it.
NEVER_NULL char *lttng_setup_destination(const struct lttng_setup *setup);

// Undoes the setup and frees it. Unless `keeps_trace`, a new session's trace is removed. Failures
// and LTTng's losses go to the reporter, so that graft still exits with the program's status.
void lttng_setup_end(struct lttng_setup *setup, bool keeps_trace);
