// Turns a payload into the fields of an LTTng event, for its buffers and for its filters.
#include "abi/value.h"
#include "ust_provider/rcu.h"
#include "ust_provider/tracepoints.h"

#include <alloca.h>
#include <lttng/ust-ringbuffer-context.h>

#ifdef LTTNG_UST_RING_BUFFER_NATURAL_ALIGN
#error "payloads are byte-packed, and this LTTng-UST aligns its fields"
#endif

struct tracepoint_call {
    const struct tracepoint_shape *shape;
    const uint8_t *payload;
    uint32_t size;
    void *ip;
};

// A pass over the fields. It measures them, and does what else it is given the means for.
struct payload_walk {
    const uint8_t *at;
    size_t size;
    struct lttng_ust_channel_buffer *channel;
    struct lttng_ust_ring_buffer_ctx *record;
    uint64_t *operands; // as the filters' interpreter wants them
};

static const uint8_t zeros[64];

static uint64_t read_integer(const uint8_t *bytes, size_t size, bool is_signed)
{
    uint64_t value = is_signed && bytes[size - 1] >> 7 ? UINT64_MAX : 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

static void push_operand(struct payload_walk *walk, const struct tracepoint_step *step,
                         const uint8_t *bytes, size_t size)
{
    union {
        uint64_t bits;
        double real;
        float single;
    } value = {(uintptr_t)bytes};
    if (step->kind == STEP_LENGTH && step[1].kind == STEP_SEQUENCE)
        return;
    if (step->kind == STEP_ARRAY || step->kind == STEP_SEQUENCE)
        *walk->operands++ = (bytes == zeros && size > sizeof zeros ? 0 : size) / step->size;
    else if (step->kind != STEP_STRING)
        value.bits = read_integer(bytes, size, step->is_signed && step->kind != STEP_FLOAT);
    if (step->kind == STEP_FLOAT && size == sizeof(float))
        value.real = value.single;
    *walk->operands++ = value.bits;
}

static void give(struct payload_walk *walk, const struct tracepoint_step *step,
                 const uint8_t *bytes, size_t size)
{
    walk->size += size;
    if (walk->operands)
        push_operand(walk, step, bytes, size);
    for (size_t part; walk->record && size; size -= part) {
        part = bytes == zeros && size > sizeof zeros ? sizeof zeros : size;
        walk->channel->ops->event_write(walk->record, bytes, part, 1);
    }
}

static size_t measure(const struct tracepoint_step *step, const uint8_t *bytes, uint32_t length)
{
    size_t size = 0;
    if (step->kind != STEP_STRING)
        return (size_t)step->size * (step->kind == STEP_ARRAY      ? step->count
                                     : step->kind == STEP_SEQUENCE ? length
                                                                   : 1);
    while (bytes[size++])
        continue;
    return size;
}

static void give_absent(struct payload_walk *walk, const struct tracepoint_step *steps,
                        size_t count, uint8_t state)
{
    for (const struct tracepoint_step *step = steps; step < steps + count; step++)
        if (step->kind < STEP_IF_OK)
            give(walk, step, step->kind == STEP_STATE ? &state : zeros, measure(step, zeros, 0));
}

static void walk_steps(struct payload_walk *walk, const struct tracepoint_step *steps,
                       size_t count);

static void walk_places(struct payload_walk *walk, const struct tracepoint_step *places,
                        uint32_t length)
{
    for (uint32_t i = 0; i < places->count; i++) {
        const struct tracepoint_step *steps = places + 1 + (size_t)i * places->span;
        if (i < length)
            walk_steps(walk, steps, places->span);
        else
            give_absent(walk, steps, places->span, VALUE_UNAVAILABLE);
    }
    struct payload_walk excess = {.at = walk->at};
    for (uint32_t i = places->count; i < length; i++)
        walk_steps(&excess, places + 1, places->span);
    walk->at = excess.at;
}

static void walk_steps(struct payload_walk *walk, const struct tracepoint_step *steps, size_t count)
{
    uint8_t state = VALUE_OK, chosen = NO_ALTERNATIVE;
    uint32_t length = 0;
    for (const struct tracepoint_step *step = steps; step < steps + count; step++) {
        if (step->kind == STEP_IF_OK || step->kind == STEP_IF_CHOSEN) {
            if (state == VALUE_OK && (step->kind == STEP_IF_OK || chosen == step->count))
                walk_steps(walk, step + 1, step->span);
            else
                give_absent(walk, step + 1, step->span,
                            state == VALUE_OK ? VALUE_UNAVAILABLE : state);
            step += step->span;
            continue;
        }
        if (step->kind == STEP_PLACES) {
            walk_places(walk, step, length);
            step += (size_t)step->count * step->span;
            continue;
        }
        const uint8_t *bytes = walk->at;
        size_t size = measure(step, bytes, length);
        walk->at += size;
        if (step->kind == STEP_STATE) {
            bool is_cut = step->count && read_integer(walk->at, sizeof length, false) > step->count;
            state = is_cut ? VALUE_CUT : *bytes;
            bytes = &state;
        } else if (step->kind == STEP_ENUM) {
            chosen = *bytes;
        } else if (step->kind == STEP_LENGTH) {
            length = (uint32_t)read_integer(bytes, size, false);
            if (step[1].kind == STEP_PLACES && length > step[1].count)
                bytes = (const uint8_t *)&step[1].count;
        }
        give(walk, step, bytes, size);
    }
}

static size_t walk_call(const struct tracepoint_call *call, struct payload_walk walk)
{
    walk.at = call->payload;
    walk_steps(&walk, call->shape->steps, call->shape->step_count);
    return walk.size;
}

static inline __attribute__((always_inline)) void
record_verbatim(struct lttng_ust_event_recorder *recorder, const uint8_t *payload, uint32_t size,
                struct lttng_ust_probe_ctx *probe)
{
    const struct lttng_ust_channel_buffer_ops *ops = recorder->chan->ops;
    struct lttng_ust_ring_buffer_ctx context;
    lttng_ust_ring_buffer_ctx_init(&context, recorder, size, 1, probe);
    if (caa_unlikely(ops->event_reserve(&context) < 0))
        return;
    ops->event_write(&context, payload, size, 1);
    ops->event_commit(&context);
}

static void record(struct lttng_ust_event_recorder *recorder, const struct tracepoint_call *call,
                   struct lttng_ust_probe_ctx *probe)
{
    if (call->shape->is_verbatim) {
        record_verbatim(recorder, call->payload, call->size, probe);
        return;
    }
    struct lttng_ust_channel_buffer *channel = recorder->chan;
    struct lttng_ust_ring_buffer_ctx context;
    lttng_ust_ring_buffer_ctx_init(&context, recorder, walk_call(call, (struct payload_walk){0}), 1,
                                   probe);
    if (channel->ops->event_reserve(&context) < 0)
        return;
    walk_call(call, (struct payload_walk){.channel = channel, .record = &context});
    channel->ops->event_commit(&context);
}

// For an event with a filter, and for a trigger.
static __attribute__((noinline)) void interpret(struct lttng_ust_event_common *event,
                                                const struct tracepoint_call *call,
                                                struct lttng_ust_probe_ctx *probe)
{
    uint64_t *operands = alloca(call->shape->step_count * 2 * sizeof *operands);
    walk_call(call, (struct payload_walk){.operands = operands});
    if (CMM_ACCESS_ONCE(event->eval_filter) &&
        event->run_filter(event, (char *)operands, probe, NULL) != LTTNG_UST_EVENT_FILTER_ACCEPT)
        return;
    if (event->type == LTTNG_UST_EVENT_TYPE_RECORDER) {
        record(event->child, call, probe);
        return;
    }
    struct lttng_ust_event_notifier *notifier = event->child;
    struct lttng_ust_notification_ctx context = {sizeof context,
                                                 CMM_ACCESS_ONCE(notifier->eval_capture)};
    notifier->notification_send(notifier, (char *)operands, probe, &context);
}

static inline bool is_recording(const struct lttng_ust_event_recorder *recorder)
{
    struct lttng_ust_channel_common *channel = recorder->chan->parent;
    return CMM_ACCESS_ONCE(channel->session->active) && CMM_ACCESS_ONCE(channel->enabled);
}

void tracepoints_probe(struct lttng_ust_event_common *event, const struct tracepoint_call *call)
{
    struct lttng_ust_probe_ctx probe = {sizeof probe, call->ip};
    bool is_recorder = event->type == LTTNG_UST_EVENT_TYPE_RECORDER;
    // A later LTTng-UST may bring other types, whose `child` is something else: 2.14 can be built
    // with counters.
    if (!(is_recorder ? is_recording(event->child)
                      : event->type == LTTNG_UST_EVENT_TYPE_NOTIFIER) ||
        !CMM_ACCESS_ONCE(event->enabled))
        return;
    if (is_recorder && !CMM_ACCESS_ONCE(event->eval_filter))
        record(event->child, call, &probe);
    else
        interpret(event, call, &probe);
}

// The common case: one session records the event, with no filter. Else NULL.
static inline struct lttng_ust_event_recorder *
find_lone_recorder(const struct lttng_ust_tracepoint_probe *probes)
{
    if (caa_unlikely(probes->func != (void (*)(void))tracepoints_probe || probes[1].func))
        return NULL;
    struct lttng_ust_event_common *event = probes->data;
    if (caa_unlikely(event->type != LTTNG_UST_EVENT_TYPE_RECORDER ||
                     !CMM_ACCESS_ONCE(event->enabled) || CMM_ACCESS_ONCE(event->eval_filter)))
        return NULL;
    return caa_likely(is_recording(event->child)) ? event->child : NULL;
}

static __attribute__((noinline, cold)) void
call_probes(const struct tracepoint_shape *shape, const uint8_t *payload, uint32_t size, void *ip,
            const struct lttng_ust_tracepoint_probe *probe)
{
    struct tracepoint_call call = {shape, payload, size, ip};
    for (; probe->func; probe++)
        ((__typeof__(tracepoints_probe) *)probe->func)(probe->data, &call);
}

void tracepoints_emit(const struct tracepoint_shape *shape, const uint8_t *payload, uint32_t size,
                      void *ip)
{
    struct tracepoint *tracepoint = shape->tracepoint;
    rcu_lock();
    const struct lttng_ust_tracepoint_probe *probes =
        __atomic_load_n(&tracepoint->site.probes, __ATOMIC_ACQUIRE);
    // Pairs with the release in tracepoints_register().
    if (caa_likely(probes && __atomic_load_n(&tracepoint->shape, __ATOMIC_ACQUIRE) == shape)) {
        struct lttng_ust_event_recorder *recorder =
            caa_likely(shape->is_verbatim) ? find_lone_recorder(probes) : NULL;
        if (caa_likely(recorder))
            record_verbatim(recorder, payload, size,
                            &(struct lttng_ust_probe_ctx){sizeof(struct lttng_ust_probe_ctx), ip});
        else
            call_probes(shape, payload, size, ip, probes);
    }
    rcu_unlock();
}
