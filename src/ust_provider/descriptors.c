// Keeps LTTng-UST's descriptors out of the program's way, and lists them for the agent's guards.
//
// LTTng-UST passes each new descriptor to a tracker in another of its libraries, and goes on with
// the number that comes back. This library comes first in their scope, so it gets those calls;
// unless the program links LTTng-UST itself, whose descriptors then stay where it is used to them.
#include "ust_provider/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

EXPORTED int lttng_ust_add_fd_to_tracker(int fd);
EXPORTED void lttng_ust_delete_fd_from_tracker(int fd);
EXPORTED void lttng_ust_lock_fd_tracker(void);

static int (*add_to_tracker)(int fd);
static void (*delete_from_tracker)(int fd);
static void (*lock_tracker)(void);

void descriptors_init(void)
{
    add_to_tracker = dlsym(RTLD_NEXT, "lttng_ust_add_fd_to_tracker");
    delete_from_tracker = dlsym(RTLD_NEXT, "lttng_ust_delete_fd_from_tracker");
    lock_tracker = dlsym(RTLD_NEXT, "lttng_ust_lock_fd_tracker");
}

// Duplicates `fd` to a high number. Best is one beyond the program's soft limit, which is raised
// for the moment that this takes.
static int copy_high(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (copy < 0 && limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
        copy = fcntl(fd, F_DUPFD_CLOEXEC, FD_SETSIZE);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return copy < 0 && limit.rlim_cur <= FD_SETSIZE
               ? fcntl(fd, F_DUPFD_CLOEXEC, (int)(limit.rlim_cur / 4 * 3))
               : copy;
}

int lttng_ust_add_fd_to_tracker(int fd)
{
    int copy = copy_high(fd);
    if (copy >= 0)
        close(fd);
    fd = add_to_tracker(copy >= 0 ? copy : fd);
    if (fd >= 0 && fd < PROVIDER_DESCRIPTORS)
        __atomic_fetch_or(&graft_provider.descriptors[fd / 64], 1ULL << fd % 64, __ATOMIC_SEQ_CST);
    return fd;
}

void lttng_ust_delete_fd_from_tracker(int fd)
{
    if (fd >= 0 && fd < PROVIDER_DESCRIPTORS)
        __atomic_fetch_and(&graft_provider.descriptors[fd / 64], ~(1ULL << fd % 64),
                           __ATOMIC_SEQ_CST);
    delete_from_tracker(fd);
}

void lttng_ust_lock_fd_tracker(void)
{
    host_compat_note_thread();
    lock_tracker();
}
