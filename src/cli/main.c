#include "base/file.h"
#include "cli/command.h"
#include "cli/messages.h"
#include "control/habits.h"
#include "image/debuginfod.h"
#include "match/suggest.h"

#include <string.h>

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

static void print_overview(FILE *out)
{
    fputs("Usage: graft COMMAND [OPTION...]\n\n"
          "Trace the calls of an unmodified program, with their arguments.\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-14s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'graft COMMAND --help' lists a command's options; 'graft --version' prints the "
          "version.\n",
          out);
}

static void print_help(const struct command *command)
{
    printf("Usage: graft %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    options_print_help(command->options, command->refused_options, stdout);
    printf("\nExamples:\n%s", command->examples);
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    return NULL;
}

static void refuse_command(const char *name)
{
    const char *advice = habits_advise_on_command(name);
    scoped_free char *program = advice ? NULL : file_find_command(name);
    scoped_suggestions suggestions = {.wanted = name};
    for (const struct command *const *command = commands; *command; command++)
        suggest_offer(&suggestions, (*command)->name, (*command)->name);
    scoped_strbuf text = {0};
    if (advice)
        strbuf_format(&text, "; %s", advice);
    else if (program)
        strbuf_format(&text, "; 'graft trace -- %s' traces that program", name);
    else if (*name == '-')
        strbuf_add(&text, "; options follow one, as in 'graft trace -f FUNCTION -p PID'");
    else
        suggest_print(&suggestions, &text);
    advice = *name == '-' ? habits_advise_on_option(name) : NULL;
    command_say("'%s' is not a command%s\n       %s", name, strbuf_text(&text),
                advice ? advice : "'graft --help' lists the commands");
}

static bool names_command(char *const *arguments)
{
    while (*arguments && strcmp(*arguments, "--") != 0)
        arguments++;
    return *arguments && arguments[1];
}

static int run(const struct command *command, char *const *arguments)
{
    scoped_free void *settings = xcalloc(1, command->settings_size);
    struct operands operands = {0};
    int status = 0;
    debuginfod_report_to(command_say_sentence);
    scoped(error) error =
        options_parse(command->options, arguments, command->runs_command, settings, &operands);
    if (error) {
        error->is_usage = true;
        status = command->runs_command && names_command(arguments) ? EXIT_OWN_FAILURE : 0;
    } else if (operands.wants_help) {
        print_help(command);
    } else {
        error = command->run(settings, &operands, &status);
    }
    if (command->settings_fini)
        command->settings_fini(settings);
    vec_fini(&operands.words);
    if (!error)
        return status;

    if (error->is_usage && !error->hint)
        error = error_hint(error, "see 'graft %s --help'", command->name);
    command_say_error(error);
    if (status)
        return status;
    return error->is_usage ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("graft " GRAFT_VERSION);
        return 0;
    }
    bool wants_help =
        !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return 0;
    }
    const char *name = argv[wants_help ? 2 : 1];
    const struct command *command = find_command(name);
    if (!command) {
        refuse_command(name);
        return EXIT_USAGE;
    }
    if (wants_help) {
        print_help(command);
        return 0;
    }
    int status = run(command, argv + 2);
    messages_finish();
    return status;
}
