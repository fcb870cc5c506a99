// graft may be built with the headers of one release and load the library of another. The structs
// and the numbers that it uses have not changed since LTTng 2.13.
#include "lttng/library.h"

#include "base/file.h"

#if HAVE_LTTNG_CTL
#include "lttng/home.h"

#include <dlfcn.h>
#include <errno.h>
#include <lttng/lttng.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define SONAME_STEM "liblttng-ctl.so."

enum { MAX_COMMAND_BYTES = 256 << 20, MAX_LINE_BYTES = 4096 };

#define EACH_FUNCTION(X)                                                                           \
    X(add_context)                                                                                 \
    X(channel_create)                                                                              \
    X(channel_destroy)                                                                             \
    X(channel_get_discarded_event_count)                                                           \
    X(channel_get_lost_packet_count)                                                               \
    X(create_handle)                                                                               \
    X(create_session_ext)                                                                          \
    X(data_pending)                                                                                \
    X(destroy_handle)                                                                              \
    X(destroy_session)                                                                             \
    X(destroy_session_no_wait)                                                                     \
    X(disable_event)                                                                               \
    X(enable_channel)                                                                              \
    X(enable_event)                                                                                \
    X(event_create)                                                                                \
    X(event_destroy)                                                                               \
    X(list_channels)                                                                               \
    X(list_domains)                                                                                \
    X(list_events)                                                                                 \
    X(list_sessions)                                                                               \
    X(session_descriptor_destroy)                                                                  \
    X(session_descriptor_local_create)                                                             \
    X(session_get_creation_time)                                                                   \
    X(start_tracing)                                                                               \
    X(stop_tracing_no_wait)                                                                        \
    X(strerror)

// The library's functions, without their prefix: ctl.list_sessions is lttng_list_sessions().
static struct {
#define DECLARE(name) __typeof__(lttng_##name) *(name);
    EACH_FUNCTION(DECLARE)
} ctl;

static bool is_loaded;

// A release speaks only to its own daemon, so the right library is the one that `lttng` names. If
// that is a script or is missing, the newest known one is taken.
static void *open_library(const char *command)
{
    scoped_strbuf file = {0};
    if (command)
        error_free(file_read(command, MAX_COMMAND_BYTES, &file));
    const char *name = memmem(strbuf_text(&file), file.length, SONAME_STEM, strlen(SONAME_STEM));
    size_t digits = name ? strspn(name + strlen(SONAME_STEM), "0123456789") : 0;
    if (digits) {
        scoped_free char *soname = xstrndup(name, strlen(SONAME_STEM) + digits);
        return dlopen(soname, RTLD_NOW);
    }
    void *library = dlopen(SONAME_STEM "6", RTLD_NOW);            // 2.14
    return library ? library : dlopen(SONAME_STEM "0", RTLD_NOW); // 2.13
}

// If nothing of LTTng is installed, that is no error, and `is_loaded` stays false.
static struct error *load(void)
{
    scoped_free char *command = file_find_command("lttng");
    void *library = open_library(command);
    if (!library)
        return command
                   ? error_hint(
                         error_new("cannot load liblttng-ctl: %s", dlerror()),
                         "install the one that goes with %s, or add its folder to LD_LIBRARY_PATH",
                         command)
                   : NULL;
    static const struct {
        const char *name;
        void *slot;
    } functions[] = {
#define ROW(name) {"lttng_" #name, &ctl.name},
        EACH_FUNCTION(ROW)};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address)
            return error_hint(error_new("this liblttng-ctl lacks %s", functions[i].name),
                              "use LTTng 2.13, 2.14 or 2.15");
        memcpy(functions[i].slot, &address, sizeof address);
    }
    is_loaded = true;
    return NULL;
}

// Like the library's functions, those that return an int here return a negated
// `enum lttng_error_code` on failure.
static int negate(enum lttng_error_code code)
{
    return code == LTTNG_OK ? 0 : -(int)code;
}

static int ignore(int result, enum lttng_error_code code)
{
    return result == negate(code) ? 0 : result;
}

// Returns whether all of the name fits.
static bool copy_name(char field[LTTNG_SYMBOL_NAME_LEN], const char *name)
{
    return memccpy(field, name, 0, LTTNG_SYMBOL_NAME_LEN);
}

static int create(const struct lttng_request *request)
{
    struct lttng_session_descriptor *descriptor =
        ctl.session_descriptor_local_create(request->session, request->folder);
    if (!descriptor)
        return -LTTNG_ERR_INVALID;
    int result = negate(ctl.create_session_ext(descriptor));
    ctl.session_descriptor_destroy(descriptor);
    return result;
}

static int add_channel(struct lttng_handle *handle, const struct lttng_request *request)
{
    static const enum lttng_event_context_type contexts[] = {LTTNG_EVENT_CONTEXT_VPID,
                                                             LTTNG_EVENT_CONTEXT_VTID};
    struct lttng_channel *channel = ctl.channel_create(&handle->domain);
    if (!channel)
        return -LTTNG_ERR_NOMEM;
    channel->attr.subbuf_size = request->subbuf_bytes;
    channel->attr.num_subbuf = request->subbuf_count;
    int result = copy_name(channel->name, request->channel) ? ctl.enable_channel(handle, channel)
                                                            : -LTTNG_ERR_INVALID_CHANNEL_NAME;
    ctl.channel_destroy(channel);
    for (size_t i = 0; i < COUNT_OF(contexts) && result >= 0; i++)
        result = ctl.add_context(handle, &(struct lttng_event_context){.ctx = contexts[i]}, NULL,
                                 request->channel);
    return result;
}

static int enable_rule(struct lttng_handle *handle, const struct lttng_request *request)
{
    struct lttng_event *event = ctl.event_create();
    if (!event)
        return -LTTNG_ERR_NOMEM;
    event->type = LTTNG_EVENT_TRACEPOINT;
    event->loglevel_type = LTTNG_EVENT_LOGLEVEL_ALL;
    event->loglevel = -1;
    int result = copy_name(event->name, request->rule)
                     ? ctl.enable_event(handle, event, request->channel)
                     : -LTTNG_ERR_INVALID;
    ctl.event_destroy(event);
    return result;
}

static int add_domain_losses(struct lttng_request *request, struct lttng_domain *domain)
{
    struct lttng_handle *handle = ctl.create_handle(request->session, domain);
    if (!handle)
        return -LTTNG_ERR_NOMEM;
    scoped_free struct lttng_channel *channels = NULL;
    int count = ctl.list_channels(handle, &channels);
    ctl.destroy_handle(handle);
    for (int i = 0; i < count; i++) {
        uint64_t events, packets;
        if (ctl.channel_get_discarded_event_count(&channels[i], &events) < 0 ||
            ctl.channel_get_lost_packet_count(&channels[i], &packets) < 0)
            return -LTTNG_ERR_INVALID;
        request->result.discarded_events += events;
        request->result.lost_packets += packets;
    }
    return ignore(ignore(count, LTTNG_ERR_UST_CHAN_NOT_FOUND), LTTNG_ERR_KERN_CHAN_NOT_FOUND);
}

// The other domains, those of Java and Python, record into channels of user space.
static int count_losses(struct lttng_request *request)
{
    scoped_free struct lttng_domain *domains = NULL;
    int count = ctl.list_domains(request->session, &domains), result = count;
    for (int i = 0; i < count && result >= 0; i++)
        if (domains[i].type == LTTNG_DOMAIN_UST || domains[i].type == LTTNG_DOMAIN_KERNEL)
            result = add_domain_losses(request, &domains[i]);
    return result;
}

static int list_rules(struct lttng_handle *handle, const char *channel,
                      struct lttng_listing *listing)
{
    scoped_free struct lttng_event *events = NULL;
    int count = ctl.list_events(handle, channel, &events);
    for (int i = 0; i < count; i++)
        vec_push(&listing->rules,
                 (struct lttng_rule){channel, arena_strdup(&listing->arena, events[i].name),
                                     events[i].enabled > 0});
    return count;
}

static int list_channels(struct lttng_handle *handle, struct lttng_listing *listing)
{
    scoped_free struct lttng_channel *channels = NULL;
    int count = ctl.list_channels(handle, &channels);
    int result = ignore(count, LTTNG_ERR_UST_CHAN_NOT_FOUND);
    for (int i = 0; i < count && result >= 0; i++) {
        vec_push(&listing->channels, arena_strdup(&listing->arena, channels[i].name));
        result = list_rules(handle, *vec_last(&listing->channels), listing);
    }
    return result;
}

static int list_session(struct lttng_handle *handle, struct lttng_listing *listing)
{
    scoped_free struct lttng_session *sessions = NULL;
    int count = ctl.list_sessions(&sessions), result = count;
    for (int i = 0; i < count; i++) {
        if (strcmp(sessions[i].name, handle->session_name) != 0)
            continue;
        listing->is_active = sessions[i].enabled;
        listing->takes_snapshots = sessions[i].snapshot_mode;
        listing->output = arena_strdup(&listing->arena, sessions[i].path);
        result = negate(ctl.session_get_creation_time(&sessions[i], &listing->created_s));
        if (result >= 0)
            result = list_channels(handle, listing);
        listing->exists = result >= 0;
    }
    listing->has_daemon = result != -LTTNG_ERR_NO_SESSIOND;
    // The session may have been destroyed between two queries.
    return ignore(result, LTTNG_ERR_SESS_NOT_FOUND);
}

static int perform(struct lttng_handle *handle, struct lttng_request *request)
{
    switch (request->operation) {
    case OPERATION_CREATE:
        return create(request);
    case OPERATION_DESTROY:
        return ctl.destroy_session(request->session);
    case OPERATION_DESTROY_NO_WAIT:
        return ctl.destroy_session_no_wait(request->session);
    case OPERATION_START:
        return ignore(ctl.start_tracing(request->session), LTTNG_ERR_TRACE_ALREADY_STARTED);
    case OPERATION_STOP_NO_WAIT:
        return ignore(ctl.stop_tracing_no_wait(request->session), LTTNG_ERR_TRACE_ALREADY_STOPPED);
    case OPERATION_CHECK_PENDING: {
        int result = ctl.data_pending(request->session);
        request->result.has_pending_data = result > 0;
        return result;
    }
    case OPERATION_ADD_CHANNEL:
        return add_channel(handle, request);
    case OPERATION_ENABLE_RULE:
        return enable_rule(handle, request);
    case OPERATION_DISABLE_RULE:
        return ctl.disable_event(handle, request->rule, request->channel);
    case OPERATION_COUNT_LOSSES:
        return count_losses(request);
    case OPERATION_LIST:
        return list_session(handle, &request->result.listing);
    }
    return -LTTNG_ERR_INVALID;
}

// The library says "no session daemon" for any failure to connect. This looks for the process of
// the user's own daemon.
static struct error *check_daemon_is_gone(void)
{
    const char *folder = getenv("LTTNG_RUNDIR");
    scoped_free char *path = folder ? xformat("%s/lttng-sessiond.pid", folder)
                             : geteuid() == 0
                                 ? xstrdup("/var/run/lttng/lttng-sessiond.pid")
                                 : xformat("%s/.lttng/lttng-sessiond.pid", lttng_home());
    scoped_strbuf text = {0};
    struct error *error = file_read(path, MAX_LINE_BYTES, &text);
    long pid = strtol(strbuf_text(&text), NULL, 10);
    if (!error) {
        scoped_free char *status = xformat("/proc/%ld/stat", pid);
        error = file_read(status, MAX_LINE_BYTES, &text);
    }
    if (error && (error->os_code == EMFILE || error->os_code == ENFILE || error->os_code == ENOMEM))
        return error_context(error, "cannot ask LTTng's session daemon");
    static const char name[] = "(lttng-sessiond) ";
    const char *found = error_discard(error) ? NULL : strstr(strbuf_text(&text), name);
    if (!found || found[strlen(name)] == 'Z')
        return NULL;
    return error_hint(
        error_new("LTTng's session daemon runs as process %ld, but cannot be reached", pid),
        "see whether 'lttng list' works, or restart lttng-sessiond");
}

static struct error *call(struct lttng_request *request)
{
    bool is_list = request->operation == OPERATION_LIST;
    if (!is_loaded)
        TRY(load());
    if (!is_loaded)
        return is_list
                   ? NULL
                   : error_hint(error_new("liblttng-ctl is not installed"), "install lttng-tools");
    struct lttng_domain domain = {.type = LTTNG_DOMAIN_UST, .buf_type = LTTNG_BUFFER_PER_UID};
    struct lttng_handle *handle = ctl.create_handle(request->session, &domain);
    if (!handle)
        return error_new("'%s' cannot name an LTTng session", request->session);
    int result = perform(handle, request);
    ctl.destroy_handle(handle);
    if (result >= 0)
        return NULL;
    if (!is_list)
        return error_new("%s", ctl.strerror(result));
    if (result == -LTTNG_ERR_NO_SESSIOND)
        return check_daemon_is_gone();
    return error_hint(error_new("cannot ask LTTng's session daemon: %s", ctl.strerror(result)),
                      "see whether 'lttng list' works");
}

struct error *lttng_library_call(struct lttng_request *request)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct error *error = call(request);
    pthread_mutex_unlock(&lock);
    return error;
}
#else
struct error *lttng_library_call(struct lttng_request *request)
{
    scoped_free char *command = file_find_command("lttng");
    if (!command && request->operation == OPERATION_LIST)
        return NULL;
    return error_hint(error_new("this graft was built without LTTng"),
                      "install liblttng-ust-dev and liblttng-ctl-dev, and build it again");
}
#endif
