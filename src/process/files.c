#include "process/files.h"

#include "base/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool read_folder_link(const char *link, char path[static PATH_MAX])
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 1 ? length : 0] = 0;
    return length > 0;
}

void process_root_init(struct process_root *root, pid_t tid)
{
    scoped_free char *link = xformat("/proc/%d/root", tid);
    scoped_free char *mounts = xformat("/proc/%d/ns/mnt", tid);
    root->fd = ROOT_OWN;
    root->shares_mounts = is_same_file(mounts, "/proc/self/ns/mnt");
    root->is_known = read_folder_link(link, root->path);
    if (!root->is_known || (root->shares_mounts && is_same_file(link, "/")))
        return;
    root->fd = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    root->is_known = root->fd >= 0;
}

void process_root_fini(struct process_root *root)
{
    fd_cleanup(&root->fd);
}

const char *process_root_inside(const struct process_root *root, const char *path)
{
    size_t length = strlen(root->path);
    return root->is_known && strncmp(path, root->path, length) == 0 && path[length] == '/'
               ? path + length
               : NULL;
}

int process_find_file(pid_t tid, const char *path)
{
    scoped_process_root root;
    process_root_init(&root, tid);
    if (*path == '/')
        return root.is_known ? root_find(root.fd, path) : -1;
    scoped_free char *link = xformat("/proc/%d/cwd", tid);
    char folder[PATH_MAX];
    if (!read_folder_link(link, folder))
        return -1;
    // The link serves even if graft may not pass through the folders above.
    scoped_free char *whole = xformat("%s/%s", root.fd == ROOT_OWN ? link : folder, path);
    const char *inside = process_root_inside(&root, whole);
    return inside ? root_find(root.fd, inside) : -1;
}
