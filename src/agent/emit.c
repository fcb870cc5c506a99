#include "agent/emit.h"

#include "agent/capture.h"
#include "agent/copies.h"
#include "agent/goroutine.h"
#include "agent/provider.h"
#include "agent/rejections.h"
#include "agent/scratch.h"

enum { STACK_PAYLOAD_BYTES = 64 };

// The sub-buffer is only scratch space here, so a signal that takes it away costs nothing.
static enum emitted pass_on(struct evaluation *evaluation, uint64_t frame, uint8_t *payload,
                            uint32_t room, struct return_record *record)
{
    uint32_t size = capture_settled(evaluation, payload, room, record);
    return provider_emit(evaluation->fetch.agent, evaluation->fetch.thread_buffer, evaluation->hit,
                         frame, payload, size)
               ? RECORDED
               : LOST;
}

// A call's duration is its own: a return is timed before its values are read, and any other event
// after, by put_header().
static inline uint64_t time_early(const struct agent *agent, const struct program *program)
{
    return program->role > ROLE_ENTRY && !agent->settings.feeds_lttng ? runtime_ticks(agent) : 0;
}

// Returns the event's time.
static inline uint64_t put_header(const struct agent *agent, struct raw_event *event,
                                  uint64_t ticks, uint64_t frame, uint64_t size, uint32_t id)
{
    cpu_prefetch_for_writing((uint64_t)event + BUFFER_PREFETCH_BYTES, size);
    frame &= (1ULL << RAW_FRAME_BITS) - 1;
    *event = (struct raw_event){ticks, frame | size << RAW_FRAME_BITS, id}; // may be a page fault
    if (!ticks)
        event->ticks = ticks =
            agent->settings.clock == AGENT_CLOCK_COUNTER ? cpu_ticks() : runtime_ticks(agent);
    return ticks;
}

// The result is UNDECIDED if a signal handler has recorded an event meanwhile.
static enum emitted attempt_event(struct evaluation *evaluation, uint64_t frame, uint64_t *ticks,
                                  struct return_record *record)
{
    const struct program *program = evaluation->program;
    const struct hit *hit = evaluation->hit;
    struct fetch *fetch = &evaluation->fetch;
    struct agent *agent = fetch->agent;

    // A filter that follows pointers needs the scratch space in the sub-buffer.
    bool passes = !program->filter || program->copied || capture_passes_filter(evaluation);
    if (!passes && program->role != ROLE_RETURN)
        return rejections_count(agent, fetch->thread_buffer, REJECTED);

    struct scratch_space scratch = scratch_open(evaluation);
    if (!scratch.cursor)
        return LOST;
    uint32_t size = sizeof(struct raw_event), cursor = scratch.cursor, room = scratch.room;
    struct raw_event *event = scratch.event;
    uint8_t *payload = (uint8_t *)(event + 1);
    if (program->copied)
        passes = !program->filter || capture_passes_filter(evaluation);
    if (agent->settings.feeds_lttng) {
        // The header's room goes to the trailer.
        enum emitted result =
            passes ? pass_on(evaluation, frame, (uint8_t *)event, room, record) : REJECTED;
        buffer_commit(fetch->thread_buffer, cursor, 0);
        return result;
    }
    if (passes)
        size += capture_settled(evaluation, payload, room, record);
    if (!passes && (program->go.id_offset || program->is_of_span)) {
        __builtin_memcpy(payload, &hit->goroutine, sizeof hit->goroutine);
        size += sizeof hit->goroutine;
    }
    uint64_t stamp =
        put_header(agent, event, *ticks, frame, size, hit->id | (passes ? 0 : RAW_REJECTED));
    if (!buffer_commit(fetch->thread_buffer, cursor,
                       passes || program->role == ROLE_RETURN ? size : 0))
        return UNDECIDED;
    *ticks = stamp;
    return rejections_count(agent, fetch->thread_buffer, passes ? RECORDED : REJECTED);
}

// A timer may come round sooner than a large event can be made, so that no attempt would ever end.
static enum emitted record_event(struct evaluation *evaluation, uint64_t frame, uint64_t *ticks,
                                 struct return_record *record)
{
    enum { OPEN_ATTEMPTS = 3, MOST_ATTEMPTS = 32 };
    goroutine_find_stack(evaluation);
    enum emitted result = UNDECIDED;
    uint64_t mask = 0;
    bool holds_signals = false;
    for (int attempts = 0; result == UNDECIDED && attempts < MOST_ATTEMPTS; attempts++) {
        if (attempts == OPEN_ATTEMPTS && runtime_may(evaluation->fetch.agent, CALL_SET_UP)) {
            runtime_hold_signals(&mask);
            holds_signals = true;
        }
        result = attempt_event(evaluation, frame, ticks, record);
    }
    if (holds_signals)
        runtime_release_signals(&mask);
    return result == UNDECIDED ? LOST : result;
}

// The ways are kept apart, so that each takes no more of the thread's stack than it needs.
#define APART static __attribute__((noinline))

APART enum emitted evaluate_and_record(struct agent *agent, struct thread_buffer *thread_buffer,
                                       const struct program *program, const struct hit *hit,
                                       uint64_t frame, uint64_t *ticks,
                                       struct return_record *record)
{
    struct evaluation evaluation = {
        .program = program,
        .hit = hit,
        .fetch = {.agent = agent, .thread_buffer = thread_buffer, .stack_pointer = hit->frame}};
    return record_event(&evaluation, frame, ticks, program->saved[0] ? record : NULL);
}

// The two short ways return UNDECIDED where they do not do.
APART enum emitted pass_copies_on(struct agent *agent, struct thread_buffer *thread_buffer,
                                  const struct program *program, const struct hit *hit,
                                  uint64_t frame)
{
    uint8_t payload[STACK_PAYLOAD_BYTES + sizeof(struct tracepoint_trailer)];
    int size = program->most <= STACK_PAYLOAD_BYTES && !program->filter
                   ? copies_store(agent, thread_buffer, program, hit, payload)
                   : COPIES_FAILED;
    if (size < 0)
        return UNDECIDED;
    return provider_emit(agent, thread_buffer, hit, frame, payload, (uint32_t)size) ? RECORDED
                                                                                    : LOST;
}

static enum emitted record_copies(struct agent *agent, struct thread_buffer *thread_buffer,
                                  const struct program *program, const struct hit *hit,
                                  uint64_t frame, uint64_t *ticks)
{
    uint32_t room = (uint32_t)sizeof(struct raw_event) + program->most + COPIES_SPILL_BYTES;
    if (room > buffer_largest_event(agent) || program->most == MAX_PAYLOAD_BYTES)
        return UNDECIDED;
    uint32_t cursor = buffer_open(agent, thread_buffer, room);
    if (!cursor)
        return LOST;
    struct raw_event *event = (struct raw_event *)(agent->buffers + cursor);
    int payload_size = copies_store(agent, thread_buffer, program, hit, (uint8_t *)(event + 1));
    if (payload_size < 0) {
        buffer_commit(thread_buffer, cursor, 0);
        return rejections_count(agent, thread_buffer,
                                payload_size == COPIES_REJECTED ? REJECTED : UNDECIDED);
    }
    uint32_t size = (uint32_t)sizeof *event + (uint32_t)payload_size;
    uint64_t stamp = put_header(agent, event, *ticks, frame, size, hit->id);
    if (!buffer_commit(thread_buffer, cursor, size))
        return UNDECIDED;
    *ticks = stamp;
    return RECORDED;
}

enum emitted emit_timed_event(struct agent *agent, struct thread_buffer *thread_buffer,
                              const struct program *program, const struct hit *hit, uint64_t frame,
                              struct return_record *record, uint64_t *ticks)
{
    if (agent->settings.feeds_lttng && provider_takes_registers(program))
        return provider_emit_registers(agent, thread_buffer, program, hit, frame);
    *ticks = *ticks ?: time_early(agent, program);
    enum emitted result = UNDECIDED;
    if (program->copies && program->copied)
        copies_prefetch(program, hit);
    if (program->copies)
        result = agent->settings.feeds_lttng
                     ? pass_copies_on(agent, thread_buffer, program, hit, frame)
                     : record_copies(agent, thread_buffer, program, hit, frame, ticks);
    return result == UNDECIDED
               ? evaluate_and_record(agent, thread_buffer, program, hit, frame, ticks, record)
               : result;
}
