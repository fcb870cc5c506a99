// The one grammar of the commands for live sessions, for command lines, scripts and sockets alike.
#pragma once

#include "control/options.h"
#include "session/command.h"

// Each fills a `struct session_command`.
extern const struct option_use enable_event_grammar[], disable_event_grammar[],
    add_context_grammar[], track_grammar[], session_grammar[];

// Fills a zeroed command, which the caller must finish even after an error, with copies of `words`.
// Relative paths start at `folder`; NULL leaves them as they are.
MUST_USE struct error *parse_command(const struct strings *words, const char *folder,
                                     struct session_command *command);
// The same, and after an error `culprit` is the number of the word at fault.
MUST_USE struct error *parse_command_and_blame(const struct strings *words, const char *folder,
                                               struct session_command *command, size_t *culprit);
