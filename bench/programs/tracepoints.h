// Two compiled-in LTTng-UST tracepoints, with the fields that graft records for work().
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tracepoints.h"

#if !defined(TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TRACEPOINTS_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, work_entry, LTTNG_UST_TP_ARGS(long, a, long, b),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, a, a)
                                                   lttng_ust_field_integer(long, b, b)))

LTTNG_UST_TRACEPOINT_EVENT(bench, work_return, LTTNG_UST_TP_ARGS(long, retval),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, retval, retval)))

#endif

#include <lttng/tracepoint-event.h>
