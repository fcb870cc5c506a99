// Apart from loop.c, since a file that defines tracepoints can't use tracef().
#include <lttng/tracef.h>

long library_work(long a, long b);

void with_tracef(long count)
{
    for (long i = 0; i < count; i++) {
        lttng_ust_tracef("work_entry a=%ld b=%d", i, 7);
        long result = library_work(i, 7);
        lttng_ust_tracef("work_return retval=%ld", result);
    }
}
