#include "lttng/ctl.h"

#include "base/clock.h"
#include "lttng/library.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { LIST_TIMEOUT_S = 10, TIMEOUT_S = 15, PENDING_POLL_US = 20000 };

// A request with copies of its arguments, since a thread that has timed out still uses them.
struct timed_request {
    struct lttng_request request;
    struct arena arena;
};

static void *run_request(void *request)
{
    return lttng_library_call(request);
}

// The thread blocks all signals. The caller's threads get them, and a daemon that dies in the
// middle of a request raises no SIGPIPE.
static int start_thread(pthread_t *thread, struct lttng_request *request)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int cause = pthread_create(thread, NULL, run_request, request);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return cause;
}

static struct timed_request *copy_request(const struct lttng_request *request)
{
    struct timed_request *copy = xcalloc(1, sizeof *copy);
    struct lttng_request *own = &copy->request;
    *own = *request;
    const char **texts[] = {&own->session, &own->channel, &own->rule, &own->folder};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i])
            *texts[i] = arena_strdup(&copy->arena, *texts[i]);
    return copy;
}

static struct error *call_with_timeout(struct lttng_request *request)
{
    struct timed_request *copy = copy_request(request);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += request->operation == OPERATION_LIST ? LIST_TIMEOUT_S : TIMEOUT_S;
    pthread_t thread;
    void *error = NULL;
    if (start_thread(&thread, &copy->request) != 0) {
        error = lttng_library_call(&copy->request);
    } else if (pthread_timedjoin_np(thread, &error, &deadline) != 0) {
        pthread_detach(thread);
        return error_hint(error_new("LTTng's session daemon does not answer"),
                          "see whether lttng-sessiond is stopped, or restart it");
    }
    request->result = copy->request.result;
    arena_fini(&copy->arena);
    free(copy);
    return error;
}

static struct error *list(struct lttng_listing *listing,
                          struct error *(*call)(struct lttng_request *request))
{
    struct lttng_request request = {.operation = OPERATION_LIST, .session = listing->name};
    struct error *error = call(&request);
    struct lttng_listing *fresh = &request.result.listing;
    if (error) {
        lttng_listing_fini(fresh);
        return error;
    }
    fresh->name = arena_strdup(&fresh->arena, listing->name); // it may be in the old arena
    lttng_listing_fini(listing);
    *listing = *fresh;
    return NULL;
}

struct error *lttng_ctl_list(struct lttng_listing *listing)
{
    return list(listing, call_with_timeout);
}

struct error *lttng_ctl_list_blocking(struct lttng_listing *listing)
{
    return list(listing, lttng_library_call);
}

struct error *lttng_ctl_create(const char *session, const char *folder)
{
    struct lttng_request request = {
        .operation = OPERATION_CREATE, .session = session, .folder = folder};
    TRY(call_with_timeout(&request), "lttng create %s", session);
    return NULL;
}

struct error *lttng_ctl_destroy(const char *session, bool waits)
{
    struct lttng_request request = {
        .operation = waits ? OPERATION_DESTROY : OPERATION_DESTROY_NO_WAIT, .session = session};
    TRY(call_with_timeout(&request), "lttng destroy %s", session);
    return NULL;
}

struct error *lttng_ctl_start(const char *session)
{
    struct lttng_request request = {.operation = OPERATION_START, .session = session};
    TRY(call_with_timeout(&request), "lttng start %s", session);
    return NULL;
}

// The library's own wait for pending data never ends if an event was left half-written.
struct error *lttng_ctl_stop(const char *session)
{
    uint64_t deadline_ns = clock_now_ns() + TIMEOUT_S * (uint64_t)NS_PER_S;
    struct lttng_request request = {.operation = OPERATION_STOP_NO_WAIT, .session = session};
    TRY(call_with_timeout(&request), "lttng stop %s", session);
    request.operation = OPERATION_CHECK_PENDING;
    for (;;) {
        TRY(call_with_timeout(&request), "lttng stop %s", session);
        if (!request.result.has_pending_data)
            return NULL;
        if (clock_now_ns() >= deadline_ns)
            return error_os(ETIMEDOUT, "lttng stop %s", session);
        usleep(PENDING_POLL_US);
    }
}

struct error *lttng_ctl_add_channel(const char *session, const char *channel, uint64_t subbuf_bytes,
                                    uint64_t subbuf_count)
{
    struct lttng_request request = {.operation = OPERATION_ADD_CHANNEL,
                                    .session = session,
                                    .channel = channel,
                                    .subbuf_bytes = subbuf_bytes,
                                    .subbuf_count = subbuf_count};
    TRY(call_with_timeout(&request), "lttng enable-channel %s", channel);
    return NULL;
}

struct error *lttng_ctl_enable_rule(const char *session, const char *channel, const char *rule)
{
    struct lttng_request request = {
        .operation = OPERATION_ENABLE_RULE, .session = session, .channel = channel, .rule = rule};
    TRY(call_with_timeout(&request), "lttng enable-event %s in channel %s", rule, channel);
    return NULL;
}

struct error *lttng_ctl_disable_rule(const char *session, const char *channel, const char *rule)
{
    struct lttng_request request = {
        .operation = OPERATION_DISABLE_RULE, .session = session, .channel = channel, .rule = rule};
    TRY(call_with_timeout(&request), "lttng disable-event %s in channel %s", rule, channel);
    return NULL;
}

struct error *lttng_ctl_count_losses(const char *session, struct lttng_losses *losses)
{
    struct lttng_request request = {.operation = OPERATION_COUNT_LOSSES, .session = session};
    TRY(call_with_timeout(&request), "cannot tell whether LTTng has lost events");
    *losses = (struct lttng_losses){request.result.discarded_events, request.result.lost_packets};
    return NULL;
}
