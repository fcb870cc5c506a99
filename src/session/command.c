#include "session/command.h"

#include <string.h>

void session_command_fini(struct session_command *command)
{
    vec_fini(&command->words);
    vec_fini(&command->origins);
    vec_fini(&command->events);
    request_fini(&command->request);
    process_choice_fini(&command->processes);
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++)
        vec_fini(&command->ids[kind].ids);
    vec_fini(&command->contexts);
    vec_fini(&command->thread_names);
    arena_fini(&command->arena);
    *command = (struct session_command){0};
}

bool session_commands_have(const struct session_commands *commands, enum command_verb verb)
{
    vec_each (command, commands)
        if (command->verb == verb)
            return true;
    return false;
}

void session_commands_fini(struct session_commands *commands)
{
    vec_each (command, commands)
        session_command_fini(command);
    vec_fini(commands);
}

struct error *session_command_blame(const struct session_command *command, struct error *error)
{
    if (!error || !command->origins.count)
        return error;
    vec_each (origin, &command->origins)
        if (strncmp(error->message, *origin, strlen(*origin)) == 0)
            return error;
    return error_context(error, "%s", command->origins.items[0]);
}
