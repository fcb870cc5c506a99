// A command of graft. Each has a file here, and a row in commands.def.
#pragma once

#include "base/reporter.h"
#include "base/strbuf.h"
#include "control/options.h"

enum { EXIT_USAGE = 2 };
// With a command, graft exits with its status, so its own failures need others.
enum { EXIT_OWN_FAILURE = 125, EXIT_NOT_RUNNABLE = 126, EXIT_NOT_FOUND = 127 };

struct command {
    const char *name;
    const char *summary;
    const char *usage;    // what follows the name
    const char *examples; // lines that end in a newline
    const struct option_use *options;
    const char *const *refused_options; // known only to say why not, and left out of --help
    bool runs_command;                  // its first operand starts the words of another program

    size_t settings_size; // the settings start zeroed
    void (*settings_fini)(void *settings);

    // `status` starts as 0. After an error, 0 stands for the usual 1, or 2 for a usage error.
    struct error *(*run)(void *settings, const struct operands *operands, int *status);
};

// Adds text that anyone may have written. Control characters but newline and tab become escapes.
void command_add_text(struct strbuf *out, const char *text);

// Prints one of graft's own lines on stderr, with control characters made harmless.
PRINTF_LIKE(1) void command_say(const char *format, ...);
void command_say_sentence(const char *sentence);
void command_say_error(const struct error *error);
// Says each sentence with command_say().
struct reporter *command_reporter(void);
