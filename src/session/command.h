// One command for a session, such as `enable-event`, taken apart. control/parse.h makes them from
// words: those of a client, or of a line of a script. The command line of `record`, `trace` and
// `top` becomes two, COMMAND_TRACE and COMMAND_ATTACH, which open the session's first batch.
#pragma once

#include "plan/request.h"
#include "process/match.h"

enum command_verb {
    COMMAND_ENABLE_EVENT,
    COMMAND_DISABLE_EVENT,
    COMMAND_ADD_CONTEXT,
    COMMAND_TRACK,
    COMMAND_UNTRACK,
    COMMAND_SNAPSHOT,
    COMMAND_STATUS,
    COMMAND_ENABLE_CHANNEL, // LTTng's business: only `words` is filled
    COMMAND_RUN,            // the sender is about to execute a program, which is to be traced
    COMMAND_TRACE, // an event for each selector of `request`; its other options hold for all events
    COMMAND_ATTACH, // the pids and `processes` to enter, and the tids and `thread_names` that
                    // record
};

enum id_kind { ID_PID, ID_VPID, ID_TID, ID_VTID, ID_KINDS };

struct command_ids {
    bool is_given;
    struct pids ids; // empty with --all
};

struct session_command {
    enum command_verb verb;
    struct strings words;   // as typed, from the verb on
    struct strings origins; // in a script, the "FILE:LINE:COLUMN" of each word
    const char *session, *channel;
    struct strings events; // the NAMEs, or those of -e
    bool is_all, is_userspace;

    // enable-event. Each selector has the event's name. With no process chosen, the event is for
    // every process that the session is in.
    struct request request;
    struct process_choice processes;
    const char *script; // stands for the commands in that file

    struct command_ids ids[ID_KINDS]; // track and untrack; the pids of enable-event
    struct strings contexts;          // add-context
    struct strings thread_names;      // globs
    struct arena arena;               // all the text above
};

void session_command_fini(struct session_command *command);

// Adds to `error`, which may be NULL, where a script has the command, unless it tells that already.
MUST_USE struct error *session_command_blame(const struct session_command *command,
                                             struct error *error);

struct session_commands {
    VEC_OF(struct session_command);
};

bool session_commands_have(const struct session_commands *commands, enum command_verb verb);
void session_commands_fini(struct session_commands *commands);
#define scoped_session_commands                                                                    \
    __attribute__((cleanup(session_commands_fini))) struct session_commands
