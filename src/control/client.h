// The client's side of a session's control socket.
#pragma once

#include "base/reporter.h"
#include "base/strbuf.h"
#include "session/command.h"

// Sends commands through a socket from address_connect(), and returns once they are in force or
// refused. The session's notes go to `reporter`. Its text for stdout is appended to `output`
// unescaped, and can hold any name of a file or a process.
//
// A `run` command also allows the session's process, and no other, to trace the caller under Yama.
MUST_USE struct error *client_send(int fd, const struct session_commands *commands,
                                   struct reporter *reporter, struct strbuf *output);
