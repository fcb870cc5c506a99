// A session's control socket. It admits only its owner and root, and never waits for a client: the
// session's loop serves each as far as it is ready.
#pragma once

#include "session/command.h"
#include "session/session.h"

struct reply {
    struct strbuf output; // for stdout
    struct strbuf notes;  // for stderr; each ends in a NUL
};

void reply_fini(struct reply *reply);
#define scoped_reply __attribute__((cleanup(reply_fini))) struct reply

// Fills a zeroed command. Relative paths start at `folder`.
typedef struct error *command_parser(const struct strings *words, const char *folder,
                                     struct session_command *command);

struct control_handler {
    command_parser *parse;
    // The pids and tids are those of the session's namespace by now. The client gets the error.
    struct error *(*apply)(void *context, const struct session_commands *commands,
                           struct reply *reply);
    void *context;
};

struct control;

// Claims the key (control/address.h). Clients wait until the session's loop runs.
MUST_USE struct error *control_new(const char *key, struct control **control);
// Removes the socket.
void control_free(struct control *control);
DEFINE_SCOPED(control)

// For `session->services`.
struct service *control_service(struct control *control, struct control_handler handler);
