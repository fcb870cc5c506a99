#include "control/server.h"

#include "control/address.h"
#include "control/parse.h"
#include "control/wire.h"
#include "process/namespace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

// Beyond this many, the client that has been there longest makes room.
enum { MAX_CLIENTS = 64, READ_BYTES = 65536 };

struct client {
    int fd;
    struct ucred peer; // its pid is 0 if it is outside the session's PID namespace
    struct strbuf request, reply;
    size_t sent;
};

struct server {
    struct service service; // its descriptor is an epoll set
    int listen_fd;
    char *path;
    struct server_handler handler;
    struct reporter reporter;   // a note that one client has had is not repeated to the next
    struct client *answered;    // the client that the reporter writes to
    vec(struct client) clients; // oldest first
};

static void watch(const struct server *server, int operation, int fd, uint32_t events)
{
    epoll_ctl(server->service.fd, operation, fd, &(struct epoll_event){.events = events});
}

static void drop_client(struct server *server, size_t index)
{
    struct client *client = &server->clients.items[index];
    watch(server, EPOLL_CTL_DEL, client->fd, 0);
    close(client->fd);
    strbuf_fini(&client->request);
    strbuf_fini(&client->reply);
    memmove(client, client + 1, (--server->clients.count - index) * sizeof *client);
}

static pid_t translate(const struct client *client, pid_t id)
{
    if (client->peer.pid)
        return namespace_id_from(client->peer.pid, id);
    for (struct wire_field field = {0}; wire_next(&client->request, &field);) {
        char *end;
        if (field.tag == WIRE_ID && strtol(field.text, &end, 10) == id && *end == '=')
            return (pid_t)strtol(end + 1, NULL, 10);
    }
    return 0;
}

static struct error *translate_all(const struct client *client, struct pids *ids)
{
    vec_each (id, ids) {
        pid_t own = translate(client, *id);
        if (own <= 0)
            return error_hint(
                error_new(
                    "no process or thread %d of your PID namespace can be seen by the session",
                    *id),
                "'ps -eL' lists yours; a session sees its own namespace and those inside it");
        *id = own;
    }
    return NULL;
}

static struct error *add_command(const struct client *client, const struct strings *words,
                                 const char *folder, struct session_commands *commands)
{
    vec_push(commands, (struct session_command){0});
    struct session_command *command = vec_last(commands);
    TRY(parse_command(words, folder, command));
    TRY(translate_all(client, &command->ids[ID_PID].ids));
    return translate_all(client, &command->ids[ID_TID].ids);
}

static struct error *apply(struct server *server, struct session *session,
                           const struct client *client, struct strbuf *output)
{
    if (client->peer.uid != geteuid() && client->peer.uid != 0)
        return error_hint(error_new("the session belongs to another user (uid %u)", geteuid()),
                          "run graft as that user, or as root");
    struct wire_field field = {0};
    if (!wire_next(&client->request, &field) || field.tag != WIRE_VERSION ||
        strcmp(field.text, GRAFT_VERSION) != 0)
        return error_hint(error_new("the session is run by graft " GRAFT_VERSION),
                          "use the same version to control it");
    scoped_session_commands commands = {0};
    scoped_vec struct strings words = {0};
    scoped_vec struct strings origins = {0};
    const char *folder = "/";
    while (wire_next(&client->request, &field)) {
        if (field.tag == WIRE_FOLDER)
            folder = field.text;
        if (field.tag == WIRE_WORD)
            vec_push(&words, field.text);
        if (field.tag == WIRE_ORIGIN)
            vec_push(&origins, field.text);
        if (field.tag != WIRE_COMMAND)
            continue;
        struct error *error = add_command(client, &words, folder, &commands);
        if (error)
            return origins.count ? error_context(error, "%s", origins.items[0]) : error;
        struct session_command *command = vec_last(&commands);
        for (size_t i = 0; i < origins.count && i < command->words.count; i++)
            vec_push(&command->origins, arena_strdup(&command->arena, origins.items[i]));
        words.count = origins.count = 0;
    }
    return server->handler.apply(server->handler.context, session, &commands, &server->reporter,
                                 output);
}

static void tell_client(void *context, const char *sentence)
{
    const struct server *server = context;
    wire_add(&server->answered->reply, WIRE_NOTE, sentence);
    if (server->handler.echo)
        reporter_say_once(server->handler.echo, sentence);
}

static void answer(struct server *server, struct session *session, struct client *client)
{
    scoped_strbuf output = {0};
    server->answered = client;
    scoped(error) error = apply(server, session, client, &output);
    wire_add(&client->reply, WIRE_OUTPUT, strbuf_text(&output));
    if (error)
        wire_add(&client->reply, error->is_usage ? WIRE_USAGE_ERROR : WIRE_ERROR, error->message);
    if (error && error->hint)
        wire_add(&client->reply, WIRE_HINT, error->hint);
    wire_add(&client->reply, WIRE_END, "");
    watch(server, EPOLL_CTL_MOD, client->fd, EPOLLOUT);
}

// Returns whether there is more to do for the client.
static bool serve_client(struct server *server, struct session *session, struct client *client)
{
    if (!client->reply.length) {
        char bytes[READ_BYTES];
        ssize_t count = recv(client->fd, bytes, sizeof bytes, 0);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        strbuf_add_bytes(&client->request, bytes, (size_t)count);
        if (!wire_is_whole(&client->request))
            return client->request.length <= WIRE_MAX_BYTES;
        answer(server, session, client);
    }
    ssize_t count = send(client->fd, client->reply.bytes + client->sent,
                         client->reply.length - client->sent, MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN;
    client->sent += (size_t)count;
    return client->sent < client->reply.length;
}

static void admit(struct server *server)
{
    struct client client = {
        .fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (client.fd < 0)
        return;
    if (server->clients.count == MAX_CLIENTS)
        drop_client(server, 0);
    client.peer = address_peer(client.fd);
    watch(server, EPOLL_CTL_ADD, client.fd, EPOLLIN);
    vec_push(&server->clients, client);
}

static void serve(struct service *service, struct session *session)
{
    struct server *server = (struct server *)service;
    admit(server);
    for (size_t i = 0; i < server->clients.count;) {
        if (serve_client(server, session, &server->clients.items[i]))
            i++;
        else
            drop_client(server, i);
    }
}

struct error *server_new(const char *key, struct server **out)
{
    scoped(server) server = xcalloc(1, sizeof *server);
    server->listen_fd = -1;
    server->reporter = (struct reporter){.say = tell_client, .context = server};
    server->service = (struct service){.fd = epoll_create1(EPOLL_CLOEXEC), .run = serve};
    if (server->service.fd < 0)
        return error_os(errno, "cannot watch the control socket");
    TRY(address_listen(key, &server->listen_fd, &server->path));
    watch(server, EPOLL_CTL_ADD, server->listen_fd, EPOLLIN);
    *out = take(server);
    return NULL;
}

void server_free(struct server *server)
{
    if (server->path)
        unlink(server->path);
    while (server->clients.count)
        drop_client(server, server->clients.count - 1);
    vec_fini(&server->clients);
    reporter_fini(&server->reporter);
    fd_cleanup(&server->listen_fd);
    fd_cleanup(&server->service.fd);
    free(server->path);
    free(server);
}

struct service *server_service(struct server *server, struct server_handler handler)
{
    server->handler = handler;
    return &server->service;
}
