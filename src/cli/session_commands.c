// The commands that work on a live session. They differ only in their grammar.
#include "cli/command.h"
#include "cli/deliver.h"
#include "control/parse.h"
#include "control/script.h"

#include <string.h>

static void settings_fini(void *settings)
{
    session_command_fini(settings);
}

// A script goes to one session as a whole, so that it takes effect at once or not at all.
static struct error *deliver_script(const struct session_command *command)
{
    if (command->channel)
        return error_hint(error_usage("-c does not go with --script"),
                          "give it on the script's lines");
    scoped_session_commands commands = {0};
    TRY(script_read(command->script, &commands));
    const char *session = command->session;
    vec_each (line, &commands) {
        if (!command->session && session && line->session && strcmp(line->session, session) != 0)
            return error_hint(error_usage("%s: the script has named session '%s' before",
                                          line->origins.items[0], session),
                              "give each session a script of its own");
        session = session ? session : line->session;
    }
    return deliver_commands(session, &commands);
}

// The options are parsed anew, as those of a script's line would be.
static struct error *run(void *settings, const struct operands *operands, int *status)
{
    (void)settings;
    *status = 0;
    scoped_vec struct strings words = {0};
    for (char *const *word = operands->arguments - 1; *word; word++)
        vec_push(&words, *word);
    scoped_session_commands commands = {0};
    vec_push(&commands, (struct session_command){0});
    const struct session_command *command = commands.items;
    TRY(parse_command(&words, NULL, commands.items));
    return command->script ? deliver_script(command)
                           : deliver_commands(command->session, &commands);
}

#define SENDS_TO_SESSION                                                                           \
    .settings_size = sizeof(struct session_command), .settings_fini = settings_fini, .run = run

const struct command enable_event_command = {
    .name = "enable-event",
    .summary = "Add an event to a live session",
    .usage = "NAME [OPTION...]",
    .examples = "  graft enable-event parse -s web --function parse_request\n"
                "  graft enable-event aname -u --pid 8964 --function do_stuff\n"
                "  graft enable-event mid -u --path ./app --probe do_stuff+0x6\n"
                "  graft enable-event -s web --script events.txt\n",
    .options = enable_event_grammar,
    SENDS_TO_SESSION,
};

const struct command disable_event_command = {
    .name = "disable-event",
    .summary = "Remove events from a live session",
    .usage = "(NAME,... | --all-events) [OPTION...]",
    .examples = "  graft disable-event -s web parse\n",
    .options = disable_event_grammar,
    SENDS_TO_SESSION,
};

const struct command add_context_command = {
    .name = "add-context",
    .summary = "Record more with the events of a live session",
    .usage = "[-e NAME] -t TYPE [OPTION...]",
    .examples = "  graft add-context -s web -e parse -t backtrace\n"
                "  graft add-context -u -e mid -t reg:rax\n",
    .options = add_context_grammar,
    SENDS_TO_SESSION,
};

const struct command track_command = {
    .name = "track",
    .summary = "Choose the processes or threads that a live session records",
    .usage = "[OPTION...]",
    .examples = "  graft track -s web --pid 1234\n"
                "  graft track -s web --tid 1240,1241\n"
                "  graft track -s web --tid --all\n",
    .options = track_grammar,
    SENDS_TO_SESSION,
};

const struct command untrack_command = {
    .name = "untrack",
    .summary = "Stop recording processes or threads in a live session",
    .usage = "[OPTION...]",
    .examples = "  graft untrack -s web --tid 1240\n",
    .options = track_grammar,
    SENDS_TO_SESSION,
};

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Write what a live session has in its buffers",
    .usage = "[OPTION...]",
    .examples = "  graft snapshot -s web\n",
    .options = session_grammar,
    SENDS_TO_SESSION,
};

const struct command status_command = {
    .name = "status",
    .summary = "Show the events and processes of a live session",
    .usage = "[OPTION...]",
    .examples = "  graft status -s web\n",
    .options = session_grammar,
    SENDS_TO_SESSION,
};
