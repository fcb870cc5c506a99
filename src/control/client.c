#include "control/client.h"

#include "base/file.h"
#include "control/address.h"
#include "control/wire.h"
#include "process/namespace.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

// `graft run` is not a descendant of the session, so under Yama it must name its tracer. A session
// outside the caller's PID namespace has no pid here, and cannot be named.
static void allow_tracer(int fd, const struct session_commands *commands)
{
    pid_t session = address_peer(fd).pid;
    vec_each (command, commands)
        if (command->verb == COMMAND_RUN && session)
            prctl(PR_SET_PTRACER, session);
}

// A session in an inner PID namespace cannot see its client, so the client translates the ids.
static void add_translations(struct strbuf *request, pid_t server, const struct pids *ids)
{
    vec_each (id, ids) {
        scoped_free char *pair = xformat("%d=%d", *id, namespace_id_for(server, *id));
        wire_add(request, WIRE_ID, pair);
    }
}

static void encode_request(int fd, const struct session_commands *commands, struct strbuf *request)
{
    struct ucred server = address_peer(fd);
    wire_add(request, WIRE_VERSION, GRAFT_VERSION);
    scoped_free char *folder = getcwd(NULL, 0);
    wire_add(request, WIRE_FOLDER, folder ? folder : "/");
    vec_each (command, commands) {
        if (server.pid) {
            add_translations(request, server.pid, &command->ids[ID_PID].ids);
            add_translations(request, server.pid, &command->ids[ID_TID].ids);
        }
        vec_each (word, &command->words)
            wire_add(request, WIRE_WORD, *word);
        vec_each (origin, &command->origins)
            wire_add(request, WIRE_ORIGIN, *origin);
        wire_add(request, WIRE_COMMAND, "");
    }
    wire_add(request, WIRE_END, "");
}

static struct error *decode_reply(const struct strbuf *message, struct reporter *reporter,
                                  struct strbuf *output)
{
    struct error *error = NULL;
    for (struct wire_field field = {0}; wire_next(message, &field);) {
        if (field.tag == WIRE_OUTPUT)
            strbuf_add(output, field.text);
        else if (field.tag == WIRE_NOTE)
            reporter_say(reporter, "%s", field.text);
        else if (field.tag == WIRE_ERROR && !error)
            error = error_new("%s", field.text);
        else if (field.tag == WIRE_USAGE_ERROR && !error)
            error = error_usage("%s", field.text);
        else if (field.tag == WIRE_HINT && error)
            error = error_hint(error, "%s", field.text);
    }
    return error;
}

struct error *client_send(int fd, const struct session_commands *commands,
                          struct reporter *reporter, struct strbuf *output)
{
    allow_tracer(fd, commands);
    scoped_strbuf request = {0};
    encode_request(fd, commands, &request);
    if (request.length > WIRE_MAX_BYTES)
        return error_new("a session takes at most %d MiB of commands at a time",
                         WIRE_MAX_BYTES >> 20);
    for (size_t sent = 0; sent < request.length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(send(fd, request.bytes + sent, request.length - sent, MSG_NOSIGNAL));
        if (count < 0)
            break;
        sent += (size_t)count;
    }
    scoped_strbuf message = {0};
    error_free(file_read_fd(fd, "the session", WIRE_MAX_BYTES, &message));
    if (!wire_is_whole(&message))
        return error_os(ECONNRESET, "the session ended before it answered");
    return decode_reply(&message, reporter, output);
}
