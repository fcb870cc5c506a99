#include "cli/empty_view.h"

#include "cli/command.h"
#include "views/text.h"

struct finished_reading {
    const struct trace *trace;
    const struct selection *selection;
    const struct selection_outcome *outcome;
};

static bool trace_is_empty(const struct finished_reading *reading)
{
    const struct trace *trace = reading->trace;
    if (trace->has_calls || trace->has_notes)
        return false;
    command_say("the trace has no events; %s",
                trace->lost ? "they were all lost, which 'graft record --on-full wait' prevents"
                : trace->incomplete
                    ? "a flight recorder writes them at 'graft snapshot', or at its end"
                    : "'graft record' gives the likely cause in its summary");
    return true;
}

static bool pattern_is_unmatched(const struct finished_reading *reading)
{
    const struct selection_outcome *outcome = reading->outcome;
    return outcome->is_empty && !outcome->has_wanted_function && outcome->unmatched.count;
}

static bool threads_are_absent(const struct finished_reading *reading)
{
    if (!reading->outcome->is_empty || reading->outcome->has_wanted_thread)
        return false;
    command_say(
        "no event in the trace is of that %s; 'graft show --json' gives each event's pid and "
        "tid",
        reading->selection->tids.count ? "--tid" : "--pid");
    return true;
}

static bool starts_after_end(const struct finished_reading *reading)
{
    const struct selection_outcome *outcome = reading->outcome;
    if (!outcome->is_empty || reading->selection->from_ns <= outcome->last_ns)
        return false;
    command_say("--from is past the end of the trace, whose last event comes %s after its first",
                text_duration(outcome->last_ns).bytes);
    return true;
}

static bool functions_are_left_out(const struct finished_reading *reading)
{
    const struct selection *selection = reading->selection;
    if (!reading->outcome->is_empty || reading->outcome->has_wanted_function)
        return false;
    command_say("%s", selection->excluded.count ? "--exclude leaves out all that is selected"
                      : selection->pruned.count ? "--prune leaves out all that is selected"
                      : selection->under.count && selection->functions.count
                          ? "nothing that -f selects happens inside what --under does"
                          : "the trace knows what is selected, but has no event of it");
    return true;
}

static bool all_are_quick(const struct finished_reading *reading)
{
    if (!reading->outcome->is_empty || !reading->selection->slower_than_ns)
        return false;
    command_say("nothing that is selected took as long as --slower-than asks; 'graft report "
                "--slowest 5' shows the longest calls");
    return true;
}

static bool options_exclude_each_other(const struct finished_reading *reading)
{
    const struct selection *selection = reading->selection;
    if (reading->outcome->is_empty)
        command_say("%s", selection->from_ns || selection->to_ns
                              ? "nothing that is selected happens between --from and --to"
                              : "no event meets all the selecting options at once");
    return reading->outcome->is_empty;
}

void empty_view_explain(const struct trace *trace, const struct selection *selection,
                        const struct selection_outcome *outcome, bool had_no_use)
{
    static bool (*const causes[])(const struct finished_reading *reading) = {
        trace_is_empty,         pattern_is_unmatched, threads_are_absent,         starts_after_end,
        functions_are_left_out, all_are_quick,        options_exclude_each_other,
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i](&(struct finished_reading){trace, selection, outcome}))
            return;
    if (had_no_use)
        command_say("this view shows the time in calls, and %s; record functions with -f or spans "
                    "with --until, or export these events with --format perfetto",
                    trace->has_calls ? "nothing that is selected has a duration"
                                     : "the trace has only probe hits or kernel events");
}
