#include "agent/spans.h"

#include "agent/actions.h"
#include "agent/keyed_spans.h"
#include "agent/nested_spans.h"
#include "agent/open_calls.h"
#include "agent/restart.h"
#include "agent/thread.h"

struct return_record *spans_hit(struct agent *agent, const struct program *site, struct hit *hit)
{
    bool is_start = site->role == ROLE_SPAN_START;
    struct span_hit at = {agent, thread_find_buffer(agent), site, hit};
    if (!at.thread_buffer) {
        add_atomic(&runtime_pool(agent)->lost, 1);
        return NULL;
    }
    // Any other thread that records nothing may yet end a span, or be enabled inside one.
    if (at.thread_buffer->state == THREAD_DISABLED && agent->is_child &&
        !agent->settings.follows_children)
        return NULL;
    if (!at.thread_buffer->restarts && agent->settings.rseq_offset)
        restart_check(agent, at.thread_buffer);
    if (site->go.id_offset)
        goroutine_place(agent, site, hit);

    struct outcome found = actions_evaluate(agent, at.thread_buffer, site, hit, site->saved[0]);
    bool nests = !(site->flags & PROGRAM_CROSSES_THREADS);
    if (nests && is_start)
        nested_spans_start(&at, found.value);
    else if (nests)
        nested_spans_end(&at, found.value);
    else if (is_start && found.state == VALUE_OK)
        keyed_spans_start(&at, found.value);
    else if (is_start)
        keyed_spans_start_keyless(&at);
    else if (found.state == VALUE_OK)
        keyed_spans_end(&at, found.value);
    return NULL;
}
