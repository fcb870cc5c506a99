#include "image/debuginfod.h"

#include "base/clock.h"
#include "base/optional.h"
#include "base/strbuf.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_PATIENCE_S = 30, REPORT_INTERVAL_S = 2 };

// The client brings in curl and a TLS library, which take longer to load than graft takes to start.
static void *library;
#define client(function) OPTIONAL(library, debuginfod_##function)

static void (*reporter)(const char *sentence);
static bool has_given_up;

struct download {
    const char *object;
    uint64_t started_ns, advanced_ns, reported_ns; // the last is 0 until it is announced
    long received_bytes;
};

void debuginfod_report_to(void (*say)(const char *sentence))
{
    reporter = say;
}

static PRINTF_LIKE(1) void report(const char *format, ...)
{
    scoped_strbuf sentence = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vformat(&sentence, format, arguments);
    va_end(arguments);
    if (reporter)
        reporter(strbuf_text(&sentence));
}

bool debuginfod_is_usable(void)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && *urls && !has_given_up;
}

// A session blocks these, and acts on them once it is back in its loop. Elsewhere they end graft.
static bool is_interrupted(void)
{
    static const int endings[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigismember(&pending, endings[i]))
            return true;
    return false;
}

// The client has such a limit too, but it starts again for each retry and each file.
static long patience_s(void)
{
    const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    return text && *text ? strtol(text, NULL, 10) : DEFAULT_PATIENCE_S;
}

static long seconds_since(uint64_t time_ns)
{
    return (long)((clock_now_ns() - time_ns) / NS_PER_S);
}

static void report_progress(struct download *download, long total_bytes)
{
    if (!download->reported_ns)
        report("asking debuginfod for the debug information of %s; Ctrl-C ends the wait",
               download->object);
    else if (seconds_since(download->reported_ns) < REPORT_INTERVAL_S)
        return;
    else if (!download->received_bytes)
        report("no answer from debuginfod after %ld s", seconds_since(download->started_ns));
    else if (total_bytes > 0)
        report("downloaded %ld of %ld KiB", download->received_bytes >> 10, total_bytes >> 10);
    else
        report("downloaded %ld KiB", download->received_bytes >> 10);
    download->reported_ns = clock_now_ns();
}

// Called at least once a second, and not for a file in the cache. Nonzero ends the download.
static int on_progress(debuginfod_client *handle, long done, long total)
{
    struct download *download = client(get_user_data)(handle);
    // Until a server has answered, `done` counts something else than bytes.
    if (client(get_url)(handle) && done != download->received_bytes) {
        download->received_bytes = done;
        download->advanced_ns = clock_now_ns();
    }
    if (has_given_up)
        return true;
    if (is_interrupted()) {
        report("stopped waiting for debuginfod; nothing more is downloaded");
        has_given_up = true;
    } else if (patience_s() > 0 && seconds_since(download->advanced_ns) >= patience_s()) {
        report("debuginfod has sent nothing for %ld s, so nothing more is downloaded; raise "
               "DEBUGINFOD_TIMEOUT, or unset DEBUGINFOD_URLS",
               patience_s());
        has_given_up = true;
    } else {
        report_progress(download, total);
    }
    return has_given_up;
}

// As debuginfod-client-config(7) describes it. The caller frees the result.
static char *cache_folder(void)
{
    const char *chosen = getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR);
    if (chosen)
        return xstrdup(chosen);
    const char *home = getenv("HOME"), *caches = getenv("XDG_CACHE_HOME");
    scoped_free char *old = xformat("%s/.debuginfod_client_cache", home ? home : "");
    if (access(old, F_OK) == 0)
        return take(old);
    return caches && *caches ? xformat("%s/debuginfod_client", caches)
                             : xformat("%s/.cache/debuginfod_client", home ? home : "");
}

// The client of elfutils 0.188 caches a cancelled download as a miss, which is an empty file. For
// ten minutes no tool would ask again.
static void forget_miss(const uint8_t *build_id, size_t build_id_size)
{
    scoped_free char *folder = cache_folder();
    scoped_strbuf path = {0};
    strbuf_format(&path, "%s/", folder);
    for (size_t i = 0; i < build_id_size; i++)
        strbuf_format(&path, "%02x", build_id[i]);
    strbuf_add(&path, "/debuginfo");
    struct stat status;
    if (lstat(path.bytes, &status) == 0 && !status.st_size)
        unlink(path.bytes);
}

int debuginfod_download(const uint8_t *build_id, size_t build_id_size, const char *object)
{
    if (!debuginfod_is_usable() || !build_id_size)
        return -1;
    if (!library && !(library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY))) {
        report("DEBUGINFOD_URLS is set, but nothing is downloaded: install " DEBUGINFOD_SONAME);
        has_given_up = true;
        return -1;
    }
    debuginfod_client *handle = client(begin)();
    if (!handle)
        return -1;
    struct download download = {object, .started_ns = clock_now_ns(),
                                .advanced_ns = clock_now_ns()};
    client(set_user_data)(handle, &download);
    client(set_progressfn)(handle, on_progress);
    int fd = client(find_debuginfo)(handle, build_id, (int)build_id_size, NULL);
    client(end)(handle);
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        return fd;
    }
    if (has_given_up)
        forget_miss(build_id, build_id_size);
    else if (fd != -ENOENT)
        report("cannot download the debug information of %s from debuginfod: %s", object,
               strerror(-fd));
    else if (download.reported_ns)
        report("debuginfod has no debug information for %s", object);
    return -1;
}
