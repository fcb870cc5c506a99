#include "process/scan.h"

#include "base/clock.h"
#include "base/file.h"

#include <string.h>

enum {
    POLL_NS = 2 * NS_PER_MS,
    FULL_SCAN_NS = 50 * NS_PER_MS,
    RECENT_NS = 400 * NS_PER_MS, // for how long a new process is polled
    MAX_RECENT = 1024,
    REST_PER_WORK = 25, // so polls and full scans each take 4% of a processor at most
};

void process_scan_fini(struct process_scan *scan)
{
    vec_fini(&scan->recent);
}

static pid_t read_last_pid(void)
{
    scoped_strbuf text = {0};
    error_free(file_read("/proc/loadavg", 256, &text));
    const char *last = strrchr(strbuf_text(&text), ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

static void add_recent(struct process_scan *scan, pid_t pid)
{
    if (scan->recent.count < MAX_RECENT)
        vec_push(&scan->recent, (struct recent_process){pid, clock_now_ns(), 0});
}

void process_scan_watch(struct process_scan *scan, pid_t pid)
{
    vec_each (process, &scan->recent)
        if (process->pid == pid)
            return;
    add_recent(scan, pid);
}

bool process_scan_list(struct process_scan *scan, struct pids *pids)
{
    pid_t last_pid = read_last_pid();
    for (pid_t pid = last_pid; scan->last_pid && pid > scan->last_pid; pid--)
        add_recent(scan, pid);
    scan->last_pid = last_pid;

    uint64_t now_ns = clock_now_ns();
    pids->count = 0;
    for (size_t i = scan->recent.count; i--;) {
        struct recent_process *process = &scan->recent.items[i];
        if (process->due_ns > now_ns)
            continue;
        uint64_t age_ns = now_ns - process->found_ns;
        process->due_ns = now_ns + age_ns / 4;
        // A pid is given out an instant before its process can be seen.
        bool is_there = proc_thread_exists(process->pid, process->pid);
        if (is_there)
            vec_push(pids, process->pid);
        if (age_ns > (is_there ? RECENT_NS : POLL_NS))
            vec_swap_remove(&scan->recent, i);
    }
    if (now_ns < scan->round_due_ns)
        return false;
    proc_list_processes(pids);
    return true;
}

uint64_t process_scan_interval(struct process_scan *scan, bool was_full_scan, uint64_t cost_ns)
{
    uint64_t rest_ns = cost_ns * REST_PER_WORK;
    if (was_full_scan)
        scan->round_due_ns = clock_now_ns() + (rest_ns > FULL_SCAN_NS ? rest_ns : FULL_SCAN_NS);
    return was_full_scan || rest_ns < POLL_NS ? POLL_NS : rest_ns;
}
