// Raw events, as a program that overwrites the shared memory could leave them, on their way to the
// lines of `graft trace`. The first byte holds a mode. Buffers follow, each after a byte that gives
// its size.
#include "consumer/call_filter.h"
#include "fuzz.h"
#include "reader/live.h"
#include "views/show.h"

#include <string.h>

enum mode { MODE_FILTERED = 1, MODE_JSON = 2 };

static const struct object_plan *sample_probes(void)
{
    static struct request request;
    static struct plan *volatile kept; // for the leak checker to find
    static const struct object_plan *result;
    if (result)
        return result;
    request_add(&request, SELECTOR_FUNCTION, "numbers")->settings.slower_than_ns = 100;
    request_add(&request, SELECTOR_FUNCTION, "descend")->settings.max_depth = 2;
    request_push(&request, &request_add(&request, SELECTOR_FUNCTION, "fill")->settings.filters,
                 "$retval > 0");
    request_push(&request, &request_add(&request, SELECTOR_FUNCTION, "nap")->settings.contexts,
                 "backtrace");
    request_add(&request, SELECTOR_FUNCTION, "texts");
    request_add(&request, SELECTOR_FUNCTION, "serve");
    request_add(&request, SELECTOR_INSTRUCTION, "wide");
    struct plan *plan = NULL;
    fuzz_require(plan_new(&request, &plan));
    kept = plan;
    fuzz_require(plan_object(kept, fuzz_sample(), true, &result));
    return result;
}

static void feed(struct packetizer *packetizer, bool is_filtered, const uint8_t *at,
                 const uint8_t *end)
{
    struct call_filter call_filter = {0};
    uint64_t last_ns = 0, count = 0;
    while (at < end) {
        size_t size = *at++;
        size = size < (size_t)(end - at) ? size : (size_t)(end - at);
        packetizer_begin(packetizer, (struct thread_ids){1, 1, 1, 1}, last_ns);
        // A copy of just that size, so that a read beyond it is caught.
        scoped_free uint8_t *raw = memcpy(xcalloc(size ? size : 1, 1), at, size);
        at += size;
        if (!(is_filtered ? call_filter_add(&call_filter, packetizer, raw, raw, size, &count)
                          : packetizer_add(packetizer, raw, size, &count)))
            packetizer_add_loss(packetizer, 1);
        call_filter_expire(&call_filter, packetizer, at == end ? UINT64_MAX : last_ns);
        last_ns = packetizer_end(packetizer);
    }
    call_filter_fini(&call_filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct output output = {.fd = -1};
    scoped(sink) sink =
        live_sink_new(*data & MODE_JSON ? show_json_new(&output) : show_text_new(&output, true));
    struct packetizer packetizer;
    packetizer_init(&packetizer, sink, false);
    // The session began with the clock, so that a saved input's times stay valid.
    packetizer.clock_sync.first_ticks = packetizer.clock_sync.first_ns = 0;
    vec_each (probe, &sample_probes()->probes)
        packetizer_register(&packetizer, probe);
    feed(&packetizer, *data & MODE_FILTERED, data + 1, data + size);
    error_free(sink->ops->finish(sink, 0));
    packetizer_fini(&packetizer);
    return 0;
}
