#include "cli/lttng_options.h"

#include "inject/lttng_provider.h"
#include "lttng_session/rules.h"

#include <stddef.h>

static struct error *set_session(void *settings, const char *value)
{
    struct lttng_choice *choice = settings;
    choice->is_wanted = true;
    choice->session = value;
    return value && !*value ? error_usage("the session's name is empty") : NULL;
}

const struct option_group lttng_options = {
    "LTTng",
    (const struct option_row[]){
        {"lttng", 0, "[SESSION]", "Feed an LTTng session: that one, the current one or a new one",
         set_session, 0},
        {"channel", 0, "NAME", "The channel of that session", NULL,
         offsetof(struct lttng_choice, channel)},
        {0},
    },
};

struct error *lttng_options_check(const struct tracing *tracing)
{
    const struct buffering *buffering = &tracing->buffering;
    if (buffering->has_on_full)
        return error_hint(
            error_usage("--on-full is LTTng's own job with --lttng"),
            "use 'lttng enable-channel -u' with --discard, --overwrite or --blocking-timeout");
    if (buffering->buffer_bytes || buffering->spare_buffers)
        return error_hint(error_usage("the size of the buffers is LTTng's own job with --lttng"),
                          "use 'lttng enable-channel -u --subbuf-size SIZE --num-subbuf N'");
    if (kernel_is_wanted(&tracing->kernel))
        return error_hint(
            error_usage("kernel events are LTTng's own job with --lttng"),
            "use 'lttng enable-event -k --syscall NAME' or 'lttng enable-event -k sched_switch'");
    vec_each (command, &tracing->commands)
        TRY(lttng_rules_check(&command->request));
    TRY(lttng_rules_check(&tracing->request));
    vec_each (path, &tracing->where.processes.paths)
        TRY(provider_check_file(*path));
    return NULL;
}
