// Describes event classes as LTTng-UST tracepoints (abi/tracepoints.h). Fields have the names that
// they have in graft's own CTF; the member of a struct is NAME_MEMBER, an element NAME_0.
#pragma once

#include "abi/tracepoints.h"
#include "base/strbuf.h"
#include "base/vec.h"
#include "event/event.h"

// A zeroed one is empty.
struct tracepoint_builder {
    struct strbuf bytes;
    vec(struct tracepoint_row) rows;
};

// No two classes of a table may have the same name.
void tracepoint_builder_add(struct tracepoint_builder *builder, uint32_t id,
                            const struct event_class *class);

// The builder owns the result, and takes no more classes.
const struct tracepoint_table *tracepoint_builder_finish(struct tracepoint_builder *builder);

void tracepoint_builder_fini(struct tracepoint_builder *builder);
#define scoped_tracepoint_builder                                                                  \
    __attribute__((cleanup(tracepoint_builder_fini))) struct tracepoint_builder
