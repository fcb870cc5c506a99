#include "lttng_session/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "control/address.h"
#include "lttng/home.h"
#include "session/apply.h"
#include "sinks/discard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_INTERVAL_MS = 100,
    LOOKS_WITHOUT_DAEMON = 3,
    FIRST_COMMAND_S = 30,
    SCRATCH_BYTES = 64 * 1024,
    SPARE_BUFFERS = 128,
    MOST_REMARKS = 20,
    MOST_COMPLAINT_BYTES = 8192,
};

struct keeper {
    struct service service;
    const struct lttng_listing *lttng; // as it was at the start
    struct session *session;
    struct steering *steering;
    bool has_seen_rules;

    // The daemon is asked on another thread: if it hangs, the processes must still be served.
    pthread_t asker;
    bool is_asking, has_failed;
    unsigned looks_without_daemon; // in a row
    struct lttng_listing answer;
};

// The latest of what the session had to say while no client was listening; `status` shows it.
static vec(char *) remarks;
static const struct session *listened;

static void remember(const char *sentence)
{
    if (!listened || listened->transcript)
        return;
    if (remarks.count == MOST_REMARKS) {
        free(remarks.items[0]);
        memmove(remarks.items, remarks.items + 1, --remarks.count * sizeof *remarks.items);
    }
    vec_push(&remarks, xstrdup(sentence));
}

static void *ask(void *answer)
{
    return lttng_ctl_list_blocking(answer);
}

// A new session may have taken the name within the same second, but it has none of the rules.
static bool is_same_session(struct keeper *keeper)
{
    bool has_rules = false;
    vec_each (rule, &keeper->answer.rules)
        has_rules |= lttng_rule_is_grafts(rule);
    keeper->has_seen_rules |= has_rules;
    return keeper->answer.exists && keeper->answer.created_s == keeper->lttng->created_s &&
           has_rules == keeper->has_seen_rules;
}

// A failure tells nothing of the session, and one refused connection little of the daemon.
static void weigh_answer(struct keeper *keeper, struct error *error)
{
    if (error && !keeper->has_failed)
        session_say(keeper->session, "the probes were kept when a look at the session failed: %s",
                    error->message);
    keeper->has_failed = error_discard(error);
    if (keeper->has_failed || keeper->answer.has_daemon)
        keeper->looks_without_daemon = 0;
    if (keeper->has_failed)
        return;
    keeper->session->is_over |= keeper->answer.has_daemon
                                    ? !is_same_session(keeper)
                                    : ++keeper->looks_without_daemon == LOOKS_WITHOUT_DAEMON;
}

static void look_at_session(struct service *service)
{
    struct keeper *keeper = (struct keeper *)service;
    struct session *session = keeper->session;
    void *error = NULL;
    if (keeper->is_asking && pthread_tryjoin_np(keeper->asker, &error) != 0)
        return;
    if (keeper->is_asking)
        weigh_answer(keeper, error);
    session->is_over |= !steering_event_count(keeper->steering) &&
                        clock_now_ns() - session->started_ns > FIRST_COMMAND_S * (uint64_t)NS_PER_S;
    lttng_listing_fini(&keeper->answer);
    keeper->answer = (struct lttng_listing){.name = keeper->lttng->name};
    keeper->is_asking =
        !session->is_over && pthread_create(&keeper->asker, NULL, ask, &keeper->answer) == 0;
}

static void add_remarks(struct strbuf *status)
{
    vec_each (remark, &remarks)
        if (!strstr(strbuf_text(status), *remark))
            strbuf_format(status, "Note: %s\n", *remark);
}

static struct error *apply(void *context, const struct session_commands *commands,
                           struct reply *reply)
{
    struct keeper *keeper = context;
    struct error *error = session_apply(keeper->steering, commands, reply);
    vec_each (command, commands)
        if (command->verb == COMMAND_STATUS)
            add_remarks(&reply->output);
    if (!steering_event_count(keeper->steering))
        session_end(keeper->session); // before the client goes on
    return error;
}

static struct error *keep(const struct lttng_listing *lttng, command_parser *parse,
                          struct control *control)
{
    struct request request = {.has_no_default = true, .keeps_entries = true};
    struct session_options options = {
        .request = &request,
        .sink = discard_sink(),
        .say = remember,
        .follows_children = true,
        .feeds_lttng = true,
        .is_open_ended = true,
        .geometry = {.on_full = ON_FULL_DROP,
                     .buffer_bytes = SCRATCH_BYTES,
                     .spare_buffers = SPARE_BUFFERS},
        .flush_interval_ns = LOOK_INTERVAL_MS * (uint64_t)NS_PER_MS,
    };
    static struct keeper keeper; // the asker may outlast this function
    keeper.service = (struct service){
        .fd = -1, .interval_ns = options.flush_interval_ns, .run = look_at_session};
    keeper.lttng = lttng;
    TRY(session_new(&options, &keeper.session));
    keeper.steering = steering_new(keeper.session);
    TRY(session_start(keeper.session));
    listened = keeper.session;
    vec_push(&keeper.session->services, &keeper.service);
    vec_push(&keeper.session->services,
             control_service(control, (struct control_handler){parse, apply, &keeper}));
    struct error *error = session_run(keeper.session);
    session_free(keeper.session);
    return error;
}

// It keeps nothing of the command that started it: a pipe would stay open, a folder in use.
static __attribute__((noreturn)) void become_keeper(const struct lttng_listing *lttng,
                                                    command_parser *parse, const char *key,
                                                    int ready_fd)
{
    enum { READY_FD = STDERR_FILENO + 1 };
    if (setsid() < 0 || fork() != 0 || chdir("/") < 0 || dup2(ready_fd, READY_FD) < 0)
        _exit(0);
    closefrom(READY_FD + 1);
    for (int fd = STDIN_FILENO; fd < READY_FD; fd++) {
        close(fd);
        open("/dev/null", O_RDWR);
    }
    struct control *control = NULL;
    struct error *error = control_new(key, &control);
    if (error && error->os_code != EADDRINUSE) // or another client has been quicker
        dprintf(READY_FD, "%s", error->message);
    close(READY_FD);
    if (error)
        _exit(EXIT_FAILURE);
    error = keep(lttng, parse, control);
    control_free(control);
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

static struct error *start_keeper(const struct lttng_listing *session, command_parser *parse,
                                  const char *key)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_os(errno, "cannot make a pipe");
    scoped_fd reader = ends[0];
    pid_t pid = fork();
    int cause = errno;
    if (pid == 0)
        become_keeper(session, parse, key, ends[1]);
    close(ends[1]);
    if (pid < 0)
        return error_os(cause, "cannot fork");
    waitpid(pid, NULL, 0);
    scoped_strbuf complaint = {0};
    TRY(file_read_fd(reader, "a pipe", MOST_COMPLAINT_BYTES, &complaint));
    return complaint.length ? error_new("%s", complaint.bytes) : NULL;
}

struct error *keeper_connect(const struct lttng_listing *session, command_parser *parse,
                             bool may_start, int *fd)
{
    scoped_free char *identity =
        xformat("%s\n%s\n%" PRIu64, lttng_home(), session->name, session->created_s);
    scoped_free char *key = xformat(".lttng-%016" PRIx64, map_hash(identity, strlen(identity)));
    scoped_free char *own_key = xformat("%u/%s", geteuid(), key);
    TRY(address_connect(own_key, fd));
    if (*fd >= 0 || !may_start)
        return NULL;
    TRY(start_keeper(session, parse, key), "cannot start the background graft");
    TRY(address_connect(own_key, fd));
    return *fd < 0 ? error_new("the background graft has ended at once") : NULL;
}
