#include "base/saved_root.h"

#include "base/file.h"
#include "base/map.h"
#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OPEN_ROOTS = 32 };

static struct open_root {
    uint64_t root; // SAVED_ROOT_OWN in a free slot
    uint64_t last_use;
    int fd;
} open_roots[MAX_OPEN_ROOTS];
static uint64_t use_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Two mount namespaces can have the same directory as their root, with other mounts below it.
static uint64_t mount_id(int fd)
{
    enum { MAX_INFO_BYTES = 4096 };
    static const char label[] = "mnt_id:";
    scoped_free char *path = xformat("/proc/self/fdinfo/%d", fd);
    scoped_strbuf info = {0};
    error_free(file_read(path, MAX_INFO_BYTES, &info));
    const char *line = strstr(strbuf_text(&info), label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static struct open_root *find_slot(uint64_t root)
{
    for (struct open_root *slot = open_roots; slot < open_roots + MAX_OPEN_ROOTS; slot++) {
        if (slot->root == root) {
            slot->last_use = ++use_count;
            return slot;
        }
    }
    return NULL;
}

static void replace_oldest(uint64_t root, int root_fd)
{
    struct open_root *oldest = open_roots;
    for (struct open_root *slot = open_roots; slot < open_roots + MAX_OPEN_ROOTS; slot++)
        oldest = slot->last_use < oldest->last_use ? slot : oldest;
    if (oldest->root != SAVED_ROOT_OWN)
        close(oldest->fd);
    int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    *oldest = fd < 0 ? (struct open_root){0} : (struct open_root){root, ++use_count, fd};
}

uint64_t saved_root_add(int root_fd)
{
    if (root_fd == ROOT_OWN)
        return SAVED_ROOT_OWN;
    struct stat status = {0};
    fstat(root_fd, &status);
    uint64_t identity[] = {status.st_dev, status.st_ino, mount_id(root_fd)};
    uint64_t root = map_hash(identity, sizeof identity) | 1;
    pthread_mutex_lock(&lock);
    if (!find_slot(root))
        replace_oldest(root, root_fd);
    pthread_mutex_unlock(&lock);
    return root;
}

// The caller gets a descriptor of its own, since another thread may close the shared one.
static bool borrow(uint64_t root, int *root_fd)
{
    if (root == SAVED_ROOT_OWN)
        return true;
    pthread_mutex_lock(&lock);
    const struct open_root *slot = find_slot(root);
    errno = ENOENT;
    *root_fd = slot ? fcntl(slot->fd, F_DUPFD_CLOEXEC, 0) : -1;
    pthread_mutex_unlock(&lock);
    return *root_fd >= 0;
}

int saved_root_find(uint64_t root, const char *path)
{
    scoped_fd root_fd = ROOT_OWN;
    return borrow(root, &root_fd) ? root_find(root_fd, path) : -1;
}

int saved_root_open(uint64_t root, const char *path)
{
    scoped_fd root_fd = ROOT_OWN;
    return borrow(root, &root_fd) ? root_open(root_fd, path) : -1;
}

char *saved_root_real_path(uint64_t root, const char *path)
{
    scoped_fd root_fd = ROOT_OWN;
    return borrow(root, &root_fd) ? root_real_path(root_fd, path) : NULL;
}
