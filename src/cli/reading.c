#include "cli/reading.h"

#include "cli/command.h"
#include "cli/empty_view.h"
#include "cli/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static struct selection *selection_of(void *settings)
{
    return &((struct reading_settings *)settings)->selection;
}

static struct error *add_function(void *settings, const char *value)
{
    vec_push(&selection_of(settings)->functions, value);
    return NULL;
}

static struct error *add_under(void *settings, const char *value)
{
    vec_push(&selection_of(settings)->under, value);
    return NULL;
}

static struct error *add_pruned(void *settings, const char *value)
{
    vec_push(&selection_of(settings)->pruned, value);
    return NULL;
}

static struct error *add_excluded(void *settings, const char *value)
{
    vec_push(&selection_of(settings)->excluded, value);
    return NULL;
}

static struct error *add_ids(struct id_list *ids, const char *value)
{
    scoped_free char *copy = xstrdup(value);
    for (char *rest = copy; rest;) {
        uint64_t id;
        TRY(options_number(strsep(&rest, ","), 1, INT32_MAX, &id));
        vec_push(ids, (int32_t)id);
    }
    return NULL;
}

static struct error *add_pids(void *settings, const char *value)
{
    return add_ids(&selection_of(settings)->pids, value);
}

static struct error *add_tids(void *settings, const char *value)
{
    return add_ids(&selection_of(settings)->tids, value);
}

static struct error *set_from(void *settings, const char *value)
{
    return options_duration(value, &selection_of(settings)->from_ns);
}

static struct error *set_to(void *settings, const char *value)
{
    TRY(options_duration(value, &selection_of(settings)->to_ns));
    return selection_of(settings)->to_ns ? NULL : error_usage("it must be later than 0");
}

static struct error *set_depth(void *settings, const char *value)
{
    return options_number(value, 1, UINT32_MAX, &selection_of(settings)->depth);
}

static struct error *set_slower_than(void *settings, const char *value)
{
    return options_duration(value, &selection_of(settings)->slower_than_ns);
}

const struct option_group selection_options = {
    "Selecting",
    (const struct option_row[]){
        {"function", 'f', "PATTERN", "Only these functions: a name or a glob", add_function, 0},
        {"under", 0, "PATTERN", "Only these functions and all that they call", add_under, 0},
        {"prune", 0, "PATTERN", "Leave these functions out, with all that they call", add_pruned,
         0},
        {"exclude", 'x', "PATTERN", "Leave these functions out", add_excluded, 0},
        {"pid", 'p', "PID,...", "Only these processes", add_pids, 0},
        {"tid", 0, "TID,...", "Only these threads", add_tids, 0},
        {"from", 0, "TIME", "Start this long after the first event, such as 1.5s", set_from, 0},
        {"to", 0, "TIME", "End this long after the first event", set_to, 0},
        {"depth", 0, "N", "Only the outer N levels of calls", set_depth, 0},
        {"slower-than", 0, "TIME", "Only calls that took at least this long", set_slower_than, 0},
        {0},
    },
};

const struct option_group display_options = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', "FILE", "Write to a file", NULL, offsetof(struct reading_settings, output)},
        {"color", 0, "[WHEN]", "auto, always or never", NULL,
         offsetof(struct reading_settings, color)},
        {"no-pager", 0, NULL, "Write straight to the terminal", NULL,
         offsetof(struct reading_settings, no_pager)},
        {0},
    },
};

static struct error *read_into_view(const struct reading_settings *settings, struct trace *trace,
                                    const struct reading_view *view,
                                    struct selection_outcome *outcome, bool *had_no_use)
{
    scoped_output output = {0};
    TRY(output_open(&output, settings->output ? settings->output : "-"));
    TRY(terminal_choose_color(settings->color, &output));
    output.has_color &= view->is_for_people;

    // Output into a pipe may reach the terminal too, where a progress line would run into it.
    struct progress progress = {0};
    if (!view->writes_as_it_goes || lseek(output.fd, 0, SEEK_CUR) >= 0) {
        trace->progress = terminal_show_progress;
        trace->progress_context = &progress;
    }
    pid_t pager = view->is_for_people && !settings->no_pager ? terminal_start_pager(&output) : 0;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct observer *observer = view->make(&output, settings);
    struct error *error = selection_read(&settings->selection, trace, observer, outcome);
    *had_no_use = observer->is_empty || (view->needs_calls && !trace->has_calls);
    observer_free(observer);
    trace->progress = NULL;
    trace->progress_context = NULL;
    terminal_wait_for_pager(pager);
    return error;
}

struct error *reading_run(const void *all_settings, const struct operands *operands,
                          const struct reading_view *view)
{
    const struct reading_settings *settings = all_settings;
    if (settings->selection.to_ns && settings->selection.to_ns < settings->selection.from_ns)
        return error_usage("--to is earlier than --from");
    scoped_free char *newest = NULL;
    if (!operands->words.count)
        TRY(trace_find_newest(&newest));
    struct strings only_newest = {.items = (const char *[]){newest}, .count = 1};
    scoped_trace trace = {.folders = newest ? &only_newest : &operands->words};
    if (settings->output)
        TRY(trace_check(&trace));

    __attribute__((cleanup(selection_outcome_fini))) struct selection_outcome outcome = {0};
    bool had_no_use = false;
    struct error *error = read_into_view(settings, &trace, view, &outcome, &had_no_use);
    if (error && error->os_code == EPIPE) {
        error_free(error); // whoever reads the output has seen enough
        return NULL;
    }
    if (error)
        return error;
    vec_each (note, &outcome.notes)
        command_say("%s", *note);
    vec_each (pattern, &outcome.unmatched)
        command_say("nothing in the trace matches '%s'", *pattern);
    if (!trace.damage)
        empty_view_explain(&trace, &settings->selection, &outcome, had_no_use);
    if (trace.lost && view->is_for_tools)
        command_say("%" PRIu64 " events were lost when the trace was recorded", trace.lost);
    if (trace.overwritten && view->is_for_tools)
        command_say("%" PRIu64 " older events were overwritten when the trace was recorded",
                    trace.overwritten);
    if (trace.untraced_count && !view->tells_untraced)
        command_say("%zu program%s ran untraced in whole or in part; 'graft report' says why",
                    trace.untraced_count,
                    trace.untraced_count == 1 ? " or library" : "s or libraries");
    if (trace.has_nameless_frames)
        command_say("LTTng keeps no names for backtraces: each frame is an address in its file");
    if (trace.incomplete)
        command_say("%s is not complete: it is still being written, or its writer was killed",
                    trace.incomplete);
    return take(trace.damage);
}

void reading_settings_fini(void *settings)
{
    selection_fini(selection_of(settings));
}
