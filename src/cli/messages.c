#include "cli/messages.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/strbuf.h"
#include "control/signals.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKED_NS = 500 * NS_PER_MS, LOOK_INTERVAL_NS = 50 * NS_PER_MS, MOST_LAST_TRIES = 20 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    struct strbuf waiting;
    size_t dropped_count;
    bool uses_thread, has_thread, is_writing, is_hurried;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_changed = PTHREAD_COND_INITIALIZER};

static void write_out(const char *text)
{
    error_free(file_write_fd(STDERR_FILENO, "the standard error", text, strlen(text)));
}

static struct strbuf take_lines(void)
{
    HOLD_LOCK(&queue.lock);
    queue.is_writing = false;
    pthread_cond_broadcast(&queue.has_changed);
    while (!queue.waiting.length)
        pthread_cond_wait(&queue.has_changed, &queue.lock);
    struct strbuf lines = queue.waiting;
    if (queue.dropped_count)
        strbuf_format(&lines, "graft: %zu message%s dropped while stderr was blocked\n",
                      queue.dropped_count, plural_s(queue.dropped_count));
    queue.waiting = (struct strbuf){0};
    queue.dropped_count = 0;
    queue.is_writing = true;
    return lines;
}

static void *run(void *unused)
{
    for (;;) {
        scoped_strbuf lines = take_lines();
        write_out(lines.bytes);
    }
    return unused;
}

static bool is_busy(void)
{
    return queue.waiting.length || queue.is_writing;
}

// The lock is held. Says whether all is written.
static bool wait_until_written(uint64_t timeout_ns)
{
    struct timespec until = clock_timespec(clock_now_ns() + timeout_ns);
    while (is_busy() &&
           pthread_cond_clockwait(&queue.has_changed, &queue.lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    return !is_busy();
}

void messages_write(const char *line)
{
    HOLD_LOCK(&queue.lock);
    pthread_t thread;
    if (queue.uses_thread && !queue.has_thread)
        queue.has_thread = pthread_create(&thread, NULL, run, NULL) == 0;
    if (!queue.has_thread) {
        write_out(line);
        return;
    }
    bool was_busy = is_busy();
    if (queue.waiting.length < MESSAGES_MOST_WAITING_BYTES)
        strbuf_add(&queue.waiting, line);
    else
        queue.dropped_count++;
    pthread_cond_broadcast(&queue.has_changed);
    // Waiting keeps the line in its place among those of the traced program.
    if (!was_busy)
        wait_until_written(BLOCKED_NS);
}

void messages_stop_blocking(void)
{
    HOLD_LOCK(&queue.lock);
    queue.uses_thread = true;
}

void messages_hurry(void)
{
    HOLD_LOCK(&queue.lock);
    queue.is_hurried = true;
}

void messages_finish(void)
{
    sigset_t ending;
    signals_list_ending(&ending);
    HOLD_LOCK(&queue.lock);
    while (!queue.is_hurried && !wait_until_written(LOOK_INTERVAL_NS))
        queue.is_hurried = sigtimedwait(&ending, NULL, &(struct timespec){0}) > 0;
    // While stderr has room, the thread only lacks its turn on a processor.
    for (int tries = 0; tries < MOST_LAST_TRIES && !wait_until_written(BLOCKED_NS); tries++)
        if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) <= 0)
            break;
}
