#include "lttng/tool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/run.h"

#include <errno.h>
#include <string.h>

enum { TIMEOUT_S = 15 };

// Sets `text` to what the program has printed, without the blank lines around it.
static struct error *run(const char *program, const char *const *words, char **text)
{
    scoped_free char *path = file_find_command(program);
    if (!path)
        return error_hint(error_new("the %s command is not installed", program),
                          "install lttng-tools");
    scoped_free char *timeout = xformat("%ds", TIMEOUT_S);
    scoped_vec struct strings command = {0};
    vec_push(&command, "timeout");
    vec_push(&command, timeout);
    vec_push(&command, program);
    for (const char *const *word = words; *word; word++)
        vec_push(&command, *word);
    vec_push(&command, NULL);

    uint64_t deadline_ns = clock_now_ns() + TIMEOUT_S * (uint64_t)NS_PER_S;
    scoped_strbuf output = {0};
    bool has_succeeded;
    TRY(run_program(command.items, &output, &has_succeeded));
    const char *start = strbuf_text(&output) + strspn(strbuf_text(&output), "\n");
    size_t length = strlen(start);
    while (length && start[length - 1] == '\n')
        length--;
    *text = xstrndup(start, length);

    if (has_succeeded)
        return NULL;
    if (clock_now_ns() >= deadline_ns)
        return error_os(ETIMEDOUT, "%s %s", program, words[0]);
    if (!length)
        return error_hint(error_new("%s %s has failed, and gave no reason", program, words[0]),
                          "see whether 'lttng list' works");
    return error_new("%s %s: %s", program, words[0], *text);
}

struct error *lttng_tool_run(const char *const *words, struct reporter *reporter)
{
    scoped_free char *text = NULL;
    TRY(run("lttng", words, &text));
    if (*text)
        reporter_say(reporter, "lttng %s: %s", words[0], text);
    return NULL;
}

struct error *lttng_tool_start_daemon(void)
{
    const char *program = getenv("LTTNG_SESSIOND_PATH");
    scoped_free char *text = NULL;
    return run(program ? program : "lttng-sessiond", (const char *[]){"--daemonize", NULL}, &text);
}
