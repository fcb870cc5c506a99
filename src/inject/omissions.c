#include "inject/omissions.h"

#include "process/maps.h"

#include <errno.h>
#include <string.h>

void omissions_fini(struct omissions *omissions)
{
    vec_fini(&omissions->skipped);
    vec_fini(&omissions->untraced);
    map_fini(&omissions->known_skips);
    map_fini(&omissions->known_untraced);
    map_fini(&omissions->untraced_pids);
    arena_fini(&omissions->arena);
}

void omissions_skip(struct omissions *omissions, struct skipped skipped)
{
    scoped_free char *key = xformat("%s\n%s\n%s", skipped.function,
                                    skipped.object ? skipped.object : "", skipped.reason);
    if (map_get_text(&omissions->known_skips, key))
        return;
    map_put_text(&omissions->known_skips, key, omissions);
    skipped.reason = arena_strdup(&omissions->arena, skipped.reason);
    vec_push(&omissions->skipped, skipped);
    consumer_note_skipped(omissions->consumer, &skipped);
}

// The program chooses its path, and must not add lines to graft's messages with it.
static char *name_of(const char *path)
{
    char *name = xstrndup(basename(path), maps_path_length(basename(path)));
    for (char *at = name; (at = strchr(at, '\n'));)
        *at = '?';
    return name;
}

static bool add_untraced(struct omissions *omissions, const char *key, struct untraced untraced)
{
    struct untraced_list *list = &omissions->untraced;
    if (map_get_text(&omissions->known_untraced, key))
        return false;
    if (list->count == OMISSIONS_MOST_UNTRACED) {
        if (!list->unlisted_count++)
            consumer_note_untraced(omissions->consumer,
                                   &(struct untraced){0, "others", "graft lists no more"});
        return true;
    }
    map_put_text(&omissions->known_untraced, key, list);
    untraced.object = arena_strdup(&omissions->arena, untraced.object);
    untraced.reason = arena_strdup(&omissions->arena, untraced.reason);
    vec_push(list, untraced);
    consumer_note_untraced(omissions->consumer, &untraced);
    return true;
}

bool omissions_note_untraced(struct omissions *omissions, pid_t pid, const char *path,
                             const struct error *error)
{
    scoped_free char *object = name_of(path);
    omissions->untraced.is_hosts_fault |= error->is_hosts_fault;
    if (omissions->untraced.count < OMISSIONS_MOST_UNTRACED)
        map_put(&omissions->untraced_pids, (uint64_t)pid, omissions);
    scoped_free char *key = xformat("%d %s", pid, object);
    return add_untraced(omissions, key, (struct untraced){pid, object, error->message});
}

void omissions_note_partly_untraced(struct omissions *omissions, pid_t pid, const char *path,
                                    const char *reason)
{
    scoped_free char *object = name_of(path);
    scoped_free char *key = xformat("%d %s\n%s", pid, object, reason);
    add_untraced(omissions, key, (struct untraced){pid, object, reason});
}

void omissions_report_untraced(struct omissions *omissions, struct reporter *reporter, pid_t pid,
                               const char *path, struct error *error)
{
    if (!error || error->os_code == ESRCH ||
        !omissions_note_untraced(omissions, pid, path, error)) {
        error_free(error);
        return;
    }
    scoped_free char *object = name_of(path);
    reporter_warn(reporter, error_context(error, "%s (process %d) runs untraced", object, pid));
}

bool omissions_has_untraced(const struct omissions *omissions, pid_t pid)
{
    return map_get(&omissions->untraced_pids, (uint64_t)pid);
}
