#include "cli/counting.h"

#include "base/clock.h"
#include "cli/command.h"
#include "reader/live.h"
#include "views/groups.h"

#include <inttypes.h>
#include <string.h>

enum { SHORTEST_INTERVAL_NS = 50 * NS_PER_MS };

// With no interval to show, the counters are still read now and then: a sum takes its sign from a
// difference, which must stay small.
#define UNSHOWN_INTERVAL_NS (10ULL * NS_PER_S)

struct error *counting_set_interval(struct counting *counting, const char *value)
{
    TRY(options_duration(value, &counting->interval_ns));
    return counting->interval_ns < SHORTEST_INTERVAL_NS ? error_usage("it must be at least 50ms")
                                                        : NULL;
}

// These keys need no --context of their own.
static void add_contexts(const struct grouping *grouping, struct request *request)
{
    static const char *const contexts[] = {"caller", "backtrace", "procname",
                                           "cpu_id", "vpid",      "vtid"};
    scoped_vec struct strings wanted = {0};
    vec_each (key, &grouping->keys)
        for (size_t i = 0; i < COUNT_OF(contexts); i++)
            if (strcmp(key->text, contexts[i]) == 0)
                vec_push(&wanted, contexts[i]);
    request_push_missing(request, &request->common.contexts, &wanted);
}

struct error *counting_prepare(struct counting *counting, const struct operands *operands,
                               int *status)
{
    struct tracing *tracing = &counting->tracing;
    counting->request = (struct tally_request){&counting->rows.grouping, counting->only_counts,
                                               kernel_is_wanted(&tracing->kernel)};
    tracing->request.tally = &counting->request;
    TRY(tracing_prepare(tracing, operands, status));
    add_contexts(&counting->rows.grouping, &tracing->request);
    // Counters never run full, and the buffers are only scratch space.
    tracing->buffering.has_on_full &= tracing->buffering.on_full != ON_FULL_OVERWRITE;
    return NULL;
}

struct error *counting_run(struct counting *counting, struct observer *view, struct tracing_run run,
                           int *status)
{
    run.sink = live_sink_new(view);
    run.is_live_view = true;
    run.tally_interval_ns = counting->interval_ns ? counting->interval_ns : UNSHOWN_INTERVAL_NS;
    struct error *error = tracing_run(&counting->tracing, &run, status);
    if (counting->other_calls)
        command_say("%" PRIu64 " call%s had keys beyond the limit, and share the row %s; choose "
                    "fewer keys, or shorten text with --max-string",
                    counting->other_calls, plural_s(counting->other_calls), GROUPS_OTHER_VALUES);
    return error;
}

void counting_fini(struct counting *counting)
{
    tracing_fini(&counting->tracing);
    grouping_fini(&counting->rows.grouping);
}
