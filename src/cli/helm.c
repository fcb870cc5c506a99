#include "cli/helm.h"

#include "control/address.h"
#include "control/parse.h"
#include "control/script.h"

static bool has_order(const struct orders *orders, enum order_verb verb)
{
    vec_each (order, orders)
        if (order->verb == verb)
            return true;
    return false;
}

static bool has_watching_order(const struct orders *orders)
{
    vec_each (order, orders)
        if (choice_is_given(&order->processes))
            return true;
    return false;
}

struct error *helm_prepare(struct tracing *tracing, bool has_command)
{
    const struct where *where = &tracing->where;
    TRY(where_check_choice(&where->processes));
    if (has_command && choice_is_given(&where->processes))
        return error_usage("give either a command, or --processname or --path; not both");
    if (where->script)
        TRY(script_read(where->script, &tracing->orders));
    tracing->request.has_no_default |=
        tracing->session_name || has_order(&tracing->orders, ORDER_ENABLE_EVENT);
    if (!tracing->session_name)
        return NULL;
    TRY(control_check_name(tracing->session_name));
    return control_new(tracing->session_name, &tracing->control);
}

bool helm_finds_processes(const struct tracing *tracing)
{
    vec_each (order, &tracing->orders)
        if (order->verb != ORDER_UNTRACK && order->ids[ID_PID].ids.count)
            return true;
    return tracing->session_name || choice_is_given(&tracing->where.processes) ||
           has_watching_order(&tracing->orders);
}

void helm_adjust_options(const struct tracing *tracing, struct session_options *options)
{
    options->is_steerable |= tracing->session_name || has_order(&tracing->orders, ORDER_TRACK) ||
                             has_order(&tracing->orders, ORDER_UNTRACK);
    options->is_open_ended |=
        !options->command &&
        (choice_is_given(&tracing->where.processes) || has_watching_order(&tracing->orders) ||
         (tracing->session_name && !options->pids.count));
}

struct error *helm_take(const struct tracing *tracing, struct session *session,
                        struct steering **steering)
{
    const struct process_choice *choice = &tracing->where.processes;
    if (!tracing->session_name && !tracing->orders.count && !choice_is_given(choice))
        return NULL;
    *steering = steering_new(session);
    if (choice_is_given(choice))
        TRY(steering_watch(*steering, choice));
    scoped_reply reply = {0};
    return steering_obey(*steering, &tracing->orders, &reply);
}

static struct error *obey(void *context, const struct orders *orders, struct reply *reply)
{
    static const char *const policies[] = {
        [ON_FULL_WAIT] = "wait", [ON_FULL_DROP] = "drop", [ON_FULL_OVERWRITE] = "overwrite"};
    const struct helm *helm = context;
    bool names_channel = has_order(orders, ORDER_ENABLE_CHANNEL);
    vec_each (order, orders) {
        if (order->channel && !order->origins.count) // a script may serve both kinds of session
            return error_hint(error_usage("-c names a channel, and only LTTng sessions have those"),
                              "'%s' is a running 'graft record'; leave -c out", helm->name);
        names_channel |= order->channel != NULL;
    }
    if (has_order(orders, ORDER_STATUS))
        strbuf_format(&reply->output, "Session: %s\nTrace: %s\nOn full: %s\n", helm->name,
                      helm->destination ? helm->destination : "none", policies[helm->on_full]);
    if (names_channel) {
        static const char note[] =
            "enable-channel and -c are left out: only LTTng sessions have channels";
        strbuf_add_bytes(&reply->notes, note, sizeof note);
    }
    return steering_obey(helm->steering, orders, reply);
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
                             (struct control_handler){grammar_parse, obey, &tracing->helm}));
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
    orders_fini(&tracing->orders);
    choice_fini(&tracing->where.processes);
}
