// --script: a file of commands for a session, one a line, as they would be typed at a shell.
#pragma once

#include "session/command.h"

enum { SCRIPT_MAX_BYTES = 1 << 20, SCRIPT_MAX_LINE_BYTES = 1 << 16 };

// Appends the commands of the file; "-" is stdin. An error starts with FILE:LINE:COLUMN.
MUST_USE struct error *script_read(const char *path, struct session_commands *commands);
