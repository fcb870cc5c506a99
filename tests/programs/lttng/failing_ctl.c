// Stands in for a liblttng-ctl of another release, and passes each call on to the installed one.
// A call fails while the file $FAILING/FUNCTION exists, and adds a byte to it.
// It hangs while $FAILING/FUNCTION.hangs exists. Data stays pending while $FAILING/pending does.
// lint: -DREAL="liblttng-ctl.so.0"
#include <dlfcn.h>
#include <fcntl.h>
#include <lttng/lttng-error.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int is_set(const char *name, const char *suffix)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%s", getenv("FAILING"), name, suffix);
    return access(path, F_OK) == 0;
}

static long pass_on(const char *name, void *first, void *second, void *third)
{
    while (is_set(name, ".hangs"))
        usleep(10000);
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("FAILING"), name);
    int fd = open(path, O_WRONLY | O_APPEND);
    if (fd >= 0) {
        write(fd, "x", 1);
        close(fd);
        return -LTTNG_ERR_FATAL;
    }
    long (*real)(void *, void *, void *) = dlsym(dlopen(REAL, RTLD_NOW), name);
    return real(first, second, third);
}

#define MAY_FAIL(name)                                                                             \
    long name(void *first, void *second, void *third)                                              \
    {                                                                                              \
        return pass_on(#name, first, second, third);                                               \
    }

MAY_FAIL(lttng_list_sessions)
MAY_FAIL(lttng_list_channels)
MAY_FAIL(lttng_list_events)
MAY_FAIL(lttng_list_domains)
MAY_FAIL(lttng_start_tracing)
MAY_FAIL(lttng_stop_tracing_no_wait)

long lttng_data_pending(void *session)
{
    return is_set("pending", "") ? 1 : pass_on("lttng_data_pending", session, NULL, NULL);
}
