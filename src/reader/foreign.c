#include "reader/foreign.h"

#include "abi/trace.h"
#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 9 };     // HOST/SESSION/archives/CHUNK/ust/uid/UID/64-bit, and one to spare
enum { HEAD_BYTES = 4096 }; // of metadata; the trace block is within them
// CTF 2's metadata is a sequence of JSON fragments, which may come in packets.
enum { FRAGMENT_START = 0x1e, CTF2_HEADER_BYTES = 44 };

static bool has_file(struct arena *arena, const char *folder, const char *name)
{
    struct stat status;
    return stat(arena_format(arena, "%s/%s", folder, name), &status) == 0 &&
           S_ISREG(status.st_mode);
}

// These two return NULL if there is none.
static const char *find_tsdl_uuid(struct arena *arena, const char *text, size_t size)
{
    static const char block[] = "\ntrace {", key[] = "uuid = \"";
    const char *start = memmem(text, size, block, strlen(block));
    const char *found = start ? strstr(start, key) : NULL;
    const char *end = start ? strstr(start, "\n};") : NULL;
    if (!found || (end && end < found))
        return NULL;
    found += strlen(key);
    return arena_strndup(arena, found, strcspn(found, "\""));
}

// The preamble has it as an array of 16 numbers.
static const char *find_json_uuid(struct arena *arena, const char *preamble)
{
    const char *at = strstr(preamble, "\"uuid\""), *end = strchr(preamble, FRAGMENT_START);
    if (!at || (end && end < at))
        return NULL;
    scoped_strbuf numbers = {0};
    for (; *at && *at != ']'; at++)
        if (strchr("0123456789,", *at))
            strbuf_add_char(&numbers, *at);
    return *at && numbers.length ? arena_strdup(arena, numbers.bytes) : NULL;
}

static struct foreign_trace read_head(struct arena *arena, const char *folder)
{
    struct foreign_trace trace = {.path = folder, .uuid = folder};
    char text[HEAD_BYTES] = {0};
    scoped_fd fd =
        open(arena_format(arena, "%s/" TRACE_METADATA_FILE, folder), O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, text, sizeof text - 1);
    if (size <= 0)
        return trace;
    uint32_t magic;
    memcpy(&magic, text, sizeof magic);
    bool is_packet =
        magic == FOREIGN_METADATA_MAGIC || magic == __builtin_bswap32(FOREIGN_METADATA_MAGIC);
    const char *json = is_packet ? text + CTF2_HEADER_BYTES : text;
    trace.is_ctf2 = *json == FRAGMENT_START;
    const char *uuid =
        trace.is_ctf2 ? find_json_uuid(arena, json + 1) : find_tsdl_uuid(arena, text, (size_t)size);
    trace.uuid = uuid ? uuid : folder;
    return trace;
}

static void add_trace(struct foreign_sessions *sessions, const char *path, const char *prefix)
{
    const struct foreign_session *last = sessions->count ? vec_last(sessions) : NULL;
    if (!last || last->folder || strcmp(last->prefix, prefix) != 0)
        vec_push(sessions, (struct foreign_session){.prefix = prefix});
    vec_push(&vec_last(sessions)->traces, read_head(&sessions->arena, path));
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

static bool share_trace(const struct foreign_session *a, const struct foreign_session *b)
{
    vec_each (one, &a->traces)
        vec_each (other, &b->traces)
            if (strcmp(one->uuid, other->uuid) == 0)
                return true;
    return false;
}

// Each snapshot has a folder like a session's. Joins the session at `index` with the earlier ones
// that hold a part of one of its traces.
static void join_earlier(struct foreign_sessions *sessions, size_t index)
{
    for (size_t i = index; i--;) {
        struct foreign_session *earlier = &sessions->items[i], *later = &sessions->items[index];
        if (!share_trace(earlier, later))
            continue;
        vec_each (trace, &later->traces)
            vec_push(&earlier->traces, *trace);
        vec_fini(&later->traces);
        memmove(later, later + 1, (--sessions->count - index) * sizeof *later);
        index = i;
    }
}

static int compare_traces(const void *first, const void *second)
{
    const struct foreign_trace *a = first, *b = second;
    int order = strcmp(a->uuid, b->uuid);
    return order ? order : strcmp(a->path, b->path);
}

bool foreign_find(const char *folder, struct foreign_sessions *sessions)
{
    size_t known = sessions->count;
    search(sessions, folder, NULL, 0);
    bool is_found = sessions->count > known;
    for (size_t left = sessions->count - known; left; left--) {
        sessions->items[sessions->count - left].folder = folder;
        join_earlier(sessions, sessions->count - left);
    }
    vec_each (session, sessions)
        qsort(session->traces.items, session->traces.count, sizeof *session->traces.items,
              compare_traces);
    return is_found;
}

void foreign_sessions_fini(struct foreign_sessions *sessions)
{
    vec_each (session, sessions)
        vec_fini(&session->traces);
    vec_fini(sessions);
    arena_fini(&sessions->arena);
}
