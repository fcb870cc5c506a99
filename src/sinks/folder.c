#include "sinks/folder.h"

#include "abi/trace.h"
#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DYING_MS = 500 }; // how long a graft that was just killed may still hold its lock

static bool is_trace_file(const char *name)
{
    return !strcmp(name, TRACE_METADATA_FILE) ||
           !strncmp(name, TRACE_CATALOG_FILE, strlen(TRACE_CATALOG_FILE)) ||
           !strncmp(name, TRACE_STREAM_PREFIX, strlen(TRACE_STREAM_PREFIX));
}

// A writer that was killed at once leaves a catalog with nothing in it.
static bool has_catalog(const struct folder *folder)
{
    scoped_fd fd = openat(folder->fd, TRACE_CATALOG_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char start[sizeof TRACE_SIGNATURE - 1];
    ssize_t count = fd < 0 ? -1 : read(fd, start, sizeof start);
    return count >= 0 && memcmp(start, TRACE_SIGNATURE, (size_t)count) == 0;
}

// The catalog goes last, so that what an interruption leaves is still known for a trace.
static struct error *remove_files(const struct folder *folder, const struct strings *names)
{
    vec_each (name, names)
        if (is_trace_file(*name) && strcmp(*name, TRACE_CATALOG_FILE) != 0 &&
            unlinkat(folder->fd, *name, 0) < 0)
            return error_os(errno, "cannot remove %s/%s", folder->path, *name);
    if (unlinkat(folder->fd, TRACE_CATALOG_FILE, 0) < 0 && errno != ENOENT)
        return error_os(errno, "cannot remove %s/" TRACE_CATALOG_FILE, folder->path);
    return NULL;
}

struct error *folder_lock(struct folder *folder, const char *path)
{
    folder->path = xstrdup(path);
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0 && errno == ENOTDIR)
        return error_hint(error_new("%s exists and is not a folder", path), "a trace is a folder");
    if (folder->fd < 0)
        return error_os(errno, "cannot open %s", path);
    // Some file systems have no locks, which is no reason to refuse them.
    for (int waited_ms = 0; flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         waited_ms++) {
        if (waited_ms == DYING_MS)
            return error_hint(error_new("another graft is still writing the trace %s", path),
                              "wait for it to end, or use another folder");
        clock_sleep_ns(NS_PER_MS);
    }
    return NULL;
}

struct error *folder_claim(struct folder *folder, const char *path, bool force)
{
    *folder = (struct folder){.fd = -1, .is_new = mkdir(path, 0777) == 0};
    if (!folder->is_new && errno != EEXIST)
        return error_hint(error_os(errno, "cannot create the trace folder %s", path),
                          "name a place that you can write to with -o");
    TRY(folder_lock(folder, path));

    scoped_arena arena = {0};
    scoped_vec struct strings names = {0};
    TRY(file_list_folder(path, &arena, &names));
    if (!names.count)
        return NULL;
    if (!has_catalog(folder))
        return error_hint(error_new("%s already exists and is not a graft trace", path),
                          "name another folder with -o; --force replaces only traces");
    if (!force)
        return error_hint(error_new("the trace %s already exists", path),
                          "replace it with --force, or name another folder with -o");
    vec_each (name, &names)
        if (!is_trace_file(*name))
            return error_hint(error_new("%s holds %s, which is no part of a trace", path, *name),
                              "move it away, or name another folder with -o");
    return remove_files(folder, &names);
}

struct error *folder_remove(struct folder *folder)
{
    scoped_arena arena = {0};
    scoped_vec struct strings names = {0};
    TRY(file_list_folder(folder->path, &arena, &names));
    TRY(remove_files(folder, &names));
    if (folder->is_new && rmdir(folder->path) < 0)
        return error_os(errno, "cannot remove %s", folder->path);
    return NULL;
}

void folder_fini(struct folder *folder)
{
    // A child that has not yet run its program shares the lock, so closing would not be enough.
    if (folder->fd >= 0)
        flock(folder->fd, LOCK_UN);
    fd_cleanup(&folder->fd);
    free(folder->path);
}

static struct error *write_at(const struct folder *folder, struct folder_file *file,
                              uint64_t *offset, struct iovec *parts, int count)
{
    if (file->fd < 0)
        file->fd =
            openat(folder->fd, file->name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file->fd < 0)
        return error_os(errno, "cannot write %s/%s", folder->path, file->name);
    while (count) {
        ssize_t written = TEMP_FAILURE_RETRY(pwritev(file->fd, parts, count, (off_t)*offset));
        if (written < 0)
            return error_os(errno, "cannot write %s/%s", folder->path, file->name);
        size_t left = (size_t)written;
        *offset += left;
        for (; count && left >= parts->iov_len; parts++, count--)
            left -= parts->iov_len;
        if (count)
            *parts = (struct iovec){(char *)parts->iov_base + left, parts->iov_len - left};
    }
    return NULL;
}

// A write into blocks that are reserved takes a quarter less time.
static void reserve_ahead(struct folder_file *file)
{
    enum { LARGE_BYTES = 2 << 20, RESERVED_BYTES = 8 << 20 };
    if (file->fd < 0 || file->is_tight || file->size < LARGE_BYTES ||
        file->size + LARGE_BYTES / 2 < file->reserved_end)
        return;
    fallocate(file->fd, FALLOC_FL_KEEP_SIZE, (off_t)file->size, RESERVED_BYTES);
    file->reserved_end = file->size + RESERVED_BYTES;
}

struct error *folder_append(const struct folder *folder, struct folder_file *file,
                            struct iovec *parts, int count)
{
    reserve_ahead(file);
    uint64_t end = file->size;
    struct error *error = write_at(folder, file, &end, parts, count);
    if (!error)
        file->size = end;
    else if (end != file->size && ftruncate(file->fd, (off_t)file->size) < 0)
        error = error_hint(error, "run 'graft repair %s' before other tools read it", folder->path);
    return error;
}

struct error *folder_overwrite(const struct folder *folder, struct folder_file *file,
                               uint64_t offset, const void *bytes, size_t length)
{
    return write_at(folder, file, &offset, &(struct iovec){(void *)bytes, length}, 1);
}

void folder_file_close(struct folder_file *file)
{
    if (file->reserved_end && ftruncate(file->fd, (off_t)file->size) == 0)
        file->reserved_end = 0;
    fd_cleanup(&file->fd);
    file->fd = -1;
}

const char *folder_published_name(const struct folder_file *file)
{
    return file->name + strlen(FOLDER_STAGED_PREFIX);
}

struct error *folder_rename_staged(const struct folder *folder, const struct folder_file *file)
{
    const char *name = folder_published_name(file);
    if (renameat(folder->fd, file->name, folder->fd, name) < 0)
        return error_os(errno, "cannot write %s/%s", folder->path, name);
    return NULL;
}

struct error *folder_publish(const struct folder *folder, struct folder_file *file,
                             struct error *error)
{
    folder_file_close(file);
    error = error ?: folder_rename_staged(folder, file);
    if (error)
        unlinkat(folder->fd, file->name, 0);
    return error;
}
