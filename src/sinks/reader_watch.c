#include "sinks/reader_watch.h"

#include "abi/trace.h"
#include "base/clock.h"
#include "base/file.h"

#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define QUIET_NS NS_PER_S // a reader that opens nothing for this long wants no more
#define LONGEST_NS (5 * NS_PER_S)

void reader_watch_init(struct reader_watch *watch, const char *folder)
{
    *watch = (struct reader_watch){.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)};
    if (watch->fd >= 0)
        inotify_add_watch(watch->fd, folder, IN_OPEN | IN_CLOSE_NOWRITE);
}

void reader_watch_fini(struct reader_watch *watch)
{
    fd_cleanup(&watch->fd);
    map_fini(&watch->open_streams);
}

static void note(struct reader_watch *watch, const struct inotify_event *event, size_t stream_count)
{
    bool opens = event->mask & IN_OPEN;
    if (opens && strcmp(event->name, TRACE_METADATA_FILE) == 0) {
        watch->last_ns = clock_now_ns();
        watch->first_ns = watch->first_ns ?: watch->last_ns;
        map_fini(&watch->open_streams);
    }
    if (!watch->first_ns ||
        strncmp(event->name, TRACE_STREAM_PREFIX, strlen(TRACE_STREAM_PREFIX)) != 0)
        return;
    watch->last_ns = clock_now_ns();
    uint64_t hash = map_hash(event->name, strlen(event->name));
    if (opens)
        map_put(&watch->open_streams, hash, watch);
    else
        map_remove(&watch->open_streams, hash);
    if (watch->open_streams.count == stream_count)
        watch->first_ns = 0;
}

bool reader_watch_is_opening(struct reader_watch *watch, size_t stream_count)
{
    char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (ssize_t size; watch->fd >= 0 && (size = read(watch->fd, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            if (event->len)
                note(watch, event, stream_count);
            at += sizeof *event + event->len;
        }
    }
    uint64_t now_ns = clock_now_ns();
    if (now_ns - watch->last_ns > QUIET_NS || now_ns - watch->first_ns > LONGEST_NS)
        watch->first_ns = 0;
    return watch->first_ns;
}
