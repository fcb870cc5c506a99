#include "lttng/ctl.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/run.h"
#include "lttng/home.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

enum { TIMEOUT_S = 10, COMMAND_TIMEOUT_S = 15, SETTINGS_BYTES = 1 << 16 };

bool lttng_rule_is_grafts(const struct lttng_rule *rule)
{
    return strncmp(rule->name, LTTNG_PREFIX, strlen(LTTNG_PREFIX)) == 0;
}

void lttng_listing_fini(struct lttng_listing *listing)
{
    vec_fini(&listing->channels);
    vec_fini(&listing->rules);
    arena_fini(&listing->arena);
}

static void *ask(void *listing)
{
    return lttng_ctl_list_blocking(listing);
}

struct error *lttng_ctl_list(struct lttng_listing *listing)
{
    // A thread that is given up on keeps this.
    struct lttng_listing *own = xcalloc(1, sizeof *own);
    own->name = arena_strdup(&own->arena, listing->name);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TIMEOUT_S;
    pthread_t thread;
    void *error = NULL;
    if (pthread_create(&thread, NULL, ask, own) != 0) {
        error = ask(own);
    } else if (pthread_timedjoin_np(thread, &error, &deadline) != 0) {
        pthread_detach(thread);
        return error_hint(error_new("LTTng's session daemon does not answer"),
                          "see whether lttng-sessiond is stopped, or restart it");
    }
    lttng_listing_fini(listing);
    *listing = *own;
    free(own);
    return error;
}

const char *lttng_listing_default_channel(const struct lttng_listing *listing)
{
    const char *first = NULL;
    vec_each (channel, &listing->channels) {
        if (strcmp(*channel, LTTNG_DEFAULT_CHANNEL) == 0)
            return *channel;
        first = first && strcmp(first, *channel) < 0 ? first : *channel;
    }
    return first ? first : LTTNG_DEFAULT_CHANNEL;
}

char *lttng_current_session(void)
{
    static const char key[] = "\nsession=";
    scoped_free char *path = xformat("%s/.lttngrc", lttng_home());
    scoped_strbuf text = {0};
    strbuf_add_char(&text, '\n');
    const char *line =
        error_discard(file_read(path, SETTINGS_BYTES, &text)) ? NULL : strstr(text.bytes, key);
    return line ? xstrndup(line + strlen(key), strcspn(line + strlen(key), "\n")) : NULL;
}

struct error *lttng_run(const char *const *words, struct strbuf *output)
{
    static const char mark[] = "Error: ";
    scoped_vec struct strings command = {0};
    const char *verb = words[0];
    scoped_free char *timeout = xformat("%ds", COMMAND_TIMEOUT_S);
    vec_push(&command, "timeout");
    vec_push(&command, timeout);
    vec_push(&command, "lttng");
    do
        vec_push(&command, *words);
    while (*words++);
    scoped_strbuf said = {0};
    bool has_succeeded;
    scoped_free char *program = file_find_command("lttng");
    if (!program)
        return error_hint(error_new("the lttng command is not installed"), "install lttng-tools");
    uint64_t deadline_ns = clock_now_ns() + COMMAND_TIMEOUT_S * (uint64_t)NS_PER_S;
    TRY(run_program(command.items, &said, &has_succeeded));
    if (output)
        strbuf_add(output, strbuf_text(&said));
    if (has_succeeded)
        return NULL;
    const char *cause = strstr(strbuf_text(&said), mark);
    if (!cause && clock_now_ns() >= deadline_ns)
        return error_os(ETIMEDOUT, "lttng %s", verb);
    cause = cause ? cause + strlen(mark) : strbuf_text(&said);
    cause += strspn(cause, " \n");
    if (!*cause)
        return error_hint(error_new("lttng %s has failed, and gave no reason", verb),
                          "see whether 'lttng list' works");
    return error_new("lttng %s: %.*s", verb, (int)strcspn(cause, "\n"), cause);
}
