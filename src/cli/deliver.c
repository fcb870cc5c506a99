#include "cli/deliver.h"

#include "cli/command.h"
#include "control/address.h"
#include "lttng/daemon.h"
#include "lttng_session/commands.h"

#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// `graft run` is no descendant of the session, so Yama wants it to name who may trace it. One
// outside the caller's PID namespace has no pid to be named by.
static void admit_tracer(int fd, const struct session_commands *commands)
{
    pid_t session = address_peer(fd).pid;
    vec_each (command, commands)
        if (command->verb == COMMAND_RUN && session)
            prctl(PR_SET_PTRACER, session);
}

struct error *deliver_through(int fd, const struct session_commands *commands)
{
    admit_tracer(fd, commands);
    scoped_reply reply = {0};
    struct error *error = client_send(fd, commands, &reply);
    for (size_t at = 0; at < reply.notes.length; at += strlen(reply.notes.bytes + at) + 1)
        command_say("%s", reply.notes.bytes + at);
    // It names files and processes, which anyone may have called anything.
    scoped_strbuf output = {0};
    command_add_text(&output, strbuf_text(&reply.output));
    fputs(strbuf_text(&output), stdout);
    return error;
}

// Anyone can give a session any name, so root's own LTTng session comes first.
static struct error *connect_to_other_user(const char *session, int *fd)
{
    scoped_vec struct address_owners owners = {0};
    address_find_owners(session, &owners);
    scoped_lttng_listing own = {.name = session};
    if (owners.count)
        TRY(lttng_ctl_list(&own));
    if (!owners.count || own.exists)
        return NULL;
    uid_t uid = owners.items[0];
    if (owners.count > 1)
        return error_hint(error_new("several users have a session named '%s'", session),
                          "choose one with -s %u/%s or -s %u/%s", uid, session, owners.items[1],
                          session);
    scoped_free char *key = xformat("%u/%s", uid, session);
    TRY(address_connect(key, fd));
    const struct passwd *account = getpwuid(uid);
    if (*fd >= 0 && address_peer(*fd).uid != geteuid())
        command_say("you have no session named '%s', so this goes to that of %s (-s %s)", session,
                    account ? account->pw_name : "another user", key);
    return NULL;
}

struct error *deliver_connect(const char *session, int *fd)
{
    *fd = -1;
    if (!session || *session == '.')
        return NULL;
    TRY(address_connect(session, fd));
    return *fd < 0 ? connect_to_other_user(session, fd) : NULL;
}

struct error *deliver_commands(const char *session, const struct session_commands *commands)
{
    scoped_fd fd = -1;
    TRY(deliver_connect(session, &fd));
    return fd >= 0 ? deliver_through(fd, commands) : lttng_commands_deliver(session, commands);
}
