// Puts the questions to liblttng-ctl. The structs that it reads have not changed since LTTng 2.13.
#include "base/file.h"
#include "base/optional.h"
#include "lttng/ctl.h"
#include "lttng/home.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#if HAVE_LTTNG_CTL
#include <lttng/lttng.h>

#define SONAME_STEM "liblttng-ctl.so."

enum { MOST_COMMAND_BYTES = 256 << 20, MOST_LINE_BYTES = 4096 };

static void *library;
#define ctl(function) OPTIONAL(library, lttng_##function)

// Each release speaks to its own daemon alone, so the right library is the one that `lttng` uses.
// Returns NULL if that is a script, or is not installed.
static char *find_soname(const char *command)
{
    scoped_strbuf file = {0};
    if (!command || error_discard(file_read(command, MOST_COMMAND_BYTES, &file)))
        return NULL;
    const char *name = memmem(strbuf_text(&file), file.length, SONAME_STEM, strlen(SONAME_STEM));
    size_t digits = name ? strspn(name + strlen(SONAME_STEM), "0123456789") : 0;
    return digits ? xstrndup(name, strlen(SONAME_STEM) + digits) : NULL;
}

// Leaves `library` NULL if nothing of LTTng is installed.
static struct error *load_library(void)
{
    static const char *const known[] = {SONAME_STEM "6", SONAME_STEM "0"}; // of 2.14 and 2.13
    scoped_free char *command = file_find_command("lttng");
    scoped_free char *soname = find_soname(command);
    if (soname)
        library = dlopen(soname, RTLD_NOW);
    for (size_t i = 0; !soname && !library && i < COUNT_OF(known); i++)
        library = dlopen(known[i], RTLD_NOW);
    if (!library && command)
        return error_hint(error_new("cannot load liblttng-ctl: %s", dlerror()),
                          "install the one that goes with %s, or add its folder to LD_LIBRARY_PATH",
                          command);
    if (library &&
        !(ctl(list_sessions) && ctl(list_channels) && ctl(list_events) && ctl(create_handle) &&
          ctl(destroy_handle) && ctl(strerror) && ctl(session_get_creation_time))) {
        library = NULL;
        return error_hint(error_new("this liblttng-ctl lacks a function that graft calls"),
                          "use LTTng 2.13, 2.14 or 2.15");
    }
    return NULL;
}

static struct error *failure(int code)
{
    return error_hint(error_new("cannot ask LTTng's session daemon: %s", ctl(strerror)(code)),
                      "see whether 'lttng list' works");
}

// The library says "no session daemon" for any failure to connect. This one is the user's own.
static struct error *check_daemon_is_gone(void)
{
    const char *folder = getenv("LTTNG_RUNDIR");
    scoped_free char *path = folder ? xformat("%s/lttng-sessiond.pid", folder)
                             : geteuid() == 0
                                 ? xstrdup("/var/run/lttng/lttng-sessiond.pid")
                                 : xformat("%s/.lttng/lttng-sessiond.pid", lttng_home());
    scoped_strbuf text = {0};
    struct error *error = file_read(path, MOST_LINE_BYTES, &text);
    long pid = strtol(strbuf_text(&text), NULL, 10);
    if (!error) {
        scoped_free char *status = xformat("/proc/%ld/stat", pid);
        error = file_read(status, MOST_LINE_BYTES, &text);
    }
    if (error && (error->os_code == EMFILE || error->os_code == ENFILE || error->os_code == ENOMEM))
        return error_context(error, "cannot ask LTTng's session daemon");
    static const char name[] = "(lttng-sessiond) ";
    const char *found = error_discard(error) ? NULL : strstr(strbuf_text(&text), name);
    if (!found || found[strlen(name)] == 'Z')
        return NULL;
    return error_hint(
        error_new("LTTng's session daemon runs as process %ld, but cannot be reached", pid),
        "see whether 'lttng list' works, or restart lttng-sessiond");
}

// These two return a negated enum lttng_error_code on failure.
static int list_rules(struct lttng_listing *listing, struct lttng_handle *handle,
                      const char *channel)
{
    scoped_free struct lttng_event *events = NULL;
    int count = ctl(list_events)(handle, channel, &events);
    for (int i = 0; i < count; i++)
        vec_push(&listing->rules,
                 (struct lttng_rule){channel, arena_strdup(&listing->arena, events[i].name),
                                     events[i].enabled > 0});
    return count;
}

static int list_channels(struct lttng_listing *listing)
{
    struct lttng_handle *handle =
        ctl(create_handle)(listing->name, &(struct lttng_domain){.type = LTTNG_DOMAIN_UST});
    scoped_free struct lttng_channel *channels = NULL;
    int count = handle ? ctl(list_channels)(handle, &channels) : -LTTNG_ERR_NOMEM, result = count;
    for (int i = 0; i < count && result >= 0; i++) {
        vec_push(&listing->channels, arena_strdup(&listing->arena, channels[i].name));
        result = list_rules(listing, handle, *vec_last(&listing->channels));
    }
    ctl(destroy_handle)(handle);
    return count == -LTTNG_ERR_UST_CHAN_NOT_FOUND ? 0 : result;
}

struct error *lttng_ctl_list_blocking(struct lttng_listing *listing)
{
    if (!library)
        TRY(load_library());
    if (!library)
        return NULL;
    scoped_free struct lttng_session *sessions = NULL;
    int count = ctl(list_sessions)(&sessions), result = count;
    for (int i = 0; i < count; i++) {
        if (strcmp(sessions[i].name, listing->name) != 0)
            continue;
        listing->is_active = sessions[i].enabled;
        listing->takes_snapshots = sessions[i].snapshot_mode;
        listing->output = arena_strdup(&listing->arena, sessions[i].path);
        enum lttng_error_code code =
            ctl(session_get_creation_time)(&sessions[i], &listing->created_s);
        result = code == LTTNG_OK ? list_channels(listing) : -(int)code;
        listing->exists = result >= 0;
    }
    listing->has_daemon = result != -LTTNG_ERR_NO_SESSIOND;
    if (!listing->has_daemon)
        return check_daemon_is_gone();
    // The session may have been destroyed between two questions.
    return result >= 0 || result == -LTTNG_ERR_SESS_NOT_FOUND ? NULL : failure(result);
}
#else
struct error *lttng_ctl_list_blocking(struct lttng_listing *listing)
{
    listing->exists = false;
    scoped_free char *command = file_find_command("lttng");
    return command ? error_hint(error_new("this graft was built without LTTng"),
                                "install liblttng-ust-dev and liblttng-ctl-dev, and build it again")
                   : NULL;
}
#endif
