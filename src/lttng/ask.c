#include "base/optional.h"
#include "lttng/daemon.h"

#include <string.h>

#if HAVE_LTTNG_CTL
#include <lttng/lttng.h>

static void *library;
#define ctl(function) OPTIONAL(library, lttng_##function)

static void list_rules(struct lttng_survey *survey, struct lttng_handle *handle,
                       const char *channel)
{
    scoped_free struct lttng_event *events = NULL;
    int count = ctl(list_events)(handle, channel, &events);
    for (int i = 0; i < count; i++)
        vec_push(&survey->rules,
                 (struct lttng_rule){channel, arena_strdup(&survey->arena, events[i].name),
                                     events[i].enabled > 0});
}

static void list_channels(struct lttng_survey *survey)
{
    struct lttng_handle *handle =
        ctl(create_handle)(survey->name, &(struct lttng_domain){.type = LTTNG_DOMAIN_UST});
    scoped_free struct lttng_channel *channels = NULL;
    int count = handle ? ctl(list_channels)(handle, &channels) : 0;
    for (int i = 0; i < count; i++) {
        vec_push(&survey->channels, arena_strdup(&survey->arena, channels[i].name));
        list_rules(survey, handle, *vec_last(&survey->channels));
    }
    ctl(destroy_handle)(handle);
}

void lttng_ask(struct lttng_survey *survey)
{
    if (!library && !(library = dlopen("liblttng-ctl.so.0", RTLD_NOW)))
        return;
    scoped_free struct lttng_session *sessions = NULL;
    int count = ctl(list_sessions)(&sessions);
    for (int i = 0; i < count; i++) {
        if (strcmp(sessions[i].name, survey->name) != 0)
            continue;
        survey->exists = true;
        survey->is_active = sessions[i].enabled;
        survey->takes_snapshots = sessions[i].snapshot_mode;
        survey->output = arena_strdup(&survey->arena, sessions[i].path);
        ctl(session_get_creation_time)(&sessions[i], &survey->created_s);
        list_channels(survey);
    }
}
#else
void lttng_ask(struct lttng_survey *survey)
{
    survey->exists = false;
}
#endif
