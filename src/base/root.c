// openat2() could do the walk, but old kernels lack it and seccomp filters deny it.
#include "base/root.h"

#include "base/strbuf.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_STEPS = 4096 };

struct path_walk {
    int root_fd;
    int fd;             // of `done`, or -1 at the root
    struct strbuf done; // has no links; empty at the root
    char *text, *rest;  // what is still to be walked, and how far that has come
    int link_count;
};

static void walk_fini(struct path_walk *walk)
{
    int cause = errno;
    fd_cleanup(&walk->fd);
    strbuf_fini(&walk->done);
    free(walk->text);
    errno = cause;
}

static void move_to(struct path_walk *walk, int fd)
{
    fd_cleanup(&walk->fd);
    walk->fd = fd;
}

// Makes `path` the next thing to walk.
static void insert(struct path_walk *walk, const char *path)
{
    char *text = xformat("%s%s%s", path, walk->rest ? "/" : "", walk->rest ? walk->rest : "");
    free(walk->text);
    walk->text = walk->rest = text;
    if (*text == '/') {
        move_to(walk, -1);
        strbuf_truncate(&walk->done, 0);
    }
}

// Walks down from the root again: the real parent of a folder that was moved meanwhile may be
// outside the root.
static void step_up(struct path_walk *walk)
{
    const char *done = strbuf_text(&walk->done), *slash = strrchr(done, '/');
    scoped_free char *parent = xformat("/%.*s", slash ? (int)(slash - done) : 0, done);
    insert(walk, parent);
}

static bool step_down(struct path_walk *walk, const char *name)
{
    scoped_fd fd =
        openat(walk->fd < 0 ? walk->root_fd : walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (!S_ISLNK(status.st_mode)) {
        move_to(walk, take_fd(&fd));
        strbuf_format(&walk->done, "/%s", name);
        return true;
    }
    char target[PATH_MAX];
    errno = ELOOP;
    ssize_t length =
        ++walk->link_count > MAX_LINKS ? -1 : readlinkat(fd, "", target, sizeof target - 1);
    if (length < 0)
        return false;
    target[length] = 0;
    insert(walk, target);
    return true;
}

static bool walk_along(struct path_walk *walk, const char *path)
{
    errno = ENAMETOOLONG;
    if (strlen(path) >= PATH_MAX)
        return false;
    insert(walk, path);
    for (int steps = 0; walk->rest;) {
        const char *name = strsep(&walk->rest, "/");
        if (!*name || strcmp(name, ".") == 0)
            continue;
        errno = ELOOP;
        if (++steps > MAX_STEPS)
            return false;
        if (strcmp(name, "..") == 0)
            step_up(walk);
        else if (!step_down(walk, name))
            return false;
    }
    return true;
}

#define scoped_walk __attribute__((cleanup(walk_fini))) struct path_walk

int root_find(int root_fd, const char *path)
{
    if (root_fd == ROOT_OWN)
        return openat(AT_FDCWD, path, O_PATH | O_CLOEXEC);
    scoped_walk walk = {.root_fd = root_fd, .fd = -1};
    if (!walk_along(&walk, path))
        return -1;
    return walk.fd < 0 ? fcntl(root_fd, F_DUPFD_CLOEXEC, 0) : take_fd(&walk.fd);
}

char *root_real_path(int root_fd, const char *path)
{
    if (root_fd == ROOT_OWN)
        return realpath(path, NULL);
    scoped_walk walk = {.root_fd = root_fd, .fd = -1};
    if (!walk_along(&walk, path))
        return NULL;
    return xstrdup(walk.done.length ? walk.done.bytes : "/");
}

// Reading /proc/kmsg or a trace pipe takes away what was read, and /sys has the memory of devices.
static bool is_made_up(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

// O_NONBLOCK keeps a lease on the file from delaying graft.
static const int read_flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

int root_open_found(int path_fd)
{
    struct stat status;
    if (fstat(path_fd, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) || is_made_up(path_fd)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
        return -1;
    }
    scoped_free char *same_file = xformat("/proc/self/fd/%d", path_fd);
    return openat(AT_FDCWD, same_file, read_flags);
}

int root_open(int root_fd, const char *path)
{
    scoped_fd found = root_find(root_fd, path);
    int fd = found < 0 ? -1 : root_open_found(found);
    // Without /proc there is no process to trace, but `graft list` and `graft shim` work.
    bool lacks_proc = found >= 0 && fd < 0 && errno == ENOENT && access("/proc/self", F_OK) < 0;
    return lacks_proc && root_fd == ROOT_OWN ? openat(AT_FDCWD, path, read_flags) : fd;
}
