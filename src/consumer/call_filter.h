// Takes back the calls of one thread that turn out to be unwanted: too quick, too deep, or rejected
// at their return. Neither of their events is kept.
//
// An entry whose fate is open holds back all that follows it. The events of goroutines have been
// judged already (consumer/goroutine_filter.h).
#pragma once

#include "base/strbuf.h"
#include "consumer/stack_filter.h"

// A zeroed call filter is empty.
struct call_filter {
    struct stack_filter calls;
    struct strbuf held; // raw events
    uint64_t released;  // bytes that were once before them
    struct segment segment;
};

void call_filter_fini(struct call_filter *call_filter);

// As packetizer_add(), to which it passes what is kept. The events from `oldest` up to `raw` are
// those of the same sub-buffer that were added before.
bool call_filter_add(struct call_filter *call_filter, struct packetizer *packetizer,
                     const uint8_t *oldest, const uint8_t *raw, size_t size, uint64_t *count);

// Keeps the calls that have been slow enough by `now_ns`, or all open ones for UINT64_MAX.
void call_filter_expire(struct call_filter *call_filter, struct packetizer *packetizer,
                        uint64_t now_ns);
