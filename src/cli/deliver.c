#include "cli/deliver.h"

#include "cli/command.h"
#include "control/address.h"
#include "control/client.h"
#include "lttng/ctl.h"
#include "lttng_session/commands.h"

#include <pwd.h>
#include <unistd.h>

// Lets root reach another user's session by its name alone. Any user can choose any name, so an
// LTTng session of root's own with that name takes precedence.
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

struct error *deliver_through(int fd, const char *session, const struct session_commands *commands)
{
    scoped_strbuf output = {0};
    struct error *error =
        fd >= 0 ? client_send(fd, commands, command_reporter(), &output)
                : lttng_commands_apply(session, commands, command_reporter(), &output);
    // The text names files and processes, and their names may hold control characters.
    scoped_strbuf escaped = {0};
    command_add_text(&escaped, strbuf_text(&output));
    fputs(strbuf_text(&escaped), stdout);
    return error;
}

struct error *deliver_commands(const char *session, const struct session_commands *commands)
{
    scoped_fd fd = -1;
    TRY(deliver_connect(session, &fd));
    return deliver_through(fd, session, commands);
}
