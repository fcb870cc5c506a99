#include "shim/runtime/payload.h"

#include "agent/capture.h"
#include "agent/thread.h"
#include "shim/runtime/binding.h"
#include "shim/runtime/callers.h"
#include "shim/runtime/unfinished.h"

void payload_init_thread_buffer(struct thread_buffer *thread_buffer, int32_t tid)
{
    *thread_buffer = (struct thread_buffer){.key = (uint32_t)tid, .vpid = process.own.pid};
}

static void begin(struct scratch *scratch, const struct program *program)
{
    struct fetch *fetch = &scratch->evaluation.fetch;
    scratch->evaluation.program = program;
    fetch_reset(fetch);
}

bool payload_passes_filter(struct scratch *scratch, struct thread_buffer *thread_buffer,
                           const struct occurrence *occurrence)
{
    const struct shim_event *event = occurrence->event;
    struct hit *hit = occurrence->hit;
    hit->record = (uint64_t)occurrence->record;
    hit->bias = binding_library_bias;
    if (event->wide_registers)
        cpu_save_wide(hit, event->wide_registers, process.cpu);
    scratch->evaluation = (struct evaluation){
        .program = event->program,
        .hit = hit,
        .fetch = {.agent = &process.agent,
                  .thread_buffer = thread_buffer,
                  .stack_pointer = hit->frame,
                  .own = {(uint64_t)scratch->texts,
                          (uint64_t)scratch->texts + sizeof scratch->texts},
                  .scratch = (struct fetch_scratch *)scratch->fetch,
                  .capacity = PAYLOAD_COPY_BYTES},
    };
    return !event->program->filter || capture_passes_filter(&scratch->evaluation);
}

struct formatting {
    const struct shim_format *format;
    const void *object;
    char *text;
    bool has_succeeded;
};

static void run_formatter(void *opaque)
{
    struct formatting *job = opaque;
    // One byte more than is kept, by which a cut is known.
    job->has_succeeded = job->format->run(job->object, job->text, job->format->text_bytes + 2);
}

static bool has_all_borrowed(void)
{
    const void *const *address = graft_shim_plan.borrowed;
    while (*address && *address != &graft_shim_plan)
        address++;
    return *address;
}

static bool is_readable(struct scratch *scratch, uint64_t address, uint32_t size)
{
    struct fetch *fetch = &scratch->evaluation.fetch;
    int32_t vtid = thread_buffer_vtid(fetch->thread_buffer);
    uint8_t byte;
    return fetch_is_direct(fetch, address, size) ||
           (runtime_read(fetch->agent, vtid, &byte, address, 1) &&
            ((address ^ (address + size - 1)) < CPU_PAGE_BYTES ||
             runtime_read(fetch->agent, vtid, &byte, address + size - 1, 1)));
}

static bool is_finished(struct scratch *scratch, const struct shim_format *format,
                        const void *object)
{
    return unfinished_allows((uint64_t)object, format->object_bytes,
                             thread_buffer_vtid(scratch->evaluation.fetch.thread_buffer)) &&
           !(format->is_by_address && callers_include(scratch, format->unseen));
}

// Returns the address of the text, or what abi/shim.h has in its place.
static uint64_t format_one(struct scratch *scratch, const struct shim_format *format, char *text)
{
    // The object follows a state byte, and must be aligned for any type.
    uint8_t *object = (uint8_t *)(((uint64_t)scratch->payload | (MAX_PIECES_BYTES - 1)) + 1);
    begin(scratch, format->operand);
    capture_settled(&scratch->evaluation, object - 1, format->operand->most, NULL);
    if (object[-1] != VALUE_OK)
        return object[-1] == VALUE_UNREADABLE ? SHIM_TEXT_WILD : SHIM_TEXT_MISSING;
    struct formatting job = {format, object, text, false};
    if (format->is_by_address) {
        job.object = *(const void **)object;
        if (!job.object)
            return 0;
        if (!is_readable(scratch, (uint64_t)job.object, format->object_bytes))
            return process_may(CALL_READ_MEMORY) ? SHIM_TEXT_WILD : SHIM_TEXT_MISSING;
    }
    if (has_all_borrowed() && is_finished(scratch, format, job.object)) {
        HOLD_SIGNALS;
        process_call_out(run_formatter, &job);
    }
    return job.has_succeeded ? (uint64_t)text : SHIM_TEXT_MISSING;
}

uint32_t payload_make(struct scratch *scratch, const struct occurrence *occurrence)
{
    const struct shim_event *event = occurrence->event;
    uint64_t *addresses = (uint64_t *)(occurrence->hit->registers + SHIM_TEXTS_AT);
    char *text = scratch->texts;
    for (uint32_t i = 0; i < event->format_count; i++) {
        addresses[i] = format_one(scratch, &event->formats[i], text);
        text += event->formats[i].text_bytes + 2;
    }
    if (event->format_count)
        begin(scratch, event->program);
    return capture_settled(&scratch->evaluation, scratch->payload, event->program->most,
                           event->program->saved[0] ? occurrence->record : NULL);
}
