// A session's control socket. It admits only its owner and root, and never waits for a client: the
// session's loop serves each as far as it is ready.
#pragma once

#include "session/command.h"
#include "session/session.h"

struct server_handler {
    // Carries out a client's commands, whose pids and tids are those of the session's namespace by
    // now. The client gets the error, what `reporter` says, and `output` for its stdout.
    struct error *(*apply)(void *context, struct session *session,
                           const struct session_commands *commands, struct reporter *reporter,
                           struct strbuf *output);
    void *context;
    struct reporter *echo; // also hears what clients are told; or NULL
};

struct server;

// Claims the key (control/address.h). Clients wait until the session's loop runs.
MUST_USE struct error *server_new(const char *key, struct server **server);
// Removes the socket.
void server_free(struct server *server);
DEFINE_SCOPED(server)

// For session_add_service().
struct service *server_service(struct server *server, struct server_handler handler);
