// What record, trace and top share: the options that say what and where to trace.
#pragma once

#include "control/probe_options.h"
#include "control/process_options.h"
#include "control/server.h"

struct where {
    const char *user;
    const char *script;
    struct process_choice processes;
    struct pids pids;
    struct pids tids;
    struct strings thread_names; // globs
    bool ignores_children;
    uint64_t duration_ns;
};

struct buffering {
    bool has_on_full;
    enum on_full on_full;
    uint32_t buffer_bytes, spare_buffers; // 0 for the default
    uint32_t most_snapshots;              // in any `snapshot_period_ns`; 0 for the default
    uint64_t snapshot_period_ns;
};

struct tracing {
    struct request request;
    struct kernel_request kernel;
    struct where where;
    struct buffering buffering;
    const char *session_name;         // under which it can be changed while it runs, or NULL
    struct session_commands commands; // the script's
    struct server *server;
    struct strings command; // the words and a NULL, or empty
};

extern const struct option_group target_options, buffering_options, kernel_options;

// The rows for a command whose settings have a `struct tracing` named `tracing`.
#define TRACING_OPTIONS(settings)                                                                  \
    {&probe_options, offsetof(settings, tracing.request)},                                         \
        {&kernel_options, offsetof(settings, tracing.kernel)},                                     \
        {&target_options, offsetof(settings, tracing.where)},                                      \
        {&process_options, offsetof(settings, tracing.where.processes)},                           \
    {                                                                                              \
        &buffering_options, offsetof(settings, tracing.buffering)                                  \
    }

void tracing_fini(struct tracing *tracing);

// Takes the command from the operands, and refuses what can't work before anything is made. From
// here on `status` is what a failure should exit with.
MUST_USE struct error *tracing_prepare(struct tracing *tracing, const struct operands *operands,
                                       int *status);

// Whether the command line or its script has --snapshot-on.
bool tracing_has_triggers(const struct tracing *tracing);

// Refuses a command that can't be run, and sets `status` for that.
MUST_USE struct error *tracing_check_program(const char *command, int *status);

// The traced program's name, for the caller to free.
NEVER_NULL char *tracing_program_name(const struct tracing *tracing);
