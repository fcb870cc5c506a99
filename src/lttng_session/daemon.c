#include "lttng_session/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "control/address.h"
#include "control/server.h"
#include "control/signals.h"
#include "control/status.h"
#include "lttng/home.h"
#include "session/apply.h"
#include "session/status.h"
#include "sinks/discard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_INTERVAL_NS = 100 * NS_PER_MS,
    LOOKS_WITHOUT_DAEMON = 3,
    FIRST_COMMAND_S = 30,
    SCRATCH_BYTES = 64 * 1024,
    SPARE_BUFFERS = 128,
    MOST_NOTES = 20,
    MOST_COMPLAINT_BYTES = 8192,
};

struct graft_daemon {
    struct service service;
    const struct lttng_listing *lttng; // as it was at the start
    uint64_t started_ns;
    bool has_seen_rules;

    // The latest of what the session had to say while no client was listening; `status` shows it.
    struct reporter reporter;
    vec(char *) notes;
    bool is_serving;

    // LTTng's daemon is asked on another thread: if it hangs, the processes must still be served.
    pthread_t asker;
    bool is_asking, has_failed;
    unsigned looks_without_daemon; // in a row
    struct lttng_listing answer;
};

static void keep_note(void *context, const char *sentence)
{
    struct graft_daemon *self = context;
    if (!self->is_serving)
        return;
    if (self->notes.count == MOST_NOTES) {
        free(self->notes.items[0]);
        memmove(self->notes.items, self->notes.items + 1,
                --self->notes.count * sizeof *self->notes.items);
    }
    vec_push(&self->notes, xstrdup(sentence));
}

static void *ask(void *answer)
{
    return lttng_ctl_list_blocking(answer);
}

// A new session may have taken the name within the same second, but it has none of the rules.
static bool is_same_session(struct graft_daemon *self)
{
    bool has_rules = false;
    vec_each (rule, &self->answer.rules)
        has_rules |= lttng_rule_is_grafts(rule);
    self->has_seen_rules |= has_rules;
    return self->answer.exists && self->answer.created_s == self->lttng->created_s &&
           has_rules == self->has_seen_rules;
}

// A failure tells nothing of the LTTng session, and one refused connection little of its daemon.
static bool has_lttng_session_ended(struct graft_daemon *self, struct error *error)
{
    if (error && !self->has_failed)
        reporter_say(&self->reporter, "the probes were kept when a look at the session failed: %s",
                     error->message);
    self->has_failed = error_discard(error);
    if (self->has_failed || self->answer.has_daemon)
        self->looks_without_daemon = 0;
    if (self->has_failed)
        return false;
    return self->answer.has_daemon ? !is_same_session(self)
                                   : ++self->looks_without_daemon == LOOKS_WITHOUT_DAEMON;
}

static void look_at_lttng_session(struct service *service, struct session *session)
{
    struct graft_daemon *self = (struct graft_daemon *)service;
    void *error = NULL;
    if (self->is_asking && pthread_tryjoin_np(self->asker, &error) != 0)
        return;
    bool is_over = self->is_asking && has_lttng_session_ended(self, error);
    is_over |= !session_event_count(session) &&
               clock_now_ns() - self->started_ns > FIRST_COMMAND_S * (uint64_t)NS_PER_S;
    lttng_listing_fini(&self->answer);
    self->answer = (struct lttng_listing){.name = self->lttng->name};
    self->is_asking = !is_over && pthread_create(&self->asker, NULL, ask, &self->answer) == 0;
    if (is_over)
        session_end(session);
}

static struct error *apply(void *context, struct session *session,
                           const struct session_commands *commands, struct reporter *reporter,
                           struct strbuf *output)
{
    const struct graft_daemon *self = context;
    struct error *error = session_apply(session, reporter, commands);
    error = error ? error : status_answer(session, commands, output);
    vec_each (note, &self->notes)
        if (session_commands_have(commands, COMMAND_STATUS) && !strstr(strbuf_text(output), *note))
            strbuf_format(output, "Note: %s\n", *note);
    if (!session_event_count(session))
        session_end(session); // before the client goes on
    return error;
}

// The process exits after this, so it frees nothing.
static struct error *serve(const struct lttng_listing *lttng, struct server *server)
{
    static struct graft_daemon self; // the asker may outlast this function
    self = (struct graft_daemon){
        .service = {.fd = -1, .interval_ns = LOOK_INTERVAL_NS, .run = look_at_lttng_session},
        .lttng = lttng,
        .started_ns = clock_now_ns(),
        .reporter = {.say = keep_note, .context = &self},
    };
    struct session_options options = {
        .sink = discard_sink(),
        .reporter = &self.reporter,
        .follows_children = true,
        .feeds_lttng = true,
        .is_open_ended = true,
        .geometry = {.on_full = ON_FULL_DROP,
                     .buffer_bytes = SCRATCH_BYTES,
                     .spare_buffers = SPARE_BUFFERS},
        .flush_interval_ns = LOOK_INTERVAL_NS,
    };
    struct session *session = NULL;
    TRY(session_new(&options, &session));
    struct session_command first = {.verb = COMMAND_TRACE,
                                    .request = {.has_no_default = true, .keeps_entries = true}};
    TRY(session_apply(session, &self.reporter,
                      &(struct session_commands){.items = &first, .count = 1}));
    struct signals signals;
    TRY(signals_take(&signals));
    TRY(session_start(session, &signals.service, &signals.inheritance));
    self.is_serving = true;
    session_add_service(session, &self.service);
    session_add_service(session,
                        server_service(server, (struct server_handler){apply, &self, NULL}));
    session_run(session);
    if (self.is_asking)
        pthread_detach(self.asker);
    return session_finish(session);
}

// It keeps nothing of the command that started it: a pipe would stay open, a folder in use.
static __attribute__((noreturn)) void become_daemon(const struct lttng_listing *lttng,
                                                    const char *key, int ready_fd)
{
    enum { READY_FD = STDERR_FILENO + 1 };
    if (setsid() < 0 || fork() != 0 || chdir("/") < 0 || dup2(ready_fd, READY_FD) < 0)
        _exit(0);
    closefrom(READY_FD + 1);
    for (int fd = STDIN_FILENO; fd < READY_FD; fd++) {
        close(fd);
        open("/dev/null", O_RDWR);
    }
    struct server *server = NULL;
    struct error *error = server_new(key, &server);
    if (error && error->os_code != EADDRINUSE) // or another client has been quicker
        dprintf(READY_FD, "%s", error->message);
    close(READY_FD);
    if (error)
        _exit(EXIT_FAILURE);
    error = serve(lttng, server);
    server_free(server);
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

static struct error *start_daemon(const struct lttng_listing *session, const char *key)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    scoped_fd reader = ends[0];
    pid_t pid = fork();
    int cause = errno;
    if (pid == 0)
        become_daemon(session, key, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return error_os(cause, "cannot fork");
    waitpid(pid, NULL, 0);
    scoped_strbuf complaint = {0};
    TRY(file_read_fd(reader, "a pipe", MOST_COMPLAINT_BYTES, &complaint));
    return complaint.length ? error_new("%s", complaint.bytes) : NULL;
}

struct error *daemon_connect(const struct lttng_listing *session, bool may_start, int *fd)
{
    scoped_free char *identity =
        xformat("%s\n%s\n%" PRIu64, lttng_home(), session->name, session->created_s);
    scoped_free char *key = xformat(".lttng-%016" PRIx64, map_hash(identity, strlen(identity)));
    scoped_free char *own_key = xformat("%u/%s", geteuid(), key);
    TRY(address_connect(own_key, fd));
    if (*fd >= 0 || !may_start)
        return NULL;
    TRY(start_daemon(session, key), "cannot start the background graft");
    TRY(address_connect(own_key, fd));
    return *fd < 0 ? error_new("the background graft has ended at once") : NULL;
}
