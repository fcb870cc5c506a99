#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *file_read_fd(int fd, const char *name, size_t limit, struct strbuf *contents)
{
    for (size_t total = 0;;) {
        char chunk[16384];
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk));
        if (count < 0)
            return error_os(errno, "cannot read %s", name);
        if (count == 0)
            return NULL;
        total += (size_t)count;
        if (total > limit)
            return error_new("%s is larger than the limit of %zu bytes", name, limit);
        strbuf_add_bytes(contents, chunk, (size_t)count);
    }
}

struct error *file_read(const char *path, size_t limit, struct strbuf *contents)
{
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_os(errno, "cannot open %s", path);
    return file_read_fd(fd, path, limit, contents);
}

struct error *file_write_fd(int fd, const char *name, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (count < 0)
            return error_os(errno, "cannot write %s", name);
        done += (size_t)count;
    }
    return NULL;
}

char *file_find_command(const char *command)
{
    if (strchr(command, '/'))
        return access(command, F_OK) == 0 ? xstrdup(command) : NULL;
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        scoped_free char *path = xformat("%.*s%s%s", length, folder, length ? "/" : "./", command);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return take(path);
        folder += length;
        if (!*folder)
            return NULL;
    }
}

struct error *file_list_folder(const char *path, struct arena *arena, struct strings *names)
{
    scoped_free struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return error_os(errno, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            vec_push(names, arena_strdup(arena, name));
        free(entries[i]);
    }
    return NULL;
}

struct error *file_make_temporary_folder(char **path)
{
    const char *temporary = getenv("TMPDIR");
    scoped_free char *folder =
        xformat("%s/graft-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return error_hint(error_os(errno, "cannot make %s", folder),
                          "set TMPDIR to a writable folder");
    *path = take(folder);
    return NULL;
}
