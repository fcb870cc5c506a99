#include "inject/untraced.h"

#include "session/session.h"

#include <errno.h>
#include <string.h>

void untraced_list_fini(struct untraced_list *list)
{
    vec_fini(list);
    map_fini(&list->known);
    map_fini(&list->pids);
    arena_fini(&list->arena);
}

static void store(struct consumer *consumer, const struct untraced *untraced)
{
    HOLD_CONSUMER(consumer);
    struct packetizer *packetizer = &consumer->packetizer;
    if (!packetizer->sink_error)
        packetizer_check(packetizer,
                         packetizer->sink->ops->note_untraced(packetizer->sink, untraced));
}

// The program chooses its path, and must not add lines to graft's messages with it.
static char *name_of(const char *path)
{
    char *name = xstrdup(basename(path)), *mark = strstr(name, " (deleted)");
    if (mark)
        *mark = '\0';
    for (char *at = name; (at = strchr(at, '\n'));)
        *at = '?';
    return name;
}

static bool add(struct session *session, const char *key, struct untraced untraced)
{
    struct untraced_list *list = &session->untraced;
    if (map_get_text(&list->known, key))
        return false;
    if (list->count == UNTRACED_MOST_LISTED) {
        if (!list->unlisted_count++)
            store(&session->consumer, &(struct untraced){0, "others", "graft lists no more"});
        return true;
    }
    map_put_text(&list->known, key, list);
    vec_push(list, (struct untraced){untraced.pid, arena_strdup(&list->arena, untraced.object),
                                     arena_strdup(&list->arena, untraced.reason)});
    store(&session->consumer, vec_last(list));
    return true;
}

bool untraced_note(struct session *session, pid_t pid, const char *path, const struct error *error)
{
    struct untraced_list *list = &session->untraced;
    scoped_free char *object = name_of(path);
    list->is_hosts_fault |= error->is_hosts_fault;
    if (list->count < UNTRACED_MOST_LISTED)
        map_put(&list->pids, (uint64_t)pid, list);
    scoped_free char *key = xformat("%d %s", pid, object);
    return add(session, key, (struct untraced){pid, object, error->message});
}

void untraced_note_part(struct session *session, pid_t pid, const char *path, const char *reason)
{
    scoped_free char *object = name_of(path);
    scoped_free char *key = xformat("%d %s\n%s", pid, object, reason);
    add(session, key, (struct untraced){pid, object, reason});
}

void untraced_report(struct session *session, pid_t pid, const char *path, struct error *error)
{
    if (!error || error->os_code == ESRCH || !untraced_note(session, pid, path, error)) {
        error_free(error);
        return;
    }
    scoped_free char *object = name_of(path);
    session_warn(session, error_context(error, "%s (process %d) runs untraced", object, pid));
}

// Whether the pool's first process lives on in a program that graft has neither entered nor named.
static bool has_escaped(const struct session *session, const struct pool_reader *pool)
{
    pid_t pid = pool->first_pid;
    // graft closes a pool that it leaves.
    if (pool->is_closed || map_get(&session->untraced.pids, (uint64_t)pid))
        return false;
    vec_each (other, &session->consumer.pools)
        if ((*other)->first_pid == pid)
            return false;
    return proc_start_time(pid) == pool->first_start_time &&
           proc_is_alive(proc_live_thread(pid), NULL);
}

void untraced_review_pool(struct session *session, const struct pool_reader *pool)
{
    pid_t pid = pool->first_pid;
    if (pool->is_damaged) {
        scoped(error) error = error_new("it overwrote the memory that it shares with graft");
        untraced_note(session, pid, pool->program, error);
    } else if (pool_has_unanswered(pool)) {
        const char *deed = "went on without waiting for graft: a library or program that it "
                           "started may be untraced";
        session_say(session, "process %d %s", pid, deed);
        scoped(error) error = error_new("it %s", deed);
        untraced_note(session, pid, pool->program, error);
    } else if (has_escaped(session, pool)) {
        scoped_free char *program = proc_program(pid);
        untraced_report(session, pid, program,
                        error_hint(error_new("it was executed by a system call that graft does not "
                                             "watch, outside the program and its C library"),
                                   "attach to it with -p"));
    }
}
