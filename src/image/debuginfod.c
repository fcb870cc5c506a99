// The client runs in a child process, which can be killed at any point. It cannot be stopped from
// within: newer ones call no progress function until a server has answered, and older ones cache a
// cancelled download as a miss.
#include "image/debuginfod.h"

#include "base/clock.h"
#include "base/optional.h"
#include "base/strbuf.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_S = 30, REPORT_INTERVAL_S = 2, LOOK_INTERVAL_MS = 50 };

// The client brings in curl and a TLS library, which take longer to load than graft takes to start.
static void *library;
#define client(function) OPTIONAL(library, debuginfod_##function)

static void (*reporter)(const char *sentence);
static bool has_given_up;

// What the child reports, through shared memory.
struct download_progress {
    _Atomic bool is_searching; // it has loaded the client
    _Atomic bool is_fetching;  // the file is not in the cache
    _Atomic long received_bytes, total_bytes;
    int cause; // 0 if `path` is the file
    char path[PATH_MAX];
};

struct download {
    const char *object;
    const struct download_progress *progress;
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

// A session blocks these signals, and acts on them once it is back in its loop. Elsewhere they end
// graft.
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

// The client has a timeout too, but it starts again for each retry and each file.
static long timeout_s(void)
{
    const char *text = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    return text && *text ? strtol(text, NULL, 10) : DEFAULT_TIMEOUT_S;
}

static long seconds_since(uint64_t time_ns)
{
    return (long)((clock_now_ns() - time_ns) / NS_PER_S);
}

static int on_progress(debuginfod_client *handle, long done, long total)
{
    struct download_progress *progress = client(get_user_data)(handle);
    progress->is_fetching = true;
    // Until a server has answered, `done` counts something else than bytes.
    if (client(get_url)(handle)) {
        progress->received_bytes = done;
        progress->total_bytes = total;
    }
    return 0;
}

// Returns an errno, or 0.
static int fetch(const uint8_t *build_id, size_t build_id_size, struct download_progress *progress)
{
    library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    if (!library)
        return ELIBACC;
    debuginfod_client *handle = client(begin)();
    if (!handle)
        return ENOMEM;
    client(set_user_data)(handle, progress);
    client(set_progressfn)(handle, on_progress);
    progress->is_searching = true;
    char *path = NULL;
    int fd = client(find_debuginfo)(handle, build_id, (int)build_id_size, &path);
    if (fd < 0)
        return -fd;
    snprintf(progress->path, sizeof progress->path, "%s", path);
    return 0;
}

static void report_progress(struct download *download)
{
    long total_bytes = download->progress->total_bytes;
    if (!download->reported_ns && !download->progress->is_fetching &&
        !seconds_since(download->started_ns))
        return;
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

static bool is_worth_waiting(struct download *download)
{
    if (is_interrupted()) {
        report("stopped waiting for debuginfod; nothing more is downloaded");
        return false;
    }
    if (timeout_s() > 0 && seconds_since(download->advanced_ns) >= timeout_s()) {
        report("debuginfod has sent nothing for %ld s, so nothing more is downloaded; raise "
               "DEBUGINFOD_TIMEOUT, or unset DEBUGINFOD_URLS",
               timeout_s());
        return false;
    }
    return true;
}

// `ended_fd` hangs up when the child has ended.
static void await_child(struct download *download, int ended_fd)
{
    for (bool has_ended = false; !has_ended && !has_given_up;) {
        bool was_searching = download->progress->is_searching;
        has_ended = poll(&(struct pollfd){.fd = ended_fd}, 1, LOOK_INTERVAL_MS) > 0;
        long received_bytes = download->progress->received_bytes;
        if (!was_searching)
            download->started_ns = clock_now_ns();
        if (!was_searching || received_bytes != download->received_bytes)
            download->advanced_ns = clock_now_ns();
        download->received_bytes = received_bytes;
        report_progress(download);
        has_given_up = !has_ended && !is_worth_waiting(download);
    }
}

// Returns an errno, or 0.
static int run_child(const uint8_t *build_id, size_t build_id_size,
                     struct download_progress *progress, struct download *download)
{
    enum { ENDED_FD = STDERR_FILENO + 1 };
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    scoped_fd reader = ends[0];
    progress->cause = ECANCELED;
    pid_t child = fork();
    int cause = errno;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], ENDED_FD);
        closefrom(ENDED_FD + 1);
        progress->cause = fetch(build_id, build_id_size, progress);
        _exit(0);
    }
    close(ends[1]);
    if (child < 0)
        return cause;
    await_child(download, reader);
    if (has_given_up)
        kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return progress->cause;
}

int debuginfod_download(const uint8_t *build_id, size_t build_id_size, const char *object)
{
    if (!debuginfod_is_usable() || !build_id_size)
        return -1;
    struct download_progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        return -1;
    struct download download = {object, progress, clock_now_ns(), .advanced_ns = clock_now_ns()};
    int cause = run_child(build_id, build_id_size, progress, &download);
    int fd = cause ? -1 : open(progress->path, O_RDONLY | O_CLOEXEC);
    cause = fd < 0 && !cause ? errno : cause;
    munmap(progress, sizeof *progress);
    if (fd >= 0 || has_given_up)
        return fd;
    has_given_up = cause == ELIBACC;
    if (has_given_up)
        report("DEBUGINFOD_URLS is set, but nothing is downloaded: install " DEBUGINFOD_SONAME);
    else if (cause != ENOENT)
        report("cannot download the debug information of %s from debuginfod: %s", object,
               strerror(cause));
    else if (download.reported_ns)
        report("debuginfod has no debug information for %s", object);
    return -1;
}
