#include "process/namespace.h"

#include "process/proc.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

// A thread's ids, from graft's namespace inwards.
static void read_ids(pid_t tid, struct pids *ids)
{
    static const char key[] = "\nNSpid:";
    ids->count = 0;
    scoped_strbuf contents = {0};
    error_free(proc_read(tid, "status", &contents));
    char *at = contents.bytes ? strstr(contents.bytes, key) : NULL;
    for (at = at ? at + strlen(key) : NULL; at && *at == '\t';)
        vec_push(ids, (pid_t)strtol(at, &at, 10));
}

static uint64_t outer_namespace(pid_t tid, size_t steps)
{
    scoped_free char *path = xformat("/proc/%d/ns/pid", tid);
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    for (; fd >= 0 && steps; steps--) {
        scoped_fd inner = fd;
        fd = ioctl(inner, NS_GET_PARENT);
    }
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_ino : 0;
}

struct view {
    uint64_t pid_namespace;
    size_t depth; // 1 for graft's own; 0 if the viewer is gone
};

static struct view find_view(pid_t viewer)
{
    scoped_vec struct pids ids = {0};
    read_ids(viewer, &ids);
    return (struct view){proc_pid_namespace(viewer), ids.count};
}

static pid_t id_in(struct view view, pid_t tid)
{
    scoped_vec struct pids ids = {0};
    read_ids(tid, &ids);
    if (!view.depth || !view.pid_namespace || ids.count < view.depth ||
        outer_namespace(tid, ids.count - view.depth) != view.pid_namespace)
        return 0;
    return ids.items[view.depth - 1];
}

pid_t namespace_id_for(pid_t viewer, pid_t id)
{
    struct view view = find_view(viewer);
    return view.depth == 1 ? id : id_in(view, id);
}

pid_t namespace_id_from(pid_t viewer, pid_t id)
{
    struct view view = find_view(viewer);
    if (view.depth == 1)
        return id;
    scoped_vec struct pids pids = {0};
    scoped_vec struct pids tids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids) {
        if (!id_in(view, *pid))
            continue;
        proc_list_threads(*pid, &tids);
        vec_each (tid, &tids)
            if (id_in(view, *tid) == id)
                return *tid;
    }
    return 0;
}
