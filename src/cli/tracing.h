// What record, trace and top share: the options that say what and where to trace, the run itself
// and its summary.
#pragma once

#include "control/probe_options.h"
#include "control/process_options.h"
#include "control/server.h"

struct where {
    const char *user;
    const char *script;
    struct process_choice processes;
    struct pids pids;
    struct thread_choice threads;
    bool ignores_children;
    uint64_t duration_ns;
};

struct buffering {
    bool has_on_full;
    enum on_full on_full;
    uint32_t buffer_bytes, spare_buffers; // 0 for the default
};

// What answers a live session's control socket: see cli/helm.h.
struct helm {
    const char *name, *destination;
    enum on_full on_full;
    struct steering *steering;
};

struct tracing {
    struct request request;
    struct kernel_request kernel;
    struct where where;
    struct buffering buffering;
    const char *session_name;         // under which it can be changed while it runs, or NULL
    struct session_commands commands; // the script's
    struct control *control;
    struct helm helm;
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

// Refuses a command that can't be run, and sets `status` for that.
MUST_USE struct error *tracing_check_program(const char *command, int *status);

// The traced program's name, for the caller to free.
NEVER_NULL char *tracing_program_name(const struct tracing *tracing);

struct tracing_run {
    struct sink *sink;
    bool feeds_lttng;
    bool is_live_view;       // events should reach the sink soon
    const char *destination; // for the summary, or NULL
    // If set, it runs once tracing is over or has failed to start: before the sink is freed, and
    // before graft waits for a command that runs on.
    void (*tear_down)(void *context, bool has_started);
    void *context;
};

// Runs the session to its end, prints the summary, and frees the sink.
MUST_USE struct error *tracing_run(struct tracing *tracing, const struct tracing_run *run,
                                   int *status);
