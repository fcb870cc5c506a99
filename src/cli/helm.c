#include "cli/helm.h"

#include "control/address.h"
#include "control/parse.h"
#include "control/script.h"

static bool has_verb(const struct session_commands *commands, enum command_verb verb)
{
    vec_each (command, commands)
        if (command->verb == verb)
            return true;
    return false;
}

static bool has_watching_command(const struct session_commands *commands)
{
    vec_each (command, commands)
        if (process_choice_is_given(&command->processes))
            return true;
    return false;
}

struct error *helm_prepare(struct tracing *tracing, bool has_command)
{
    const struct where *where = &tracing->where;
    TRY(process_options_check(&where->processes));
    if (has_command && process_choice_is_given(&where->processes))
        return error_usage("give either a command, or --processname or --path; not both");
    if (where->script)
        TRY(script_read(where->script, &tracing->commands));
    tracing->request.has_no_default |=
        tracing->session_name || has_verb(&tracing->commands, COMMAND_ENABLE_EVENT);
    if (!tracing->session_name)
        return NULL;
    TRY(address_check_name(tracing->session_name));
    return control_new(tracing->session_name, &tracing->control);
}

bool helm_finds_processes(const struct tracing *tracing)
{
    vec_each (command, &tracing->commands)
        if (command->verb != COMMAND_UNTRACK && command->ids[ID_PID].ids.count)
            return true;
    return tracing->session_name || process_choice_is_given(&tracing->where.processes) ||
           has_watching_command(&tracing->commands);
}

void helm_adjust_options(const struct tracing *tracing, struct session_options *options)
{
    options->is_steerable |= tracing->session_name || has_verb(&tracing->commands, COMMAND_TRACK) ||
                             has_verb(&tracing->commands, COMMAND_UNTRACK);
    options->is_open_ended |=
        !options->command && (process_choice_is_given(&tracing->where.processes) ||
                              has_watching_command(&tracing->commands) ||
                              (tracing->session_name && !options->pids.count));
}

struct error *helm_take(const struct tracing *tracing, struct session *session,
                        struct steering **steering)
{
    const struct process_choice *choice = &tracing->where.processes;
    if (!tracing->session_name && !tracing->commands.count && !process_choice_is_given(choice))
        return NULL;
    *steering = steering_new(session);
    if (process_choice_is_given(choice))
        TRY(steering_watch(*steering, choice));
    scoped_reply reply = {0};
    return session_apply(*steering, &tracing->commands, &reply);
}

static struct error *apply(void *context, const struct session_commands *commands,
                           struct reply *reply)
{
    static const char *const policies[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    const struct helm *helm = context;
    bool names_channel = has_verb(commands, COMMAND_ENABLE_CHANNEL);
    vec_each (command, commands) {
        if (command->channel && !command->origins.count) // a script may serve both kinds of session
            return error_hint(error_usage("-c names a channel, and only LTTng sessions have those"),
                              "'%s' is a running 'graft record'; leave -c out", helm->name);
        names_channel |= command->channel != NULL;
    }
    if (has_verb(commands, COMMAND_STATUS))
        strbuf_format(&reply->output, "Session: %s\nTrace: %s\nOn full: %s\n", helm->name,
                      helm->destination ? helm->destination : "none", policies[helm->on_full]);
    if (names_channel) {
        static const char note[] =
            "enable-channel and -c are left out: only LTTng sessions have channels";
        strbuf_add_bytes(&reply->notes, note, sizeof note);
    }
    return session_apply(helm->steering, commands, reply);
}

void helm_open(struct tracing *tracing, struct session *session, struct steering *steering,
               const char *destination)
{
    if (!tracing->control)
        return;
    tracing->helm = (struct helm){tracing->session_name, destination,
                                  session->options.geometry.on_full, steering};
    vec_push(&session->services,
             control_service(tracing->control,
                             (struct control_handler){parse_command, apply, &tracing->helm}));
}

void helm_close(struct tracing *tracing, struct steering *steering)
{
    if (tracing->control)
        control_free(take(tracing->control));
    if (steering)
        steering_report(steering);
}

void helm_fini(struct tracing *tracing)
{
    helm_close(tracing, NULL);
    session_commands_fini(&tracing->commands);
    process_choice_fini(&tracing->where.processes);
}
