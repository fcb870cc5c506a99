#include "base/file.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

bool file_read_at(int fd, void *bytes, size_t length, uint64_t offset)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done)));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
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

int file_copy_to_memory(int fd, const char *name)
{
    struct file_stamp before = file_stamp_of_fd(fd);
    // A write beyond this limit would raise SIGXFSZ.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && before.size > limit.rlim_cur)
        return -1;
    scoped_fd copy = memfd_create(name, MFD_CLOEXEC);
    char chunk[16384];
    for (uint64_t done = 0; copy >= 0 && done < before.size; done += sizeof chunk) {
        size_t length = before.size - done < sizeof chunk ? before.size - done : sizeof chunk;
        if (!file_read_at(fd, chunk, length, done) ||
            error_discard(file_write_fd(copy, name, chunk, length)))
            return -1;
    }
    struct file_stamp after = file_stamp_of_fd(fd);
    return file_stamps_equal(&before, &after) ? take_fd(&copy) : -1;
}

char *file_path_of_fd(int fd)
{
    scoped_free char *link = xformat("/proc/self/fd/%d", fd);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length < 0 ? 0 : length] = 0;
    return xstrdup(path);
}

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static struct file_stamp stamp_of(const struct stat *status)
{
    return (struct file_stamp){.device = status->st_dev,
                               .inode = status->st_ino,
                               .size = (uint64_t)status->st_size,
                               .modified_ns = to_ns(status->st_mtim),
                               .changed_ns = to_ns(status->st_ctim),
                               .is_linked = status->st_nlink};
}

struct file_stamp file_stamp_of_fd(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) < 0 ? (struct file_stamp){0} : stamp_of(&status);
}

struct file_stamp file_stamp_of_path(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0 ? (struct file_stamp){0} : stamp_of(&status);
}

bool file_stamps_share_inode(const struct file_stamp *a, const struct file_stamp *b)
{
    return a->device == b->device && a->inode == b->inode;
}

bool file_stamps_equal(const struct file_stamp *a, const struct file_stamp *b)
{
    return file_stamps_share_inode(a, b) && a->size == b->size &&
           a->modified_ns == b->modified_ns && a->changed_ns == b->changed_ns;
}

bool file_stamp_is_older(const struct file_stamp *stamp, int64_t age_ns)
{
    // The kernel takes timestamps from this clock. Some file systems round them, to 2 s at worst.
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    int64_t grain_ns = stamp->changed_ns % (10 * NS_PER_MS) ? 0 : 2 * NS_PER_S;
    return (int64_t)(to_ns(now) - stamp->changed_ns) > age_ns + grain_ns;
}

struct error *file_changed_error(const char *name)
{
    return error_hint(error_new("%s was changed or deleted while graft was reading it", name),
                      "try again once nothing is writing to it");
}
