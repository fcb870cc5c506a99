#include "reader/foreign.h"

#include "abi/trace.h"
#include "base/file.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 9 }; // HOST/SESSION/archives/CHUNK/ust/uid/UID/64-bit, and one to spare

static bool has_file(struct arena *arena, const char *folder, const char *name)
{
    struct stat status;
    return stat(arena_format(arena, "%s/%s", folder, name), &status) == 0 &&
           S_ISREG(status.st_mode);
}

static void add_trace(struct foreign_sessions *sessions, const char *path, const char *prefix)
{
    if (!sessions->count || strcmp(vec_last(sessions)->prefix, prefix) != 0)
        vec_push(sessions, (struct foreign_session){.prefix = prefix});
    vec_push(&vec_last(sessions)->traces, path);
}

// `prefix` is the session's folder, once that is known.
static void search(struct foreign_sessions *sessions, const char *folder, const char *prefix,
                   unsigned depth)
{
    struct arena *arena = &sessions->arena;
    if (has_file(arena, folder, TRACE_CATALOG_FILE))
        return;
    if (has_file(arena, folder, TRACE_METADATA_FILE)) {
        // One of graft's that has lost its catalog is better refused than read as plain events.
        if (!has_file(arena, folder, TRACE_STREAM_PREFIX "0"))
            add_trace(sessions, folder, prefix ? prefix : folder);
        return;
    }
    scoped_vec struct strings names = {0};
    if (depth == MAX_DEPTH || error_discard(file_list_folder(folder, arena, &names)))
        return;
    vec_each (name, &names) {
        const char *path = arena_format(arena, "%s/%s", folder, *name);
        bool is_part =
            !strcmp(*name, "ust") || !strcmp(*name, "kernel") || !strcmp(*name, "archives");
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            search(sessions, path, prefix ? prefix : is_part ? folder : NULL, depth + 1);
    }
}

void foreign_find(const char *folder, struct foreign_sessions *sessions)
{
    search(sessions, folder, NULL, 0);
}

void foreign_sessions_fini(struct foreign_sessions *sessions)
{
    vec_each (session, sessions)
        vec_fini(&session->traces);
    vec_fini(sessions);
    arena_fini(&sessions->arena);
}
