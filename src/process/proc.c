#include "process/proc.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_FILE_BYTES = 256 << 20 };

struct error *proc_read(pid_t tid, const char *name, struct strbuf *contents)
{
    scoped_free char *path = xformat("/proc/%d/%s", tid, name);
    struct error *error = file_read(path, LARGEST_FILE_BYTES, contents);
    if (error && error->os_code == ENOENT) // the thread has ended
        error->os_code = ESRCH;
    return error;
}

// The kernel escapes newlines in the thread's name, so a key can't be forged.
static const char *value_of(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? line + strlen(key) : "";
}

static long number_in(const char *values, int index)
{
    long number = 0;
    for (char *end; index-- && (*values == '\t' || *values == ' '); values = end)
        number = strtol(values, &end, 10);
    return number;
}

struct error *proc_status(pid_t tid, struct proc_status *status)
{
    enum { LAST = 64 };
    scoped_strbuf contents = {0};
    TRY(proc_read(tid, "status", &contents));
    const char *text = strbuf_text(&contents);
    *status = (struct proc_status){
        .state = *value_of(text, "\nState:\t"),
        .pid = (pid_t)number_in(value_of(text, "\nTgid:"), 1),
        .parent = (pid_t)number_in(value_of(text, "\nPPid:"), 1),
        .tracer = (pid_t)number_in(value_of(text, "\nTracerPid:"), 1),
        .vpid = (pid_t)number_in(value_of(text, "\nNStgid:"), LAST),
        .vtid = (pid_t)number_in(value_of(text, "\nNSpid:"), LAST),
        .real_uid = (uid_t)number_in(value_of(text, "\nUid:"), 1),
        .effective_uid = (uid_t)number_in(value_of(text, "\nUid:"), 2),
        .effective_gid = (gid_t)number_in(value_of(text, "\nGid:"), 2),
        .seccomp_mode = (int)number_in(value_of(text, "\nSeccomp:"), 1),
        .seccomp_filters = (int)number_in(value_of(text, "\nSeccomp_filters:"), 1),
        .has_no_new_privileges = number_in(value_of(text, "\nNoNewPrivs:"), 1),
        .is_dying = !*value_of(text, "\nVmSize:") ||
                    (strtoull(value_of(text, "\nSigPnd:"), NULL, 16) & 1U << (SIGKILL - 1)),
    };
    const char *name = value_of(text, "Name:\t");
    snprintf(status->name, sizeof status->name, "%.*s", (int)strcspn(name, "\n"), name);
    if (!status->vpid) {
        status->vpid = status->pid;
        status->vtid = tid;
    }
    return NULL;
}

bool proc_is_alive(pid_t tid, struct proc_status *status)
{
    struct proc_status own;
    status = status ? status : &own;
    return !error_discard(proc_status(tid, status)) && !status->is_dying;
}

char *proc_program(pid_t tid)
{
    scoped_free char *link = xformat("/proc/%d/exe", tid);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);
    if (length > 0)
        return xstrndup(path, (size_t)length);
    struct proc_status status;
    return xstrdup(error_discard(proc_status(tid, &status)) ? "a program" : status.name);
}

uint64_t proc_stat_number(pid_t pid, int fields_after_name)
{
    scoped_strbuf contents = {0};
    if (error_discard(proc_read(pid, "stat", &contents)))
        return 0;
    const char *field = strrchr(strbuf_text(&contents), ')');
    for (int i = 0; field && i < fields_after_name; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

uint64_t proc_start_time(pid_t pid)
{
    enum { FIELDS_AFTER_NAME = 20 };
    return proc_stat_number(pid, FIELDS_AFTER_NAME);
}

uint64_t proc_pid_namespace(pid_t tid)
{
    scoped_free char *path = tid ? xformat("/proc/%d/ns/pid", tid) : xstrdup("/proc/self/ns/pid");
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void list_numbers(const char *path, struct pids *pids)
{
    pids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            vec_push(pids, pid);
    }
    closedir(folder);
}

void proc_list_processes(struct pids *pids)
{
    list_numbers("/proc", pids);
}

void proc_list_threads(pid_t pid, struct pids *tids)
{
    scoped_free char *path = xformat("/proc/%d/task", pid);
    list_numbers(path, tids);
}

pid_t proc_find_live_thread(pid_t pid, proc_test *test, const void *context)
{
    scoped_vec struct pids tids = {0};
    proc_list_threads(pid, &tids);
    vec_each (tid, &tids) {
        struct proc_status status;
        if (!error_discard(proc_status(*tid, &status)) && status.state != 'Z' &&
            status.state != 'X' && (!test || test(&status, context)))
            return *tid;
    }
    return 0;
}

pid_t proc_live_thread(pid_t pid)
{
    return proc_find_live_thread(pid, NULL, NULL);
}

struct error *proc_check_owner(const struct proc_status *status)
{
    if (geteuid() == 0 || (status->real_uid == geteuid() && status->effective_uid == geteuid()))
        return NULL;
    return error_hint(error_new("process %d belongs to another user (uid %u)", status->pid,
                                status->effective_uid),
                      "run graft as that user, or as root");
}

bool proc_thread_exists(pid_t pid, pid_t tid)
{
    return pid > 0 && tid > 0 && (tgkill(pid, tid, 0) == 0 || errno != ESRCH);
}

pid_t proc_find_thread(pid_t pid, pid_t vtid)
{
    scoped_vec struct pids tids = {0};
    proc_list_threads(pid, &tids);
    // The wanted thread is most likely a new one.
    for (size_t i = tids.count; i--;) {
        struct proc_status status;
        if (!error_discard(proc_status(tids.items[i], &status)) && status.vtid == vtid)
            return tids.items[i];
    }
    return 0;
}

int proc_yama_scope(void)
{
    scoped_strbuf contents = {0};
    error_free(file_read("/proc/sys/kernel/yama/ptrace_scope", 64, &contents));
    return (int)strtol(strbuf_text(&contents), NULL, 10);
}
