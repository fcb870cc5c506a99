#include "agent/shim/ust.h"

#include "agent/lttng/tracepoints.h"

#include <lttng/ust-fork.h>
#include <pthread.h>
#include <stdlib.h>

static const struct tracepoint_shape **shapes;
static __thread sigset_t mask_before_fork;

static void before_fork(void)
{
    lttng_ust_before_fork(&mask_before_fork);
}

static void in_parent(void)
{
    lttng_ust_after_fork_parent(&mask_before_fork);
}

static void in_child(void)
{
    lttng_ust_after_fork_child(&mask_before_fork);
}

void ust_register(void)
{
    const struct tracepoint_shape **made = calloc(graft_shim_tracepoints->row_count, sizeof *made);
    if (!made || !tracepoints_register(graft_shim_tracepoints, made)) {
        free(made);
        return;
    }
    pthread_atfork(before_fork, in_parent, in_child);
    __atomic_store_n(&shapes, made, __ATOMIC_RELEASE);
}

bool ust_is_enabled(uint32_t id)
{
    const struct tracepoint_shape **known = __atomic_load_n(&shapes, __ATOMIC_ACQUIRE);
    return known && tracepoints_is_enabled(known[id]);
}

void ust_emit(void *opaque)
{
    const struct ust_event *event = opaque;
    tracepoints_emit(shapes[event->id], event->payload, event->size, event->caller);
}
