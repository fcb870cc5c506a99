// The binding to liblttng-ctl, for lttng/ctl.c. The library is loaded on first use, so graft runs
// without it; a graft that was built without its headers fails each request.
#pragma once

#include "base/error.h"
#include "lttng/listing.h"

enum lttng_operation {
    OPERATION_CREATE,
    OPERATION_DESTROY,
    OPERATION_DESTROY_NO_WAIT,
    OPERATION_START,
    OPERATION_STOP_NO_WAIT,
    OPERATION_CHECK_PENDING,
    OPERATION_ADD_CHANNEL,
    OPERATION_ENABLE_RULE,
    OPERATION_DISABLE_RULE,
    OPERATION_COUNT_LOSSES,
    OPERATION_LIST,
};

// The arguments and the results of one operation. Each uses only some.
struct lttng_request {
    enum lttng_operation operation;
    const char *session, *channel, *rule, *folder;
    uint64_t subbuf_bytes, subbuf_count;

    struct {
        bool has_pending_data;
        uint64_t discarded_events, lost_packets;
        struct lttng_listing listing; // without its name
    } result;
};

// Waits for as long as the daemon hangs. The library has one connection, so a request also waits
// for that of another thread.
MUST_USE struct error *lttng_library_call(struct lttng_request *request);
